//! The files in `captures/`: a launch with the memory that it could reach, and its code object.
//!
//! Each name starts with its job's tag. `docs/format.md` describes the bytes.

use std::fs;
use std::io::{self, Read, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::files::{self, Draft, WriteError};
use super::names::{CAPTURES, owner_tag};
use crate::base::digest::digest;
use crate::recording::dispatch::probed::Room;
use crate::recording::dispatch::{DispatchPacket, ReadError};

const MAGIC: [u8; 8] = *b"RPMCCAP1";
const LONGEST_HEADER: u32 = 64 << 20;
/// Far more than any runtime passes.
const LONGEST_ARGUMENTS: u64 = 1 << 20;
const CAPTURE: &str = "capture";
const CODE: &str = "co";
const PROMISE: &str = "pending";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Header {
    pub symbol: String,
    pub code_hash: String,
    /// What loading added to an address in the code object.
    pub code_base: u64,
    pub pid: u32,
    /// Counts the process's dispatches from 0.
    pub dispatch_id: u64,
    pub packet: DispatchPacket,
    pub argument_bytes: u64,
    /// Those that some pointer leads into, in their order.
    pub allocations: Vec<Range<u64>>,
    /// What is stored of them and of the code object's variables, in its order.
    pub saved: Vec<Range<u64>>,
    /// If the launch has run with probes. Then `saved` has parts of their buffer, and no memory.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub probed: Option<Room>,
}

pub struct Capture {
    pub header: Header,
    pub arguments: Vec<u8>,
    /// One for each of `header.saved`.
    pub memory: Vec<Vec<u8>>,
}

/// The captures of one job.
pub struct Shelf {
    folder: PathBuf,
    job: String,
}

/// A file that names a launch until its capture is stored. So a capture that fails is missed by no reader.
pub struct Promise(PathBuf);

impl Promise {
    pub fn keep(self) {
        let _ = fs::remove_file(self.0);
    }
}

impl Shelf {
    pub fn new(workload: &Path, job: &str) -> Self {
        Self {
            folder: workload.join(CAPTURES),
            job: owner_tag(job),
        }
    }

    fn file(&self, name: &str, extension: &str) -> PathBuf {
        self.folder.join(format!("{}-{name}.{extension}", self.job))
    }

    /// The captures hold the user's data, so only the user may enter.
    fn make_folder(&self) -> io::Result<()> {
        let mut builder = fs::DirBuilder::new();
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700).create(&self.folder)
    }

    pub fn promise(&self, kernel: &str) -> Result<Promise, WriteError> {
        let _ = self.make_folder();
        let file = self.file(&format!("{:016x}", super::liveness::nonce()), PROMISE);
        fs::write(&file, kernel).map_err(WriteError::at(&file))?;
        Ok(Promise(file))
    }

    pub fn bytes(&self) -> u64 {
        let stored = with_extension(&self.folder, CAPTURE);
        stored
            .iter()
            .flat_map(fs::metadata)
            .map(|it| it.len())
            .sum()
    }

    pub fn put(&self, capture: &Capture, code: &[u8]) -> Result<(), WriteError> {
        let code_file = self.file(&capture.header.code_hash, CODE);
        if !code_file.exists() {
            files::write_atomically(&code_file, code)?;
        }
        let bytes = capture.encode().map_err(WriteError::at(&self.folder))?;
        let (draft, mut file) =
            Draft::create(&self.folder, self.file(&digest(&bytes, 16), CAPTURE))?;
        file.write_all(&bytes)
            .map_err(WriteError::at(&self.folder))?;
        draft.publish()
    }
}

fn with_extension(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let paths = entries.map(|entry| entry.path());
    Vec::from_iter(paths.filter(|path| path.extension().is_some_and(|own| own == extension)))
}

pub fn stored_in(workload: &Path) -> Vec<PathBuf> {
    with_extension(&workload.join(CAPTURES), CAPTURE)
}

/// The kernels of the launches whose captures were begun, and not stored.
pub fn unkept_promises(workload: &Path) -> Vec<String> {
    let files = with_extension(&workload.join(CAPTURES), PROMISE);
    files.iter().flat_map(fs::read_to_string).collect()
}

/// The files of all kinds, each with the tag of its job.
pub(super) fn files_by_job(workload: &Path) -> impl Iterator<Item = (PathBuf, String)> {
    let folder = workload.join(CAPTURES);
    let all = [CAPTURE, CODE, PROMISE, "tmp"].map(|extension| with_extension(&folder, extension));
    all.into_iter().flatten().filter_map(|file| {
        let (job, _) = file
            .file_name()?
            .to_str()?
            .trim_start_matches('.')
            .split_once('-')?;
        let job = (job.len() == owner_tag("").len()).then(|| job.to_owned())?;
        Some((file, job))
    })
}

pub fn is_capture(path: &Path) -> bool {
    path.is_file() && path.extension().is_some_and(|own| own == CAPTURE)
}

