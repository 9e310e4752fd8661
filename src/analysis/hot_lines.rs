//! Samples by instruction and by source line, with each wait charged to what it waits for.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use foldhash::HashMap;
use regex_lite::Regex;

use super::code::{Code, Wanted, brief};
use super::{AnalysisError, Filter, Workload};
use crate::isa::{self, Class, Instruction, Listing};
use crate::recording::dispatch::{ISSUED, Measure, SampleLabel, Samples, Site, in_ranges};

#[derive(Default)]
pub struct HotLines {
    /// The kernel with the most samples first.
    pub kernels: Vec<HotKernel>,
    pub samples: u64,
}

pub struct HotKernel {
    /// Empty if the files do not say.
    pub name: Arc<str>,
    pub samples: u64,
    /// One for each instruction that has samples or is waited for.
    pub spots: Vec<Spot>,
    /// Whether the samples show that its code is another build.
    pub refutes_code: bool,
}

/// Where samples stand. What is not known is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub file: Arc<str>,
    pub line: Option<u32>,
    /// The calls that it was inlined into, innermost first, as `file:line`.
    pub callers: Vec<String>,
    pub offset: Option<u64>,
    pub instruction: Arc<str>,
}

#[derive(Clone, Debug, Default)]
pub struct Spot {
    pub place: Place,
    pub samples: u64,
    /// Its samples without those of its waits, and with those of the waits for it.
    pub charged: u64,
    /// Of its samples, those that wait for vector memory.
    pub memory_waits: u64,
    pub stalls: BTreeMap<Arc<str>, u64>,
    /// On the emulated GPU, by [`Measure`]. Its executions stand for its samples there.
    pub counts: [u64; Measure::NAMES.len()],
}

type Counts = HashMap<(SampleLabel, Option<u64>), u64>;

impl Place {
    pub fn in_listing(listing: &Listing, at: usize) -> Self {
        let (site, frames) = (&listing.sites[at], &listing.frames[at]);
        Self {
            file: frames.first().map_or("", |it| &it.file).into(),
            line: frames.first().map(|it| it.line),
            callers: frames.iter().skip(1).map(ToString::to_string).collect(),
            offset: Some(site.address),
            instruction: site.text().into(),
        }
    }

    fn recorded(label: &SampleLabel, offset: Option<u64>) -> Self {
        // Later versions list the calls that it was inlined into after it.
        static JOINT: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(:\d+) (-> )?").expect("the pattern is valid"));
        let source = JOINT.replace_all(&label.source, "$1\n");
        let mut frames = source.lines();
        let own = frames.next().and_then(|it| it.rsplit_once(':'));
        let own =
            own.and_then(|(file, line)| Some((file, line.parse().ok().filter(|&line| line > 0)?)));
        Self {
            file: own.map_or("", |it| it.0).into(),
            line: own.map(|it| it.1),
            callers: frames.map(str::to_owned).collect(),
            offset,
            instruction: label.instruction.clone(),
        }
    }
}

impl Spot {
    pub fn count(&self, measure: Measure) -> u64 {
        self.counts[measure as usize]
    }

    /// The commonest reason, unless no wave was stalled here.
    pub fn stall_reason(&self) -> Option<(&str, u64)> {
        let stalled = self
            .stalls
            .iter()
            .filter(|(reason, _)| ![ISSUED, "", "NONE"].contains(&&***reason));
        stalled
            .max_by_key(|(reason, count)| (**count, Reverse(*reason)))
            .map(|(reason, count)| (&**reason, *count))
    }

    fn add(&mut self, other: &Self) {
        self.samples += other.samples;
        self.charged += other.charged;
        self.memory_waits += other.memory_waits;
        self.counts
            .iter_mut()
            .zip(other.counts)
            .for_each(|(own, other)| *own += other);
        other
            .stalls
            .iter()
            .for_each(|(reason, count)| *self.stalls.entry(reason.clone()).or_default() += count);
    }
}

impl HotKernel {
    /// A line keeps the callers and the instruction of its spot with the most samples.
    pub fn by_line(&self) -> Vec<Spot> {
        let mut lines = BTreeMap::<_, Spot>::new();
        for spot in &self.spots {
            let line = lines.entry((&spot.place.file, spot.place.line));
            line.or_insert_with(|| Spot {
                place: spot.place.clone(),
                ..Spot::default()
            })
            .add(spot);
        }
        sorted(lines.into_values())
    }
}

fn sorted(spots: impl Iterator<Item = Spot>) -> Vec<Spot> {
    let mut spots = Vec::from_iter(spots);
    spots.sort_by_key(|spot| Reverse((spot.samples, spot.charged)));
    spots
}

