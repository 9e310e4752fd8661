//! `rocpmc explain`.

use anyhow::bail;

use super::Exit;
use super::blocks::{ConfigArgs, check_selection};
use crate::analysis::RuleText;
use crate::analysis::lookup::{Words, likeliest_catalog};
use crate::base::table::Format;
use crate::base::{log, terminal};
use crate::catalog::Catalog;
use crate::report::explain::{self, explain, explain_rule, explain_term};

/// Say what a metric, a finding or a word of the report means, how it is computed, and what to do about a bad value
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  rocpmc explain l2.hit_rate
  rocpmc explain 2.1.9 --arch gfx90a
  rocpmc explain lds_bank_conflicts    When a finding is reported, and why
  rocpmc explain limiter               A word of the report
  rocpmc explain 12.1                  Each metric of a table")]
pub struct Args {
    /// A metric's id or key, a finding's key or a word; or a table, block or set, for all of its metrics
    #[arg(required = true, value_name = "ID_OR_KEY")]
    metrics: Vec<String>,
    /// Ids and formulas differ between architectures [default: this machine's GPU, or else gfx942]
    #[arg(long)]
    arch: Option<String>,
    #[command(flatten)]
    config: ConfigArgs,
    /// How to print the explanation
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let definitions = args.config.definitions()?;
    let words = Words::sort(&args.metrics, &definitions)?;
    let catalog = match &args.arch {
        Some(arch) => definitions.catalog(arch)?,
        None => likeliest_catalog(&definitions, &words)?,
    };
    let roofline = words.roofline_metrics(&catalog)?;
    let mut selected = None;
    if let Some(selection) = &words.selection {
        selection.warnings().iter().for_each(log::warn);
        check_selection(selection, &catalog)?;
        selected = Some(catalog.select(selection));
    }
    let metrics = selected.iter().flat_map(Catalog::metrics).chain(&roofline);
    let rules = words
        .rules
        .iter()
        .filter_map(|key| RuleText::of(key, &catalog));
    let homonyms = words
        .homonyms
        .iter()
        .filter(|_| args.format == Format::Text);
    let explanations: Vec<_> = homonyms
        .map(|term| explain_term(term))
        .chain(metrics.map(|metric| explain(&catalog, metric)))
        .chain(words.terms.iter().map(|term| explain_term(term)))
        .chain(rules.map(|rule| explain_rule(&catalog, rule)))
        .collect();
    if explanations.is_empty() {
        bail!(
            "`{0}` holds no metric on {1}; `rocpmc list-metrics {1}` lists them",
            args.metrics.join(" "),
            catalog.arch
        );
    }
    terminal::print(|out| explain::write(&explanations, args.format, out))?;
    Ok(Exit::Fine)
}