fn damaged(file: &Path, cause: io::Error) -> ReadError {
    match cause.raw_os_error() {
        Some(_) => ReadError::new(file, cause),
        None => ReadError::new(
            file,
            format!("it is no whole capture ({cause}). Capture the launch again"),
        ),
    }
}

impl Header {
    pub fn read(file: &Path) -> Result<Self, ReadError> {
        let read = Self::open(file).map(|(header, _)| header);
        read.map_err(|cause| damaged(file, cause))
    }

    /// With the rest of the file.
    fn open(file: &Path) -> io::Result<(Self, impl Read + use<>)> {
        let (mut input, mut magic, mut length) = (fs::File::open(file)?, [0; 8], [0; 4]);
        input.read_exact(&mut magic)?;
        if magic != MAGIC {
            return Err(io::Error::other("it has another format"));
        }
        let mut input = zstd::Decoder::new(input)?;
        input.read_exact(&mut length)?;
        let text = (&mut input).take(u32::from_le_bytes(length).min(LONGEST_HEADER).into());
        let header: Self = serde_json::from_reader(io::BufReader::new(text))?;
        let is_in_order = |ranges: &[Range<u64>]| {
            let ends = ranges.iter().flat_map(|range| [range.start, range.end]);
            ends.chain([1 << 48]).is_sorted()
        };
        let is_sound = is_in_order(&header.saved)
            && is_in_order(&header.allocations)
            && header.argument_bytes <= LONGEST_ARGUMENTS
            && !header.packet.workgroup.contains(&0)
            && header
                .code_hash
                .bytes()
                .all(|byte| byte.is_ascii_hexdigit());
        let fault = || io::Error::other("its header is damaged");
        is_sound.then_some((header, input)).ok_or_else(fault)
    }

    /// The code object that lies beside the capture in `file`.
    pub fn code_file(&self, file: &Path) -> PathBuf {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let job = name.split('-').next().unwrap_or_default();
        file.with_file_name(format!("{job}-{}.{CODE}", self.code_hash))
    }

    pub fn saved_bytes(&self) -> u64 {
        self.saved.iter().map(|range| range.end - range.start).sum()
    }

    /// The allocation that an address lies in, or so near to that an index has run out of it.
    pub fn allocation_near(&self, address: u64) -> Option<&Range<u64>> {
        const PAGE: u64 = 4096;
        let distance = |it: &&Range<u64>| match it.start.checked_sub(address) {
            Some(before) => before,
            None => (address + 1).saturating_sub(it.end.next_multiple_of(PAGE)),
        };
        let after = self.allocations.partition_point(|it| it.start <= address);
        let around = self
            .allocations
            .iter()
            .skip(after.saturating_sub(1))
            .take(2);
        around
            .filter(|_| address < 1 << 47)
            .min_by_key(distance)
            .filter(|it| distance(it) <= PAGE)
    }

    /// Whether an address that was not saved may have held memory all the same.
    pub fn may_have_had(&self, address: u64) -> bool {
        match self.allocation_near(address) {
            Some(allocation) => allocation.contains(&address),
            None => (1 << 32..1 << 47).contains(&address),
        }
    }
}

impl Capture {
    fn encode(&self) -> io::Result<Vec<u8>> {
        let header = serde_json::to_vec(&self.header)?;
        let mut encoder = zstd::Encoder::new(MAGIC.to_vec(), 1)?;
        encoder.include_checksum(true)?;
        let length = (header.len() as u32).to_le_bytes().to_vec();
        let mut parts = [&length, &header, &self.arguments]
            .into_iter()
            .chain(&self.memory);
        parts.try_for_each(|part| encoder.write_all(part))?;
        encoder.finish()
    }

    pub fn read(file: &Path) -> Result<Self, ReadError> {
        let read = || {
            let (header, mut input) = Header::open(file)?;
            let mut take = |count: u64| {
                let mut bytes = Vec::new();
                match (&mut input).take(count).read_to_end(&mut bytes)? as u64 == count {
                    true => Ok(bytes),
                    false => Err(io::Error::from(io::ErrorKind::UnexpectedEof)),
                }
            };
            let arguments = take(header.argument_bytes)?;
            let parts = header
                .saved
                .iter()
                .map(|range| take(range.end - range.start));
            let memory = parts.collect::<io::Result<_>>()?;
            // The checksum stands at the end.
            let _ = input.read(&mut [0])?;
            Ok(Self {
                header,
                arguments,
                memory,
            })
        };
        read().map_err(|cause| damaged(file, cause))
    }

    /// The saved parts that end after `address`, each with its addresses.
    pub fn parts_from(&self, address: u64) -> impl Iterator<Item = (&Range<u64>, &[u8])> {
        let first = self.header.saved.partition_point(|it| it.end <= address);
        (self.header.saved[first..].iter()).zip(self.memory[first..].iter().map(Vec::as_slice))
    }
}
