//! How a code object gets to the checking process for its probes, and back.
//!
//! So the application loads no decoder. Each side renames a whole file into the folder of the captures.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::time::Duration;
use std::{fs, thread};

use super::Request;
use crate::base::os::guest;

const QUESTION: &str = "plain";
/// There is none for a code object that stays as it is.
const ANSWER: &str = "probed";
const LOOK_AGAIN: Duration = Duration::from_millis(2);

fn send(draft: &Path, extension: &str, bytes: &[u8]) -> std::io::Result<()> {
    fs::write(draft, bytes)?;
    fs::rename(draft, draft.with_extension(extension))
}

pub(super) fn ask(request: &Request, code: &[u8]) -> Option<Vec<u8>> {
    let draft = tempfile::Builder::new()
        .prefix("code")
        .tempfile_in(&request.workload)
        .ok()?;
    guest::ignoring_size_limit(|| send(draft.path(), QUESTION, code)).ok()?;
    let [question, answer] = [QUESTION, ANSWER].map(|it| draft.path().with_extension(it));
    while question.exists() && request.has_consumer() {
        thread::sleep(LOOK_AGAIN);
    }
    let patched = fs::read(&answer).ok();
    let _ = fs::remove_file(answer);
    patched
}

/// Answers the questions that wait, or rests for a moment. Whatever happens, each question goes.
pub fn answer(folder: &Path, patch: impl Fn(Vec<u8>) -> Option<Vec<u8>>) {
    let files = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    for question in files.filter(|file| file.extension().is_some_and(|it| it == QUESTION)) {
        let patched = catch_unwind(AssertUnwindSafe(|| patch(fs::read(&question).ok()?)));
        if let Ok(Some(patched)) = patched {
            let _ = send(&question.with_extension("draft"), ANSWER, &patched);
        }
        let _ = fs::remove_file(question);
    }
    thread::sleep(LOOK_AGAIN);
}
