//! `rocpmc completions` and `rocpmc man`: both come from the definitions of the flags.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::{Command, CommandFactory};
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

use super::{Cli, Exit};
use crate::base::terminal;

/// Print shell completions
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Example:\n  rocpmc completions bash > ~/.local/share/bash-completion/completions/rocpmc"
)]
pub struct CompletionsArgs {
    shell: clap_complete::Shell,
}

/// Print the man page
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Examples:\n  rocpmc man | man -l -\n  rocpmc man -o ~/.local/share/man/man1"
)]
pub struct ManArgs {
    /// Write a page for each command into this folder instead
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
}

pub fn completions(args: &CompletionsArgs) -> anyhow::Result<Exit> {
    // clap_complete panics on a failed write, so it gets a buffer.
    let mut script = Vec::new();
    clap_complete::generate(
        args.shell,
        &mut without_hidden(&Cli::command()),
        "rocpmc",
        &mut script,
    );
    terminal::print(|out| out.write_all(&script))?;
    Ok(Exit::Fine)
}

/// clap_complete would offer hidden flags and commands.
fn without_hidden(command: &clap::Command) -> clap::Command {
    // clap takes only names that last as long as the program.
    let lasting = |name: &str| -> &'static str { String::leak(name.to_owned()) };
    let shown = command.get_arguments().filter(|flag| !flag.is_hide_set());
    // Without their rules, which may name a hidden flag.
    let flags = shown.map(|flag| {
        let values = clap::builder::PossibleValuesParser::new(flag.get_possible_values());
        let bare = clap::Arg::new(flag.get_id())
            .short(flag.get_short())
            .long(flag.get_long().map(lasting))
            .visible_aliases(
                flag.get_visible_aliases()
                    .into_iter()
                    .flatten()
                    .map(lasting),
            )
            .help(flag.get_help().cloned().unwrap_or_default())
            .action(flag.get_action().clone())
            .global(flag.is_global_set());
        match flag.get_action().takes_values() {
            true if flag.get_possible_values().is_empty() => {
                bare.value_hint(match flag.get_value_hint() {
                    clap::ValueHint::CommandWithArguments => clap::ValueHint::CommandName,
                    hint => hint,
                })
            }
            true => bare.value_parser(values),
            false => bare,
        }
    });
    let commands = command.get_subcommands().filter(|own| !own.is_hide_set());
    clap::Command::new(lasting(command.get_name()))
        .about(command.get_about().cloned().unwrap_or_default())
        .version(env!("CARGO_PKG_VERSION"))
        .disable_version_flag(true)
        .args(flags)
        .subcommands(commands.map(without_hidden))
}

pub fn man_page(args: &ManArgs) -> anyhow::Result<Exit> {
    let mut program = Cli::command().disable_help_subcommand(true);
    program.build();
    match &args.output {
        Some(folder) => save_pages(&program, folder)
            .with_context(|| format!("cannot write the pages to {}", folder.display()))?,
        None => terminal::print(|out| write_page(&program, out))?,
    }
    Ok(Exit::Fine)
}

fn save_pages(program: &Command, folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    for command in program.get_subcommands().chain([program]) {
        let name = Man::new(command.clone()).get_filename();
        write_page(command, &mut File::create(folder.join(name))?)?;
    }
    Ok(())
}

/// clap_mangen would fill the examples as a paragraph, which breaks their commands.
fn write_page(command: &Command, out: &mut dyn Write) -> io::Result<()> {
    let examples = command.get_after_long_help().or(command.get_after_help());
    let examples = examples.map(ToString::to_string).unwrap_or_default();
    let bare = command.clone().after_help(None).after_long_help(None);
    let source = concat!("rocpmc ", env!("CARGO_PKG_VERSION"));
    Man::new(bare).source(source).render(out)?;
    let mut page = Roff::new();
    page.control("SH", ["EXAMPLES"]).control("nf", []);
    for line in examples.lines().filter(|line| !line.starts_with("Example")) {
        page.text([roman(line.strip_prefix("  ").unwrap_or(line))]);
    }
    page.control("fi", []).to_writer(out)
}
