//! Short kernel names that differ: each keeps the words that tell it from its namesakes.

use std::sync::{Mutex, OnceLock};

use foldhash::HashMap;

use super::names::{fitted, is_tile};
use crate::analysis::Analysis;
use crate::base::table::{display_width, shorten};
use crate::base::text::printable;

const LEAST_STEM: usize = 10;

#[derive(Default)]
pub struct Labels {
    /// By name, the words that none of its namesakes has together.
    marks: OnceLock<HashMap<String, Vec<String>>>,
    by_width: Mutex<HashMap<usize, HashMap<String, String>>>,
}

impl Labels {
    pub(super) fn in_analysis(&self, analysis: &Analysis, name: &str, width: usize) -> String {
        let kernels = || {
            analysis
                .chosen_kernels()
                .map(|(rank, kernel)| (rank, &*kernel.label))
                .collect()
        };
        self.of(name, width, kernels)
            .unwrap_or_else(|| fitted(name, width))
    }

    /// `kernels` gives every kernel's rank and name. `None` if `name` is not among them.
    fn of<'a>(
        &self,
        name: &str,
        width: usize,
        kernels: impl Fn() -> Vec<(usize, &'a str)>,
    ) -> Option<String> {
        let marks = self.marks.get_or_init(|| marks_of(&kernels()));
        marks.get(name)?;
        let mut by_width = self.by_width.lock().ok()?;
        let labels = by_width
            .entry(width)
            .or_insert_with(|| distinct(&kernels(), marks, width));
        labels.get(name).cloned()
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

fn marks_of(kernels: &[(usize, &str)]) -> HashMap<String, Vec<String>> {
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
    kernels
        .iter()
        .zip(&numbered)
        .map(|((_, name), words)| (name.to_string(), marks(words)))
        .collect()
}

/// A functor or a tile's size says more than a type or a flag.
fn is_telling(word: &str) -> bool {
    let word = word.to_lowercase();
    is_tile(&word) || word.contains("functor") || word.ends_with("ops") || word.ends_with("_cuda")
}

fn distinct(
    kernels: &[(usize, &str)],
    marks: &HashMap<String, Vec<String>>,
    width: usize,
) -> HashMap<String, String> {
    let label = |name: &str, width: usize| {
        let (plain, own) = (fitted(name, width), &marks[name]);
        if own.iter().all(|mark| plain.contains(mark)) {
            return plain;
        }
        let (stem, own) = (printable(split(name).0), own.join(","));
        let own = shorten(
            &own,
            width
                .saturating_sub(display_width(&stem).min(LEAST_STEM) + 3)
                .max(4),
        );
        let stem = shorten(&stem, width.saturating_sub(display_width(&own) + 3).max(4));
        if name.contains('<') {
            format!("{stem}<…{own}>")
        } else {
            format!("{stem}…{own}")
        }
    };
    let mut uses = HashMap::<String, usize>::default();
    let labels = Vec::from_iter(kernels.iter().map(|(_, name)| label(name, width)));
    labels
        .iter()
        .for_each(|label| *uses.entry(label.clone()).or_default() += 1);
    let each = kernels.iter().zip(labels).map(|(&(rank, name), own)| {
        let number = format!(" #{rank}");
        let own = if uses[&own] == 1 {
            own
        } else {
            label(name, width.saturating_sub(number.len())) + &number
        };
        (name.to_owned(), own)
    });
    each.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(names: &[&'static str], width: usize) -> Vec<String> {
        let (labels, kernels) = (Labels::default(), || {
            names.iter().copied().enumerate().collect()
        });
        Vec::from_iter(
            names
                .iter()
                .map(|name| labels.of(name, width, kernels).unwrap()),
        )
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
    fn names_of_the_same_words_get_their_rank() {
        let names = [
            "void kernel<first, second>(float*)",
            "void kernel<second, first>(float*)",
        ];
        assert_eq!(labels(&names, 16), ["kernel<…>(…) #0", "kernel<…>(…) #1"]);
    }
}
