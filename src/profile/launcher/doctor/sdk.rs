//! Finds the copies of rocprofiler-sdk that an application might load, without loading any.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};

use super::Finding;
use crate::base::installation::{children, paths_in, rocm_roots};
use crate::profile::launcher::injection::{REGISTRATION, is_registration_off};

const LIBRARY: &str = "librocprofiler-sdk.so";
const OLDEST_VERSION: [u32; 2] = [0, 5];

struct Copy {
    /// With links resolved.
    path: PathBuf,
    /// From the file's name. Wheels drop it.
    version: Vec<u32>,
}

impl Copy {
    fn in_folder(folder: &Path) -> Option<Self> {
        let plain = folder.join(LIBRARY);
        let versioned = || {
            children(folder, LIBRARY)
                .into_iter()
                .find(|file| file.is_file())
        };
        let file = plain.is_file().then_some(plain).or_else(versioned)?;
        Self::at(&file)
    }

    fn at(file: &Path) -> Option<Self> {
        let path = file.canonicalize().ok()?;
        let name = path.file_name()?.to_string_lossy();
        let numbers = name.split_once(".so.").map_or("", |(_, numbers)| numbers);
        let version = numbers.split('.').map_while(|n| n.parse().ok()).collect();
        Some(Self { path, version })
    }

    fn is_too_old(&self) -> bool {
        self.version.len() >= 2 && self.version[..2] < OLDEST_VERSION[..]
    }
}

impl fmt::Display for Copy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let numbers: Vec<String> = self.version.iter().map(u32::to_string).collect();
        if numbers.is_empty() {
            write!(f, "{} (version unknown)", self.path.display())
        } else {
            write!(
                f,
                "version {} at {}",
                numbers.join("."),
                self.path.display()
            )
        }
    }
}

pub struct Copies {
    system: Option<Copy>,
    in_wheels: Vec<Copy>,
}

impl Copies {
    pub fn find(root: &Path) -> Self {
        let chosen = paths_in("ROCPROFILER_REGISTER_LIBRARY").into_iter();
        let mut system = chosen.filter_map(|file| Copy::at(&file)).chain(
            library_folders(root)
                .into_iter()
                .filter_map(|dir| Copy::in_folder(&dir)),
        );
        let system = system.next();
        let mut seen: BTreeSet<PathBuf> = system.iter().map(|copy| copy.path.clone()).collect();
        let in_wheels = package_folders(root)
            .iter()
            .flat_map(|folder| children(folder, ""))
            .filter_map(|package| Copy::in_folder(&package.join("lib")))
            .filter(|copy| seen.insert(copy.path.clone()))
            .collect();
        Self { system, in_wheels }
    }

    pub fn version(&self) -> Finding {
        let Some(copy) = self.system.as_ref().or(self.in_wheels.first()) else {
            return Finding::Failed {
                detail: format!("{LIBRARY} was not found"),
                remedy: "Install rocprofiler-sdk from ROCm 6.3 or later, or load your site's ROCm module. Set ROCM_PATH if ROCm is not in /opt/rocm".into(),
            };
        };
        if copy.is_too_old() {
            Finding::Failed {
                detail: format!("{copy} is older than 0.5"),
                remedy: "Use ROCm 6.3 or later".into(),
            }
        } else {
            Finding::Ok(copy.to_string())
        }
    }

    pub fn second_copy(&self) -> Finding {
        let copies: Vec<&Copy> = self.system.iter().chain(&self.in_wheels).collect();
        if copies.len() < 2 {
            return Finding::Ok("no Python package brings a second copy".into());
        }
        let listed: Vec<String> = copies.iter().map(ToString::to_string).collect();
        Finding::Warning {
            detail: format!("a Python package brings its own SDK: {}", listed.join("; ")),
            remedy: "rocpmc uses the copy that the application loads, but a process that loads both can hang. If it does, take ROCm off LD_LIBRARY_PATH, so that the package loads only its own libraries".into(),
        }
    }
}

pub fn registration() -> Finding {
    if !is_registration_off() {
        return Finding::Ok("the runtime may load profilers".into());
    }
    Finding::Warning {
        detail: format!("{REGISTRATION} keeps the runtime from loading any profiler"),
        remedy: "`profile` and `env` switch it on for the application. Take it out of scripts and containers that set it later".into(),
    }
}

pub(super) fn library_folders(root: &Path) -> Vec<PathBuf> {
    let mut prefixes = rocm_roots();
    prefixes.extend(["usr/local", "usr"].map(|prefix| root.join(prefix)));
    let below = |prefix: &PathBuf| ["lib", "lib64", "lib/x86_64-linux-gnu"].map(|l| prefix.join(l));
    let mut folders = paths_in("LD_LIBRARY_PATH");
    folders.extend(prefixes.iter().flat_map(below));
    folders
}

/// Where the user's Pythons keep their packages. None of them is run to ask.
pub(super) fn package_folders(root: &Path) -> Vec<PathBuf> {
    let mut prefixes = [paths_in("VIRTUAL_ENV"), paths_in("CONDA_PREFIX")].concat();
    let python = paths_in("PATH")
        .into_iter()
        .find(|bin| bin.join("python3").is_file());
    prefixes.extend(python.and_then(|bin| Some(bin.parent()?.to_owned())));
    prefixes.extend(paths_in("HOME").iter().map(|home| home.join(".local")));
    prefixes.extend(["usr/local", "usr"].map(|prefix| root.join(prefix)));
    let installed = prefixes
        .iter()
        .flat_map(|prefix| ["lib", "lib64"].map(|lib| prefix.join(lib)))
        .flat_map(|lib| children(&lib, "python"))
        .flat_map(|python| ["site-packages", "dist-packages"].map(|name| python.join(name)));
    paths_in("PYTHONPATH")
        .into_iter()
        .chain(installed)
        .collect()
}
