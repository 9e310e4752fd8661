//! Metrics as rows, for programs.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use super::{Report, lists};
use crate::analysis::{Group, MetricIndex, Stats, Value};
use crate::base::table::{Cell, CsvRows, Format, Table};
use crate::catalog::{Metric, MetricId, Row, Stat, Table as MetricTable};

/// One row of a table: a metric, or one channel of it.
pub(super) struct MetricRow<'a> {
    /// For a recorded channel, it ends in the channel.
    pub id: MetricId,
    pub metric: &'a Metric,
    pub stats: Stats<'a>,
}

impl Report<'_> {
    /// The rows of one table for one group. Channels come in order, each with all of its metrics.
    pub(super) fn rows<'a>(
        &self,
        group: &'a Group,
        metrics: &[(MetricIndex, &'a Metric)],
    ) -> Vec<MetricRow<'a>> {
        let mut rows = Vec::new();
        let all: Vec<Vec<Stats<'a>>> = metrics
            .iter()
            .map(|(index, _)| group.metric(*index))
            .collect();
        let has_channels = all
            .iter()
            .any(|lanes| lanes.len() > 1 || lanes[0].avg().number.is_ok());
        for (&(_, metric), lanes) in metrics.iter().zip(all) {
            let chosen = self.selection.channels(metric);
            for (channel, stats) in (0..).zip(lanes) {
                let is_channel = metric.id.row == Row::EachChannel && has_channels;
                let id = if is_channel {
                    MetricId {
                        row: Row::Number(channel),
                        ..metric.id
                    }
                } else {
                    metric.id
                };
                if !is_channel
                    || chosen
                        .as_ref()
                        .is_none_or(|chosen| chosen.contains(&channel))
                {
                    rows.push(MetricRow { id, metric, stats });
                }
            }
        }
        rows.sort_by_key(|row| row.id);
        rows
    }

    pub(super) fn value(&self, row: &MetricRow<'_>, stat: Stat) -> Value {
        self.in_unit(row.metric, stat, row.stats.get(stat))
    }
}

/// The statistics that programs get: the table's, and always the average. A metric without a peak
/// has no rows for one.
pub(super) fn data_stats<'a>(
    table: &'a MetricTable,
    metric: &'a Metric,
) -> impl Iterator<Item = Stat> + 'a {
    let applies = |stat: &Stat| match stat {
        Stat::Avg => false,
        Stat::Peak | Stat::PctOfPeak => metric.peak.is_some(),
        _ => true,
    };
    [Stat::Avg]
        .into_iter()
        .chain(table.stats.iter().copied().filter(applies))
}

pub(super) const VALUE_COLUMNS: [&str; 11] = [
    "metric_id",
    "key",
    "table",
    "metric",
    "stat",
    "value",
    "unit",
    "samples",
    "flags",
    "low",
    "high",
];

impl Report<'_> {
    /// Calls `emit` with the cells under [`VALUE_COLUMNS`] for each statistic of a group.
    pub(super) fn each_value<E>(
        &self,
        group: &Group,
        mut emit: impl FnMut([Cell; 11]) -> Result<(), E>,
    ) -> Result<(), E> {
        for (_, table, metrics) in self.analysis.tables() {
            for row in self.rows(group, &metrics) {
                let (id, unit) = (row.id.to_string(), self.unit(row.metric));
                for stat in data_stats(table, row.metric) {
                    let value = self.value(&row, stat);
                    emit([
                        id.as_str().into(),
                        row.metric.key.as_str().into(),
                        table.title.as_str().into(),
                        row.metric.title.as_str().into(),
                        stat.name().into(),
                        value.get().into(),
                        if stat == Stat::PctOfPeak {
                            "%".into()
                        } else {
                            unit.as_str().into()
                        },
                        value.samples.into(),
                        value.flag_text().into(),
                        value.interval.map(|[low, _]| low).into(),
                        value.interval.map(|[_, high]| high).into(),
                    ])?;
                }
            }
        }
        Ok(())
    }
}

pub fn write_metrics_csv(report: &Report<'_>, out: &mut dyn Write) -> io::Result<()> {
    let source = report.workload.stand_in().map(|it| it.name());
    let columns: Vec<&str> = ["group"]
        .into_iter()
        .chain(VALUE_COLUMNS)
        .chain(source.map(|_| "source"))
        .collect();
    let mut csv = CsvRows::new(&columns, out)?;
    for group in &report.analysis.groups {
        let mut row = vec![Cell::from(group.label.as_str())];
        report.each_value(group, |cells| {
            row.truncate(1);
            row.extend(cells.into_iter().chain(source.map(Cell::from)));
            csv.write(&row)
        })?;
    }
    csv.finish()
}

/// A CSV file for each table, named as rocprof-compute's `--save-dfs` names them.
pub fn write_tables_to_folder(
    report: &Report<'_>,
    folder: &Path,
    may_write: &dyn Fn(&Path) -> io::Result<()>,
) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let save = |id: &str, title: &str, table: Table| {
        let title: String = title
            .chars()
            .map(|c| {
                if c.is_alphanumeric() || "-()".contains(c) {
                    c
                } else {
                    '_'
                }
            })
            .take(60)
            .collect();
        let path = folder.join(format!("{id}_{title}.csv"));
        may_write(&path)?;
        let mut file = BufWriter::new(File::create(path)?);
        table.write(Format::Csv, &mut file)?;
        file.flush()
    };
    save("0.1", "Top Kernels", lists::kernel_stats(report))?;
    save("0.2", "Dispatch List", lists::dispatch_stats(report))?;
    save("1.1", "System Info", lists::system_facts(report))?;
    for (block, table, metrics) in report.analysis.tables() {
        save(
            &format!("{}.{}", block.id, table.id),
            &table.title,
            wide_table(report, table, &metrics),
        )?;
    }
    Ok(())
}

fn wide_table(
    report: &Report<'_>,
    table: &MetricTable,
    metrics: &[(MetricIndex, &Metric)],
) -> Table {
    let headings = table.stats.iter().map(|stat| peer_heading(*stat));
    let mut wide = Table::new(["Metric"].into_iter().chain(headings).chain([
        "Unit",
        "Metric_ID",
        "Group",
        "Flags",
        "Low",
        "High",
    ]));
    for group in &report.analysis.groups {
        for row in report.rows(group, metrics) {
            let mut cells = vec![Cell::from(row.metric.title.as_str())];
            cells.extend(
                table
                    .stats
                    .iter()
                    .map(|&stat| Cell::from(report.value(&row, stat).get())),
            );
            cells.extend(
                [
                    report.unit(row.metric),
                    row.id.to_string(),
                    group.label.clone(),
                    row.stats.avg().flag_text(),
                ]
                .map(Cell::from),
            );
            let interval = report.value(&row, Stat::Avg).interval;
            cells.extend(interval.into_iter().flatten().map(Cell::from));
            wide.push(cells);
        }
    }
    super::with_source(report.workload, wide)
}

fn peer_heading(stat: Stat) -> &'static str {
    match stat {
        Stat::Avg => "Avg",
        Stat::Min => "Min",
        Stat::Max => "Max",
        Stat::Peak => "Peak",
        Stat::PctOfPeak => "Pct of Peak",
        Stat::Q1 => "Q1",
        Stat::Median => "Median",
        Stat::Q3 => "Q3",
        Stat::StdDev => "Std Dev",
    }
}
