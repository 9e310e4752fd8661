//! The libraries inside the program, and the private folder into which they are unpacked.

use std::env;
use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

pub struct Library {
    stem: &'static str,
    pub sha256: &'static str,
    bytes: &'static [u8],
}

pub static TOOL_LIBRARY: Library = Library {
    stem: "librocpmc_tool",
    sha256: env!("TOOL_LIBRARY_SHA256"),
    bytes: include_bytes!(concat!(env!("OUT_DIR"), "/tool-library.so")),
};

pub static GUARD: Library = Library {
    stem: "librocpmc_guard",
    sha256: env!("GUARD_SHA256"),
    bytes: include_bytes!(concat!(env!("OUT_DIR"), "/guard.so")),
};

pub static SIMULATED_SDK: Library = Library {
    stem: "librocpmc_simulated_sdk",
    sha256: env!("SIMULATED_SDK_SHA256"),
    bytes: include_bytes!(concat!(env!("OUT_DIR"), "/simulated-sdk.so")),
};

pub static EMULATED_GPU: Library = Library {
    stem: "librocpmc_emulated_gpu",
    sha256: env!("EMULATED_GPU_SHA256"),
    bytes: include_bytes!(concat!(env!("OUT_DIR"), "/emulated-gpu.so")),
};

pub static PYTHON_HOOKS: Library = Library {
    stem: "rocpmc_python_hooks",
    sha256: env!("PYTHON_HOOKS_SHA256"),
    bytes: include_bytes!("../../python/hooks/sitecustomize.py"),
};

#[derive(Debug, thiserror::Error)]
#[error(
    "{library} cannot be unpacked ({attempts}). Set ROCPMC_CACHE_DIR to a folder of your own from which libraries may be loaded"
)]
pub struct UnpackError {
    library: &'static str,
    attempts: String,
}

impl Library {
    /// The absolute path of the library, in the first cache folder that takes it.
    pub fn unpack(&self) -> Result<PathBuf, UnpackError> {
        self.unpack_in_cache(Path::new(&self.file_name()))
    }

    /// The same at `place` in a folder of this library's own.
    pub fn unpack_in_tree(&self, place: &Path) -> Result<PathBuf, UnpackError> {
        self.unpack_in_cache(&Path::new(&self.file_name()).with_extension("").join(place))
    }

    fn unpack_in_cache(&self, place: &Path) -> Result<PathBuf, UnpackError> {
        let mut attempts = Vec::new();
        for folder in cache_folders() {
            match check_private(&folder).and_then(|()| self.unpack_as(&folder.join(place))) {
                Ok(path) => return Ok(path),
                Err(error) => attempts.push(format!("{}: {error}", folder.display())),
            }
        }
        Err(UnpackError {
            library: self.stem,
            attempts: attempts.join("; "),
        })
    }

    pub fn file_name(&self) -> String {
        format!("{}-{}.so", self.stem, &self.sha256[..16])
    }

    /// Returns the path, made absolute.
    pub fn unpack_as(&self, path: &Path) -> io::Result<PathBuf> {
        let path = std::path::absolute(path)?;
        let folder = path.parent().unwrap_or(&path);
        check_private(folder)?;
        self.write_to(path)
    }

    /// For an absolute path that nobody else can take or replace.
    pub fn write_to(&self, path: PathBuf) -> io::Result<PathBuf> {
        let folder = path.parent().unwrap_or(&path);
        if !fs::read(&path).is_ok_and(|found| found == self.bytes) {
            // Ranks race to do this, so the file appears whole or not at all.
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(self.bytes)?;
            file.persist(&path)?;
        }
        Ok(path)
    }
}

/// Makes the folder if it is missing.
fn check_private(folder: &Path) -> io::Result<()> {
    if folder
        .as_os_str()
        .as_encoded_bytes()
        .iter()
        .any(|byte| b": ".contains(byte))
    {
        return Err(io::Error::other(
            "LD_PRELOAD cannot name a path with a colon or a space",
        ));
    }
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)?;
    let metadata = fs::metadata(folder)?;
    // Whoever can write here can put code into the application.
    if metadata.uid() != rustix::process::geteuid().as_raw() || metadata.mode() & 0o002 != 0 {
        return Err(io::Error::other("another user can write to it"));
    }
    Ok(())
}

/// The home folder comes before the temporary one because the nodes of a cluster share it.
fn cache_folders() -> Vec<PathBuf> {
    let folder = |name| {
        env::var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    if let Some(chosen) = folder("ROCPMC_CACHE_DIR") {
        return vec![chosen];
    }
    let user_cache = folder("XDG_CACHE_HOME").or_else(|| Some(folder("HOME")?.join(".cache")));
    let temporary = env::temp_dir().join(format!("rocpmc-{}", rustix::process::geteuid().as_raw()));
    user_cache
        .map(|cache| cache.join("rocpmc"))
        .into_iter()
        .chain([temporary])
        .collect()
}
