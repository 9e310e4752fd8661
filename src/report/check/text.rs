//! The report for people: for each kernel its verdict and launch, then what to fix.

use std::io::{self, Write};

use super::engine;
use crate::base::table::grouped;
use crate::base::text::{counted, printable, shell_word};
use crate::emulator::launch::spelled;
use crate::emulator::program::Location;
use crate::emulator::step::AccessKind;
use crate::race::Summary;
use crate::race::{
    Accessor, FaultKind, Hazard, LaunchReport, Missing, Race, Report, Seeded, Verdict, WarningKind,
};

/// How many entries of a list are shown. JSON has all.
const SHOWN_ALONE: usize = 20;
const SHOWN_AMONG_OTHERS: usize = 3;

pub fn write(summary: &Summary, out: &mut dyn Write) -> io::Result<()> {
    let alone = summary.reports.len() == 1;
    let is_of_program = is_of_program(summary);
    let is_elsewhere = |report: &Report| report.file != summary.reports[0].file;
    let several_files = !is_of_program && summary.reports.iter().any(is_elsewhere);
    // A program has hundreds of launches, and most have nothing to say.
    let is_listed = |report: &&Report| match is_of_program {
        true => report.entries() > 0 || has_seeded_faults(report),
        false => !has_nothing_to_check(report),
    };
    let mut page = Page {
        lines: Vec::new(),
        shown: if alone {
            SHOWN_ALONE
        } else {
            SHOWN_AMONG_OTHERS
        },
    };
    for report in summary
        .reports
        .iter()
        .filter(|report| alone || is_listed(report))
    {
        page.kernel(report, several_files);
    }
    if !alone || !summary.skipped.is_empty() || summary.suppressed > 0 {
        page.paragraph(totals(summary));
    }
    engine::notes(summary)
        .into_iter()
        .for_each(|note| page.paragraph(note));
    page.lines
        .iter()
        .try_for_each(|line| writeln!(out, "{}", printable(line)))
}

fn is_of_program(summary: &Summary) -> bool {
    summary
        .reports
        .iter()
        .any(|report| report.launch.captured.is_some())
}

fn has_changed_value(report: &Report) -> bool {
    report
        .warnings
        .iter()
        .any(|it| it.kind == WarningKind::ValueChanged)
}

fn has_seeded_faults(report: &Report) -> bool {
    let mut sites = report.barriers.iter().chain(&report.seeded);
    sites.any(|site| site.without.is_some())
}

fn has_nothing_to_check(report: &Report) -> bool {
    report.verdict == Verdict::Clean
        && report.launch.captured.is_none()
        && report.coverage.lds_sites.present == 0
        && report.warnings.is_empty()
}

pub fn totals(summary: &Summary) -> String {
    let count = |wanted: &dyn Fn(&Report) -> bool| {
        summary
            .reports
            .iter()
            .filter(|report| wanted(report))
            .count()
    };
    let with =
        |verdict| count(&|report| report.verdict == verdict && !has_nothing_to_check(report));
    let parts = [
        (with(Verdict::Race), "with a race or fault"),
        (with(Verdict::Incomplete), "incomplete"),
        (with(Verdict::Clean), "clean"),
        (count(&has_nothing_to_check), "clean without LDS"),
        (summary.skipped.len(), "not checked"),
    ];
    let parts = parts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!("{count} {what}"));
    let repeats = summary.reports.iter().map(|report| report.repeats).sum();
    let left_out = [(repeats, "repeated"), (summary.suppressed, "suppressed")];
    let left_out = left_out.iter().filter(|(count, _)| *count > 0);
    format!(
        "Verdict: {}. {}: {}.{}",
        summary.verdict().name(),
        if is_of_program(summary) {
            "Launches"
        } else {
            "Kernels"
        },
        parts.collect::<Vec<_>>().join(", "),
        String::from_iter(left_out.map(|(count, why)| format!(" Left out as {why}: {count}.")))
    )
}

