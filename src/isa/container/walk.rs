//! The files under the paths that a user names, each once.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::isa::Error;

pub struct Input {
    pub path: PathBuf,
    /// Named by the user, so it must hold machine code. In a folder, most files do not.
    pub is_named: bool,
}

#[derive(Default)]
pub struct Walk {
    pub inputs: Vec<Input>,
    pub unreadable: Vec<Error>,
    /// Real paths, so that links neither loop nor count a library twice.
    seen: HashSet<PathBuf>,
    /// Followed last, so that a file goes by its own name.
    links: Vec<PathBuf>,
}

impl Walk {
    pub fn new(paths: &[PathBuf]) -> Result<Self, Error> {
        let mut walk = Self::default();
        for path in paths {
            let metadata = fs::metadata(path).map_err(|cause| Error::Io {
                path: path.clone(),
                cause,
            })?;
            if metadata.is_dir() {
                walk.visit(path.clone());
            } else if walk.is_new(path) {
                walk.inputs.push(Input {
                    path: path.clone(),
                    is_named: true,
                });
            }
            while let Some(link) = walk.links.pop() {
                walk.visit(link);
            }
        }
        Ok(walk)
    }

    fn is_new(&mut self, path: &Path) -> bool {
        self.seen
            .insert(path.canonicalize().unwrap_or_else(|_| path.to_owned()))
    }

    fn visit(&mut self, path: PathBuf) {
        if path.is_file() && self.is_new(&path) {
            self.inputs.push(Input {
                path,
                is_named: false,
            });
        } else if path.is_dir()
            && self.is_new(&path)
            && let Err(cause) = self.visit_folder(&path)
        {
            self.unreadable.push(Error::Io { path, cause });
        }
    }

    fn visit_folder(&mut self, folder: &Path) -> io::Result<()> {
        let entries = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
        let mut paths = entries.collect::<io::Result<Vec<_>>>()?;
        paths.sort();
        for path in paths {
            if path.is_symlink() {
                self.links.push(path);
            } else {
                self.visit(path);
            }
        }
        Ok(())
    }
}
