//! The first screen: a verdict for each heavy kernel, and what to fix first.

use std::io;

use super::Report;
use super::gaps::profile_command;
use super::page::{FAINT, PLAIN, Page, STRONG};
use super::units::{compact, figure, percent};
use crate::analysis::hot_lines::Place;
use crate::analysis::{
    Bound, Diagnosis, Evidence, Finding, Flag, Flags, Group, GroupBy, Load, Missing,
};
use crate::base::table::{Cell, Table, display_width, grouped};
use crate::recording::dispatch::is_known_collective;

pub(super) const DETAILED_FINDINGS: usize = 3;
/// A kernel with less of the time is not worth a reader's first minute.
const LEAST_PCT: f64 = 1.0;
/// What the figures, the bound and the limiter take of a line.
const FIXED_COLUMNS: usize = 52;

impl Report<'_> {
    /// The heaviest groups with their diagnoses and their positions.
    pub(super) fn heaviest(&self, count: usize) -> Vec<(usize, &Group, &Diagnosis)> {
        let all = self.analysis.groups.iter().zip(self.diagnoses).enumerate();
        let mut all: Vec<_> = all
            .map(|(index, (group, diagnosis))| (index, group, diagnosis))
            .collect();
        all.sort_by(|a, b| b.1.time.sum().total_cmp(&a.1.time.sum()));
        all.truncate(count);
        all
    }

    /// The number by which lists and plots refer to a group: a kernel's rank, or its position.
    pub(super) fn number_of(&self, index: usize) -> usize {
        self.analysis.groups[index]
            .kernel_rank
            .filter(|_| self.analysis.by == GroupBy::Kernel)
            .unwrap_or(index)
    }

    /// The findings of all groups with their group's position, by what they can save of all GPU time.
    /// Groups with nothing to fix are left out.
    pub(super) fn ranked_findings(&self) -> Vec<(usize, &Finding)> {
        let heaviest = self.heaviest(usize::MAX).into_iter();
        let mut all: Vec<_> = heaviest
            .flat_map(|(index, _, diagnosis)| {
                diagnosis
                    .findings
                    .iter()
                    .map(move |finding| (index, finding))
            })
            .collect();
        let weight = |(index, finding): &(usize, &Finding)| {
            let share = self.analysis.groups[*index].share_pct();
            finding
                .weight_pct
                .zip(share)
                .map_or(-1.0, |(own, share)| own * share)
        };
        all.retain(|(index, _)| !self.diagnoses[*index].findings[0].is_done);
        all.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
        all
    }

    /// The best finding of each group, for a list that one kernel should not fill.
    pub(super) fn leading_findings(&self, count: usize) -> Vec<(usize, &Finding)> {
        let (mut findings, groups) = (self.ranked_findings(), &self.analysis.groups);
        let heaviest_pct = groups
            .iter()
            .filter_map(Group::share_pct)
            .fold(0.0, f64::max);
        findings.retain(|(index, _)| {
            groups[*index]
                .share_pct()
                .is_none_or(|pct| pct >= LEAST_PCT.min(heaviest_pct / 10.0))
        });
        if self
            .diagnoses
            .iter()
            .filter(|diagnosis| !diagnosis.findings.is_empty())
            .count()
            >= count
        {
            findings
                .retain(|(index, finding)| finding.key == self.diagnoses[*index].findings[0].key);
        }
        findings.truncate(count);
        findings
    }

    /// What would settle the verdicts that are `unknown`: a sentence, and perhaps a command.
    pub(super) fn unknown_note(
        &self,
        shown: &[(usize, &Group, &Diagnosis)],
    ) -> Option<(String, Option<String>)> {
        let unknown = shown
            .iter()
            .filter(|(_, _, it)| it.bound == Bound::Unknown && !self.workload.is_emulated());
        let (collectives, unknown): (Vec<_>, Vec<_>) = unknown.partition(|(_, group, _)| {
            let is_collective = group
                .kernel
                .as_ref()
                .is_some_and(|it| is_known_collective(&it.name));
            is_collective && group.effective_clock_mhz.get().is_none()
        });
        if unknown.is_empty() && !collectives.is_empty() {
            let note =
                "unknown: collectives are only timed, since counting them could hang the job.";
            return Some((note.to_owned(), None));
        }
        let unknown = unknown.into_iter();
        let proviso = if shown
            .iter()
            .all(|(_, _, diagnosis)| diagnosis.counts_every_unit)
        {
            ""
        } else {
            " where a unit is saturated, since this GPU cannot count them all"
        };
        let are_dead = unknown.clone().all(|(_, group, _)| group.counters_are_dead);
        Some(match unknown.filter_map(|(_, _, diagnosis)| diagnosis.gap).min()? {
            _ if are_dead => ("unknown: the counters read zero.".to_owned(), None),
            Missing::NotCollected | Missing::Stitched => (
                format!("unknown: some counters of the verdict were not collected. -b triage would settle it{proviso}:"),
                Some(profile_command(self.workload.recording(), &["triage".to_owned()])),
            ),
            Missing::Uncertain => (
                "unknown: the launches differ, and too few have the verdict's counters. This counts every launch:".to_owned(),
                Some(super::gaps::replay_command(self.workload.recording(), &["triage".to_owned()], &[])),
            ),
            Missing::NoCounter | Missing::ZeroDivisor => {
                ("unknown: this GPU cannot count the load of every unit, and none of the others is saturated.".to_owned(), None)
            }
            reason => (format!("unknown: {}.", reason.meaning()), None),
        })
    }
}

