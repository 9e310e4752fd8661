//! Counter configs. As in the real SDK, one that is accepted can still go wrong later.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::RwLock;

use super::counters::{Counters, Kind, Sampled};
use super::fatal;
use super::status::{self, Outcome};

/// A config's id is its position plus 1.
#[derive(Default)]
pub struct Configs(RwLock<Vec<Option<Arc<Config>>>>);

pub struct Config {
    pub agent: u64,
    pub outputs: Vec<Output>,
    /// Why the application dies when a kernel is dispatched with this config.
    pub overflow: Option<String>,
    /// Why it dies when the results are decoded.
    pub ambiguity: Option<String>,
}

/// One set of records.
pub struct Output {
    pub counter: u64,
    pub kind: Kind,
}

impl Configs {
    /// A `previous` id other than 0 adds that config's counters.
    pub fn create(&self, all: &Counters, agent: u64, ids: &[u64], previous: u64) -> Outcome<u64> {
        let mut ids: BTreeSet<u64> = ids.iter().copied().collect();
        if let Some(config) = self.find(previous) {
            ids.extend(config.outputs.iter().map(|output| output.counter));
        }
        let config = Config::new(all, agent, &ids)?;
        let mut configs = self.0.write();
        configs.push(Some(Arc::new(config)));
        Ok(configs.len() as u64)
    }

    pub fn destroy(&self, id: u64) -> Outcome {
        let mut configs = self.0.write();
        let slot = configs.get_mut((id as usize).wrapping_sub(1));
        let destroyed = slot.and_then(Option::take);
        destroyed.map(drop).ok_or(status::CONFIG_NOT_FOUND)
    }

    /// The config that a dispatch callback chose, unless it counts nothing.
    pub fn chosen(&self, id: u64) -> Option<Arc<Config>> {
        if id == 0 {
            return None;
        }
        let config = self.find(id);
        let config = config.unwrap_or_else(|| fatal(format_args!("there is no config {id}")));
        if let Some(overflow) = &config.overflow {
            fatal(overflow);
        }
        (!config.outputs.is_empty()).then_some(config)
    }

    fn find(&self, id: u64) -> Option<Arc<Config>> {
        self.0.read().get((id as usize).wrapping_sub(1))?.clone()
    }
}

impl Config {
    fn new(all: &Counters, agent: u64, ids: &BTreeSet<u64>) -> Outcome<Self> {
        let mut outputs = Vec::new();
        for &counter in ids {
            match all.get(counter)?.kind {
                Kind::Refused(status) => return Err(status),
                kind => outputs.push(Output { counter, kind }),
            }
        }
        let sampled: BTreeSet<_> = outputs.iter().filter_map(Output::sampled).collect();
        let mut overflow = None;
        for (index, block) in all.blocks.iter().enumerate() {
            let used: Vec<_> = sampled.iter().filter(|s| s.block == index).collect();
            if used.len() > block.accepted {
                return Err(status::EXCEEDS_HW_LIMIT);
            }
            let (name, needed) = (&block.name, slots_needed(&used));
            if needed > block.slots {
                let slots = block.slots;
                overflow = Some(format!("the config needs {needed} {name} slots of {slots}"));
            }
        }
        let mixed_up: Vec<_> = outputs.iter().filter_map(|o| o.twin(&sampled)).collect();
        outputs.extend(mixed_up);
        Ok(Self {
            agent,
            outputs,
            overflow,
            ambiguity: ambiguity(all, &sampled),
        })
    }
}

impl Output {
    fn sampled(&self) -> Option<Sampled> {
        match self.kind {
            Kind::Instances(sampled) | Kind::Sum(sampled) => Some(sampled),
            Kind::Constant(_) | Kind::Refused(_) => None,
        }
    }

    /// With both X and `accumulate(X)`, each also returns the other's samples under its own ids.
    fn twin(&self, all: &BTreeSet<Sampled>) -> Option<Self> {
        let own = self.sampled()?;
        let twin = *all.iter().find(|s| s.basic == own.basic && **s != own)?;
        Some(Self {
            counter: self.counter,
            kind: match self.kind {
                Kind::Sum(_) => Kind::Sum(twin),
                _ => Kind::Instances(twin),
            },
        })
    }
}

/// An accumulator takes a slot of its own, behind that of its event.
fn slots_needed(used: &[&Sampled]) -> usize {
    let events: BTreeSet<_> = used.iter().map(|sampled| sampled.number).collect();
    events.len() + used.iter().filter(|sampled| sampled.accumulated).count()
}

fn ambiguity(all: &Counters, sampled: &BTreeSet<Sampled>) -> Option<String> {
    let mut seen = BTreeSet::new();
    let mut events = sampled.iter();
    let twice = events.find(|s| !seen.insert((s.block, s.number, s.accumulated)))?;
    let (block, number) = (&all.blocks[twice.block].name, twice.number);
    Some(format!(
        "the config has two names for {block} event {number}"
    ))
}
