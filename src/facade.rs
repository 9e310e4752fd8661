//! The library's public names. They hide the stages.

use std::fmt;
use std::path::Path;

use crate::analysis::diff::{Matchup, Pairing};
use crate::analysis::{
    self, AnalysisError, Diagnosis, Filter, Flag, Group, Inquiry, KernelChoice, Study, Workload,
};
use crate::base::text::printable;
use crate::catalog::gpu::Corrections;
use crate::catalog::{Definitions, Row, Selection};
use crate::recording::import;
use crate::recording::store::Config;

/// Why a profile cannot be opened, or a query answered. The message names the remedy.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(AnalysisError);

fn error(cause: impl Into<AnalysisError>) -> Error {
    Error(cause.into())
}

/// A workload of rocpmc, or a recording of rocprof-compute, rocprofv3 or `torch.profiler`.
pub struct Profile {
    workload: Workload,
    definitions: Definitions,
}

/// Which metrics of which launches. The default takes all that was profiled.
///
/// ```
/// let query = rocpmc::Query::default().metrics(["sol", "l2.hit_rate"]).kernel("gemm");
/// ```
#[derive(Clone, Debug, Default)]
pub struct Query {
    metrics: Vec<String>,
    kernels: Vec<String>,
    ranges: Vec<String>,
}

/// The answer to a [`Query`].
pub struct Report {
    study: Study,
    warnings: Vec<String>,
    is_simulated: bool,
    is_emulated: bool,
}

/// All chosen launches of one kernel. It displays as its name, made safe for a terminal.
#[derive(Clone, Copy)]
pub struct Kernel<'a> {
    study: &'a Study,
    group: &'a Group,
    diagnosis: &'a Diagnosis,
}

/// A number, or the reason why it is not known. It displays as the one or the other.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Value(analysis::Value);

/// What sets a kernel's pace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Verdict {
    /// As `rocpmc analyze` words it, such as `memory`, `compute` or `latency`.
    pub bound: &'static str,
    /// The unit that limits the kernel, such as `HBM` or `LDS`, if one does.
    pub limiter: Option<&'static str>,
}

/// A likely cause of slowness.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Finding {
    /// Its name for `rocpmc explain`.
    pub key: &'static str,
    /// What is wrong.
    pub title: &'static str,
    /// What to try.
    pub advice: &'static str,
    /// At most this share of the kernel's time can be saved, in percent.
    pub gain_pct: Option<f64>,
}

/// What [`diff`] finds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Diff {
    /// All GPU time of the chosen kernels, in nanoseconds.
    pub total_ns: Change,
    /// The kernels of both sides, the largest real change in time first.
    pub kernels: Vec<KernelDiff>,
    /// The names of the kernels that only the base has.
    pub gone: Vec<String>,
    /// The names of those that only the new side has.
    pub added: Vec<String>,
}

/// One kernel on both sides of a [`Diff`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KernelDiff {
    /// Its demangled name.
    pub name: String,
    /// The mean duration of a warm launch under one mix of shapes, in nanoseconds.
    pub time_ns: Change,
    /// Each metric of the query, by its key.
    pub metrics: std::collections::BTreeMap<String, Change>,
}

/// One value on both sides of a [`Diff`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Change {
    /// Before the change.
    pub base: Value,
    /// After it.
    pub new: Value,
    /// Whether they differ by more than the launches of each side differ among themselves.
    pub exceeds_noise: bool,
}

