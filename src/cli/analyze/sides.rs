//! `-p A -k 0 -p B -k 1`: as in rocprof-compute, a filter that is given twice is one for each side.

use std::ops::RangeInclusive;

use clap::{ArgMatches, Command};

use crate::analysis::{Filter, KernelChoice};

/// The values of `-k` and `-d`, by the times that the flag was given. It adds no flag of its own.
#[derive(Debug)]
pub struct Occurrences {
    kernels: Option<[Vec<KernelChoice>; 2]>,
    dispatches: Option<[Vec<RangeInclusive<u64>>; 2]>,
}

impl Occurrences {
    /// The filter of each side, and whether they name the kernels that are to be compared.
    pub fn filters(&self, shared: &Filter) -> ([Filter; 2], bool) {
        let filter = |side: usize| Filter {
            kernels: self
                .kernels
                .as_ref()
                .map_or(&shared.kernels, |given| &given[side])
                .clone(),
            dispatches: self
                .dispatches
                .as_ref()
                .map_or(&shared.dispatches, |given| &given[side])
                .clone(),
            ..shared.clone()
        };
        (
            [0, 1].map(filter),
            self.kernels.is_some() || self.dispatches.is_some(),
        )
    }
}

fn given_twice<T: Clone + Send + Sync + 'static>(
    matches: &ArgMatches,
    id: &str,
) -> Option<[Vec<T>; 2]> {
    let occurrences: Vec<Vec<T>> = matches
        .get_occurrences::<T>(id)?
        .map(|values| values.cloned().collect())
        .collect();
    occurrences.try_into().ok()
}

impl clap::FromArgMatches for Occurrences {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self {
            kernels: given_twice(matches, "kernels"),
            dispatches: given_twice(matches, "dispatches"),
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

impl clap::Args for Occurrences {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}
