//! One pass over a source, on all cores. Chunks are merged in the source's order, so that no result
//! depends on the number of threads.

mod batches;
pub(super) mod numbering;

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;

use self::batches::Worker;
use super::formula::Formulas;
use super::program::Program;
use super::sanity::{Doubts, Times};
use super::tally::{Kernel, Tally};
use super::{GroupBy, Query, Workload};
use crate::recording::dispatch::{Batch, Chunks, Layout, ReadError, Request};

/// With whether the details are computed.
type ProgramKey = (Arc<Layout>, bool);

pub(super) struct Scan<'a> {
    workload: &'a Workload,
    query: &'a Query<'a>,
    formulas: &'a Formulas,
    /// The top kernels, if the filter chooses by rank.
    ranking: &'a [Kernel],
    times: Times,
    doubts: Mutex<Doubts>,
    programs: Mutex<HashMap<ProgramKey, Arc<Program>>>,
}

/// Puts the tallies of chunks back in order.
#[derive(Default)]
struct Merger {
    whole: Tally,
    next: usize,
    early: BTreeMap<usize, (Tally, f64)>,
    /// That of the first chunk that failed.
    error: Option<(usize, ReadError)>,
}

pub(super) fn scan(
    workload: &Workload,
    query: &Query<'_>,
    formulas: &Formulas,
    ranking: &[Kernel],
    times: Times,
) -> Result<(Tally, Doubts), ReadError> {
    let mut request = Request {
        launch_numbers: !query.filter.launches.is_empty(),
        dispatch_ids: query.filter.dispatch_hull(),
        submissions: query.keeps_launch_times && query.by == GroupBy::Operator,
        ..formulas.requests[1].clone()
    };
    request.counters.extend(
        workload
            .is_emulated()
            .then(|| batches::INSTRUCTIONS.to_owned()),
    );
    let mut chunks = workload.source.scan(&request)?;
    if request.launch_numbers {
        chunks = numbering::numbered(chunks);
    }
    let scan = Scan {
        workload,
        query,
        formulas,
        ranking,
        times,
        doubts: Mutex::default(),
        programs: Mutex::default(),
    };
    Ok((scan.run(chunks)?, scan.doubts.into_inner()))
}

impl Scan<'_> {
    fn run(&self, chunks: Chunks<'_>) -> Result<Tally, ReadError> {
        let chunks = Mutex::new(Some(chunks.enumerate().fuse()));
        let merger = Mutex::new(Merger::default());
        let work = || {
            let mut worker = Worker::new(self);
            let next_chunk = || chunks.lock().as_mut()?.next();
            while let Some((index, chunk)) = next_chunk() {
                match chunk.and_then(|chunk| {
                    Ok((
                        worker.tally(&self.checked((chunk.decode)()?)),
                        chunk.progress,
                    ))
                }) {
                    Ok(done) => merger.lock().add(index, done, self.query),
                    Err(error) => {
                        *chunks.lock() = None;
                        merger.lock().fail(index, error);
                    }
                }
            }
        };
        // Not rayon's own threads: one of those could steal a job while it holds the lock above.
        std::thread::scope(|scope| {
            for _ in 1..rayon::current_num_threads() {
                // Fewer threads only take longer.
                let _ = std::thread::Builder::new().spawn_scoped(scope, work);
            }
            work();
        });
        let Merger {
            mut whole, error, ..
        } = merger.into_inner();
        whole.keep_first_dispatches(self.query.listed_dispatches);
        error.map_or(Ok(whole), |(_, error)| Err(error))
    }

    fn checked(&self, mut batches: Vec<Batch>) -> Vec<Batch> {
        let mut doubts = Doubts::default();
        for batch in &mut batches {
            doubts.check(batch, &self.workload.gpus, self.times);
        }
        self.doubts.lock().merge(doubts);
        batches
    }

    fn program(&self, layout: &Arc<Layout>, is_detailed: bool) -> Arc<Program> {
        let mut programs = self.programs.lock();
        programs
            .entry((layout.clone(), is_detailed))
            .or_insert_with(|| Arc::new(Program::new(layout, self.formulas, is_detailed)))
            .clone()
    }
}

impl Merger {
    fn add(&mut self, index: usize, done: (Tally, f64), query: &Query<'_>) {
        self.early.insert(index, done);
        while let Some((tally, progress)) = self.early.remove(&self.next) {
            self.whole.merge(tally, query.listed_dispatches);
            self.next += 1;
            if let Some(report) = query.progress {
                report(progress);
            }
        }
    }

    fn fail(&mut self, index: usize, error: ReadError) {
        if self.error.as_ref().is_none_or(|(first, _)| index < *first) {
            self.error = Some((index, error));
        }
    }
}