impl Profile {
    /// Opens anything that `rocpmc analyze` opens. Nothing is written to it.
    ///
    /// ```
    /// let error = rocpmc::Profile::open("no/such/folder").err().unwrap();
    /// assert!(error.to_string().contains("no/such/folder"));
    /// ```
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let source = import::open(path.as_ref()).map_err(error)?;
        let recording = source.recording();
        let custom = Config::read(&recording.path)
            .ok()
            .and_then(|config| config.config_dir);
        let custom = custom
            .map(|folder| Definitions::with_dir(&folder))
            .transpose();
        let warn = |cause: &_| {
            recording
                .warnings
                .add(format!("its custom blocks are left out: {cause}"))
        };
        let definitions = custom.inspect_err(warn).ok().flatten().unwrap_or_default();
        let workload = Workload::new(
            source,
            &definitions,
            &Corrections::default(),
            &Filter::default(),
        );
        Ok(Self {
            workload: workload.map_err(error)?,
            definitions,
        })
    }

    /// Reads the launches once, and gives each kernel its metrics, verdict and findings.
    pub fn analyze(&self, query: &Query) -> Result<Report, Error> {
        let inquiry = Inquiry {
            selection: query.selection(&self.definitions)?,
            diagnoses_all: true,
            query: analysis::Query {
                filter: query.filter()?,
                ..Default::default()
            },
            ..Inquiry::default()
        };
        let study = inquiry.answer(&self.workload, &self.definitions, None);
        Ok(Report {
            study: study.map_err(error)?,
            warnings: self.workload.recording().warnings.to_vec(),
            is_simulated: self.workload.is_simulated(),
            is_emulated: self.workload.is_emulated(),
        })
    }
}

impl Query {
    /// Adds metrics by the words of `-b`: keys, ids, aliases of blocks, or sets.
    #[must_use]
    pub fn metrics(mut self, words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.metrics.extend(words.into_iter().map(Into::into));
        self
    }

    /// Adds the kernels whose name matches a regular expression.
    #[must_use]
    pub fn kernel(mut self, pattern: impl Into<String>) -> Self {
        self.kernels.push(pattern.into());
        self
    }

    /// Adds the launches whose ROCTx range path matches a regular expression.
    #[must_use]
    pub fn range(mut self, pattern: impl Into<String>) -> Self {
        self.ranges.push(pattern.into());
        self
    }

    fn selection(&self, definitions: &Definitions) -> Result<Option<Selection>, Error> {
        let parse = || Selection::parse(&self.metrics, definitions).map_err(error);
        (!self.metrics.is_empty()).then(parse).transpose()
    }

    fn filter(&self) -> Result<Filter, Error> {
        let kernels = self
            .kernels
            .iter()
            .map(|text| text.parse().map(KernelChoice::Name));
        let ranges = self.ranges.iter().map(|text| text.parse());
        Ok(Filter {
            kernels: kernels.collect::<Result<_, _>>().map_err(error)?,
            ranges: ranges.collect::<Result<_, _>>().map_err(error)?,
            ..Filter::default()
        })
    }
}

impl Report {
    /// The heaviest first.
    pub fn kernels(&self) -> impl Iterator<Item = Kernel<'_>> {
        let study = &self.study;
        let pairs = study.analysis.groups.iter().zip(&study.diagnoses);
        pairs.map(move |(group, diagnosis)| Kernel {
            study,
            group,
            diagnosis,
        })
    }

    /// What is doubtful or missing in the profile.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Whether the numbers come from rocpmc's simulated GPU, and not from hardware.
    pub fn is_simulated(&self) -> bool {
        self.is_simulated
    }

    /// Whether they come from `rocpmc emulate`, which has exact counts and no times.
    pub fn is_emulated(&self) -> bool {
        self.is_emulated
    }
}

