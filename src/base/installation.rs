//! Where ROCm lies on this machine. Later versions come first.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::{env, fs};

/// The folder that holds `sys` and `dev`: `/`, unless `ROCPMC_SYSROOT` names another.
pub fn sysroot() -> PathBuf {
    let chosen = env::var_os("ROCPMC_SYSROOT").filter(|root| !root.is_empty());
    chosen.map_or_else(|| "/".into(), PathBuf::from)
}

/// Under `rocpmc emulate`, the folder with the driver's files, and the program that made it.
pub const EMULATED_MACHINE: &str = "ROCPMC_EMULATED_MACHINE";
/// A file that gets a line for each launch: its instructions, a space and its kernel's symbol.
pub const EMULATED_STEPS: &str = "ROCPMC_EMULATED_STEPS";
pub const EMULATING_PROGRAM: &str = "ROCPMC_EMULATING_PROGRAM";

pub fn emulated_machine() -> Option<PathBuf> {
    let folder = env::var_os(EMULATED_MACHINE).filter(|folder| !folder.is_empty());
    folder.map(PathBuf::from)
}

/// The folders that may hold ROCm, in the order of preference.
pub fn rocm_roots() -> Vec<PathBuf> {
    let opt = sysroot().join("opt");
    let named = [paths_in("ROCM_PATH"), paths_in("ROCM_HOME")].concat();
    [named, vec![opt.join("rocm")], children(&opt, "rocm-")].concat()
}

pub fn rocm_root() -> PathBuf {
    let found = rocm_roots().into_iter().find(|root| root.is_dir());
    found.unwrap_or_else(|| sysroot().join("opt/rocm"))
}

pub fn paths_in(variable: &str) -> Vec<PathBuf> {
    let value = env::var_os(variable).unwrap_or_default();
    let paths = env::split_paths(&value);
    paths.filter(|path| !path.as_os_str().is_empty()).collect()
}

/// The entries of a folder whose names start with `prefix`.
pub fn children(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let named = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix));
    newest_first(named.map(|entry| entry.path()).collect())
}

/// By the numbers in their names, so that 7.14 is later than 7.2.
pub fn newest_first(mut paths: Vec<PathBuf>) -> Vec<PathBuf> {
    paths.sort_by_cached_key(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let numbers = name.split(|c: char| !c.is_ascii_digit());
        (
            Reverse(Vec::from_iter(numbers.flat_map(str::parse::<u64>))),
            path.clone(),
        )
    });
    paths
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_compared_as_numbers() {
        let names = [
            "libLLVM-9.so",
            "libLLVM-14.0.6.so.1",
            "libLLVM.so.22.1",
            "libLLVM-15.so.1",
        ];
        let sorted = newest_first(names.map(PathBuf::from).into());
        assert_eq!(
            sorted,
            [2, 3, 1, 0].map(|index| PathBuf::from(names[index]))
        );
    }
}
