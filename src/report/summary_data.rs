//! The verdicts and findings as CSV and JSON.

use std::io::{self, Write};

use serde_json::json;

use super::Report;
use super::summary::load_flags;
use crate::analysis::{Finding, Flag, Missing};
use crate::base::table::{self, Cell, Format, Table};

const COLUMNS: [&str; 16] = [
    "rank",
    "kernel",
    "pct",
    "bound",
    "limiter",
    "findings",
    "compute_pct",
    "memory_pct",
    "effective_clock_mhz",
    "flags",
    "needs",
    "compute_margin_pct",
    "memory_margin_pct",
    "tflops",
    "peak_pct",
    "gbps",
];

fn summary_row(report: &Report<'_>, index: usize) -> Option<[Cell; COLUMNS.len()]> {
    let (group, diagnosis) = (&report.analysis.groups[index], report.diagnoses.get(index)?);
    let keys: Vec<&str> = diagnosis
        .findings
        .iter()
        .map(|finding| finding.key)
        .collect();
    let wants_counters = matches!(
        diagnosis.gap,
        Some(Missing::NotCollected | Missing::Stitched)
    );
    Some([
        report.number_of(index).into(),
        group.label.as_str().into(),
        group.time_pct.into(),
        diagnosis.bound.name().into(),
        diagnosis.limiter_names().as_deref().into(),
        keys.join(" ").into(),
        diagnosis.compute.map(|load| load.pct).into(),
        diagnosis.memory.map(|load| load.pct).into(),
        group.effective_clock_mhz.get().into(),
        load_flags(diagnosis)
            .with_if(Flag::Short, group.is_short)
            .to_string()
            .into(),
        ((wants_counters && !report.workload.is_emulated()).then_some("triage"))
            .or((diagnosis.gap == Some(Missing::Uncertain)).then_some("replay"))
            .into(),
        diagnosis.compute.and_then(|load| load.margin_pct).into(),
        diagnosis.memory.and_then(|load| load.margin_pct).into(),
        diagnosis.tflops().into(),
        diagnosis.matrix_work.peak_pct().into(),
        diagnosis.gbps().into(),
    ])
}

pub fn write_summary_csv(report: &Report<'_>, out: &mut dyn Write) -> io::Result<()> {
    let mut table = Table::new(COLUMNS);
    (0..report.diagnoses.len())
        .filter_map(|index| summary_row(report, index))
        .for_each(|row| table.push(row));
    super::with_source(report.workload, table).write(Format::Csv, out)
}

pub fn write_summary_json(report: &Report<'_>, out: &mut dyn Write) -> io::Result<()> {
    let entries: Vec<_> = (0..report.diagnoses.len())
        .map(|index| summary_entry(report, index))
        .collect();
    table::write_json(&entries, out)
}

/// The fields of the CSV row, with the findings in full.
pub(super) fn summary_entry(report: &Report<'_>, index: usize) -> Option<serde_json::Value> {
    let mut entry = json!(table::Object(&COLUMNS, &summary_row(report, index)?));
    let diagnosis = &report.diagnoses[index];
    entry["findings"] = diagnosis.findings.iter().map(finding_entry).collect();
    entry["loads"] = diagnosis
        .loads
        .iter()
        .map(|load| (load.unit.to_owned(), json!(load.pct)))
        .collect();
    entry["simulated"] = report.workload.is_simulated().into();
    entry["emulated"] = report.workload.is_emulated().into();
    if let Some(code) = &diagnosis.code {
        entry["vgpr_count"] = code.vgprs.into();
        entry["vgpr_spill_count"] = code.spilled_vgprs.into();
        entry["sgpr_spill_count"] = code.spilled_sgprs.into();
        entry["static_mix"] = code
            .mix
            .iter()
            .map(|row| (row.class.to_owned(), json!(row.in_code)))
            .collect();
    }
    Some(entry)
}

fn finding_entry(finding: &Finding) -> serde_json::Value {
    let evidence = finding.evidence.iter().map(|evidence| {
        json!({
            "metric_id": evidence.metric.as_ref().map(|(id, _)| id.to_string()),
            "key": evidence.metric.as_ref().map(|(_, key)| key),
            "label": evidence.label,
            "value": evidence.number,
            "margin": evidence.margin,
            "unit": evidence.unit,
        })
    });
    json!({
        "key": finding.key,
        "title": finding.title,
        "evidence": evidence.collect::<Vec<_>>(),
        "advice": finding.advice,
        "gain_pct": finding.gain_pct,
        "overall_gain_pct": finding.overall_gain_pct,
        "nothing_to_fix": finding.is_done,
        "basis": finding.basis.name(),
        "lines": Vec::from_iter(finding.lines.iter().map(|it| json!({
            "file": it.line.map(|_| &it.file), "line": it.line, "offset": it.offset, "instruction": it.instruction,
            "inlined_at": it.callers, "chosen_by": finding.lines_chosen_by,
        }))),
        "flags": finding.flags.to_string(),
    })
}