impl<'a> Kernel<'a> {
    /// The demangled name, with the code's hash where several builds share it.
    pub fn name(&self) -> &'a str {
        &self.group.label
    }

    /// How often it was launched.
    pub fn launches(&self) -> u64 {
        self.group.launch_count
    }

    /// The time of all its launches, in nanoseconds.
    pub fn total_ns(&self) -> f64 {
        self.group.time.sum()
    }

    /// A metric's average, by its key or id. It must be among those of the query.
    ///
    /// ```
    /// # let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/workloads/format-1");
    /// use rocpmc::{Profile, Query};
    ///
    /// let report = Profile::open(path)?.analyze(&Query::default().kernel("stream_copy"))?;
    /// let copy = report.kernels().next().unwrap();
    /// // One load and one store in each of 524,288 waves.
    /// assert_eq!(copy.metric("instr.vmem")?.number(), Some(1_048_576.0));
    /// assert!(copy.metric("l2.hit_rate").is_err());
    /// # Ok::<(), rocpmc::Error>(())
    /// ```
    pub fn metric(&self, key: &str) -> Result<Value, Error> {
        let mut metrics = self.study.analysis.metrics();
        let found = metrics.find(|(_, metric)| metric.key == key || metric.id.to_string() == key);
        let problem = match found {
            Some((_, metric)) if metric.id.row == Row::EachChannel => {
                "has a value for each L2 channel; `rocpmc analyze --format csv` lists them"
            }
            Some((index, _)) => return Ok(Value(self.group.metric(index)[0].avg())),
            None => {
                "is not in this report; name it in `Query::metrics`, if `rocpmc list-metrics` has it for this GPU"
            }
        };
        Err(error(AnalysisError::Request(format!("`{key}` {problem}"))))
    }

    /// What sets its pace.
    pub fn verdict(&self) -> Verdict {
        Verdict {
            bound: self.diagnosis.bound.name(),
            limiter: self.diagnosis.limiter,
        }
    }

    /// The most promising first.
    pub fn findings(&self) -> impl Iterator<Item = Finding> + use<'a> {
        self.diagnosis.findings.iter().map(|finding| Finding {
            key: finding.key,
            title: finding.title,
            advice: finding.advice,
            gain_pct: finding.gain_pct,
        })
    }
}

impl fmt::Display for Kernel<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&printable(self.name()))
    }
}

impl Value {
    /// Always finite.
    pub fn number(&self) -> Option<f64> {
        self.0.get()
    }

    /// The 95% interval of a value that is estimated from some of the launches.
    pub fn interval(&self) -> Option<[f64; 2]> {
        self.0.interval
    }

    /// Why there is no number.
    pub fn missing(&self) -> Option<&'static str> {
        self.0.number.err().map(|reason| reason.meaning())
    }

    /// What limits the trust in the number, such as `stitched` or `short`.
    pub fn flags(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.0.flags.iter().map(Flag::name)
    }
}

impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.number {
            Ok(number) => number.fmt(out),
            Err(reason) => write!(out, "unknown, since {}", reason.meaning()),
        }
    }
}

/// Compares two profiles kernel by kernel, as `rocpmc diff` does.
///
/// ```
/// # let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/workloads/format-1");
/// use rocpmc::{Profile, Query};
///
/// let (base, new) = (Profile::open(path)?, Profile::open(path)?);
/// let diff = rocpmc::diff(&base, &new, &Query::default().metrics(["instr.vmem"]))?;
/// assert_eq!(diff.kernels.len(), 2);
/// assert!(diff.kernels.iter().all(|kernel| !kernel.time_ns.exceeds_noise));
/// # Ok::<(), rocpmc::Error>(())
/// ```
pub fn diff(base: &Profile, new: &Profile, query: &Query) -> Result<Diff, Error> {
    let matchup = Matchup {
        filters: [query.filter()?, query.filter()?],
        pairing: Pairing::ByName,
        detailed_pairs: None,
        selection: query.selection(&new.definitions)?.unwrap_or_default(),
        query: Default::default(),
    };
    let sides = matchup
        .sides([&base.workload, &new.workload], None)
        .map_err(error)?;
    let comparison = matchup.compare(&sides).map_err(error)?;
    let change = |change: &analysis::diff::Change| Change {
        base: Value(change.base.value),
        new: Value(change.new.value),
        exceeds_noise: change.verdict == analysis::diff::Verdict::Changed,
    };
    let kernels = comparison.pairs.iter().map(|pair| KernelDiff {
        name: pair.groups[1].label.clone(),
        time_ns: change(&pair.time),
        metrics: (comparison.metrics(pair).all.iter())
            .map(|it| (it.metric.key.clone(), change(&it.change)))
            .collect(),
    });
    let names = |groups: &[&Group]| groups.iter().map(|group| group.label.clone()).collect();
    Ok(Diff {
        total_ns: change(&comparison.total),
        kernels: kernels.collect(),
        gone: names(&comparison.gone),
        added: names(&comparison.added),
    })
}
