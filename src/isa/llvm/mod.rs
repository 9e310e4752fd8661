//! Decoding machine code with LLVM's disassembler, which is found at run time.
//!
//! LLVM aborts on a processor that it does not know, and can crash on corrupt bytes. So it is
//! loaded only into helper processes, and all that dies with one is one instruction.

mod binding;
mod client;
mod search;
mod server;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{LazyLock, OnceLock};

use parking_lot::{Mutex, MutexGuard};

use super::error::Fault;
use super::{Class, Error, Origin, Site, Target};
use client::{Client, Failure};
use search::Library;
pub use server::serve;

/// The hidden command of rocpmc that runs [`serve`]. Its name changes with the protocol.
pub const HELPER_COMMAND: &str = "llvm-helper-1";
/// The program that has that command. A host of the library uses the `rocpmc` on its `PATH`.
pub static PROGRAM: OnceLock<PathBuf> = OnceLock::new();
/// Whether this is an application's process, which must get no child and lend no file to one.
pub static IS_GUEST: AtomicBool = AtomicBool::new(false);

/// Bounds the memory that helpers take on a machine with many cores.
pub(super) const MOST_HELPERS: usize = 8;

static LIBRARIES: LazyLock<Vec<Library>> = LazyLock::new(search::libraries);
/// Why a library, by its index, is of no use for a processor.
static REFUSALS: LazyLock<Mutex<HashMap<(usize, String), String>>> = LazyLock::new(Mutex::default);
/// Each has a client per library in use.
static SEATS: LazyLock<[Mutex<HashMap<usize, Client>>; MOST_HELPERS]> =
    LazyLock::new(Default::default);

/// The code and how to read it.
#[derive(Clone, Copy)]
struct Request<'a> {
    code: &'a [u8],
    address: u64,
    target: &'a Target,
    is_wave64: bool,
}

pub(super) fn decode(
    code: &[u8],
    address: u64,
    target: &Target,
    is_wave64: bool,
    origin: &Origin,
) -> Result<Vec<Site>, Error> {
    let request = Request {
        code,
        address,
        target,
        is_wave64,
    };
    let unknown = |sites: &Vec<Site>| {
        sites
            .iter()
            .filter(|site| site.class() == Class::Unknown)
            .count()
    };
    let mut seat = take_seat();
    let (mut attempts, mut refusals) = (Vec::new(), Vec::new());
    for (index, library) in LIBRARIES.iter().enumerate() {
        let key = (index, target.name.clone());
        let refusal = REFUSALS.lock().get(&key).cloned();
        let client = seat.entry(index).or_insert_with(|| Client::new(library));
        match refusal.map_or_else(|| client.decode(request), |why| Err(Failure::Refused(why))) {
            // ROCm's LLVM may be older than the compiler was, and the system's may know more.
            Ok(sites) if library.is_rocm && unknown(&sites) > 0 => attempts.push(sites),
            Ok(sites) if attempts.is_empty() => return Ok(sites),
            Ok(sites) => {
                attempts.push(sites);
                break;
            }
            Err(Failure::Refused(why)) => {
                refusals.push(format!("{}: {why}", library.path.display()));
                REFUSALS.lock().insert(key, why);
            }
            Err(Failure::NotCode) => {
                let reason = format_args!("the bytes at {address:#x} are not {} code", target.name);
                return Err(Fault::damaged(reason).at(origin));
            }
            Err(Failure::Io(error)) => return Err(Error::Disassembler(error)),
        }
    }
    attempts
        .into_iter()
        .min_by_key(unknown)
        .ok_or_else(|| Error::NoDisassembler {
            processors: [target.name.clone()].into(),
            tried: refusals.into_iter().collect(),
        })
}

fn take_seat() -> MutexGuard<'static, HashMap<usize, Client>> {
    let free = SEATS.iter().find_map(Mutex::try_lock);
    free.unwrap_or_else(|| SEATS[fastrand::usize(..MOST_HELPERS)].lock())
}
