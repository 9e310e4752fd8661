//! Finds AMD's runtime, which `emulate` needs, without loading it.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use super::Finding;
use super::sdk::{library_folders, package_folders};
use crate::base::installation::{children, paths_in, sysroot};

const LIBRARIES: [&str; 2] = ["libhsa-runtime64.so", "libamdhip64.so"];
pub const INSTALL: &str = "Install it with `apt install libamdhip64-dev`, `dnf install rocm-hip`, or without root `conda install -c conda-forge hip-runtime-amd`, or load your site's ROCm module";

fn installed() -> Option<PathBuf> {
    let root = sysroot();
    let packages = package_folders(&root);
    let packages = packages.iter().flat_map(|folder| children(folder, ""));
    let own = packages.chain(paths_in("CONDA_PREFIX"));
    let mut folders = (library_folders(&root).into_iter()).chain(own.map(|it| it.join("lib")));
    folders.find_map(|folder| children(&folder, LIBRARIES[0]).pop()?.canonicalize().ok())
}

pub(super) fn for_emulation() -> Finding {
    match installed() {
        Some(path) => Finding::Ok(format!("`emulate` can use {}", path.display())),
        None => Finding::Warning {
            detail: "AMD's runtime was not found, and `emulate` needs it".into(),
            remedy: INSTALL.into(),
        },
    }
}

/// Whether a command will find the runtime. `None` if it may bring its own, in a way that does not show.
pub fn finds_runtime(command: &[OsString]) -> Option<bool> {
    if installed().is_some() {
        return Some(true);
    }
    let has_it = |word: &OsString| {
        let listing = Command::new("ldd")
            .arg(which::which(word).ok()?)
            .output()
            .ok()?
            .stdout;
        let listing = String::from_utf8_lossy(&listing);
        let mut needs = listing
            .lines()
            .filter(|line| LIBRARIES.iter().any(|it| line.contains(it)));
        needs.next().map(|line| !line.contains("not found"))
    };
    // The words before a later program may tell it where to look.
    let (first, later) = command.split_first()?;
    has_it(first).or_else(|| later.iter().find_map(has_it).filter(|&has_it| has_it))
}
