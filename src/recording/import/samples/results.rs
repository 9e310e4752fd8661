//! Samples in rocprofv3's JSON.

use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;
use serde::Deserialize;
use serde_json::Value;

use super::stall_reason;
use crate::recording::dispatch::{
    ReadError, Sample, SampleLabel, Samples, Warnings, kernel_display_name,
};
use crate::recording::import::file_name;
use crate::recording::import::index::Interner;
use crate::recording::import::json::{Json, Step};

/// So many distinct samples wait, unless the tables that they refer to are still to come.
const MOST_WAITING: usize = 1 << 16;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    record: Record,
    inst_index: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Record {
    pc: Address,
    dispatch_id: u64,
    wave_issued: Value,
    snapshot: Snapshot,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq, Eq, Hash)]
#[serde(default)]
struct Address {
    code_object_id: u64,
    code_object_offset: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Snapshot {
    stall_reason: String,
}

#[derive(Deserialize)]
struct Launch {
    dispatch_info: LaunchIds,
}

#[derive(Deserialize)]
struct LaunchIds {
    dispatch_id: u64,
    kernel_id: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    dispatch_id: u64,
    address: Address,
    instruction: Option<usize>,
    reason: u32,
}

/// One process.
#[derive(Default)]
struct Reader {
    process: u32,
    names: HashMap<u64, Arc<str>>,
    kernel_of: HashMap<u64, u64>,
    /// What a code object's offsets lack to its addresses.
    biases: HashMap<u64, u64>,
    instructions: Vec<Arc<str>>,
    sources: Vec<Arc<str>>,
    reasons: Interner<(bool, String)>,
    waiting: HashMap<Key, u64>,
    has_launches: bool,
}

pub fn read(
    path: &Path,
    warnings: &Warnings,
    take: &mut dyn FnMut(Samples),
) -> Result<(), ReadError> {
    let mut processes = 0..;
    let is_cut_off = Json::read(path, |json| {
        json.object(|json, key| match key {
            "rocprofiler-sdk-tool" => json.array(|json| {
                let mut reader = Reader {
                    process: processes.next().unwrap_or(0),
                    ..Reader::default()
                };
                let step = json.object(|json, key| reader.member(json, key, take));
                take(reader.drain());
                step
            }),
            _ => json.skip().map(drop),
        })
    })?;
    if is_cut_off {
        let name = file_name(path);
        warnings.add_loss(format!(
            "{name} is cut off: its whole records are used. Copy the file again to get the rest"
        ));
    }
    Ok(())
}

impl Reader {
    fn member(&mut self, json: &mut Json, key: &str, take: &mut dyn FnMut(Samples)) -> Step {
        let number = |object: &Value, name: &str| {
            object[name]
                .as_u64()
                .or(object[name].as_i64().map(|it| it as u64))
                .unwrap_or(0)
        };
        match key {
            "buffer_records" => json.object(|json, key| self.member(json, key, take)),
            // The strings have a `buffer_records` of their own, which lists the kinds of records.
            "strings" => json.object(|json, key| match key {
                "pc_sample_instructions" => json.each(|text| self.instructions.push(text)),
                "pc_sample_comments" => json.each(|text| self.sources.push(text)),
                _ => json.skip().map(drop),
            }),
            "kernel_symbols" => json.each(|it: Value| {
                let names = ["formatted_kernel_name", "kernel_name"]
                    .map(|key| it[key].as_str().unwrap_or_default());
                let name = names
                    .into_iter()
                    .find(|name| !name.is_empty())
                    .unwrap_or_default();
                self.names
                    .insert(number(&it, "kernel_id"), kernel_display_name(name).into());
            }),
            "code_objects" => json.each(|it: Value| {
                let bias = number(&it, "load_base").wrapping_sub(number(&it, "load_delta"));
                self.biases.insert(number(&it, "code_object_id"), bias);
            }),
            "kernel_dispatch" => {
                self.has_launches = true;
                json.each(|Launch { dispatch_info: it }| {
                    _ = self.kernel_of.insert(it.dispatch_id, it.kernel_id)
                })
            }
            "pc_sample_host_trap" | "pc_sample_stochastic" => json.each(|entry| {
                self.add(entry);
                let knows_all = self.has_launches
                    && !self.names.is_empty()
                    && !self.instructions.is_empty()
                    && !self.biases.is_empty();
                if knows_all && self.waiting.len() >= MOST_WAITING {
                    take(self.drain());
                }
            }),
            _ => json.skip().map(drop),
        }
    }

    fn add(&mut self, Entry { record, inst_index }: Entry) {
        let has_issued = record.wave_issued == true || record.wave_issued == 1;
        let key = Key {
            dispatch_id: record.dispatch_id,
            address: record.pc,
            instruction: inst_index.and_then(|index| index.try_into().ok()),
            reason: self
                .reasons
                .number(&(has_issued, record.snapshot.stall_reason)),
        };
        *self.waiting.entry(key).or_default() += 1;
    }

    fn drain(&mut self) -> Samples {
        let (mut labels, mut rows) = (Interner::default(), Vec::new());
        let reasons = Vec::from_iter(
            self.reasons
                .values
                .iter()
                .map(|(has_issued, reason)| stall_reason(*has_issued, reason)),
        );
        for (key, count) in self.waiting.drain() {
            let text = |texts: &[Arc<str>]| {
                key.instruction
                    .and_then(|at| texts.get(at))
                    .cloned()
                    .unwrap_or_default()
            };
            let kernel = self
                .kernel_of
                .get(&key.dispatch_id)
                .and_then(|id| self.names.get(id));
            let label = labels.number(&SampleLabel {
                kernel: kernel.cloned().unwrap_or_default(),
                code_hash: Arc::default(),
                instruction: text(&self.instructions),
                source: text(&self.sources),
                stall_reason: reasons[key.reason as usize].clone(),
                measure: Arc::default(),
            });
            let Address {
                code_object_id: id,
                code_object_offset: offset,
            } = key.address;
            let offset =
                (id != 0).then(|| offset.wrapping_add(self.biases.get(&id).copied().unwrap_or(0)));
            rows.push(Sample {
                label,
                dispatch_id: key.dispatch_id.checked_sub(1),
                offset,
                count,
            });
        }
        Samples {
            rank: 0,
            process: self.process,
            labels: labels.values.into(),
            rows,
        }
    }
}