pub(super) fn load_flags(diagnosis: &Diagnosis) -> Flags {
    [diagnosis.compute, diagnosis.memory]
        .iter()
        .flatten()
        .fold(Flags::default(), |flags, load| flags | load.flags)
}

/// A load, marked if its inputs disagree or if another unit may be busier.
pub(super) fn load_cell(load: Option<Load>) -> Cell {
    load.map_or(Cell::Figure("-".into()), |load| {
        Cell::Figure(format!(
            "{}{}{}",
            if load.may_be_exceeded { "≥" } else { "" },
            if is_doubtful(load) { "~" } else { "" },
            grouped(load.pct, 0)
        ))
    })
}

pub(super) fn write(report: &Report<'_>, page: &mut Page<'_>) -> io::Result<()> {
    let shown = report.heaviest(report.options.list_rows);
    if shown.is_empty() {
        return Ok(());
    }
    page.gap()?;
    let finding_width = shown
        .iter()
        .filter_map(|(_, _, diagnosis)| top_finding(diagnosis))
        .map(display_width)
        .max();
    let name_width =
        page.width - FIXED_COLUMNS - finding_width.unwrap_or(0).max("top finding".len());
    page.named_table(name_width, |width| verdict_table(report, &shown, width))?;
    let mut notes = load_legend(&shown);
    let short: Vec<String> = shown
        .iter()
        .filter(|(_, group, _)| group.is_short && group.has_counters())
        .map(|(index, ..)| format!("#{}", report.number_of(*index)))
        .collect();
    if !short.is_empty() {
        notes.push_str(&format!(
            " Judged by time, since the counted cycles exceed it: {}.",
            short.join(", ")
        ));
    }
    if report.diagnoses.len() > shown.len() {
        notes.push_str(&format!(
            " {} more; --summary --format csv lists all.",
            report.diagnoses.len() - shown.len()
        ));
    }
    if !report.options.has_all_findings {
        notes.push_str(" Findings use only the chosen blocks.");
    }
    page.note(&notes)?;
    if let Some((note, command)) = report.unknown_note(&shown) {
        page.note(&note)?;
        command.map_or(Ok(()), |command| page.line(FAINT, &format!("  {command}")))?;
    }
    write_rates(report, &shown, name_width, page)?;
    for (place, (index, finding)) in report
        .leading_findings(DETAILED_FINDINGS)
        .into_iter()
        .enumerate()
    {
        let name = report.name(&report.analysis.groups[index].label, 30);
        page.gap()?;
        page.paragraph(
            STRONG,
            &format!("{}. ", place + 1),
            &format!("{name} (#{}): {}", report.number_of(index), finding.title),
        )?;
        write_finding(finding, page)?;
    }
    let done = done_texts(report, &shown);
    if !done.is_empty() {
        page.gap()?;
    }
    done.iter()
        .try_for_each(|text| page.paragraph(PLAIN, "", text))
}

