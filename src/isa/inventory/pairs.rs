//! Matching the symbols of two builds.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::Inventory;

/// A symbol that was added has no base, and one that was removed is not new.
#[derive(Clone, Copy, Debug)]
pub struct Pair<'a> {
    pub base: Option<&'a Inventory>,
    pub new: Option<&'a Inventory>,
}

/// How much two symbols of one name must have in common.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Likeness {
    ModuleAndTarget,
    /// For caches whose folders are named by a hash.
    Target,
    /// For a comparison between processors.
    Name,
}

/// Each side is its root, a folder or a file, and the symbols found there.
pub fn pair_up<'a>(
    base: (&Path, &[&'a Inventory]),
    new: (&Path, &[&'a Inventory]),
) -> Vec<Pair<'a>> {
    let mut pairs: Vec<Pair<'a>> = new
        .1
        .iter()
        .map(|&new| Pair {
            base: None,
            new: Some(new),
        })
        .collect();
    let mut left: Vec<Option<&'a Inventory>> = base.1.iter().copied().map(Some).collect();
    // In folders, a namesake for another processor is more likely another benchmark.
    let is_loose = !base.0.is_dir() || !new.0.is_dir();
    let rounds = [Likeness::ModuleAndTarget, Likeness::Target]
        .into_iter()
        .chain(is_loose.then_some(Likeness::Name));
    for likeness in rounds {
        let mut groups: HashMap<_, (Vec<usize>, Vec<usize>)> = HashMap::new();
        for (index, it) in left
            .iter()
            .enumerate()
            .filter_map(|(index, it)| Some((index, (*it)?)))
        {
            groups
                .entry(key(it, base.0, likeness))
                .or_default()
                .0
                .push(index);
        }
        for (index, it) in new
            .1
            .iter()
            .enumerate()
            .filter(|(index, _)| pairs[*index].base.is_none())
        {
            groups
                .entry(key(it, new.0, likeness))
                .or_default()
                .1
                .push(index);
        }
        for (bases, news) in groups.into_values() {
            // Within a module, namesakes keep their order. Elsewhere, only a sole match is safe.
            if likeness == Likeness::ModuleAndTarget || (bases.len(), news.len()) == (1, 1) {
                bases
                    .into_iter()
                    .zip(news)
                    .for_each(|(base, new)| pairs[new].base = left[base].take());
            }
        }
    }
    pairs.extend(left.into_iter().flatten().map(|base| Pair {
        base: Some(base),
        new: None,
    }));
    pairs
}

fn key<'a>(
    inventory: &'a Inventory,
    root: &Path,
    likeness: Likeness,
) -> (PathBuf, String, &'a str) {
    let file = &inventory.origin.file;
    let (module, target) = match likeness {
        Likeness::ModuleAndTarget => (
            file.strip_prefix(root).unwrap_or(file).with_extension(""),
            inventory.target.to_string(),
        ),
        Likeness::Target => (PathBuf::new(), inventory.target.name.clone()),
        Likeness::Name => (PathBuf::new(), String::new()),
    };
    (module, target, &inventory.symbol)
}
