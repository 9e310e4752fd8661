//! An opened input, with the catalog and the GPU facts that belong to it.

use std::collections::BTreeMap;

use super::{AnalysisError, Filter, GroupBy, Query, analyze};
use crate::catalog::gpu::{self, Corrections, Gpu};
use crate::catalog::{self, Block, Catalog, Definitions, Expr, Selection};
use crate::recording::dispatch::{Agent, Recording, Source};

pub struct Workload {
    pub source: Box<dyn Source>,
    /// The architecture that the analysis covers. Launches on others are left out, since their
    /// formulas differ. `None` covers all, for timing alone.
    pub arch: Option<String>,
    /// The whole report for `arch`, unless we have none.
    pub catalog: Option<Catalog>,
    /// One for each of the recording's agents.
    pub gpus: Vec<Gpu>,
    /// Programs, libraries or folders in which to look for the code that ran.
    pub code_paths: Vec<std::path::PathBuf>,
    /// Formulas that give way to another tool's derived counters.
    pub(super) stand_ins: Vec<(Expr, Expr)>,
}

/// Every rendering says so.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StandIn {
    Simulated,
    Emulated,
}

impl StandIn {
    pub fn name(self) -> &'static str {
        ["simulated", "emulated"][self as usize]
    }

    pub fn notice(self) -> &'static str {
        match self {
            Self::Simulated => {
                "SIMULATED: these numbers come from rocpmc's simulated GPU, not from hardware."
            }
            Self::Emulated => {
                "EMULATED: the CPU executed these kernels. The counts are exact, and there are no times."
            }
        }
    }
}

impl Workload {
    /// Where launches ran on several architectures, takes the busiest that `filter` admits.
    pub fn new(
        source: Box<dyn Source>,
        definitions: &Definitions,
        corrections: &Corrections,
        filter: &Filter,
    ) -> Result<Self, AnalysisError> {
        let agents = &source.recording().agents;
        let gpus = agents
            .iter()
            .map(|agent| gpu::resolve(agent, corrections))
            .collect();
        let mut workload = Self {
            source,
            arch: None,
            catalog: None,
            gpus,
            code_paths: Vec::new(),
            stand_ins: Vec::new(),
        };
        workload.arch = workload.busiest_arch(filter)?;
        if let Some(arch) = &workload.arch {
            match catalog::architecture(arch) {
                Ok(known) => {
                    let catalog = definitions.catalog(known)?;
                    workload.stand_ins = super::raw_counters::stand_ins(workload.recording(), &catalog);
                    workload.catalog = Some(catalog);
                }
                Err(_) if arch.is_empty() => workload.recording().warnings.add(
                    "the recording does not name its GPU, so only timing can be shown; name it as in --specs-correction gpu_arch:gfx942",
                ),
                Err(error) => workload
                    .recording()
                    .warnings
                    .add(format!("only timing can be shown: {error}")),
            }
        }
        Ok(workload)
    }

    pub fn recording(&self) -> &Recording {
        self.source.recording()
    }

    /// Whether any of it came from the simulated GPU.
    pub fn is_simulated(&self) -> bool {
        self.recording().agents.iter().any(Agent::is_simulated)
    }

    /// Whether it comes from `rocpmc emulate`, and so has exact counts and no times.
    pub fn is_emulated(&self) -> bool {
        self.recording().agents.iter().any(Agent::is_emulated)
    }

    /// What stood in for a GPU, if anything did.
    pub fn stand_in(&self) -> Option<StandIn> {
        let emulated = self.is_emulated().then_some(StandIn::Emulated);
        self.is_simulated()
            .then_some(StandIn::Simulated)
            .or(emulated)
    }

    /// The selected blocks, with only their selected metrics.
    pub fn blocks(&self, selection: &Selection) -> Vec<Block> {
        self.catalog
            .as_ref()
            .map_or_else(Vec::new, |catalog| catalog.select(selection).blocks)
    }

    /// Whether the launches on this agent belong to the analysis.
    pub fn covers(&self, agent: usize) -> bool {
        self.arch
            .as_ref()
            .is_none_or(|arch| *arch == self.gpus[agent].arch)
    }

    fn busiest_arch(&self, filter: &Filter) -> Result<Option<String>, AnalysisError> {
        if self
            .gpus
            .windows(2)
            .all(|pair| pair[0].arch == pair[1].arch)
        {
            return Ok(self.gpus.first().map(|gpu| gpu.arch.clone()));
        }
        let query = Query {
            by: GroupBy::All,
            filter: filter.clone(),
            ..Query::default()
        };
        let mut time_ns = BTreeMap::<&str, f64>::new();
        for launches in analyze(self, &query)?
            .groups
            .iter()
            .flat_map(|group| group.launches())
        {
            *time_ns
                .entry(&self.gpus[launches.site.agent].arch)
                .or_default() += launches.time.sum();
        }
        let busiest = time_ns
            .iter()
            .max_by(|a, b| a.1.total_cmp(b.1))
            .map(|(arch, _)| *arch);
        if let Some(arch) = busiest.filter(|_| time_ns.len() > 1) {
            let all = time_ns.keys().copied().collect::<Vec<_>>().join(" and ");
            self.recording().warnings.add_loss(format!(
                "kernels ran on {all}, and only {arch} is covered; --gpu-id or --nodes chooses the GPUs of one kind"
            ));
        }
        Ok(busiest.map(str::to_owned))
    }
}
