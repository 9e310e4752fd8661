//! `rocpmc completions` and `rocpmc man`: both come from the definitions of the flags.

use std::path::PathBuf;

use anyhow::Context;
use clap::CommandFactory;

use super::{Cli, Exit, terminal};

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
    clap_complete::generate(args.shell, &mut Cli::command(), "rocpmc", &mut script);
    terminal::print(|out| out.write_all(&script))?;
    Ok(Exit::Fine)
}

pub fn man_page(args: &ManArgs) -> anyhow::Result<Exit> {
    match &args.output {
        Some(folder) => std::fs::create_dir_all(folder)
            .and_then(|()| clap_mangen::generate_to(Cli::command(), folder))
            .with_context(|| format!("cannot write the pages to {}", folder.display()))?,
        None => terminal::print(|out| clap_mangen::Man::new(Cli::command()).render(out))?,
    }
    Ok(Exit::Fine)
}
