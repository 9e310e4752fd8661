//! Why machine code could not be read.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io;
use std::path::PathBuf;

use super::Origin;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("{origin} is damaged: {reason}")]
    Damaged { origin: Origin, reason: String },
    #[error("{origin}: {reason}")]
    Unsupported { origin: Origin, reason: String },
    #[error(
        "{0} holds no AMDGPU machine code. Give a code object, assembly with an .amdgcn_target \
         line, an offload bundle, a HIP program, library or archive, or a folder of these"
    )]
    NoMachineCode(String),
    #[error("no code for {wanted}; there is code for {}", present.join(", "))]
    NoSuchArch {
        wanted: String,
        present: Vec<String>,
    },
    #[error("nothing could be read:\n{}", first_few(.0))]
    NothingReadable(Vec<Error>),
    /// Names no file, since it holds for all binaries of these processors.
    #[error(
        "found no LLVM that can decode {}. Install LLVM (`apt install libllvm22`, `dnf install \
         llvm-libs`, or without root `conda install -c conda-forge libllvm22`) or ROCm, or set \
         ROCPMC_LLVM to a libLLVM or libamd_comgr file. Assembly text needs none of these.{}",
        Vec::from_iter(processors.iter().cloned()).join(", "),
        tried.iter().map(|line| format!("\n  {line}")).collect::<String>()
    )]
    NoDisassembler {
        processors: BTreeSet<String>,
        tried: BTreeSet<String>,
    },
    #[error("cannot run LLVM's disassembler: {0}")]
    Disassembler(io::Error),
    #[error("{pattern:?} is not a regular expression: {reason}")]
    Pattern { pattern: String, reason: String },
    #[error("there is no column {name:?}. Did you mean {closest}? `--format csv` shows them all")]
    NoSuchColumn { name: String, closest: String },
    #[error("cannot use the condition {text:?}: {reason}")]
    Condition { text: String, reason: &'static str },
}

impl Error {
    /// Says each thing once, and what LLVM lacks for all processors together.
    pub(super) fn without_repeats(errors: Vec<Self>) -> Vec<Self> {
        let (mut kept, mut said) = (Vec::new(), BTreeSet::new());
        let (mut processors, mut tried) = (BTreeSet::new(), BTreeSet::new());
        for error in errors {
            match error {
                Self::NoDisassembler {
                    processors: more,
                    tried: libraries,
                } => {
                    processors.extend(more);
                    tried.extend(libraries);
                }
                error if said.insert(error.to_string()) => kept.push(error),
                _ => {}
            }
        }
        kept.extend((!processors.is_empty()).then_some(Self::NoDisassembler { processors, tried }));
        kept
    }
}

/// What is wrong with a member, before it is known which member it is.
#[derive(Debug)]
pub(super) enum Fault {
    Damaged(String),
    Unsupported(String),
}

impl Fault {
    pub fn damaged(reason: impl Display) -> Self {
        Self::Damaged(reason.to_string())
    }

    pub fn at(self, origin: &Origin) -> Error {
        let origin = origin.clone();
        match self {
            Self::Damaged(reason) => Error::Damaged { origin, reason },
            Self::Unsupported(reason) => Error::Unsupported { origin, reason },
        }
    }
}

impl From<::object::Error> for Fault {
    fn from(error: ::object::Error) -> Self {
        Self::Damaged(format!("{error}; it may be cut short"))
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::damaged(error)
    }
}

fn first_few(errors: &[Error]) -> String {
    const SHOWN: usize = 10;
    let shown = errors.iter().take(SHOWN);
    let mut lines: Vec<String> = shown.map(|error| format!("  {error}")).collect();
    if errors.len() > SHOWN {
        lines.push(format!("  and {} more", errors.len() - SHOWN));
    }
    lines.join("\n")
}
