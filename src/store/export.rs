//! Any source as a workload of ours, with one row for each launch.
//!
//! The source is scanned twice: first to learn which columns need floating point and how many
//! ranks there are, since all files must agree on that.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;
use rayon::prelude::*;

use super::encode::{self, TableWriter};
use super::files::{self, Draft, WriteError};
use super::inventory::{self, ROOFLINE_FILE};
use super::names::{self, Segment};
use super::records::{Kernel, Origin, Summary};
use super::schema::{Column, Description, HEAD_WORDS, NULL, StoredPass, Values};
use super::{Config, FORMAT_VERSION, liveness};
use crate::dispatch::{Batch, Layout, ReadError, Recording, Request, Site, Source};

const GROUP_BYTES: usize = 96 << 20;
/// What the rows of all files together may take up before they are written.
const BUFFER_BYTES: usize = 160 << 20;
const GROUPS_IN_FILE: usize = 256;
const DURATION: &str = "duration_ns";
const CARRIED_WARNING: &str = "in the exported input: ";

#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(transparent)]
    Write(#[from] WriteError),
    #[error("{} overlaps the input, which is never written to; choose another folder", .0.display())]
    OverlapsInput(PathBuf),
    #[error("{} already holds a workload; choose another folder, or add --overwrite", .0.display())]
    HoldsWorkload(PathBuf),
    #[error("{} exists, and is neither a workload nor an empty folder; choose another folder", .0.display())]
    HoldsOtherFiles(PathBuf),
    #[error("{} holds no dispatch, so there is nothing to export", .0.display())]
    Empty(PathBuf),
}

#[derive(Clone, Copy, Debug)]
pub struct Exported {
    pub launches: u64,
    /// The files in `counters/`.
    pub files: usize,
}

/// Writes `source` to the folder `out`. A workload there is replaced only if `overwrite` is set,
/// and only once the new one is written. `progress` hears the share that is done.
pub fn export(
    source: &dyn Source,
    out: &Path,
    overwrite: bool,
    progress: &dyn Fn(f64),
) -> Result<Exported, ExportError> {
    let recording = source.recording();
    check_target(&recording.path, out, overwrite)?;
    let request = Request::everything(recording);
    let mut survey = Survey::default();
    for_each_batch(source, &request, &|done| progress(0.3 * done), |batch| {
        survey.add(batch, recording);
        Ok(())
    })?;
    if survey.places.is_empty() {
        return Err(ExportError::Empty(recording.path.clone()));
    }
    let mut output = Output::new(recording, out, survey);
    for_each_batch(
        source,
        &request,
        &|done| progress(0.3 + 0.7 * done),
        |batch| output.add(batch),
    )?;
    Ok(output.finish()?)
}

fn check_target(input: &Path, out: &Path, overwrite: bool) -> Result<(), ExportError> {
    let (input, target) = (resolved(input), resolved(out));
    if target.starts_with(&input) || input.starts_with(&target) {
        Err(ExportError::OverlapsInput(out.to_owned()))
    } else if inventory::is_workload(out) {
        overwrite
            .then_some(())
            .ok_or_else(|| ExportError::HoldsWorkload(out.to_owned()))
    } else if out.exists() && !fs::read_dir(out).is_ok_and(|mut entries| entries.all(is_leftover)) {
        Err(ExportError::HoldsOtherFiles(out.to_owned()))
    } else {
        Ok(())
    }
}

/// An export that failed leaves an empty folder for drafts.
fn is_leftover(entry: io::Result<fs::DirEntry>) -> bool {
    entry.is_ok_and(|entry| entry.file_name() == names::JOURNAL)
}

/// Follows links as far as the path exists.
fn resolved(path: &Path) -> PathBuf {
    let mut real = PathBuf::new();
    for part in std::path::absolute(path).unwrap_or_default().components() {
        match part {
            std::path::Component::ParentDir => drop(real.pop()),
            part => real.push(part),
        }
        real = real.canonicalize().unwrap_or(real);
    }
    real
}

/// Decodes on all cores, and hands on the batches in their order.
fn for_each_batch(
    source: &dyn Source,
    request: &Request,
    progress: &dyn Fn(f64),
    mut take: impl FnMut(&Batch) -> Result<(), WriteError>,
) -> Result<(), ExportError> {
    let mut chunks = source.scan(request)?;
    loop {
        let some = chunks.by_ref().take(rayon::current_num_threads().min(8));
        let some = some.collect::<Result<Vec<_>, _>>()?;
        let Some(done) = some.last().map(|chunk| chunk.progress) else {
            return Ok(());
        };
        let batches = some.into_par_iter().map(|chunk| (chunk.decode)());
        for batch in batches.collect::<Result<Vec<_>, _>>()?.iter().flatten() {
            if !batch.is_empty() {
                take(batch)?;
            }
        }
        progress(done);
    }
}

