//! Every launch of one run, held in memory.

use std::sync::Arc;

use foldhash::HashMap;

use super::{AnalysisError, Filter, Workload};
use crate::recording::dispatch::Site;

#[derive(Default)]
pub struct LaunchList {
    pub sites: Vec<Site>,
    /// By GPU, and then by start.
    pub rows: Vec<LaunchRow>,
    /// The GPU of each site. See [`GpuPlace`].
    pub gpu_of_site: Vec<u32>,
    pub gpus: Vec<GpuPlace>,
    /// A pause or a filter has left a hole in the ids of a process.
    pub lacks_launches: bool,
    /// By `LaunchRow::number`, where they are kept.
    identities: Vec<Identity>,
}

#[derive(Clone, Copy, Default)]
pub struct Identity {
    pub is_chosen: bool,
    pub dispatch_id: u64,
    pub queue: u64,
}

#[derive(Clone, Copy)]
pub struct LaunchRow {
    pub site: u32,
    number: u32,
    pub start_ns: i64,
    /// NaN if it is not known.
    pub duration_ns: f64,
}

/// One GPU. Where the host is unknown, ranks may be on different machines, so each has its own.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct GpuPlace {
    pub host: String,
    pub rank: Option<u32>,
    pub gpu_id: u32,
}

impl LaunchRow {
    pub fn end_ns(&self) -> i64 {
        self.start_ns.saturating_add(self.duration_ns as i64)
    }

    pub fn is_timed(&self) -> bool {
        self.duration_ns > 0.0
    }
}

/// Each name once, with the sum of its times.
pub fn heaviest_first<'a>(
    times: impl IntoIterator<Item = (&'a Arc<str>, f64)>,
) -> Vec<(&'a Arc<str>, f64)> {
    let mut sums = HashMap::<_, f64>::default();
    for (name, time_ns) in times {
        *sums.entry(name).or_default() += time_ns;
    }
    let mut sums = Vec::from_iter(sums);
    sums.sort_by(|a, b| b.1.total_cmp(&a.1).then_with(|| a.0.cmp(b.0)));
    sums
}

impl LaunchList {
    pub fn read(workload: &Workload, filter: &Filter) -> Result<Self, AnalysisError> {
        Self::of(workload, Some(filter), usize::MAX)
    }

    /// It is empty if there are more than `most` launches.
    pub fn up_to(workload: &Workload, filter: &Filter, most: usize) -> Result<Self, AnalysisError> {
        Self::of(workload, Some(filter), most)
    }

    /// In half the memory: no launch has an identity, and so none is chosen. It is empty if there are more than `most`.
    pub fn of_times(workload: &Workload, most: usize) -> Result<Self, AnalysisError> {
        Self::of(workload, None, most)
    }

    fn of(
        workload: &Workload,
        filter: Option<&Filter>,
        most: usize,
    ) -> Result<Self, AnalysisError> {
        let (mut list, mut numbers) = (Self::default(), HashMap::default());
        // Pages that stay untouched cost nothing, and growing would copy the rows.
        list.rows.reserve(if filter.is_none() { most } else { 0 });
        // The first id, the last, and how many have times.
        let mut processes = HashMap::<_, (u64, u64, u64)>::default();
        workload.each_batch(filter.unwrap_or(&Filter::default()), |batch, chosen| {
            if list.rows.len() > most {
                return;
            }
            let sites = Vec::from_iter(batch.sites.iter().map(|site| {
                *numbers.entry(site.clone()).or_insert_with(|| {
                    list.sites.push(site.clone());
                    list.sites.len() as u32 - 1
                })
            }));
            for (row, &is_chosen) in chosen.iter().enumerate() {
                let (site, dispatch_id) = (batch.site[row] as usize, batch.dispatch_id[row]);
                list.rows.push(LaunchRow {
                    site: sites[site],
                    number: list.rows.len() as u32,
                    start_ns: batch.start_ns[row],
                    duration_ns: batch.duration_ns[row],
                });
                let queue = batch.submission.get(row).map_or(0, |it| it.queue);
                list.identities.extend(filter.map(|_| Identity {
                    is_chosen,
                    dispatch_id,
                    queue,
                }));
                if !batch.duration_ns[row].is_nan() {
                    let process = (batch.sites[site].rank, batch.sites[site].process);
                    let (first, last, count) = processes.entry(process).or_insert((u64::MAX, 0, 0));
                    (*first, *last, *count) =
                        (dispatch_id.min(*first), dispatch_id.max(*last), *count + 1);
                }
            }
        })?;
        if list.rows.len() > most {
            return Ok(Self::default());
        }
        list.lacks_launches = processes
            .values()
            .any(|(first, last, count)| last - first >= *count);
        let recording = workload.recording();
        let has_ranks = list
            .sites
            .iter()
            .any(|site| site.rank != list.sites[0].rank);
        let places = Vec::from_iter(list.sites.iter().map(|site| {
            let host = recording.agents[site.agent].host.clone();
            let is_unclear = has_ranks && (host.is_empty() || recording.lacks_gpu_positions);
            GpuPlace {
                host,
                rank: is_unclear.then_some(site.rank),
                gpu_id: site.gpu_id,
            }
        }));
        list.gpus = Vec::from_iter(
            std::collections::BTreeSet::from_iter(&places)
                .into_iter()
                .cloned(),
        );
        list.gpu_of_site = places
            .iter()
            .map(|place| list.gpus.partition_point(|it| it < place) as u32)
            .collect();
        list.rows.sort_unstable_by_key(|row| {
            (
                list.gpu_of_site[row.site as usize],
                row.start_ns,
                list.identities
                    .get(row.number as usize)
                    .map_or(row.number.into(), |it| it.dispatch_id),
            )
        });
        Ok(list)
    }

    pub fn identity(&self, row: &LaunchRow) -> Identity {
        self.identities
            .get(row.number as usize)
            .copied()
            .unwrap_or_default()
    }

    /// The chosen launches, or all where none has an identity.
    pub fn frames(&self, row: &LaunchRow) -> bool {
        self.identities.is_empty() || self.identity(row).is_chosen
    }

    pub fn site(&self, row: &LaunchRow) -> &Site {
        &self.sites[row.site as usize]
    }

    /// The kernels' names, heaviest first.
    pub fn kernels_by_time(&self) -> Vec<Arc<str>> {
        let mut times = vec![0.0; self.sites.len()];
        for row in self.rows.iter().filter(|row| row.is_timed()) {
            times[row.site as usize] += row.duration_ns;
        }
        let kernels = self.sites.iter().map(|site| &site.kernel);
        let heaviest = heaviest_first(kernels.zip(times));
        heaviest.into_iter().map(|(name, _)| name.clone()).collect()
    }

    pub fn by_gpu(&self) -> impl Iterator<Item = (&GpuPlace, &[LaunchRow])> {
        let gpu = |row: &LaunchRow| self.gpu_of_site[row.site as usize] as usize;
        self.rows
            .chunk_by(move |a, b| gpu(a) == gpu(b))
            .map(move |rows| (&self.gpus[gpu(&rows[0])], rows))
    }

    /// Such as `GPU 3`, with the host or the rank if there are several.
    pub fn label(&self, gpu: &GpuPlace) -> String {
        match gpu.rank {
            Some(rank) => format!("rank {rank} GPU {}", gpu.gpu_id),
            None if self.gpus.iter().any(|other| other.host != gpu.host) => {
                format!("{} GPU {}", gpu.host, gpu.gpu_id)
            }
            None => format!("GPU {}", gpu.gpu_id),
        }
    }
}
