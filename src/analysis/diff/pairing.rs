//! Which group of the base is which of the new side.

use std::collections::{BTreeMap, VecDeque};

use crate::analysis::Group;

/// Positions among each side's groups.
pub(super) struct Pairing {
    pub pairs: Vec<(usize, usize)>,
    pub gone: Vec<usize>,
    pub added: Vec<usize>,
}

/// Kernels pair by name. Where builds share a name, the same builds pair first and the others
/// heaviest with heaviest.
pub(super) fn pair(base: &[Group], new: &[Group], in_order: bool) -> Pairing {
    let mut pairing = Pairing {
        pairs: Vec::new(),
        gone: (0..base.len()).collect(),
        added: (0..new.len()).collect(),
    };
    if in_order {
        pairing.match_by(base, new, |_| String::new());
    } else {
        pairing.match_by(base, new, |group| {
            format!(
                "{} {}",
                name_of(group),
                group.kernel.as_ref().map_or("", |kernel| &kernel.code_hash)
            )
        });
        pairing.match_by(base, new, name_of);
    }
    pairing
}

/// Demanglers differ in their spaces, so one kernel has several spellings.
fn name_of(group: &Group) -> String {
    group
        .kernel
        .as_ref()
        .map_or(group.label.as_str(), |kernel| &kernel.name)
        .replace(' ', "")
}

impl Pairing {
    fn match_by(&mut self, base: &[Group], new: &[Group], key: impl Fn(&Group) -> String) {
        let mut waiting = BTreeMap::<String, VecDeque<usize>>::new();
        for &index in &self.added {
            waiting
                .entry(key(&new[index]))
                .or_default()
                .push_back(index);
        }
        self.gone.retain(|&index| {
            let partner = waiting
                .get_mut(&key(&base[index]))
                .and_then(VecDeque::pop_front);
            self.pairs.extend(partner.map(|partner| (index, partner)));
            partner.is_none()
        });
        self.added = waiting.into_values().flatten().collect();
        self.added.sort_unstable();
    }
}