struct Page {
    lines: Vec<String>,
    shown: usize,
}

impl Page {
    fn paragraph(&mut self, first_line: String) {
        if !self.lines.is_empty() {
            self.lines.push(String::new());
        }
        self.lines.push(first_line);
    }

    fn list<T>(&mut self, items: &[T], mut show: impl FnMut(&mut Self, &T)) {
        for item in items.iter().take(self.shown) {
            show(self, item);
        }
        if items.len() > self.shown {
            self.lines.push(format!(
                "    ... and {} more; --format json has all",
                items.len() - self.shown
            ));
        }
    }

    fn kernel(&mut self, report: &Report, names_file: bool) {
        let file = if names_file {
            format!(", {}", report.file)
        } else {
            String::new()
        };
        self.paragraph(format!(
            "{} ({}{file}): {}",
            report.kernel,
            report.arch,
            headline(report)
        ));
        self.launch(&report.launch);
        self.lines.extend(
            report
                .engine
                .iter()
                .flat_map(|it| engine::lines(it, report)),
        );
        if report.probes().is_none() {
            self.coverage(report);
        }
        self.list(&report.races, Self::race);
        let (faults, warnings): (Vec<_>, Vec<_>) =
            report.warnings.iter().partition(|warning| warning.fails);
        self.list(&faults, |page, fault| {
            page.lines.push(format!("  Fault: {}", fault.message))
        });
        self.list(&report.incomplete, |page, gap| {
            page.lines.push(format!("  Incomplete: {}", gap.message))
        });
        self.list(&warnings, |page, warning| {
            page.lines.push(format!("  Warning: {}", warning.message))
        });
        if report.launch.captured.is_none() || self.shown == SHOWN_ALONE {
            self.bank_conflicts(report);
        }
        self.seeded(report);
    }

    fn launch(&mut self, launch: &LaunchReport) {
        if let Some(captured) = &launch.captured {
            return self.lines.push(format!(
                "  Launch:   dispatch {}, with {} workgroups of {}",
                captured.dispatch_id,
                spelled(launch.workgroups),
                spelled(launch.workgroup_size)
            ));
        }
        // Who has to correct a guess needs the names.
        let named = launch
            .args
            .iter()
            .zip(&launch.arg_names)
            .map(|(value, name)| match name {
                Some(name) if launch.guessed.contains(&"args") => format!("{name}={value}"),
                _ => value.clone(),
            });
        let values = [
            ("workgroup_size", spelled(launch.workgroup_size)),
            ("workgroups", spelled(launch.workgroups)),
            ("dynamic_lds", launch.dynamic_lds.to_string()),
            ("args", named.collect::<Vec<_>>().join(",")),
        ];
        for (label, guessed) in [("Launch:  ", false), ("Guessed: ", true)] {
            let flags = values.iter().filter(|(name, value)| {
                launch.guessed.contains(name) == guessed && !value.is_empty()
            });
            let flags: Vec<_> = flags
                .map(|(name, value)| format!("--{} {}", name.replace('_', "-"), shell_word(value)))
                .collect();
            if !flags.is_empty() {
                self.lines.push(format!("  {label} {}", flags.join(" ")));
            }
        }
    }

    fn coverage(&mut self, report: &Report) {
        let Report {
            coverage, launch, ..
        } = report;
        if coverage.steps == 0 {
            return;
        }
        let all: u128 = launch.workgroups.map(u128::from).iter().product();
        let checked = match (&launch.checked[..], launch.checked_count) {
            (&[only], _) => format!("workgroup {}", spelled(only)),
            (_, count) if u128::from(count) == all => {
                format!("each of {} workgroups", grouped(count as f64, 0))
            }
            (_, count) => format!(
                "each of {} workgroups out of {}",
                grouped(count as f64, 0),
                grouped(all as f64, 0)
            ),
        };
        let tried = match launch.attempts {
            1 => String::new(),
            count => format!("; {count} launches tried"),
        };
        self.lines.push(format!(
            "  Coverage: {} of {}, {} of {} ({} of {} lanes in {checked}, {} steps{tried})",
            coverage.lds_sites.executed,
            counted(coverage.lds_sites.present, "LDS instruction"),
            coverage.barriers.executed,
            counted(coverage.barriers.present, "barrier"),
            counted(launch.waves, "wave"),
            launch.wave_size,
            grouped(coverage.steps as f64, 0),
        ));
        if self.shown == SHOWN_ALONE && report.incomplete.is_empty() {
            self.list(&report.not_executed, |page, site| {
                page.lines
                    .push(format!("    not executed: {}", site_of(site)))
            });
        }
    }

