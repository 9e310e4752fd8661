//! `rocpmc list-metrics`, and the lists that other commands print for `--list-metrics` and `--list-sets`.

use std::io::{self, Write};

use super::blocks::{BlockArgs, check_selection, chosen_arch};
use super::{Exit, terminal};
use crate::catalog::{Catalog, Metric, sets};
use crate::output::{Cell, Format, Table, display_width, wrap};
use crate::text::printable;

/// List the ids, keys and titles of the metrics
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  rocpmc list-metrics gfx942
  rocpmc list-metrics gfx90a -b l2 --format csv")]
pub struct Args {
    /// Such as gfx942 [default: that of this machine's GPU]
    arch: Option<String>,
    /// The same as ARCH
    #[arg(
        long = "arch",
        value_name = "ARCH",
        conflicts_with = "arch",
        hide = true
    )]
    arch_flag: Option<String>,
    #[command(flatten)]
    blocks: BlockArgs,
    /// How to print the list
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    print_metrics(
        args.arch.or(args.arch_flag).as_deref(),
        &args.blocks,
        args.format,
    )
}

pub fn print_metrics(
    arch: Option<&str>,
    blocks: &BlockArgs,
    format: Format,
) -> anyhow::Result<Exit> {
    let arch = chosen_arch(arch)?;
    let (definitions, selection) = blocks.resolve()?;
    let catalog = definitions.catalog(&arch)?;
    check_selection(&selection, &catalog)?;
    let catalog = catalog.select(&selection);
    terminal::print(|out| match format {
        Format::Text => write_outline(&catalog, out),
        _ => metric_rows(&catalog).write(format, out),
    })?;
    Ok(Exit::Fine)
}

/// The unit under the default normalization.
pub fn plain_unit(metric: &Metric) -> String {
    metric.unit.replace("<norm>", "kernel")
}

fn metric_rows(catalog: &Catalog) -> Table {
    let mut rows = Table::new(["metric_id", "key", "block", "table", "metric", "unit"]);
    for block in &catalog.blocks {
        for table in &block.tables {
            for metric in &table.metrics {
                let (id, unit) = (metric.id.to_string(), plain_unit(metric));
                let texts = [
                    &id,
                    &metric.key,
                    &block.title,
                    &table.title,
                    &metric.title,
                    &unit,
                ];
                rows.push(texts.map(|text| Cell::from(text.as_str())));
            }
        }
    }
    rows
}

fn write_outline(catalog: &Catalog, out: &mut dyn Write) -> io::Result<()> {
    let key_width = catalog
        .metrics()
        .map(|metric| metric.key.len())
        .max()
        .unwrap_or(0);
    for (position, block) in catalog.blocks.iter().enumerate() {
        let gap = if position > 0 { "\n" } else { "" };
        let aliases = match block.aliases.join(", ") {
            aliases if aliases.is_empty() => aliases,
            aliases => format!("  [{aliases}]"),
        };
        writeln!(
            out,
            "{gap}{}  {}{aliases}",
            block.id,
            printable(&block.title)
        )?;
        for table in &block.tables {
            writeln!(
                out,
                "  {}.{}  {}",
                block.id,
                table.id,
                printable(&table.title)
            )?;
            for metric in &table.metrics {
                let id = metric.id.to_string();
                writeln!(
                    out,
                    "    {id:<8} {:<key_width$}  {}",
                    metric.key,
                    printable(&metric.title)
                )?;
            }
        }
    }
    Ok(())
}

pub fn print_sets(format: Format) -> anyhow::Result<Exit> {
    let mut rows = Table::new(["set", "description", "selects"]);
    for set in sets() {
        rows.push(
            [
                set.name.clone(),
                set.description.clone(),
                set.select.join(" "),
            ]
            .map(Cell::from),
        );
    }
    terminal::print(|out| match format {
        Format::Text => write_sets(out),
        _ => rows.write(format, out),
    })?;
    Ok(Exit::Fine)
}

fn write_sets(out: &mut dyn Write) -> io::Result<()> {
    let name_width = sets()
        .iter()
        .map(|set| display_width(&set.name))
        .max()
        .unwrap_or(0);
    for set in sets() {
        let mut name = set.name.as_str();
        for line in wrap(&set.description, terminal::width() - name_width - 2) {
            writeln!(out, "{:<name_width$}  {line}", std::mem::take(&mut name))?;
        }
    }
    writeln!(
        out,
        "\n`rocpmc list-metrics ARCH --set NAME` shows the metrics of a set."
    )
}
