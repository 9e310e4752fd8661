//! Short kernel names that differ: each keeps the words that tell it from its namesakes.

use std::sync::{Mutex, OnceLock};

use foldhash::HashMap;

use super::names::{fitted, fitted_path, is_tile, without_nesting};
use crate::analysis::{Analysis, GroupBy};
use crate::base::table::{display_width, shorten};
use crate::base::text::printable;

/// The start of a name gives way to its marks, down to this.
const LEAST_STEM: usize = 5;
/// Below this a kernel's name says too little, so a shape gives up its geometry instead.
const LEAST_KERNEL: usize = 12;

/// The labels of one report. At any one width, no two of them are equal.
#[derive(Default)]
pub struct Labels<'a> {
    by: GroupBy,
    /// Brackets nested this deep or deeper are emptied.
    depth: Option<usize>,
    kernels: Family<'a>,
    /// For each kernel, the words that none of its namesakes has together.
    marks: OnceLock<Vec<Vec<String>>>,
    /// Ranges, operators, shapes, GPUs or ranks.
    groups: Family<'a>,
}

/// Names that are shortened together. Those that would read the same get their numbers.
#[derive(Default)]
struct Family<'a> {
    members: Vec<(usize, &'a str)>,
    positions: HashMap<&'a str, usize>,
    by_width: Mutex<HashMap<usize, Vec<String>>>,
}

impl<'a> Labels<'a> {
    /// A kernel's number is its place among `names`.
    pub(super) fn of(names: impl IntoIterator<Item = &'a str>) -> Self {
        Self::default().with_groups(names)
    }

    pub fn of_analysis(analysis: &'a Analysis, depth: Option<usize>) -> Self {
        let mut labels = Self {
            by: analysis.by,
            depth,
            ..Self::default()
        };
        for (rank, kernel) in analysis.chosen_kernels() {
            labels.kernels.add(rank, &kernel.label);
        }
        labels.with_groups(analysis.groups.iter().map(|group| &*group.label))
    }

    /// Also tells these apart, such as the groups that only the other side of a comparison has.
    pub(super) fn with_groups(mut self, names: impl IntoIterator<Item = &'a str>) -> Self {
        let family = match self.by {
            GroupBy::Kernel => &mut self.kernels,
            // Its id tells a dispatch from the others, and there may be millions.
            GroupBy::Dispatch => return self,
            _ => &mut self.groups,
        };
        for name in names {
            family.add(family.members.last().map_or(0, |last| last.0 + 1), name);
        }
        self
    }

    pub(super) fn get(&self, name: &str, width: usize) -> String {
        let of_group = |at: usize, width| self.shorten_group(self.groups.members[at].1, width);
        let label = self.groups.label(name, width, of_group);
        label.unwrap_or_else(|| match name.split_once(": ") {
            Some((id, kernel)) if self.by == GroupBy::Dispatch && id.contains("dispatch ") => {
                let is_roomy = width >= id.len() + 3 * LEAST_KERNEL;
                let id = id
                    .strip_prefix("dispatch ")
                    .filter(|_| !is_roomy)
                    .unwrap_or(id);
                let room = width.saturating_sub(id.len() + 2).max(LEAST_KERNEL);
                format!("{}: {}", printable(id), self.kernel(kernel, room))
            }
            _ => self.kernel(name, width),
        })
    }

    fn kernel(&self, name: &str, width: usize) -> String {
        let of_kernel = |at: usize, width| {
            let name = self.kernels.members[at].1;
            match self.depth {
                Some(depth) => fitted(&without_nesting(name, depth), width),
                None => {
                    let marks = self.marks.get_or_init(|| marks_of(&self.kernels.members));
                    marked(name, &marks[at], width)
                }
            }
        };
        let label = self.kernels.label(name, width, of_kernel);
        label.unwrap_or_else(|| fitted(name, width))
    }

    fn shorten_group(&self, name: &str, width: usize) -> String {
        match (self.by, name.rfind(" grid=").map(|at| name.split_at(at))) {
            (GroupBy::Range, _) => fitted_path(name, width),
            (GroupBy::Shape, Some((kernel, shape))) if shape.len() + LEAST_KERNEL <= width => {
                self.kernel(kernel, width - shape.len()) + shape
            }
            (GroupBy::Shape, Some((kernel, _))) => self.kernel(kernel, width),
            _ => fitted(name, width),
        }
    }
}

impl<'a> Family<'a> {
    fn add(&mut self, number: usize, name: &'a str) {
        self.positions.entry(name).or_insert_with(|| {
            self.members.push((number, name));
            self.members.len() - 1
        });
    }

    /// `shortened` takes a member's position and a width. `None` if `name` is no member.
    fn label(
        &self,
        name: &str,
        width: usize,
        shortened: impl Fn(usize, usize) -> String,
    ) -> Option<String> {
        let position = *self.positions.get(name)?;
        let mut by_width = self.by_width.lock().ok()?;
        let labels = by_width.entry(width).or_insert_with(|| {
            let plain = Vec::from_iter((0..self.members.len()).map(|at| shortened(at, width)));
            let mut uses = HashMap::<&str, usize>::default();
            for label in &plain {
                *uses.entry(label).or_default() += 1;
            }
            let distinct = |(at, label): (usize, &String)| {
                if uses[&**label] == 1 {
                    return label.clone();
                }
                let number = format!(" #{}", self.members[at].0);
                shortened(at, width.saturating_sub(number.len())) + &number
            };
            plain.iter().enumerate().map(distinct).collect()
        });
        Some(labels[position].clone())
    }
}