/// A table of its own, since the verdicts leave no room for these beside a telling name.
fn write_rates(
    report: &Report<'_>,
    shown: &[(usize, &Group, &Diagnosis)],
    name_width: usize,
    page: &mut Page<'_>,
) -> io::Result<()> {
    let rated = Vec::from_iter(shown.iter().enumerate().filter(|(place, (_, group, it))| {
        let is_heavy = *place == 0 || group.time_pct >= Some(LEAST_PCT);
        it.matrix_work.tflops().is_some() || is_heavy && it.tflops().or(it.gbps()).is_some()
    }));
    if rated.is_empty() {
        return Ok(());
    }
    page.gap()?;
    // A kernel keeps the label that it has above. An operator's shapes explain its rate.
    let name_width = match report.analysis.by {
        GroupBy::Operator => page.width,
        _ => name_width,
    };
    page.named_table(name_width, |width| {
        let by = report.analysis.by.name();
        let mut table = Table::new(["#", by, "mean", "TFLOP/s", "% of peak", "GB/s"]);
        for &(_, &(index, group, diagnosis)) in &rated {
            let [tflops, gbps] = rate_cells(diagnosis);
            table.push([
                report.number_of(index).into(),
                report.name(&group.label, width).into(),
                report.duration(group.time.mean().filter(|_| group.kernel.is_some())),
                tflops,
                percent(diagnosis.matrix_work.peak_pct()),
                gbps,
            ]);
        }
        table.drop_empty_columns();
        table
    })
}

/// TFLOP/s and GB/s.
pub(super) fn rate_cells(diagnosis: &Diagnosis) -> [Cell; 2] {
    [(diagnosis.tflops(), 2), (diagnosis.gbps(), 0)]
        .map(|(rate, decimals)| rate.map(|it| Cell::Figure(grouped(it, decimals))).into())
}

/// What the columns of loads and their marks mean.
pub(super) fn load_legend(shown: &[(usize, &Group, &Diagnosis)]) -> String {
    if shown
        .iter()
        .any(|(_, group, _)| group.instructions_pct.is_some())
    {
        return super::work::LEGEND.to_owned();
    }
    let mut legend = String::from(
        "compute, memory: the limiter, or else the busiest unit of each kind, in % of its peak.",
    );
    let loads = shown
        .iter()
        .flat_map(|(_, _, diagnosis)| [diagnosis.compute, diagnosis.memory]);
    let mut loads = loads.flatten();
    if loads.clone().any(is_doubtful) {
        legend.push_str(" ~: from launches that disagree.");
    }
    if loads.any(|load| load.may_be_exceeded) {
        legend.push_str(" ≥: a unit that was not measured may be busier.");
    }
    legend
}

fn is_doubtful(load: Load) -> bool {
    load.flags.has(Flag::Unstable) || load.flags.has(Flag::Clamped)
}

pub(super) fn top_finding(diagnosis: &Diagnosis) -> Option<&'static str> {
    diagnosis.findings.first().map(|finding| finding.key)
}

pub(super) fn verdict_table(
    report: &Report<'_>,
    shown: &[(usize, &Group, &Diagnosis)],
    name_width: usize,
) -> Table {
    if report.workload.is_emulated() {
        return super::work::kernel_table(report, shown, name_width);
    }
    let mut table = Table::new([
        "#",
        report.analysis.by.name(),
        "time %",
        "compute",
        "memory",
        "bound",
        "limiter",
        "top finding",
    ]);
    for &(index, group, diagnosis) in shown {
        table.push([
            report.number_of(index).into(),
            report.name(&group.label, name_width).into(),
            percent(group.time_pct),
            load_cell(diagnosis.compute),
            load_cell(diagnosis.memory),
            diagnosis.bound.name().into(),
            diagnosis.limiter_names().unwrap_or("-".into()).into(),
            top_finding(diagnosis).unwrap_or("-").into(),
        ]);
    }
    table
}

