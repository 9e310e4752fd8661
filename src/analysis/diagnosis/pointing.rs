//! The instructions and lines that a finding is about.

use std::cmp::Reverse;

use serde::Deserialize;

use crate::analysis::hot_lines::{HotKernel, Place, Spot};
use crate::isa::{self, Class, Instruction, Listing, Precision};
use crate::recording::dispatch::Measure;

const MOST_PLACES: usize = 3;

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "snake_case")]
pub enum Culprit {
    Flat,
    Scratch,
    Lds,
    Global,
    /// Global accesses of 4 bytes a lane or fewer.
    Narrow,
    Load,
    Atomic,
    Barrier,
    Transcendental,
    Fp64,
    MultiplyAdd,
    Matrix,
    Packed,
    /// These three are known only from the emulated GPU's counts.
    Conflicting,
    Scattered,
    Divergent,
}

impl Culprit {
    fn is(self, instruction: &Instruction, class: Class) -> bool {
        use Class::*;
        let has = |parts: &[&str]| {
            parts
                .iter()
                .any(|part| instruction.mnemonic().contains(part))
        };
        let is_global = matches!(class, VmemLoad | VmemStore | DirectToLds);
        match self {
            Self::Flat => instruction.mnemonic().starts_with("flat_"),
            Self::Scratch => class == Scratch,
            Self::Lds => matches!(class, LdsLoad | LdsStore | LdsAtomic),
            Self::Global => is_global,
            Self::Narrow => is_global && !has(&["dwordx", "b64", "b96", "b128"]),
            Self::Load => matches!(class, VmemLoad | DirectToLds | Scratch) && !has(&["store"]),
            Self::Atomic => matches!(class, GlobalAtomic | FlatAtomic | BufferAtomic),
            Self::Barrier => matches!(class, Barrier | BarrierWait),
            Self::Transcendental => {
                class == Valu
                    && has(&[
                        "v_exp", "v_log", "v_rcp", "v_rsq", "v_sqrt", "v_sin", "v_cos",
                    ])
            }
            Self::Fp64 => class == Valu && instruction.precision() == Precision::F64,
            Self::MultiplyAdd => class == Valu && has(&["fma"]),
            Self::Matrix => matches!(class, Mfma | Wmma),
            Self::Packed => class == Valu && instruction.is_packed_math(),
            Self::Conflicting | Self::Scattered | Self::Divergent => true,
        }
    }

    fn cost(self, spot: &Spot) -> u64 {
        match self {
            Self::Conflicting => spot.count(Measure::ConflictCycles),
            Self::Scattered => spot.count(Measure::ExtraCacheLines),
            Self::Divergent => spot.count(Measure::IdleLanes),
            _ => spot.charged,
        }
    }

    /// Those that cost the most, or else those of the deepest loops. A line comes once.
    /// Also tells what chose them.
    pub fn places(
        self,
        listing: Option<&Listing>,
        samples: Option<&HotKernel>,
    ) -> (Vec<Place>, &'static str) {
        let spots = samples.map_or(&[][..], |kernel| &kernel.spots);
        let mut found = Vec::new();
        if let Some(listing) = listing {
            let charged = foldhash::HashMap::from_iter(
                spots
                    .iter()
                    .map(|spot| (spot.place.offset, self.cost(spot))),
            );
            let meant = (0..listing.sites.len())
                .filter(|&at| self.is(&listing.sites[at], listing.classes[at]));
            let weight = |at: usize| {
                (
                    charged
                        .get(&Some(listing.sites[at].address))
                        .copied()
                        .unwrap_or(0),
                    listing.depths[at],
                )
            };
            found.extend(meant.map(|at| (weight(at), Place::in_listing(listing, at))));
        } else {
            // Only the code tells which load a wait is for.
            let is_meant = |it: &Instruction| {
                self.is(it, it.class()) || self == Self::Load && isa::waits_for_vector_memory(it)
            };
            let meant = spots
                .iter()
                .filter(|spot| is_meant(&Instruction::printed(&spot.place.instruction)));
            found.extend(meant.map(|spot| ((self.cost(spot), 0), spot.place.clone())));
        }
        found.sort_by_key(|(weight, _)| Reverse(*weight));
        let (most, depth) = found.first().map_or((0, 0), |it| it.0);
        found.retain(|((samples, own), _)| {
            if most > 0 {
                10 * samples >= most
            } else {
                *own == depth
            }
        });
        let mut places = Vec::<Place>::new();
        for (_, place) in found {
            let is_new = !places
                .iter()
                .any(|it| it.line.is_some() && (&it.file, it.line) == (&place.file, place.line));
            places.extend((is_new && places.len() < MOST_PLACES).then_some(place));
        }
        let is_counted = spots
            .first()
            .is_some_and(|spot| spot.count(Measure::Executions) > 0);
        (
            places,
            if most == 0 {
                "loops"
            } else if is_counted {
                "counts"
            } else {
                "samples"
            },
        )
    }
}