    fn race(&mut self, race: &Race) {
        let workgroup = match race.workgroup {
            _ if race.first.workgroup != race.second.workgroup => {
                format!(
                    " between workgroups {} and {}",
                    spelled(race.first.workgroup),
                    spelled(race.second.workgroup)
                )
            }
            [0, 0, 0] => String::new(),
            other => format!(" in workgroup {}", spelled(other)),
        };
        self.lines.push(format!(
            "  Race: {} on {}{workgroup}",
            race.kind.name(),
            race.place()
        ));
        for side in [&race.first, &race.second] {
            let is_apart = race.first.workgroup != race.second.workgroup;
            let own = if is_apart {
                format!("workgroup {}, ", spelled(side.workgroup))
            } else {
                String::new()
            };
            self.lines.push(accessor(side, &own));
        }
        self.lines.push(format!("    {}", advice(race)));
    }

    fn bank_conflicts(&mut self, report: &Report) {
        let costly: Vec<_> = report
            .bank_conflicts
            .iter()
            .filter(|site| site.conflict_cycles > 0)
            .collect();
        if !costly.is_empty() {
            self.lines.push("  Bank conflicts:".into());
        }
        self.list(&costly, |page, site| {
            let (extra, ideal) = (
                grouped(site.conflict_cycles as f64, 0),
                grouped(site.ideal_cycles as f64, 0),
            );
            page.lines.push(format!(
                "    {:2}-way, {ideal} + {extra} cycles  {}",
                site.ways,
                site_of(&site.location)
            ));
        });
    }

    fn seeded(&mut self, report: &Report) {
        let only = report.launch.seeded.map(|(_, number)| number);
        for list in [&report.barriers, &report.seeded]
            .into_iter()
            .filter(|list| list.iter().any(|site| site.without.is_some()))
        {
            for site in list
                .iter()
                .filter(|site| only.is_none_or(|number| number == site.number))
            {
                let subject = site.fault.subject();
                self.lines.push(format!(
                    "  {}{} {}: {}",
                    subject[..1].to_uppercase(),
                    &subject[1..],
                    site.number,
                    site_of(&site.location)
                ));
                self.lines.push(format!("    {}", effect_of(site)));
            }
        }
    }
}

fn headline(report: &Report) -> String {
    let (launch, sites) = (&report.launch, report.coverage.lds_sites);
    let guessed = launch
        .guessed
        .iter()
        .any(|name| matches!(*name, "args" | "workgroup_size"));
    let has_fault = report.warnings.iter().any(|warning| warning.fails);
    let is_alone = launch.waves == 1 && launch.checked_count == 1;
    let verdict = if report.races.is_empty() && has_fault && !has_changed_value(report) {
        "fault"
    } else {
        report.verdict.name()
    };
    let remark = match report.verdict {
        Verdict::Race if report.races.is_empty() && !has_fault && report.repeats == 0 => {
            ", because --strict counts warnings"
        }
        Verdict::Clean if sites.executed == 0 && sites.present > 0 => ", but no LDS access ran",
        Verdict::Clean if is_alone => ", but one wave has no other to race with",
        Verdict::Clean | Verdict::Race if guessed => " in a guessed launch",
        _ => "",
    };
    let seeded = launch.seeded.map(|(fault, number)| match fault {
        FaultKind::WeakenWait => format!(", with wait {number} weakened"),
        FaultKind::NarrowScope => format!(", with device scope {number} narrowed"),
        _ => format!(", without {} {number}", fault.subject()),
    });
    format!("{verdict}{remark}{}", seeded.unwrap_or_default())
}

