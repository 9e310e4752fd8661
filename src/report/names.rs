//! Kernel names, shortened for display only.

use crate::base::table::{display_width, shorten};
use crate::base::text::printable;

/// The shapes say more than their types, a bias or the namespace.
fn fitted_operator(label: &str, width: usize) -> String {
    let (inputs, name): (Vec<_>, Vec<_>) = label.split(' ').partition(|word| word.ends_with(']'));
    let shapes = Vec::from_iter(inputs.iter().filter_map(|it| it.get(it.find('[')?..)));
    let tensors = Vec::from_iter(shapes.iter().copied().filter(|it| it.contains(',')));
    let name = name.join(" ");
    let bare = name.strip_prefix("aten::").unwrap_or(&name);
    let forms = [(&*name, &shapes), (bare, &shapes), (bare, &tensors)]
        .map(|(name, shapes)| format!("{name} {}", shapes.join("")));
    let form = forms.iter().find(|form| display_width(form) <= width);
    shorten(form.unwrap_or(&forms[2]).trim_end(), width).into_owned()
}

/// The innermost ranges of a path that fit.
pub(super) fn fitted_path(path: &str, width: usize) -> String {
    let path = printable(path);
    let tails = path
        .match_indices('/')
        .map(|(at, _)| format!("…{}", &path[at..]));
    let mut forms = [path.to_string()].into_iter().chain(tails);
    forms
        .find(|form| display_width(form) <= width)
        .unwrap_or_else(|| fitted(path.rsplit('/').next().unwrap_or_default(), width))
}

/// The most of a name that fits. Template and function arguments go first, innermost first.
pub(super) fn fitted(name: &str, width: usize) -> String {
    let name = printable(name);
    if display_width(&name) <= width {
        return name.into_owned();
    }
    if name.ends_with(']') && !name.contains(['(', '<']) {
        return fitted_operator(&name, width);
    }
    let name = name
        .strip_prefix("void ")
        .unwrap_or(&name)
        .replace("(anonymous namespace)::", "");
    let mut forms = (1..=4).rev().map(|depth| without_nesting(&name, depth));
    forms
        .find(|form| display_width(form) <= width)
        .unwrap_or_else(|| {
            let bare = without_nesting(&name, 1).replace("(…)", "");
            // A namespace says less than the name in it.
            let mut tails = [0]
                .into_iter()
                .chain(bare.match_indices("::").map(|(at, _)| at + 2))
                .map(|at| &bare[at..]);
            let tail = tails
                .find(|tail| display_width(tail) <= width)
                .or_else(|| bare.rsplit("::").next());
            let tail = tail.unwrap_or(&bare);
            // Libraries of GEMMs put the tile's size in the middle of a long name.
            let tile = tail
                .split('_')
                .skip(1)
                .find(|word| is_tile(word) && word.len() + 5 <= width);
            match tile
                .filter(|_| display_width(tail) > width)
                .zip(tail.split('_').next())
            {
                Some((tile, first)) => format!("{}…{tile}", shorten(first, width - tile.len() - 1)),
                None => shorten(tail, width).into_owned(),
            }
        })
}

pub(super) fn is_tile(word: &str) -> bool {
    let is_size =
        |three: &[u8]| three[0].is_ascii_digit() && three[1] == b'x' && three[2].is_ascii_digit();
    word.as_bytes().windows(3).any(is_size)
}

/// Empties the brackets that are nested `depth` deep, counting from 1.
pub(super) fn without_nesting(name: &str, depth: usize) -> String {
    let mut kept = String::new();
    let mut level = 0_usize;
    for c in name.chars() {
        level = level.saturating_sub(usize::from(matches!(c, '>' | ')')));
        if level < depth {
            kept.push(c);
        } else if !kept.ends_with('…') {
            kept.push('…');
        }
        level += usize::from(matches!(c, '<' | '('));
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_operator_keeps_its_name_and_its_shapes() {
        let label = "aten::addmm f32[64] f32[8,32] f32[32,64]";
        let forms = [40, 39, 25, 20].map(|width| fitted(label, width));
        assert_eq!(
            forms,
            [
                label,
                "aten::addmm [64][8,32][32,64]",
                "addmm [64][8,32][32,64]",
                "addmm [8,32][32,64]"
            ]
        );
    }

    #[test]
    fn arguments_go_before_the_name() {
        let name = "void at::native::fill<4, Functor<float>>(int, Array<char*, 1>)";
        assert_eq!(fitted(name, 100), name);
        assert_eq!(
            fitted(name, 50),
            "at::native::fill<4, Functor<…>>(int, Array<…>)"
        );
        assert_eq!(fitted(name, 30), "at::native::fill<…>(…)");
        assert_eq!(fitted(name, 10), "fill<…>");
    }
}
