//! The variables that put the tool library into an application, on this node and on others.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{self, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

pub type Variable = (&'static str, OsString);

const TOOL_LIST: &str = "ROCP_TOOL_LIBRARIES";
const OPEN_MPI_LIST: &str = "OMPI_MCA_mca_base_env_list";
const OPEN_MPI_FILES: &str = "OMPI_MCA_mca_base_envar_file_prefix";

/// How rocprofiler-sdk comes to know the tool library.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Injection {
    /// Only processes that start a ROCm runtime load it.
    #[default]
    ToolList,
    /// Every process loads it, and one that cannot still runs.
    Preload,
}

impl Injection {
    /// The user's list with `library` first, since only the first tool that counts may do so.
    pub(super) fn variable(self, library: &Path) -> Variable {
        let name = match self {
            Self::ToolList => TOOL_LIST,
            Self::Preload => "LD_PRELOAD",
        };
        let mut list = with_library(library, &env::var_os(name).unwrap_or_default());
        if self == Self::ToolList {
            // The SDK drops the last entry of a list.
            list.push(":");
        }
        (name, list)
    }
}

/// Another build of our library, left by an earlier `rocpmc env`, is taken out.
fn with_library(library: &Path, list: &OsStr) -> OsString {
    let is_ours = |entry: &[u8]| {
        let name = Path::new(OsStr::from_bytes(entry)).file_name();
        !entry.contains(&b' ') && name.is_some_and(|n| n.as_bytes().starts_with(b"librocpmc_tool-"))
    };
    let theirs = list.as_bytes().split(|&byte| byte == b':');
    let entries: Vec<&[u8]> = [library.as_os_str().as_bytes()]
        .into_iter()
        .chain(theirs.filter(|entry| !entry.is_empty() && !is_ours(entry)))
        .collect();
    OsString::from_vec(entries.join(&b':'))
}

/// Whether the command may start ranks on other nodes.
pub fn may_reach_other_nodes(command: &[OsString]) -> bool {
    let names_starter = |word: &OsString| {
        let word = word.to_string_lossy();
        ["mpirun", "mpiexec", "orterun"]
            .iter()
            .any(|starter| word.contains(starter))
    };
    let allocations = ["SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "PE_HOSTFILE"];
    command.iter().any(names_starter) || allocations.iter().any(|name| env::var_os(name).is_some())
}

/// Asks Open MPI to hand `variables` to other nodes; the other starters do so unasked.
pub fn open_mpi_forwarding(variables: &[Variable], library: &Path) -> io::Result<Variable> {
    let names: Vec<&str> = variables.iter().map(|(name, _)| *name).collect();
    if let Some(mut list) = env::var_os(OPEN_MPI_LIST).filter(|list| !list.is_empty()) {
        let delimiter = env::var("OMPI_MCA_mca_base_env_list_delimiter").unwrap_or(";".into());
        list.push(format!("{delimiter}{}", names.join(&delimiter)));
        return Ok((OPEN_MPI_LIST, list));
    }
    // mpirun refuses that list together with the user's -x, but takes a file of -x lines.
    let lines: String = names.iter().map(|name| format!("-x {name}\n")).collect();
    let file = beside_library(library, &lines)?;
    let mut files = env::var_os(OPEN_MPI_FILES).unwrap_or_default();
    if !files.is_empty() {
        files.push(",");
    }
    files.push(file);
    Ok((OPEN_MPI_FILES, files))
}

fn beside_library(library: &Path, text: &str) -> io::Result<PathBuf> {
    let name = format!("open-mpi-{:08x}.conf", crc32fast::hash(text.as_bytes()));
    let path = library.with_file_name(name);
    if !fs::read_to_string(&path).is_ok_and(|found| found == text) {
        let mut file = tempfile::NamedTempFile::new_in(library.with_file_name(""))?;
        file.write_all(text.as_bytes())?;
        file.persist(&path)?;
    }
    Ok(path)
}