impl HotLines {
    pub fn new(workload: &Workload, filter: &Filter) -> Result<Self, AnalysisError> {
        let launches = Launches::of(workload, filter)?;
        let mut counts = Counts::default();
        let take = &mut |samples: Samples| {
            let mut own = HashMap::<_, u64>::default();
            for row in &samples.rows {
                let is_chosen = match (&launches.chosen, row.dispatch_id) {
                    (Some(chosen), Some(id)) => {
                        chosen.contains(&(samples.rank, samples.process, id))
                    }
                    (None, Some(id)) => in_ranges(&filter.dispatches, id),
                    (chosen, None) => chosen.is_none() && filter.dispatches.is_empty(),
                };
                if is_chosen && in_ranges(&filter.ranks, samples.rank) {
                    *own.entry((row.label, row.offset)).or_default() += row.count;
                }
            }
            for ((label, offset), count) in own {
                *counts
                    .entry((samples.labels[label as usize].clone(), offset))
                    .or_default() += count;
            }
        };
        match launches.chosen.is_none() && filter.dispatches.is_empty() {
            true => workload.source.summed_samples(take)?,
            false => workload.source.samples(take)?,
        }
        let mut builds = BTreeMap::<_, Counts>::new();
        for (key, count) in counts {
            builds
                .entry((key.0.kernel.clone(), key.0.code_hash.clone()))
                .or_default()
                .insert(key, count);
        }
        builds.retain(|(name, _), _| {
            launches.chosen.is_some() || filter.admits_kernel(name, |_| false)
        });
        let wanted = Vec::from_iter(builds.keys().map(|(name, code_hash)| Wanted {
            name,
            code_hash,
            site: launches.heaviest_site(name),
        }));
        let mut kernels = Vec::from_iter(builds.iter().zip(workload.code_of(&wanted)).map(
            |(((name, _), counts), code)| {
                let located = code.map(|code| located(counts, &code, name)).transpose();
                let located = located.map_err(|why| workload.recording().warnings.add(why));
                let refutes_code = located.is_err();
                let spots = located
                    .ok()
                    .flatten()
                    .unwrap_or_else(|| as_recorded(counts));
                HotKernel {
                    name: name.clone(),
                    samples: spots.iter().map(|spot| spot.samples).sum(),
                    refutes_code,
                    spots,
                }
            },
        ));
        kernels.sort_by_key(|kernel| Reverse(kernel.samples));
        Ok(Self {
            samples: kernels.iter().map(|kernel| kernel.samples).sum(),
            kernels,
        })
    }
}

/// What samples do not say of their launches.
#[derive(Default)]
struct Launches {
    /// By rank, process and dispatch, where a filter needs more than a sample has.
    chosen: Option<foldhash::HashSet<(u32, u32, u64)>>,
    /// By kernel, a launch of each build and the time of all.
    builds: HashMap<Arc<str>, Vec<(Site, f64)>>,
}

impl Launches {
    fn heaviest_site(&self, kernel: &str) -> Option<&Site> {
        let builds = self.builds.get(kernel)?.iter();
        builds.max_by(|a, b| a.1.total_cmp(&b.1)).map(|it| &it.0)
    }

    fn add_time(&mut self, site: &Site, duration_ns: f64) {
        let build = |it: &Site| {
            (
                it.registers,
                it.shape.workgroup,
                it.shape.lds_bytes,
                it.shape.scratch_bytes,
            )
        };
        let builds = self.builds.entry(site.kernel.clone()).or_default();
        match builds.iter_mut().find(|it| build(&it.0) == build(site)) {
            Some(known) => known.1 += duration_ns,
            None => builds.push((site.clone(), duration_ns)),
        }
    }

    fn of(workload: &Workload, filter: &Filter) -> Result<Self, AnalysisError> {
        let needs_launches = filter.highest_rank().is_some()
            || !(filter.launches.is_empty()
                && filter.gpu_ids.is_empty()
                && filter.ranges.is_empty()
                && filter.hosts.is_empty());
        let mut launches = Self {
            chosen: needs_launches.then(Default::default),
            ..Self::default()
        };
        if needs_launches || !workload.code_paths.is_empty() {
            workload.each_batch(filter, |batch, chosen| {
                for row in (0..batch.len()).filter(|&row| chosen[row]) {
                    let site = &batch.sites[batch.site[row] as usize];
                    launches.add_time(site, batch.duration_ns[row].max(0.0));
                }
                let ids = (0..batch.len()).filter(|&row| chosen[row]).map(|row| {
                    let site = &batch.sites[batch.site[row] as usize];
                    (site.rank, site.process, batch.dispatch_id[row])
                });
                if let Some(all) = &mut launches.chosen {
                    all.extend(ids);
                }
            })?;
        }
        Ok(launches)
    }
}

#[derive(Default)]
struct Spots(BTreeMap<Place, Spot>);

