//! The whole report as one JSON document. Groups are written one at a time.

use std::io::{self, Write};

use serde::ser::{Serialize, SerializeMap, SerializeSeq, Serializer};
use serde_json::json;

use super::data::VALUE_COLUMNS;
use super::{Report, lists, summary_data};
use crate::analysis::Group;
use crate::base::table::{self, Object};

pub fn write_json(report: &Report<'_>, out: &mut dyn Write) -> io::Result<()> {
    table::write_json(&Document(report), out)
}

struct Document<'a>(&'a Report<'a>);
struct Groups<'a>(&'a Report<'a>);
struct GroupEntry<'a>(&'a Report<'a>, usize);
struct Values<'a>(&'a Report<'a>, &'a Group);

impl Serialize for Document<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Report {
            workload, analysis, ..
        } = self.0;
        let recording = workload.recording();
        let about = json!({
            "path": recording.path.to_string_lossy(),
            "format": recording.format,
            "name": recording.name,
            "command": recording.command,
        });
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("workload", &about)?;
        map.serialize_entry("arch", &workload.arch)?;
        map.serialize_entry("simulated", &workload.is_simulated())?;
        map.serialize_entry("emulated", &workload.is_emulated())?;
        map.serialize_entry("by", analysis.by.name())?;
        map.serialize_entry("aggregate", analysis.aggregate.name())?;
        map.serialize_entry("normalization", analysis.normalization.name())?;
        map.serialize_entry("warnings", &recording.warnings.to_vec())?;
        map.serialize_entry("kernels", &lists::kernel_stats(self.0))?;
        map.serialize_entry("dispatches", &lists::dispatch_stats(self.0))?;
        map.serialize_entry("system", &lists::system_facts(self.0))?;
        map.serialize_entry("groups", &Groups(self.0))?;
        map.end()
    }
}

impl Serialize for Groups<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer
            .collect_seq((0..self.0.analysis.groups.len()).map(|index| GroupEntry(self.0, index)))
    }
}

impl Serialize for GroupEntry<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(report, index) = *self;
        let group = &report.analysis.groups[index];
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("group", &group.label)?;
        map.serialize_entry("launches", &group.launch_count)?;
        map.serialize_entry("sum_ns", &group.time.sum())?;
        map.serialize_entry("summary", &summary_data::summary_entry(report, index))?;
        map.serialize_entry("metrics", &Values(report, group))?;
        map.end()
    }
}

impl Serialize for Values<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut list = serializer.serialize_seq(None)?;
        self.0.each_value(self.1, |cells| {
            list.serialize_element(&Object(&VALUE_COLUMNS, &cells))
        })?;
        list.end()
    }
}
