//! Which kernels of a file are checked, and with which launch.

use std::path::Path;

use rayon::prelude::*;

use super::{Options, Report};
use crate::emulator::launch::LaunchSpec;
use crate::isa::{self, CodeObject, KernelFilter, Symbol};
use crate::recording::dispatch::{ReadError, kernel_display_name};

#[derive(Debug, thiserror::Error)]
pub enum JobError {
    /// Why there is nothing to check.
    #[error("{0}")]
    Nothing(String),
    #[error(transparent)]
    Code(#[from] isa::Error),
    #[error(transparent)]
    Recording(#[from] ReadError),
}

/// A kernel's report, or why there is none.
pub type Outcome = Result<Report, String>;

pub struct Job {
    pub launch: LaunchSpec,
    pub options: Options,
    pub kernel: Option<String>,
    pub arch: Option<String>,
}

impl Job {
    pub fn check_file(&self, file: &Path) -> Result<Vec<Outcome>, JobError> {
        let Some(wanted) = &self.kernel else {
            let outcomes = self.check_where(file, |_| true)?;
            if outcomes.is_empty() {
                return Err(JobError::Nothing(format!(
                    "{} holds no kernel",
                    file.display()
                )));
            }
            return Ok(outcomes);
        };
        let named = self.check_where(file, |symbol| is_named(&symbol.name, wanted))?;
        if named.iter().any(|outcome| {
            outcome
                .as_ref()
                .is_ok_and(|report| is_named(&report.symbol, wanted))
        }) {
            return Ok(named);
        }
        let present = isa::scan(&[file.to_owned()], self.arch.as_deref(), |object| {
            Ok(object
                .kernels()
                .map(|(symbol, _)| symbol.name.clone())
                .collect::<Vec<_>>())
        })?;
        let present: Vec<String> = present.items.into_iter().flatten().collect();
        let is_wanted = self.choose(&present, file)?;
        self.check_where(file, |symbol| is_wanted(&symbol.name))
    }

    /// Tells the kernels that `--kernel` means among those present, of which there must be one.
    pub(super) fn choose(
        &self,
        present: &[String],
        place: &Path,
    ) -> Result<impl Fn(&str) -> bool + Sync, JobError> {
        let wanted = self.kernel.as_deref();
        let exact = wanted.filter(|wanted| present.iter().any(|name| is_named(name, wanted)));
        let patterns: Vec<String> = wanted
            .filter(|_| exact.is_none())
            .map(str::to_owned)
            .into_iter()
            .collect();
        let filter = KernelFilter::new(&patterns)?;
        let is_wanted = move |name: &str| match exact {
            Some(wanted) => is_named(name, wanted),
            None => wanted.is_none() || filter.matches(name),
        };
        if !present.iter().any(|name| is_wanted(name)) {
            return Err(JobError::Nothing(format!(
                "no kernel in {} matches `{}`; it has {}",
                place.display(),
                wanted.unwrap_or_default(),
                some_of(present)
            )));
        }
        Ok(is_wanted)
    }

    fn check_where(
        &self,
        file: &Path,
        is_wanted: impl Fn(&Symbol) -> bool + Sync,
    ) -> Result<Vec<Outcome>, JobError> {
        let found = isa::scan(&[file.to_owned()], self.arch.as_deref(), |object| {
            let kernels: Vec<_> = object
                .kernels()
                .map(|(symbol, _)| symbol)
                .filter(|symbol| is_wanted(symbol))
                .collect();
            Ok(kernels
                .par_iter()
                .map(|symbol| self.check(&object, symbol, &self.launch))
                .collect::<Vec<_>>())
        })?;
        let damaged = found.skipped.iter().map(|error| Err(error.to_string()));
        Ok(found.items.into_iter().flatten().chain(damaged).collect())
    }

    pub(super) fn check(
        &self,
        object: &CodeObject,
        symbol: &Symbol,
        launch: &LaunchSpec,
    ) -> Outcome {
        super::check(object, symbol, launch, &self.options).map_err(|error| {
            format!(
                "{} ({}): {error}",
                kernel_display_name(&symbol.name),
                object.target.name
            )
        })
    }
}

pub fn is_named(symbol: &str, wanted: &str) -> bool {
    symbol == wanted || kernel_display_name(symbol) == wanted
}

pub fn some_of(symbols: &[String]) -> String {
    const SHOWN: usize = 8;
    let names: std::collections::BTreeSet<_> = symbols
        .iter()
        .map(|name| kernel_display_name(name))
        .collect();
    let shown: Vec<&str> = names.iter().take(SHOWN).map(AsRef::as_ref).collect();
    match names.len() {
        0 => "none".into(),
        1..=SHOWN => shown.join(", "),
        count => format!("{} and {} more", shown.join(", "), count - SHOWN),
    }
}
