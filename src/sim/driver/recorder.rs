//! Stores each launch and its counts in the workload of `rocpmc profile`. No time is stored.

use foldhash::{HashMap, HashSet};

use super::counts::{self, COUNTERS, WAVES};
use super::kernels::Prepared;
use super::queue::Queue;
use crate::base::os::guest::host_name;
use crate::emulator::counting::Counter;
use crate::profile::collector::{orders::Orders, warn};
use crate::profile::numbering::{Kind, Numbering, Numbers};
use crate::profile::runtime::loaded::Loaded;
use crate::recording::dispatch::{
    Agent, DispatchPacket, Measure, Registers, Sample, SampleLabel, Submission,
};
use crate::recording::store::{self, AgentId, CounterColumn, KernelId, PassColumns, PassId};

pub struct Recorder {
    orders: Orders,
    store: store::Writer,
    pass: PassId,
    numbering: Numbering,
    agents: HashMap<usize, AgentId>,
    /// By symbol and code.
    kernels: HashMap<(String, String), KernelId>,
    saved_code: HashSet<String>,
}

/// A launch that the recorder has numbered.
pub struct Entry<'a> {
    pub numbers: Numbers,
    queue: &'a Queue,
    packet: &'a DispatchPacket,
    prepared: &'a Prepared,
    code: &'a Loaded,
}

impl Recorder {
    /// `None` unless this process is profiled.
    pub fn from_environment() -> Option<Self> {
        let orders = Orders::from_environment();
        let orders = orders
            .map_err(|error| warn(format_args!("nothing is recorded: {error}")))
            .ok()??;
        let mut store = store::Writer::new(&orders.settings.output, orders.origin());
        let names = [WAVES].into_iter().chain(COUNTERS.map(|(name, _)| name));
        Some(Self {
            pass: store.add_pass(PassColumns {
                number: orders.settings.first_pass.max(1),
                counters: names.map(CounterColumn::whole).collect(),
                channels: Vec::new(),
            }),
            orders,
            store,
            numbering: Numbering::default(),
            agents: HashMap::default(),
            kernels: HashMap::default(),
            saved_code: HashSet::default(),
        })
    }

    pub fn begin<'a>(
        &mut self,
        queue: &'a Queue,
        packet: &'a DispatchPacket,
        prepared: &'a Prepared,
        code: &'a Loaded,
    ) -> Entry<'a> {
        let kind = Kind {
            kernel: prepared.name.to_string(),
            code_hash: code.hash().to_owned(),
            shape: packet.shape(),
            gpu: queue.gpu as u32,
        };
        Entry {
            numbers: self
                .numbering
                .next(kind, &self.orders.settings.filters, &self.orders.filter),
            queue,
            packet,
            prepared,
            code,
        }
    }

    /// It is on disk before the program learns that the launch has ended.
    pub fn end(&mut self, entry: &Entry, counter: Option<Counter>) {
        let Entry {
            prepared, numbers, ..
        } = entry;
        let wave_size = prepared.kernel.descriptor.wave_size();
        let executed = counter
            .iter()
            .flat_map(|it| counts::executed(it, &prepared.program, wave_size));
        let executed = Vec::from_iter(executed);
        let sums = COUNTERS.map(|(_, part)| executed.iter().map(part).sum());
        let values = counter
            .iter()
            .flat_map(|it| [it.waves].into_iter().chain(sums));
        let row = store::Row {
            pass: counter.as_ref().map_or(PassId::TIMED, |_| self.pass),
            kernel: self.kernel(entry),
            agent: self.agent(entry.queue),
            shape: entry.packet.shape(),
            range: "",
            operator: "",
            dispatch_id: numbers.dispatch_id,
            launch: numbers.launch,
            occurrence: numbers.occurrence,
            submission: Submission {
                queue: entry.queue.id.into(),
                ..Submission::default()
            },
            times_ns: None,
            values: &Vec::from_iter(values.map(|value| value as f64)),
        };
        self.store.push(&row);
        let measures = Vec::from_iter(executed.iter().map(|it| (it.site.address, it.measures())));
        for (index, name) in Measure::NAMES.into_iter().enumerate() {
            let label = SampleLabel {
                kernel: prepared.name.clone(),
                code_hash: entry.code.hash().into(),
                measure: name.into(),
                ..SampleLabel::default()
            };
            for &(address, counts) in measures.iter().filter(|(_, counts)| counts[index] > 0) {
                let sample = Sample {
                    label: 0,
                    dispatch_id: Some(numbers.dispatch_id),
                    offset: Some(address),
                    count: counts[index],
                };
                self.store.push_sample(sample, &label);
            }
        }
        if let Err(error) = self.store.flush() {
            warn(format_args!(
                "records are being lost, and the application runs on: {error}"
            ));
        }
    }

    fn agent(&mut self, queue: &Queue) -> AgentId {
        *self.agents.entry(queue.gpu).or_insert_with(|| {
            let detected = &queue.driver.gpus[queue.gpu].agent;
            self.store.set_planned_passes(detected.gpu_id, 1);
            self.store.add_agent(Agent {
                host: host_name(),
                ..detected.clone()
            })
        })
    }

    fn kernel(&mut self, Entry { prepared, code, .. }: &Entry) -> KernelId {
        let settings = &self.orders.settings;
        let is_wanted = settings.saves_code || settings.dump_dir.is_some();
        if is_wanted
            && self.saved_code.insert(code.hash().to_owned())
            && let Err(error) =
                self.store
                    .save_code_object(code.hash(), &code.file, settings.dump_dir.as_deref())
        {
            warn(format_args!("a code object is not saved: {error}"));
        }
        let key = (prepared.symbol.name.clone(), code.hash().to_owned());
        *self
            .kernels
            .entry(key)
            .or_insert_with_key(|(symbol, code_hash)| {
                let metadata = &prepared.kernel.metadata;
                let agprs = metadata.agpr_count.unwrap_or(0);
                let are_apart = prepared.program.family == crate::isa::Family::Cdna1;
                self.store.add_kernel(store::Kernel {
                    name: prepared.name.to_string(),
                    symbol: format!("{symbol}.kd"),
                    code_hash: code_hash.clone(),
                    registers: Registers {
                        vgprs: metadata.vgpr_count.map(|all| {
                            if are_apart {
                                all
                            } else {
                                all.saturating_sub(agprs)
                            }
                        }),
                        agprs: Some(agprs),
                        sgprs: metadata.sgpr_count,
                    },
                })
            })
    }

    pub fn finish(self) {
        let (outcome, settings) = (self.store.finish(), &self.orders.settings);
        // Under `rocpmc env` no launcher will do it.
        if outcome.rows > 0 && settings.command.is_empty() {
            store::discard_replaced(&settings.output, &settings.job);
        }
    }
}
