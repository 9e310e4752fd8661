//! Changes to a workload's folder that can be undone until the application has started.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::Error;
use super::job::random_id;
use crate::store::{CONFIG_FILE, Config};

/// Dropping this undoes all that was not kept.
pub struct Takeover {
    folder: PathBuf,
    /// Whether other launchers may be making folders in it.
    is_shared: bool,
    aside: PathBuf,
    /// Each file's own place, and where it waits.
    moved: Vec<(PathBuf, PathBuf)>,
    /// Set once the config is written: the one that was there before, if any.
    old_config: Option<Option<Config>>,
}

impl Takeover {
    pub fn of(folder: &Path, is_shared: bool) -> Self {
        Self {
            folder: folder.to_owned(),
            is_shared,
            aside: folder.join(format!(".replaced-{}", random_id())),
            moved: Vec::new(),
            old_config: None,
        }
    }

    pub fn set_aside(&mut self, files: Vec<PathBuf>) -> Result<(), Error> {
        for file in files {
            let waiting = self.aside.join(self.moved.len().to_string());
            match fs::create_dir_all(&self.aside).and_then(|()| fs::rename(&file, &waiting)) {
                Ok(()) => {
                    self.prune(&file);
                    self.moved.push((file, waiting));
                }
                // Another launcher of this job was quicker.
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(cause) => return Err(Error::unwritable(&file, cause)),
            }
        }
        Ok(())
    }

    pub fn replace_config(&mut self, config: &Config) -> Result<(), Error> {
        let old = Config::read(&self.folder).ok();
        config.write(&self.folder).map_err(Error::Config)?;
        self.old_config = Some(old);
        Ok(())
    }

    /// Deletes what was set aside.
    pub fn keep(&mut self) {
        self.old_config = None;
        self.moved.clear();
        // What cannot be deleted is out of every reader's sight all the same.
        let _ = fs::remove_dir_all(&self.aside);
    }

    /// Removes the folders that a file has left empty.
    fn prune(&self, file: &Path) {
        let inside = |folder: &&Path| !self.is_shared && *folder != self.folder;
        let mut folders = file.ancestors().skip(1).take_while(inside);
        let _ = folders.try_for_each(fs::remove_dir);
    }
}

impl Drop for Takeover {
    fn drop(&mut self) {
        // The error that brought us here is the one to report.
        for (file, waiting) in &self.moved {
            let _ = file.parent().map(fs::create_dir_all);
            let _ = fs::rename(waiting, file);
        }
        let _ = fs::remove_dir(&self.aside);
        match &self.old_config {
            Some(Some(old)) => drop(old.write(&self.folder)),
            Some(None) => drop(fs::remove_file(self.folder.join(CONFIG_FILE))),
            None => {}
        }
    }
}
