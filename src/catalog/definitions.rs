//! The block files: those built in, and the user's own.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::arch::{Architecture, KNOWN};
use super::spec::File;
use super::{Catalog, CatalogError, build};
use crate::base::text::decoded;

const LARGEST_FILE: u64 = 4 << 20;

macro_rules! block_files {
    ($($name:literal),* $(,)?) => {
        [$((
            concat!("configs/blocks/", $name, ".toml"),
            include_str!(concat!("../../configs/blocks/", $name, ".toml")),
        )),*]
    };
}

static BUILT_IN: LazyLock<Vec<File>> = LazyLock::new(|| {
    let texts = block_files![
        "variables",
        "00-top-kernels",
        "01-system-info",
        "02-speed-of-light",
        "03-memory-chart",
        "04-roofline",
        "05-command-processor",
        "06-workgroup-manager",
        "07-wavefront",
        "10-instruction-mix",
        "11-compute-pipelines",
        "12-lds",
        "13-instruction-cache",
        "14-scalar-cache",
        "15-address-and-data-return",
        "16-vector-l1",
        "17-l2",
        "18-l2-channels",
        "20-executed-work",
    ];
    let files = texts.iter().map(|(path, text)| File::parse(path, text));
    files
        .collect::<Result<_, _>>()
        .expect("the built-in block files are valid")
});

/// The built-in blocks, and any that a user adds or replaces. It holds the text of the user's
/// files, so it can be handed to another process.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Definitions {
    user_files: Vec<UserFile>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct UserFile {
    path: String,
    text: String,
}

impl Definitions {
    /// Adds the `.toml` files of a folder or, as in `configs/`, of its subfolder `blocks`.
    pub fn with_dir(dir: &Path) -> Result<Self, CatalogError> {
        let blocks = dir.join("blocks");
        let paths = block_paths(if blocks.is_dir() { &blocks } else { dir })?;
        let files = paths.iter().map(|path| read(path));
        Ok(Self {
            user_files: files.collect::<Result<_, _>>()?,
        })
    }

    pub fn catalog(&self, arch: &str) -> Result<Catalog, CatalogError> {
        build::catalog(Architecture::named(arch)?, &BUILT_IN, &self.parse()?)
    }

    /// Finds the first mistake in the user's files, on whichever architecture it shows.
    pub fn validate(&self) -> Result<(), CatalogError> {
        if self.user_files.is_empty() {
            return Ok(());
        }
        let files = self.parse()?;
        let mut architectures = KNOWN.all.iter();
        architectures.try_for_each(|arch| build::catalog(arch, &BUILT_IN, &files).map(drop))
    }

    /// The catalog of every architecture, built on demand. The most used ones come first.
    pub fn catalogs(&self) -> impl Iterator<Item = Result<Catalog, CatalogError>> {
        let mut names: Vec<&str> = KNOWN.all.iter().map(|arch| arch.name.as_str()).collect();
        names.sort_by_key(|&name| (name != "gfx942", name != "gfx950", name == "gfx906"));
        names.into_iter().map(|name| self.catalog(name))
    }

    fn parse(&self) -> Result<Vec<File>, CatalogError> {
        let files = self.user_files.iter();
        files
            .map(|file| File::parse(&file.path, &file.text))
            .collect()
    }
}

impl Catalog {
    pub fn builtin(arch: &str) -> Result<Self, CatalogError> {
        Definitions::default().catalog(arch)
    }
}

fn block_paths(dir: &Path) -> Result<Vec<PathBuf>, CatalogError> {
    if dir.is_file() {
        return Err(unusable(
            dir,
            "this is a file; name the folder that holds it",
        ));
    }
    let entries = fs::read_dir(dir).map_err(|cause| unreadable(dir, cause))?;
    let mut paths = Vec::new();
    for entry in entries {
        let entry = entry.map_err(|cause| unreadable(dir, cause))?;
        // Editors and macOS leave hidden companions with the same ending.
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        let path = entry.path();
        if !is_hidden
            && path
                .extension()
                .is_some_and(|end| end.eq_ignore_ascii_case("toml"))
        {
            paths.push(path);
        }
    }
    if paths.is_empty() {
        let problem = "no .toml file here. Blocks are written in TOML, not in rocprof-compute's YAML; \
                       see docs/custom-blocks.md";
        return Err(unusable(dir, problem));
    }
    paths.sort();
    Ok(paths)
}

fn read(path: &Path) -> Result<UserFile, CatalogError> {
    // Opening a pipe would wait for a writer.
    if !fs::metadata(path)
        .map_err(|cause| unreadable(path, cause))?
        .is_file()
    {
        return Err(unusable(path, "not a regular file"));
    }
    let mut bytes = Vec::new();
    fs::File::open(path)
        .and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes))
        .map_err(|cause| unreadable(path, cause))?;
    if bytes.len() as u64 > LARGEST_FILE {
        let problem = format!("a block file may hold at most {} MiB", LARGEST_FILE >> 20);
        return Err(unusable(path, &problem));
    }
    Ok(UserFile {
        path: path.display().to_string(),
        text: decoded(&bytes).map_err(|error| unusable(path, &format!("it {error}")))?,
    })
}

fn unreadable(path: &Path, cause: std::io::Error) -> CatalogError {
    let path = path.to_owned();
    CatalogError::Unreadable { path, cause }
}

fn unusable(path: &Path, problem: &str) -> CatalogError {
    CatalogError::Unusable {
        path: path.to_owned(),
        problem: problem.to_owned(),
    }
}