fn site_of(location: &Location) -> String {
    let line = location
        .file
        .as_ref()
        .zip(location.line)
        .map(|(file, line)| format!("  {file}:{line}"));
    format!(
        "{:#x}  {}{}",
        location.pc,
        location.instruction,
        line.unwrap_or_default()
    )
}

fn accessor(accessor: &Accessor, workgroup: &str) -> String {
    let access = match accessor.access {
        AccessKind::Read => "read",
        AccessKind::Write => "write",
        AccessKind::Atomic => "atomic",
    };
    format!(
        "    {access:6} {workgroup}wave {:2}, lane {}  {}",
        accessor.wave,
        accessor
            .lane
            .map_or(" ?".into(), |lane| format!("{lane:2}")),
        site_of(&accessor.location)
    )
}

pub fn advice(race: &Race) -> &'static str {
    let accesses = [race.first.access, race.second.access];
    match (race.missing, race.kind) {
        _ if race.same_value => {
            "They store equal values here, but not with other data in the buffers. Check their indexes."
        }
        (Missing::OwnWait, _) => {
            "The copy goes on until its wave waits for it, even for that wave. Put that wait between them."
        }
        (Missing::Wait, _) => {
            "A barrier or flag lies between them, but the first is not finished by then. Wait for it before the barrier or flag."
        }
        (Missing::Invalidation, _) => {
            "The reader may find a stale line in its cache. Put an acquire fence for global memory after the barrier."
        }
        (Missing::Synchronization, _) => {
            "Nothing orders these workgroups. Check the indexes, use atomics, or hand over with a release and an acquire at device scope."
        }
        (Missing::Release, _) => {
            "A flag leads from one workgroup to the other, but without a release at device scope. Put one before the flag is written."
        }
        (Missing::Acquire, _) => {
            "A flag leads from one workgroup to the other, but without an acquire at device scope. Put one after the flag is read."
        }
        _ if accesses.contains(&AccessKind::Atomic) && accesses.contains(&AccessKind::Read) => {
            "Put a barrier between them, unless the read is an atomic load: machine code does not show that."
        }
        _ if race.first.location.pc == race.second.location.pc => {
            "One instruction writes this byte in two waves. Check its index, or use an atomic."
        }
        _ if race.first.asynchronous => {
            "The copy goes on until its wave waits for it. Put that wait, and then a barrier, between them."
        }
        (_, Hazard::WriteAfterRead) => {
            "Put a barrier after the read, before the byte is written again."
        }
        (_, Hazard::ReadAfterWrite) => "Put a barrier between the write and the read.",
        (_, Hazard::WriteAfterWrite) => "Put a barrier between the writes, or check their indexes.",
    }
}

fn effect_of(site: &Seeded) -> String {
    let Some(removal) = site.without.as_ref().filter(|_| site.executed) else {
        return "not reached by this launch".into();
    };
    let changed = match site.fault {
        FaultKind::WeakenWait => "when it is weaker",
        FaultKind::NarrowScope => "when it is narrower",
        _ => "without it",
    };
    match (removal.new_races.first(), removal.new_faults.first()) {
        (Some(race), _) => format!(
            "needed: {changed}, {}, such as {} from {:#x} to {:#x}",
            counted(removal.new_races.len(), "new race"),
            race.kind.name(),
            race.first.location.pc,
            race.second.location.pc
        ),
        (None, Some(fault)) => format!("needed: {changed}, {}", fault.message),
        _ if removal.possibly_redundant => {
            format!("possibly redundant: {changed}, this launch has no new race")
        }
        _ => format!("undecided: {changed}, the check is incomplete"),
    }
}
