//! Where LLVM may be: ROCm's own first, then the system's, newest first.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

#[derive(Clone, Debug)]
pub struct Library {
    pub path: PathBuf,
    pub is_rocm: bool,
}

pub fn libraries() -> Vec<Library> {
    if let Some(chosen) = variable("ROCPMC_LLVM") {
        let inside = llvm_then_comgr(&[chosen.clone(), chosen.join("lib"), chosen.join("lib64")]);
        let paths = if inside.is_empty() {
            vec![chosen]
        } else {
            inside
        };
        return paths
            .into_iter()
            .map(|path| Library {
                path,
                is_rocm: false,
            })
            .collect();
    }
    let rocm = rocm_roots().into_iter().flat_map(|root| {
        llvm_then_comgr(
            &["lib", "lib64", "llvm/lib", "lib/llvm/lib"].map(|folder| root.join(folder)),
        )
    });
    // A distribution's ROCm has /usr as its root, where the LLVM is the system's.
    let rocm = rocm.filter(|path| !path.starts_with("/usr/lib64") && !path.starts_with("/usr/lib"));
    let system = llvm_then_comgr(&system_folders());
    let mut seen = HashSet::new();
    rocm.map(|path| Library {
        path,
        is_rocm: true,
    })
    .chain(system.into_iter().map(|path| Library {
        path,
        is_rocm: false,
    }))
    .filter(|library| seen.insert(library.path.clone()))
    .collect()
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}

fn rocm_roots() -> Vec<PathBuf> {
    let named = ["ROCM_PATH", "ROCM_HOME"].into_iter().filter_map(variable);
    let versioned = newest_first(entries(Path::new("/opt"), "rocm-"));
    named.chain(["/opt/rocm".into()]).chain(versioned).collect()
}

fn system_folders() -> Vec<PathBuf> {
    let list = |name| env::split_paths(&env::var_os(name).unwrap_or_default()).collect::<Vec<_>>();
    let mut folders = list("LD_LIBRARY_PATH");
    // Modules and conda environments put their programs on PATH.
    folders.extend(
        list("PATH")
            .iter()
            .filter_map(|bin| Some(bin.parent()?.join("lib"))),
    );
    folders.extend(variable("CONDA_PREFIX").map(|prefix| prefix.join("lib")));
    folders.push(format!("/usr/lib/{}-linux-gnu", env::consts::ARCH).into());
    for root in ["/usr/lib", "/usr/lib64", "/usr/local/lib"].map(Path::new) {
        folders.push(root.to_owned());
        folders.extend(
            entries(root, "llvm")
                .iter()
                .flat_map(|llvm| [llvm.join("lib"), llvm.join("lib64")]),
        );
    }
    // A relative folder would load code from wherever the user happens to be.
    folders.retain(|folder| folder.is_absolute());
    let mut seen = HashSet::new();
    folders.retain(|folder| folder.canonicalize().is_ok_and(|real| seen.insert(real)));
    folders
}

/// LLVM's own interface comes first, since comgr cannot be told of wave64 or 16-bit registers.
fn llvm_then_comgr(folders: &[PathBuf]) -> Vec<PathBuf> {
    let all: Vec<PathBuf> = folders
        .iter()
        .flat_map(|folder| entries(folder, "lib"))
        .collect();
    let named = |prefixes: &[&str]| {
        let wanted = all.iter().filter(|path| {
            let name = file_name(path);
            name.contains(".so") && prefixes.iter().any(|prefix| name.starts_with(prefix))
        });
        let mut real: Vec<PathBuf> = wanted.filter_map(|path| path.canonicalize().ok()).collect();
        real.sort();
        real.dedup();
        newest_first(real)
    };
    [named(&["libLLVM.", "libLLVM-"]), named(&["libamd_comgr."])].concat()
}

fn entries(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let all = fs::read_dir(folder).into_iter().flatten().flatten();
    let wanted = all.filter(|entry| {
        entry
            .file_name()
            .as_encoded_bytes()
            .starts_with(prefix.as_bytes())
    });
    wanted.map(|entry| entry.path()).collect()
}

fn file_name(path: &Path) -> &str {
    path.file_name()
        .and_then(|name| name.to_str())
        .unwrap_or_default()
}

fn newest_first(mut paths: Vec<PathBuf>) -> Vec<PathBuf> {
    paths.sort_by_cached_key(|path| {
        let parts = file_name(path).split(|c: char| !c.is_ascii_digit());
        Reverse(
            parts
                .filter_map(|part| part.parse().ok())
                .collect::<Vec<u32>>(),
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