/// What namesakes share, and the words of the rest. Without a template, underscores part the words.
fn split(name: &str) -> (&str, Vec<&str>) {
    let name = name
        .rsplit_once("(anonymous namespace)::")
        .filter(|(start, _)| !start.contains('<'))
        .map_or(name, |(_, own)| own);
    let bracket = name.find(['<', '(', '[']);
    let (stem, rest) = name.split_at(
        bracket
            .or(name.find('_').filter(|&at| at > 0))
            .unwrap_or(name.len()),
    );
    let words =
        rest.split(|c: char| !(c.is_alphanumeric() || c == '#' || c == '_' && bracket.is_some()));
    let stem = stem.trim_end().rsplit([':', ' ']).next().unwrap_or(stem);
    // A lambda's number tells a reader nothing.
    (
        stem,
        words
            .filter(|word| !word.is_empty() && !word.starts_with('#'))
            .collect(),
    )
}

fn marks_of(kernels: &[(usize, &str)]) -> Vec<Vec<String>> {
    let parts = Vec::from_iter(kernels.iter().map(|(_, name)| split(name)));
    // A word's second use in a name counts as another word. The empty word stands for the family.
    let numbered = Vec::from_iter(parts.iter().map(|(stem, words)| {
        let mut uses = HashMap::<&str, usize>::default();
        let each = [""].iter().chain(words).map(|&word| {
            let count = uses.entry(word).or_default();
            *count += 1;
            (*stem, word, *count)
        });
        Vec::from_iter(each)
    }));
    let mut owners = HashMap::<_, Vec<usize>>::default();
    for (kernel, words) in numbered.iter().enumerate() {
        words
            .iter()
            .for_each(|word| owners.entry(word).or_default().push(kernel));
    }
    let marks = |words: &Vec<(&str, &str, usize)>| {
        let mut order = Vec::from_iter(1..words.len());
        order.sort_by_key(|&at| {
            (
                !is_telling(words[at].1),
                words[at].2.min(2),
                owners[&words[at]].len(),
            )
        });
        let (mut alike, mut chosen) = (owners[&words[0]].clone(), Vec::new());
        for at in order {
            let (before, own) = (alike.len(), &owners[&words[at]]);
            if before > 1 {
                alike.retain(|other| own.binary_search(other).is_ok());
                chosen.extend((alike.len() < before).then_some(at));
            }
        }
        chosen.sort_unstable();
        let mut marks = Vec::from_iter(chosen.into_iter().map(|at| words[at].1.to_owned()));
        marks.dedup();
        marks
    };
    numbered.iter().map(marks).collect()
}

/// A functor or a tile's size says more than a type or a flag.
fn is_telling(word: &str) -> bool {
    let word = word.to_lowercase();
    is_tile(&word) || word.contains("functor") || word.ends_with("ops") || word.ends_with("_cuda")
}

/// The most of a name that fits and still shows its marks.
fn marked(name: &str, marks: &[String], width: usize) -> String {
    let plain = fitted(name, width);
    if marks.iter().all(|mark| plain.contains(mark)) {
        return plain;
    }
    let (stem, own) = (printable(split(name).0), marks.join(","));
    let room = width.saturating_sub(display_width(&stem).min(LEAST_STEM) + 3);
    let own = shorten(&own, room.max(4));
    let stem = shorten(&stem, width.saturating_sub(display_width(&own) + 3).max(4));
    if name.contains('<') {
        format!("{stem}<…{own}>")
    } else {
        format!("{stem}…{own}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(names: &[&'static str], width: usize) -> Vec<String> {
        let labels = Labels::of(names.iter().copied());
        names.iter().map(|name| labels.get(name, width)).collect()
    }

    #[test]
    fn namesakes_keep_what_tells_them_apart() {
        let names = [
            "void at::native::each<4, at::native::AbsFunctor<float>, std::array<char*, 2ul> >(int)",
            "void at::native::each<4, at::native::AddFunctor<float>, std::array<char*, 3ul> >(int)",
            "void sum<float, 256, 8u, 8u>(float*, float*)",
            "void sum<float, 256, 8u, 16u>(float*, float*)",
            "void sum<double, 256, 8u, 16u>(double*, double*)",
            "Cijk_Ailk_Bljk_MT256x224x64_MI16x16x1_SN_WG64",
            "Cijk_Ailk_Bljk_MT128x128x64_MI16x16x1_SN_WG64",
        ];
        let expected = [
            "each<…AbsFunctor>",
            "each<…AddFunctor>",
            "sum<…float,8u>",
            "sum<…float,16u>",
            "sum<…double>",
            "Cijk…MT256x224x64",
            "Cijk…MT128x128x64",
        ];
        assert_eq!(labels(&names, 18), expected);
    }

    #[test]
    fn a_shape_keeps_its_geometry_or_else_gets_its_number() {
        let names = ["512x8", "64"].map(|grid| format!("void at::fill<4>(int) grid={grid} wg=256"));
        let by_shape = Labels {
            by: GroupBy::Shape,
            ..Labels::default()
        };
        let labels = by_shape.with_groups(names.iter().map(String::as_str));
        assert_eq!(
            labels.get(&names[0], 32),
            "at::fill<…>(…) grid=512x8 wg=256"
        );
        assert_eq!(labels.get(&names[1], 16), "at::fill<…> #1");
    }

    #[test]
    fn names_of_the_same_words_get_their_rank() {
        let names = [
            "void kernel<first, second>(float*)",
            "void kernel<second, first>(float*)",
        ];
        assert_eq!(labels(&names, 16), ["kernel<…>(…) #0", "kernel<…>(…) #1"]);
    }
}
