//! `rocpmc isa`: what is in the machine code of each kernel.

use std::path::{Path, PathBuf};

use super::Exit;
use super::destination::{Destination, ReportFormat};
use super::inputs::Inputs;
use super::progress::while_busy;
use crate::base::log;
use crate::base::table::Format;
use crate::base::terminal;
use crate::base::text::counted;
use crate::isa::{
    Class, Column, Condition, Inventory, KernelFilter, ObjectInventory, Pair, ShortName, Survey,
    pair_up, without_twins,
};
use crate::report::isa::{blind_spot, changes, detail, failures, label, listing, rows, sums};
use crate::report::markdown;

/// Up to this many symbols, text shows each in full.
const MOST_IN_DETAIL: usize = 3;

const EXAMPLES: &str = "\
Examples:
  rocpmc isa ./app -k gemm                       Mix, registers, occupancy and loops of a kernel
  rocpmc isa ./app -k gemm --listing             Its instructions, with their source lines
  rocpmc isa libfoo.so --arch gfx90a --totals    Sums for a library
  rocpmc isa dumps/ --counts --short-names       Instructions per dump, largest first
  rocpmc isa build/ --fail-if 'vgpr_spill_count > 0'

Binaries need LLVM's or ROCm's disassembler library; ROCPMC_LLVM names one. Assembly needs nothing.";

/// Count what is in each kernel's machine code
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Code objects, assembly, offload bundles, HIP programs, libraries, archives or folders
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Only code for this processor, such as gfx942 or gfx90a:xnack+
    #[arg(long)]
    arch: Option<String>,
    /// Only kernels whose demangled name matches this regular expression; may be repeated
    #[arg(short, long = "kernel", value_name = "REGEX")]
    kernels: Vec<String>,
    /// Show each kernel in full, however many there are
    #[arg(long, group = "view", conflicts_with = "short_names")]
    detail: bool,
    /// Show the disassembly, with its loops and source lines
    #[arg(long, group = "view", conflicts_with_all = ["sort", "short_names", "fail_if"])]
    listing: bool,
    /// Show how often each mnemonic occurs
    #[arg(long, group = "view", conflicts_with_all = ["sort", "short_names"])]
    mnemonics: bool,
    /// Show the sums for each target
    #[arg(long, group = "view", conflicts_with_all = ["sort", "short_names"])]
    totals: bool,
    /// Write `Filename,Instruction Count` for each file, largest first
    #[arg(long, group = "view", conflicts_with = "sort")]
    counts: bool,
    /// Call a dump by its benchmark's name, and add columns for shape, type and variant
    #[arg(long)]
    short_names: bool,
    /// Sort by any column of the CSV: numbers from the largest, text from A
    #[arg(long, value_name = "COLUMN")]
    sort: Option<String>,
    /// Sort the other way round
    #[arg(long, requires = "sort")]
    reverse: bool,
    /// Exit with 1 if this holds for any kernel or function; may be repeated
    #[arg(long, value_name = "CONDITION")]
    fail_if: Vec<String>,
    /// The form of the output [default: text; csv with --counts]
    #[arg(long)]
    format: Option<Format>,
}

fn print_listing(args: &Args) -> anyhow::Result<Exit> {
    let kernels = KernelFilter::new(&args.kernels)?;
    let found = crate::isa::scan(&args.paths, args.arch.as_deref(), |object| {
        let chosen = object
            .symbols
            .iter()
            .filter(|symbol| kernels.matches(&symbol.name));
        let listed = chosen.map(|symbol| {
            Ok(listing::Listed {
                origin: object.origin.clone(),
                arch: object.target.name.clone(),
                name: crate::recording::dispatch::kernel_display_name(&symbol.name).into_owned(),
                listing: crate::isa::Listing::new(&object, symbol)?,
            })
        });
        listed.collect::<Result<Vec<_>, _>>()
    })?;
    found.skipped.iter().for_each(log::warn);
    let all = Vec::from_iter(found.items.into_iter().flatten());
    anyhow::ensure!(
        !all.is_empty(),
        "no kernel matches; `rocpmc isa` without -k lists them"
    );
    terminal::print(|out| match args.format.unwrap_or(Format::Text) {
        Format::Text => listing::write_text(&all, out),
        format => listing::table(&all).write(format, out),
    })?;
    if !all.iter().any(|it| it.listing.has_lines()) {
        log::warn(format_args!(
            "this code has no line tables. {}",
            crate::report::source::LINE_TABLES
        ));
    }
    Ok(Exit::Fine)
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    if args.listing {
        return print_listing(&args);
    }
    let conditions = parse_conditions(&args.fail_if, false)?;
    let sort = args.sort.as_deref().map(Column::named).transpose()?;
    let survey = Survey {
        arch: args.arch.clone(),
        kernels: KernelFilter::new(&args.kernels)?,
        counts_mnemonics: args.mnemonics,
    };
    let Stock {
        mut objects,
        is_whole,
    } = Stock::take(&survey, &args.paths)?;
    require_symbols(&[&objects], &args.kernels)?;
    if args.totals || args.counts || args.mnemonics || args.short_names {
        drop_twins(&mut objects);
    }
    let mut symbols = symbols_of(&objects);
    if let Some(column) = sort {
        column.sort(args.reverse, &mut symbols);
    }
    print(&args, &objects, &symbols, sort)?;
    let pairs: Vec<_> = symbols
        .iter()
        .map(|&new| Pair {
            base: None,
            new: Some(new),
        })
        .collect();
    Ok(verdict(&conditions, &pairs, is_whole))
}