#[derive(Default)]
struct Survey {
    /// Counters, and [`DURATION`], that have a value which is no 64-bit integer.
    fractional: BTreeSet<Arc<str>>,
    places: BTreeSet<(String, u32)>,
}

impl Survey {
    fn add(&mut self, batch: &Batch, recording: &Recording) {
        let place = |site: &Site| (recording.agents[site.agent].host.clone(), site.rank);
        self.places.extend(batch.sites.iter().map(place));
        let values = describe(batch, &self.fractional);
        for (column, numbers) in values.columns().zip(columns_of(batch)) {
            let is_whole = |x: &f64| x.is_nan() || (x.abs() < 9e18 && *x as i64 as f64 == *x);
            if !column.fractional && !numbers.iter().all(is_whole) {
                let is_duration = column.counter.is_empty();
                self.fractional.insert(if is_duration {
                    DURATION.into()
                } else {
                    column.counter.clone()
                });
            }
        }
    }
}

/// Names a batch's columns. A counter that several passes measured keeps its name for the first of
/// them, side files last, so that a sum over that column counts each launch once.
fn describe(batch: &Batch, fractional: &BTreeSet<Arc<str>>) -> Values {
    let duration = |name: String| Column {
        name,
        ..Column::new("", None, fractional.contains(DURATION))
    };
    let mut passes = Vec::new();
    for (pass, values) in batch.layout.passes.iter().zip(&batch.passes) {
        let totals = pass.counters.iter().map(|counter| (counter, None));
        let lists = pass
            .channels
            .iter()
            .map(|list| (&list.counter, Some(list.width)));
        let column = |(counter, width): (&Arc<str>, _)| {
            Column::new(counter, width, fractional.contains(counter))
        };
        passes.push(StoredPass {
            number: pass.number,
            level_only: pass.level_only,
            duration: values
                .duration_ns
                .as_ref()
                .map(|_| duration(DURATION.into())),
            columns: totals.chain(lists).map(column).collect(),
        });
    }
    // DuckDB and Spark ignore letter case.
    let mut taken: BTreeSet<_> = encode::fixed_columns()
        .chain([DURATION, "pass"])
        .map(str::to_owned)
        .collect();
    let mut in_order: Vec<_> = passes.iter_mut().collect();
    in_order.sort_by_key(|pass| pass.level_only);
    for pass in in_order {
        for column in pass.duration.iter_mut().chain(&mut pass.columns) {
            while !taken.insert(column.name.to_lowercase()) {
                column.name = format!("{}__pass{}", column.name, pass.number);
            }
        }
    }
    Values {
        passes,
        duration: Some(duration(DURATION.into())),
    }
}

/// In the order of [`Values::columns`].
fn columns_of(batch: &Batch) -> impl Iterator<Item = &Vec<f64>> {
    let of_passes = batch.passes.iter().flat_map(|pass| {
        pass.duration_ns
            .iter()
            .chain(&pass.counters)
            .chain(&pass.channels)
    });
    std::iter::once(&batch.duration_ns).chain(of_passes)
}

struct Output<'a> {
    recording: &'a Recording,
    folder: &'a Path,
    survey: Survey,
    segment: Segment,
    summary: Summary,
    drafts: Vec<Draft>,
    /// The launches that the same passes saw share a `pass=` folder.
    partitions: Vec<Partition>,
    partition_ids: HashMap<(Arc<Layout>, Vec<bool>), usize>,
    sites: Vec<Site>,
    /// A site's place in `sites`, and that of its counter in `occurrences`.
    site_ids: HashMap<Site, (usize, usize)>,
    series_ids: HashMap<Site, usize>,
    occurrences: Vec<i64>,
}

struct Partition {
    number: u32,
    values: Values,
    rows: Vec<u8>,
    file: Option<(TableWriter<Appender>, usize)>,
}

/// Opens its file for each write, since there may be more partitions than descriptors.
struct Appender(PathBuf);

impl Write for Appender {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        File::options().append(true).open(&self.0)?.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        File::options().append(true).open(&self.0)?.sync_data()
    }
}

