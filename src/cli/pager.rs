//! Sends a long report through the user's pager, so that its first screen stays in view.

use std::env;
use std::io::{self, IsTerminal, Write};
use std::process::{Command, Stdio};

use crate::base::terminal;

/// What a shell exits with when it cannot run the command.
const NOT_RUN: [i32; 2] = [126, 127];

pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    // With no keyboard, as in a CI job that has a terminal, nobody could leave the pager.
    let size = terminal_size::terminal_size_of(io::stdout()).filter(|_| io::stdin().is_terminal());
    let pager = env::var_os("ROCPMC_PAGER")
        .or(env::var_os("PAGER"))
        .unwrap_or("less".into());
    let Some((_, height)) = size.filter(|_| !pager.is_empty()) else {
        return terminal::print_styled(write);
    };
    let mut text = Vec::new();
    write(&mut text)?;
    if memchr::memchr_iter(b'\n', &text).count() >= height.0.into() {
        let mut command = Command::new("sh");
        command.arg("-c").arg(pager).stdin(Stdio::piped());
        let mut child = command
            .env("LESS", env::var_os("LESS").unwrap_or("FRX".into()))
            .spawn()?;
        // A reader who quits early closes the pipe.
        let _ = child.stdin.take().map(|mut pipe| pipe.write_all(&text));
        if !child
            .wait()?
            .code()
            .is_some_and(|code| NOT_RUN.contains(&code))
        {
            return Ok(());
        }
    }
    terminal::print_styled(|out| out.write_all(&text))
}