pub fn diff(
    base: &Path,
    new: &Path,
    fail_if: &[String],
    kernels: &[String],
    arch: Option<&str>,
    destination: &Destination,
) -> anyhow::Result<Exit> {
    destination.spare(&Inputs {
        roots: vec![base.to_owned(), new.to_owned()],
        files: Vec::new(),
    })?;
    let conditions = parse_conditions(fail_if, true)?;
    let survey = Survey {
        arch: arch.map(String::from),
        kernels: KernelFilter::new(kernels)?,
        counts_mnemonics: false,
    };
    let mut before = Stock::take(&survey, &[base.to_owned()])?;
    let mut after = Stock::take(&survey, &[new.to_owned()])?;
    require_symbols(&[&before.objects, &after.objects], kernels)?;
    drop_twins(&mut before.objects);
    drop_twins(&mut after.objects);
    let pairs = pair_up(
        (base, &symbols_of(&before.objects)),
        (new, &symbols_of(&after.objects)),
    );
    let write =
        |out: &mut dyn std::io::Write| changes::write(&pairs, destination.table_format(), out);
    destination.write(|out| match destination.format() {
        ReportFormat::Markdown => markdown::fenced(write, out),
        _ => write(out),
    })?;
    let is_comparable = pairs
        .iter()
        .any(|pair| pair.base.is_some() && pair.new.is_some());
    match verdict(&conditions, &pairs, before.is_whole && after.is_whole) {
        Exit::Fine if !is_comparable => {
            log::error("no kernel is on both sides, so nothing was compared");
            Ok(Exit::NoVerdict)
        }
        exit => Ok(exit),
    }
}

fn print(
    args: &Args,
    objects: &[ObjectInventory],
    symbols: &[&Inventory],
    sort: Option<&'static Column>,
) -> std::io::Result<()> {
    let format = args.format.unwrap_or(if args.counts {
        Format::Csv
    } else {
        Format::Text
    });
    let files = objects.iter().map(|object| object.origin.file.as_path());
    let names = args.short_names.then(|| ShortName::of_all(files));
    let rows = rows::Rows {
        symbols,
        names: names.as_ref(),
    };
    let is_few = symbols.len() <= MOST_IN_DETAIL && sort.is_none() && names.is_none();
    terminal::print(|out| match format {
        _ if args.counts => sums::counts(objects, names.as_ref())
            .fit(terminal::width())
            .write(format, out),
        _ if args.mnemonics => sums::mnemonics(objects).write(format, out),
        Format::Text if args.totals => sums::write_totals(objects, out),
        _ if args.totals => sums::totals(objects).write(format, out),
        Format::Csv => rows.write_csv(out),
        Format::Json => rows.write_json(out),
        Format::Text if args.detail || is_few => detail::write(symbols, out),
        Format::Text => rows.write_text(sort, out),
    })
}

/// The code objects that have a chosen symbol.
struct Stock {
    objects: Vec<ObjectInventory>,
    /// Whether nothing was skipped.
    is_whole: bool,
}

impl Stock {
    fn take(survey: &Survey, paths: &[PathBuf]) -> anyhow::Result<Self> {
        let mut found = while_busy("decoding", || survey.run(paths))?;
        for error in &found.skipped {
            log::warn(format_args!("skipped: {error}"));
        }
        found.items.retain(|object| !object.symbols.is_empty());
        let symbols = symbols_of(&found.items);
        let unknown: u64 = symbols.iter().map(|it| it.mix.of(Class::Unknown)).sum();
        if let Some(first) = symbols.iter().find(|it| it.mix.of(Class::Unknown) > 0) {
            log::warn(format_args!(
                "{} counted as unknown, the first in {}. The code is damaged, or newer than the LLVM that decoded it",
                counted(unknown, "instruction"),
                label(first),
            ));
        }
        Ok(Self {
            objects: found.items,
            is_whole: found.skipped.is_empty(),
        })
    }
}

fn require_symbols(sides: &[&[ObjectInventory]], patterns: &[String]) -> anyhow::Result<()> {
    match (sides.iter().all(|objects| objects.is_empty()), patterns) {
        (false, _) => Ok(()),
        (true, []) => anyhow::bail!("the machine code has no kernel and no function"),
        (true, _) => anyhow::bail!(
            "no kernel matches {}; without -k, all are listed",
            patterns.join(" or ")
        ),
    }
}

fn drop_twins(objects: &mut Vec<ObjectInventory>) {
    let twins = without_twins(objects);
    if twins > 0 {
        let modules = counted(twins, "module");
        log::info(format_args!(
            "{modules} found both as assembly and as a binary; only the assembly is counted"
        ));
    }
}

fn symbols_of(objects: &[ObjectInventory]) -> Vec<&Inventory> {
    objects.iter().flat_map(|object| &object.symbols).collect()
}

fn parse_conditions(texts: &[String], has_base: bool) -> anyhow::Result<Vec<Condition>> {
    texts
        .iter()
        .map(|text| Ok(Condition::parse(text, has_base)?))
        .collect()
}

/// A gate that could not see all the code does not pass.
fn verdict(conditions: &[Condition], pairs: &[Pair<'_>], is_whole: bool) -> Exit {
    let mut exit = Exit::Fine;
    for message in conditions.iter().filter_map(|it| failures(it, pairs)) {
        log::error(message);
        exit = Exit::Finding;
    }
    if exit == Exit::Fine && !conditions.is_empty() && !is_whole {
        log::error("no verdict on --fail-if, since some code was skipped");
        return Exit::NoVerdict;
    }
    let symbols = Vec::from_iter(pairs.iter().filter_map(|pair| pair.new));
    for message in conditions
        .iter()
        .filter_map(|it| blind_spot(it, &symbols))
        .filter(|_| exit != Exit::Finding)
        .collect::<Vec<_>>()
    {
        log::error(message);
        exit = Exit::NoVerdict;
    }
    exit
}
