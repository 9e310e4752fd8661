//! Small recordings to write, and a plain view of what the importer makes of them.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::recording::dispatch::{Agent, ReadError, Request, Site, Source};
use crate::recording::import;

use crate::support::scratch;

pub const SYSINFO: &str = "workload_name,gpu_arch,cu_per_gpu,max_sclk,total_l2_chan,hbm_bw\n\
                           small,gfx90a,104,1700,2,1638.4\n";

pub const WIDE_COLUMNS: &str =
    "Dispatch_ID,Kernel_Name,GPU_ID,Grid_Size,Workgroup_Size,Start_Timestamp,End_Timestamp";

/// A temporary folder to fill.
pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn empty() -> Self {
        Self(scratch())
    }

    /// One with a `sysinfo.csv`.
    pub fn workload() -> Self {
        Self::empty().with("sysinfo.csv", SYSINFO)
    }

    pub fn copy_of(original: &Path) -> Self {
        let folder = Self::empty();
        for (name, bytes) in contents(original) {
            folder.write(name, bytes);
        }
        folder
    }

    pub fn with(self, name: &str, bytes: impl AsRef<[u8]>) -> Self {
        self.write(name, bytes);
        self
    }

    pub fn write(&self, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    pub fn without(self, name: &str) -> Self {
        fs::remove_file(self.path().join(name)).unwrap();
        self
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    #[track_caller]
    pub fn read(&self) -> Read {
        read(self.path()).unwrap()
    }

    #[track_caller]
    pub fn refusal(&self) -> String {
        refusal(self.path())
    }
}

/// Every file below a folder, by its relative path.
pub fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = PathBuf::from(entry.file_name());
        if entry.path().is_dir() {
            let below = contents(&entry.path()).into_iter();
            files.extend(below.map(|(path, bytes)| (name.join(path), bytes)));
        } else {
            files.insert(name, fs::read(entry.path()).unwrap());
        }
    }
    files
}

/// A kernel trace of rocprofv3. Each launch has a name, a queue, a start and an end, in microseconds.
pub fn traced<'a>(launches: impl IntoIterator<Item = (&'a str, u32, u64, u64)>) -> Folder {
    let header = "Kind,Agent_Id,Queue_Id,Dispatch_Id,Kernel_Name,Start_Timestamp,End_Timestamp,Workgroup_Size_X,Grid_Size_X\n";
    let rows = (1..).zip(launches).map(|(id, (name, queue, start, end))| {
        let name = name.replace('"', "\"\"");
        format!("KERNEL_DISPATCH,Agent 1,{queue},{id},\"{name}\",{start}000,{end}000,64,64\n")
    });
    Folder::empty().with(
        "1_kernel_trace.csv",
        header.to_owned() + &String::from_iter(rows),
    )
}

pub fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

pub fn utf16(text: &str, bytes_of: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes_of).collect()
}

#[derive(Debug, PartialEq)]
pub struct Read {
    /// By rank, then by dispatch id.
    pub launches: Vec<Launch>,
    pub agents: Vec<Agent>,
    pub warnings: Vec<String>,
}

#[derive(Debug, PartialEq)]
pub struct Launch {
    pub id: u64,
    pub site: Site,
    pub start_ns: i64,
    pub duration_ns: Option<f64>,
    pub passes: Vec<Pass>,
}

#[derive(Debug, PartialEq)]
pub struct Pass {
    pub level_only: bool,
    /// Channels are named `X[3]`. Missing values are absent.
    pub values: BTreeMap<String, f64>,
}

impl Launch {
    /// The first pass with this counter, preferring one that serves all metrics.
    pub fn pass_of(&self, counter: &str) -> Option<&Pass> {
        let having = self
            .passes
            .iter()
            .filter(|pass| pass.values.contains_key(counter));
        having.min_by_key(|pass| pass.level_only)
    }

    pub fn value(&self, counter: &str) -> Option<f64> {
        self.pass_of(counter).map(|pass| pass.values[counter])
    }
}

impl Read {
    pub fn values(&self, counter: &str) -> Vec<Option<f64>> {
        self.launches
            .iter()
            .map(|launch| launch.value(counter))
            .collect()
    }

    pub fn ids(&self) -> Vec<u64> {
        self.launches.iter().map(|launch| launch.id).collect()
    }

    #[track_caller]
    pub fn durations(&self) -> Vec<f64> {
        self.launches
            .iter()
            .map(|launch| launch.duration_ns.unwrap())
            .collect()
    }

    #[track_caller]
    pub fn warns(&self, text: &str) {
        assert_holds(&self.warnings.join("\n"), text);
    }
}

#[track_caller]
pub fn assert_holds(message: &str, text: &str) {
    assert!(message.contains(text), "`{text}` is not in: {message}");
}

#[track_caller]
pub fn refusal(path: &Path) -> String {
    read(path).unwrap_err().to_string()
}

pub fn read(path: &Path) -> Result<Read, ReadError> {
    let source = import::open(path)?;
    scan(&*source, &Request::everything(source.recording()))
}

pub fn scan(source: &dyn Source, request: &Request) -> Result<Read, ReadError> {
    let mut launches = Vec::new();
    for chunk in source.scan(request)? {
        for batch in (chunk?.decode)()? {
            launches.extend((0..batch.len()).map(|row| launch(&batch, row)));
        }
    }
    launches.sort_by_key(|launch| (launch.site.rank, launch.id));
    Ok(Read {
        launches,
        agents: source.recording().agents.clone(),
        warnings: source.recording().warnings.to_vec(),
    })
}

fn launch(batch: &crate::recording::dispatch::Batch, row: usize) -> Launch {
    let passes = batch
        .layout
        .passes
        .iter()
        .zip(&batch.passes)
        .map(|(layout, pass)| {
            let totals = layout.counters.iter().zip(&pass.counters);
            let mut values: BTreeMap<_, _> =
                totals.map(|(name, v)| (name.to_string(), v[row])).collect();
            for (column, all) in layout.channels.iter().zip(&pass.channels) {
                let own = all[row * column.width..][..column.width].iter().enumerate();
                values.extend(own.map(|(n, &value)| (format!("{}[{n}]", column.counter), value)));
            }
            values.retain(|_, value| !value.is_nan());
            Pass {
                level_only: layout.level_only,
                values,
            }
        });
    Launch {
        id: batch.dispatch_id[row],
        site: batch.sites[batch.site[row] as usize].clone(),
        start_ns: batch.start_ns[row],
        duration_ns: Some(batch.duration_ns[row]).filter(|ns| !ns.is_nan()),
        passes: passes.collect(),
    }
}