impl<'a> Output<'a> {
    fn new(recording: &'a Recording, folder: &'a Path, survey: Survey) -> Self {
        let job = format!("export-{:016x}", liveness::nonce());
        let origin = Origin {
            job,
            run: 1,
            ..Origin::default()
        };
        Self {
            recording,
            folder,
            survey,
            segment: Segment::first_of_this_process(&origin),
            summary: Summary {
                origin,
                ..Summary::default()
            },
            drafts: Vec::new(),
            partitions: Vec::new(),
            partition_ids: HashMap::default(),
            sites: Vec::new(),
            site_ids: HashMap::default(),
            series_ids: HashMap::default(),
            occurrences: Vec::new(),
        }
    }

    fn add(&mut self, batch: &Batch) -> Result<(), WriteError> {
        let id = self.partition(batch);
        let sites: Vec<_> = batch.sites.iter().map(|site| self.site(site)).collect();
        let values = &self.partitions[id].values;
        let columns: Vec<_> = columns_of(batch)
            .zip(values.columns().map(Column::width))
            .collect();
        let group_bytes =
            values.row_bytes() * encode::rows_in_group(values.row_bytes(), GROUP_BYTES);
        for row in 0..batch.len() {
            let (site, series) = sites[batch.site[row] as usize];
            let head = head(batch, row, site, self.occurrences[series]);
            self.occurrences[series] += 1;
            let rows = &mut self.partitions[id].rows;
            rows.extend_from_slice(head.map(i64::to_le_bytes).as_flattened());
            for (column, width) in &columns {
                rows.extend(
                    column[row * width..][..*width]
                        .iter()
                        .flat_map(|x| x.to_le_bytes()),
                );
            }
            if rows.len() >= group_bytes {
                self.write_group(id)?;
            }
        }
        self.summary.rows += batch.len() as u64;
        let sizes = self.partitions.iter().map(|partition| partition.rows.len());
        match sizes.clone().zip(0..).max() {
            Some((_, fullest)) if sizes.sum::<usize>() > BUFFER_BYTES => self.write_group(fullest),
            _ => Ok(()),
        }
    }

    fn partition(&mut self, batch: &Batch) -> usize {
        let durations = batch
            .passes
            .iter()
            .map(|pass| pass.duration_ns.is_some())
            .collect();
        *self
            .partition_ids
            .entry((batch.layout.clone(), durations))
            .or_insert_with(|| {
                let is_counted = !batch.layout.passes.is_empty();
                self.summary.highest_pass += u32::from(is_counted);
                self.partitions.push(Partition {
                    number: if is_counted {
                        self.summary.highest_pass
                    } else {
                        0
                    },
                    values: describe(batch, &self.survey.fractional),
                    rows: Vec::new(),
                    file: None,
                });
                self.partitions.len() - 1
            })
    }

    fn site(&mut self, site: &Site) -> (usize, usize) {
        *self.site_ids.entry(site.clone()).or_insert_with(|| {
            let next = self.series_ids.len();
            let series = *self
                .series_ids
                .entry(Site {
                    range: "".into(),
                    ..site.clone()
                })
                .or_insert(next);
            self.occurrences.resize(self.series_ids.len(), 0);
            self.sites.push(site.clone());
            (self.sites.len() - 1, series)
        })
    }

    fn write_group(&mut self, id: usize) -> Result<(), WriteError> {
        let (mut table, groups) = match self.partitions[id].file.take() {
            Some(file) => file,
            None => (self.start_file(id)?, 0),
        };
        let rows = std::mem::take(&mut self.partitions[id].rows);
        table
            .write_group(&rows, |site| self.sites[site].clone())
            .map_err(WriteError::at(self.folder))?;
        self.partitions[id].file = Some((table, groups + 1));
        if groups + 1 == GROUPS_IN_FILE {
            self.close_file(id)
        } else {
            Ok(())
        }
    }

    /// With several ranks, host and rank are columns, so that the files can be few.
    fn start_file(&mut self, id: usize) -> Result<TableWriter<Appender>, WriteError> {
        let (partition, places) = (&self.partitions[id], &self.survey.places);
        let only_place = places.first().filter(|_| places.len() == 1);
        let folder = match only_place {
            Some((host, rank)) => names::rank_folder(Path::new(""), partition.number, host, *rank),
            None => names::pass_folder(Path::new(""), partition.number),
        };
        let name = folder.join(format!(
            "{}.{:04}.parquet",
            self.segment,
            self.summary.tables.len()
        ));
        let (draft, _) = Draft::create(&self.folder.join(names::JOURNAL), self.folder.join(&name))?;
        let description = Description {
            format_version: FORMAT_VERSION,
            writer: None,
            rank: only_place.map(|(_, rank)| *rank),
            agents: self.recording.agents.clone(),
            values: partition.values.clone(),
        };
        let table = TableWriter::new(description, Appender(draft.path().to_owned()));
        self.summary
            .tables
            .push(name.to_string_lossy().into_owned());
        self.drafts.push(draft);
        table.map_err(WriteError::at(self.folder))
    }

