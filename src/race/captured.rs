//! Checks the launches that were captured from a program.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::checker::Checker;
use super::instrument::{Harvest, Subject};
use super::job::{Job, JobError, Outcome};
use super::report::{Probing, Report};
use super::runner::Trial;
use crate::emulator::launch::Dispatch;
use crate::isa::{CodeObject, Origin};
use crate::recording::dispatch::kernel_display_name;
use crate::recording::store::capture::{self, Capture, Header};

/// Programs take turns among few code objects, and each may be large.
const KEPT_OBJECTS: usize = 8;

pub fn holds_captures(path: &Path) -> bool {
    capture::is_capture(path) || !capture::stored_in(path).is_empty()
}

/// `path` is a workload or one capture. `progress` hears of each launch, with the number of all.
pub fn check_captures(
    path: &Path,
    job: &Job,
    progress: &dyn Fn(usize, usize),
) -> Result<Vec<Outcome>, JobError> {
    let mut replayer = Replayer::new(job, false);
    let files = if path.is_file() {
        vec![path.to_owned()]
    } else {
        capture::stored_in(path)
    };
    let mut launches = replayer.in_order(files);
    if !launches.is_empty() {
        let symbols = Vec::from_iter(launches.iter().map(|(_, header)| header.symbol.clone()));
        let is_wanted = job.choose(&symbols, path)?;
        launches.retain(|(_, header)| is_wanted(&header.symbol));
    }
    for (done, (file, header)) in launches.iter().enumerate() {
        progress(done, launches.len());
        replayer.check(file, header);
    }
    Ok(replayer.finish(path))
}

pub struct Replayer<'a> {
    job: &'a Job,
    /// Whether the program has run with the job's engine.
    is_live: bool,
    objects: Vec<(PathBuf, Arc<CodeObject>)>,
    outcomes: Vec<Outcome>,
}

impl<'a> Replayer<'a> {
    pub fn new(job: &'a Job, is_live: bool) -> Self {
        Self {
            job,
            is_live,
            objects: Vec::new(),
            outcomes: Vec::new(),
        }
    }

    /// The captures that can be read, as each process has launched them.
    pub fn in_order(&mut self, files: Vec<PathBuf>) -> Vec<(PathBuf, Header)> {
        let mut launches = BTreeMap::new();
        for file in files {
            match Header::read(&file) {
                Ok(header) => drop(launches.insert((header.pid, header.dispatch_id, file), header)),
                Err(error) => self.outcomes.push(Err(error.to_string())),
            }
        }
        launches
            .into_iter()
            .map(|((.., file), header)| (file, header))
            .collect()
    }

    pub fn check(&mut self, file: &Path, header: &Header) {
        let outcome = self.replay(file, header);
        let named = |why| format!("{}: {why}", kernel_display_name(&header.symbol));
        self.outcomes.extend(outcome.map_err(named).transpose());
    }

    /// `None` for code of another processor than was asked for.
    fn replay(&mut self, file: &Path, header: &Header) -> Result<Option<Report>, String> {
        let (options, object) = (
            &self.job.options,
            self.object(header.code_file(file), header)?,
        );
        let processor = self
            .job
            .arch
            .as_deref()
            .and_then(|arch| arch.split(':').next());
        if processor.is_some_and(|wanted| !wanted.eq_ignore_ascii_case(&object.target.name)) {
            return Ok(None);
        }
        if header.probed.is_none() && header.saved_bytes() > options.most_bytes {
            let mib = header.saved_bytes().div_ceil(1 << 20);
            return Err(format!("its capture holds {mib} MiB; raise --max-memory"));
        }
        let found =
            object.kernel_described_at(header.packet.descriptor.wrapping_sub(header.code_base));
        let (symbol, kernel) = found.ok_or("its code object lacks it")?;
        let capture = Capture::read(file).map_err(|error| error.to_string())?;
        let check = || Checker::check_capture(&object, symbol, &capture, options);
        let with_probes = |engine| {
            let subject = Subject::new(&object, symbol, engine, options.seeding)?;
            let dispatch = Dispatch::captured(kernel, object.target.family, &capture)?;
            let trial = Trial::whole(dispatch, None, options);
            let outcome = match header.probed {
                Some(room) => Ok(subject.report_on(
                    &trial,
                    &Harvest {
                        room,
                        ranges: &header.saved,
                        parts: &capture.memory,
                    },
                )),
                None if self.is_live => Err(subject.refusal(&header.packet)),
                None => subject.emulate(&trial, options.buffer_bytes),
            };
            outcome.or_else(|refusal| {
                let engine = Some(Probing::new(engine, &object.target.name, Some(refusal)));
                Ok(Report { engine, ..check()? })
            })
        };
        let report = options.engine.map_or_else(check, with_probes);
        report.map(Some).map_err(|error| error.to_string())
    }

    fn object(&mut self, file: PathBuf, header: &Header) -> Result<Arc<CodeObject>, String> {
        if let Some((_, object)) = self.objects.iter().find(|(known, _)| *known == file) {
            return Ok(object.clone());
        }
        let bytes = std::fs::read(&file).map_err(|error| format!("{}: {error}", file.display()))?;
        if crate::base::digest::code_hash(&bytes) != header.code_hash {
            return Err(format!("{} is damaged", file.display()));
        }
        let origin = Origin {
            file: format!("code {}", header.code_hash).into(),
            ..Origin::default()
        };
        let object = Arc::new(CodeObject::from_elf(bytes, &origin).map_err(|it| it.to_string())?);
        self.objects.insert(0, (file, object.clone()));
        self.objects.truncate(KEPT_OBJECTS);
        Ok(object)
    }

    pub fn finish(mut self, workload: &Path) -> Vec<Outcome> {
        let missed = capture::unkept_promises(workload).into_iter();
        self.outcomes
            .extend(missed.map(|kernel| Err(format!("{kernel}: its launch was not captured"))));
        self.outcomes
    }
}