/// The loads and all findings of one group, above its tables.
pub(super) fn write_for_group(
    report: &Report<'_>,
    index: usize,
    page: &mut Page<'_>,
) -> io::Result<()> {
    let Some(diagnosis) = report.diagnoses.get(index) else {
        return Ok(());
    };
    if !diagnosis.loads.is_empty() {
        let loads: Vec<String> = diagnosis
            .loads
            .iter()
            .map(|load| format!("{} {}%", load.unit, grouped(load.pct, 0)))
            .collect();
        page.paragraph(PLAIN, "Load: ", &loads.join(", "))?;
    }
    for finding in &diagnosis.findings {
        page.gap()?;
        page.paragraph(STRONG, "", &format!("{}: {}", finding.key, finding.title))?;
        write_finding(finding, page)?;
    }
    Ok(())
}

fn write_finding(finding: &Finding, page: &mut Page<'_>) -> io::Result<()> {
    let evidence = Vec::from_iter(finding.evidence.iter().map(evidence_part)).join("; ");
    page.paragraph(
        PLAIN,
        "   Seen: ",
        &format!("{evidence} {}", basis_text(finding)),
    )?;
    for (at, line) in line_texts(finding).iter().enumerate() {
        page.paragraph(PLAIN, if at == 0 { "   Look: " } else { "         " }, line)?;
    }
    page.paragraph(PLAIN, "   Try:  ", finding.advice)?;
    gain_text(finding).map_or(Ok(()), |gain| page.paragraph(PLAIN, "   Gain: ", &gain))
}

pub(super) fn evidence_part(evidence: &Evidence) -> String {
    let unit = compact(&evidence.unit);
    let number = if evidence.number.fract() == 0.0 {
        grouped(evidence.number, 0)
    } else {
        figure(evidence.number)
    };
    let space = if unit.is_empty() || unit.starts_with('%') {
        ""
    } else {
        " "
    };
    let id = evidence
        .metric
        .as_ref()
        .map_or_else(String::new, |(id, _)| format!(" [{id}]"));
    let margin = evidence
        .margin
        .map_or_else(String::new, |it| format!(" ± {}", figure(it)));
    format!("{} {number}{margin}{space}{unit}{id}", evidence.label)
}

/// What follows the evidence.
pub(super) fn basis_text(finding: &Finding) -> String {
    let doubt = match finding.flags.has(Flag::Unstable) {
        true => " The launches behind this differ (unstable).",
        false => "",
    };
    format!("({}).{doubt}", finding.basis.name())
}

pub(super) fn line_texts(finding: &Finding) -> Vec<String> {
    let describe = |place: &Place| {
        let position = super::source::position(place).or(place.offset.map(|it| format!("{it:#x}")));
        position.map_or_else(
            || place.instruction.to_string(),
            |it| format!("{it}: {}", place.instruction),
        )
    };
    finding.lines.iter().map(describe).collect()
}

/// A sentence on each of the heavy groups that have nothing to fix.
pub(super) fn done_texts(
    report: &Report<'_>,
    shown: &[(usize, &Group, &Diagnosis)],
) -> Vec<String> {
    let done = shown.iter().filter_map(|&(index, group, diagnosis)| {
        let finding = diagnosis.findings.first().filter(|it| it.is_done)?;
        let clock = group
            .effective_clock_mhz
            .get()
            .filter(|&mhz| Some(mhz) <= group.peak_clock_mhz())
            .filter(|_| !group.is_short && diagnosis.bound == Bound::Compute);
        let clock = clock.map_or_else(String::new, |mhz| {
            format!(" at its clock of {} MHz", grouped(mhz, 0))
        });
        let left = finding.gain_pct.map_or_else(String::new, |pct| {
            format!("; at most {}% is left{clock}", grouped(pct.ceil(), 0))
        });
        Some(format!(
            "{} (#{}): {}{left}.",
            report.name(&group.label, 30),
            report.number_of(index),
            finding.title
        ))
    });
    done.take(DETAILED_FINDINGS).collect()
}

pub(super) fn gain_text(finding: &Finding) -> Option<String> {
    let overall = finding.overall_gain_pct.map_or_else(String::new, |pct| {
        format!(", {}% of all GPU time", grouped(pct, 1))
    });
    Some(format!(
        "at most {}% of this kernel's time{overall}.",
        // A bound is rounded up, or it could print below its share of all GPU time.
        grouped(finding.gain_pct?.ceil(), 0)
    ))
}