    fn close_file(&mut self, id: usize) -> Result<(), WriteError> {
        let Some((table, _)) = self.partitions[id].file.take() else {
            return Ok(());
        };
        table
            .finish()
            .and_then(|mut file| file.flush())
            .map_err(WriteError::at(self.folder))
    }

    fn finish(mut self) -> Result<Exported, WriteError> {
        for id in 0..self.partitions.len() {
            if !self.partitions[id].rows.is_empty() {
                self.write_group(id)?;
            }
            self.close_file(id)?;
        }
        self.draft_companions()?;
        let config = self.config();
        let exported = Exported {
            launches: self.summary.rows,
            files: self.summary.tables.len(),
        };
        self.drafts.drain(..).try_for_each(Draft::publish)?;
        self.replace_older(&config)?;
        Ok(exported)
    }

    fn replace_older(&self, config: &Config) -> Result<(), WriteError> {
        for path in inventory::files_of_other_jobs(self.folder, &config.job) {
            fs::remove_file(&path).map_err(WriteError::at(&path))?;
            let mut folders = path
                .ancestors()
                .skip(1)
                .take_while(|folder| *folder != self.folder);
            // The first folder that is not empty ends this.
            let _ = folders.try_for_each(fs::remove_dir);
        }
        let _ = fs::remove_dir(self.folder.join(names::JOURNAL));
        if let Some(roofline) = &self.recording.roofline_file {
            let bytes = fs::read(roofline).map_err(WriteError::at(roofline))?;
            files::write_atomically(&self.folder.join(ROOFLINE_FILE), &bytes)?;
        }
        config.write(self.folder)
    }

    fn draft_companions(&mut self) -> Result<(), WriteError> {
        let drafts = self.folder.join(names::JOURNAL);
        for (hash, path) in &self.recording.code_objects {
            // A code object that is gone was of no use to the input either.
            if let Ok(bytes) = fs::read(path) {
                let name = format!("{}/{}.co", names::CODE, names::safe_name(hash));
                self.drafts
                    .push(Draft::holding(&drafts, self.folder.join(&name), &bytes)?);
                self.summary.code_objects.insert(hash.clone(), name);
            }
        }
        let carried = |warning: &String| {
            format!(
                "{CARRIED_WARNING}{}",
                warning.trim_start_matches(CARRIED_WARNING)
            )
        };
        self.summary.status.notes = self
            .recording
            .warnings
            .to_vec()
            .iter()
            .map(carried)
            .collect();
        self.summary.status.ended = true;
        let kernel = |site: &Site| Kernel {
            name: site.kernel.to_string(),
            symbol: String::new(),
            code_hash: site.code_hash.to_string(),
            registers: site.registers,
        };
        let kernels: BTreeMap<_, _> = self
            .sites
            .iter()
            .map(|site| ((&site.kernel, &site.code_hash), site))
            .collect();
        let kernels: Vec<_> = kernels.into_values().map(kernel).collect();
        let agents = &self.recording.agents;
        self.drafts.extend(super::seal::draft_companions(
            self.folder,
            &self.segment,
            &self.summary,
            agents,
            &kernels,
        )?);
        Ok(())
    }

    fn config(&self) -> Config {
        let recording = self.recording;
        let ours = Config::read(&recording.path).unwrap_or_default();
        Config {
            name: recording.name.clone(),
            command: recording.command.clone(),
            selection: recording.selection.clone(),
            raw_counters: recording.raw_counters.clone(),
            job: self.summary.origin.job.clone(),
            runs: 1,
            passes: self.summary.highest_pass,
            settings: BTreeMap::new(),
            exported_from: ours
                .exported_from
                .clone()
                .or(Some(recording.format.clone())),
            ..ours
        }
    }
}

fn head(batch: &Batch, row: usize, site: usize, occurrence: i64) -> [i64; HEAD_WORDS] {
    let launch = batch.launch.get(row).map_or(NULL, |&launch| launch as i64);
    let (start, end) = match (batch.start_ns[row], batch.duration_ns[row]) {
        (start, duration) if duration.is_nan() => (start, NULL),
        (start, duration) => (start, start.saturating_add(duration.round() as i64)),
    };
    [
        site as i64,
        batch.dispatch_id[row] as i64,
        launch,
        occurrence,
        start,
        end,
        NULL,
    ]
}