impl Spots {
    fn at(&mut self, place: Place) -> &mut Spot {
        self.0.entry(place).or_insert_with_key(|place| Spot {
            place: place.clone(),
            ..Spot::default()
        })
    }

    /// `wait` is the instruction at which the wave stood, and `awaited` what that waits for.
    fn add(
        &mut self,
        label: &SampleLabel,
        count: u64,
        place: Place,
        wait: &Instruction,
        awaited: Option<Place>,
    ) {
        if let Some(measure) = Measure::NAMES
            .iter()
            .position(|name| **name == *label.measure)
        {
            let spot = self.at(place);
            spot.counts[measure] += count;
            spot.samples = spot.count(Measure::Executions);
            return spot.charged = spot.samples;
        }
        let is_stalled = &*label.stall_reason != ISSUED;
        self.at(awaited
            .filter(|_| is_stalled)
            .unwrap_or_else(|| place.clone()))
            .charged += count;
        let spot = self.at(place);
        spot.samples += count;
        spot.memory_waits += count * u64::from(is_stalled && isa::waits_for_vector_memory(wait));
        *spot.stalls.entry(label.stall_reason.clone()).or_default() += count;
    }

    fn add_recorded(&mut self, label: &SampleLabel, offset: Option<u64>, count: u64) {
        self.add(
            label,
            count,
            Place::recorded(label, offset),
            &Instruction::printed(&label.instruction),
            None,
        );
    }
}

fn as_recorded(counts: &Counts) -> Vec<Spot> {
    let mut spots = Spots::default();
    counts
        .iter()
        .for_each(|((label, offset), &count)| spots.add_recorded(label, *offset, count));
    sorted(spots.0.into_values())
}

/// Fails if the code cannot be read, or is not that of the samples.
fn located(counts: &Counts, code: &Code, name: &str) -> Result<Vec<Spot>, String> {
    let lacks = |what: &str, address: u64| {
        let name = brief(name);
        format!(
            "the code of {name} is not used: it is another build, which has no {what} at {address:#x}"
        )
    };
    let (mut spots, mut listings) = (Spots::default(), BTreeMap::new());
    for ((label, offset), &count) in counts {
        let address = offset.map(|offset| offset.wrapping_add(code.shift));
        let symbol = address.map_or(code.kernel(), |address| code.object.symbol_at(address));
        // A function that the kernel calls may have moved by another distance than the kernel.
        let symbol = symbol.filter(|symbol| {
            code.kernel().is_none_or(|kernel| {
                symbol.address == kernel.address || symbol.kernel.is_none() && code.shift == 0
            })
        });
        if let (None, Some(address), false) = (symbol, address, code.is_proven) {
            return Err(lacks("instruction of it", address));
        }
        let Some(symbol) = symbol else {
            spots.add_recorded(label, *offset, count);
            continue;
        };
        let listing = listings
            .entry(symbol.address)
            .or_insert_with(|| Listing::new(&code.object, symbol));
        let listing = listing.as_ref().map_err(ToString::to_string)?;
        let has_text = |at: &usize| {
            label.instruction.is_empty()
                || listing.sites[*at]
                    .text()
                    .split_whitespace()
                    .eq(label.instruction.split_whitespace())
        };
        let recorded = Place::recorded(label, *offset);
        let at = match address {
            Some(address) => Some(listing.position(address).filter(has_text).ok_or_else(|| {
                match &*label.instruction {
                    "" => lacks("instruction", address),
                    text => lacks(&format!("`{text}`"), address),
                }
            })?),
            // Without an address, an instruction is known if no other has its text and line.
            None => {
                let has_line = |at: &usize| {
                    recorded
                        .line
                        .zip(listing.frames[*at].first())
                        .is_none_or(|(line, own)| line == own.line)
                };
                let mut alike = (0..listing.sites.len()).filter(has_text).filter(has_line);
                alike.next().filter(|_| alike.next().is_none())
            }
        };
        let Some(at) = at else {
            spots.add_recorded(label, *offset, count);
            continue;
        };
        let wait = if label.stall_reason.is_empty() {
            listing.wait_behind_trap(at)
        } else {
            at
        };
        let awaited = (listing.classes[wait] == Class::Wait)
            .then(|| listing.awaited(wait))
            .flatten();
        let mut place = Place::in_listing(listing, at);
        if !listing.has_lines() {
            (place.file, place.line, place.callers) =
                (recorded.file, recorded.line, recorded.callers);
        }
        // Lines for some instructions and not for others would not add up.
        let awaited = awaited.filter(|_| listing.has_lines() || place.line.is_none());
        spots.add(
            label,
            count,
            place,
            &listing.sites[wait],
            awaited.map(|at| Place::in_listing(listing, at)),
        );
    }
    Ok(sorted(spots.0.into_values()))
}
