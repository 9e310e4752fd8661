//! The code objects that the application has loaded, and what their bytes tell.
//!
//! Memory belongs to the application, so a code object in memory is read while it is loaded. One in
//! a file is read only when a kernel of it has run.

mod descriptors;
mod uri;

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use foldhash::HashMap;
use parking_lot::Mutex;

pub use descriptors::VectorRegisters;
use uri::Location;

use crate::base::digest::code_hash;
use crate::base::os::reserve;

/// The copies of code in memory that wait to be saved. Beyond this the application's own is read again.
const MOST_HELD_BYTES: usize = 16 << 20;

static HELD_BYTES: AtomicUsize = AtomicUsize::new(0);

/// Equal for two loads of the same code, on any GPU.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Identity {
    File(Location, FileStamp),
    Hash(String),
    Unreadable,
}

/// Changes when a file is rebuilt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FileStamp {
    inode: u64,
    size: u64,
    modified: (i64, i64),
}

impl FileStamp {
    fn of(metadata: &fs::Metadata) -> Self {
        Self {
            inode: metadata.ino(),
            size: metadata.len(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
        }
    }
}

pub struct CodeObject {
    pub identity: Identity,
    location: Option<Location>,
    contents: OnceLock<Option<Contents>>,
}

pub struct Contents {
    pub hash: String,
    pub gfx950_registers: HashMap<String, VectorRegisters>,
    pub size: u64,
    /// Held only until it is saved.
    image: Mutex<Option<Held>>,
}

struct Held(Vec<u8>);

impl Held {
    fn new(image: Vec<u8>) -> Option<Self> {
        let has_room = HELD_BYTES.fetch_add(image.len(), Relaxed) + image.len() <= MOST_HELD_BYTES;
        Some(Self(image)).filter(|_| has_room)
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        HELD_BYTES.fetch_sub(self.0.len(), Relaxed);
    }
}

impl CodeObject {
    /// Must be called in the load callback.
    pub fn new(uri: &str, keep_image: bool) -> Self {
        let contents = OnceLock::new();
        let location = Location::parse(uri);
        let identity = location.clone().and_then(|location| match &location {
            Location::File { path, .. } => {
                let metadata = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
                Some(Identity::File(location, FileStamp::of(&metadata)))
            }
            Location::Memory { address, size } => {
                let read =
                    read_memory(*address, *size).map(|image| Contents::of(image, keep_image));
                let hash = &contents.get_or_init(|| read).as_ref()?.hash;
                Some(Identity::Hash(hash.clone()))
            }
        });
        Self {
            identity: identity.unwrap_or(Identity::Unreadable),
            location,
            contents,
        }
    }

    /// `None` if no ELF file is behind the URI, or no longer the one that was loaded.
    pub fn contents(&self) -> Option<&Contents> {
        self.contents
            .get_or_init(|| Some(Contents::of(self.read_file()?, false)))
            .as_ref()
    }

    /// Its bytes, if they are still to be had.
    pub fn take_image(&self) -> Option<Vec<u8>> {
        let contents = self.contents()?;
        let held = contents.image.lock().take().map(|held| held.0.clone());
        held.or_else(|| match self.location.as_ref()? {
            Location::File { .. } => self.read_file(),
            Location::Memory { address, size } => {
                read_memory(*address, *size).filter(|image| code_hash(image) == contents.hash)
            }
        })
    }

    fn read_file(&self) -> Option<Vec<u8>> {
        let Identity::File(Location::File { path, offset, size }, stamp) = &self.identity else {
            return None;
        };
        let file = File::open(path).ok()?;
        let rest = stamp.size.checked_sub(*offset)?;
        let size = Some(size.unwrap_or(rest)).filter(|size| *size <= rest)?;
        let image = read_elf(&file, *offset, size)?;
        (FileStamp::of(&file.metadata().ok()?) == *stamp).then_some(image)
    }
}

impl Contents {
    fn of(image: Vec<u8>, keep_image: bool) -> Self {
        Self {
            hash: code_hash(&image),
            gfx950_registers: descriptors::gfx950_registers(&image),
            size: image.len() as u64,
            image: Mutex::new(keep_image.then_some(image).and_then(Held::new)),
        }
    }
}

fn read_memory(address: u64, size: u64) -> Option<Vec<u8>> {
    // Through this file a wrong address is an error, not a crash.
    read_elf(&File::open("/proc/self/mem").ok()?, address, size)
}

fn read_elf(file: &File, offset: u64, size: u64) -> Option<Vec<u8>> {
    let mut magic = [0; 4];
    file.read_exact_at(&mut magic, offset).ok()?;
    if magic != object::elf::ELFMAG {
        return None;
    }
    let mut image = reserve::try_zeroed(size.try_into().ok()?)?;
    file.read_exact_at(&mut image, offset).ok()?;
    Some(image)
}

#[cfg(all(test, feature = "analyzer"))]
mod tests {
    use super::*;

    const IMAGE: &[u8] = b"\x7fELF and so on";
    /// From `sha256sum`.
    const HASH: &str = "f10dcfc38df641ff";

    fn hash(code: &CodeObject) -> Option<&str> {
        code.contents().map(|contents| contents.hash.as_str())
    }

    #[test]
    fn memory_is_read_before_the_application_reuses_it() {
        let mut memory = IMAGE.to_vec();
        let uri = format!("memory://1#offset={:p}&size=14", memory.as_ptr());
        let code = CodeObject::new(&uri, true);
        memory.fill(0);
        assert_eq!(hash(&code), Some(HASH));
        let image = code.take_image();
        assert_eq!(image.as_deref(), Some(IMAGE));
    }

    #[test]
    fn code_that_was_not_copied_is_read_again_unless_it_has_changed() {
        let mut memory = IMAGE.to_vec();
        let code = CodeObject::new(
            &format!("memory://1#offset={:p}&size=14", memory.as_ptr()),
            false,
        );
        assert_eq!(code.take_image().as_deref(), Some(IMAGE));
        memory[9] = 0;
        assert_eq!(
            (code.take_image(), std::hint::black_box(memory)[9]),
            (None, 0)
        );
    }

    #[test]
    fn a_part_of_a_file_has_the_same_hash_unless_the_file_has_changed() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, [b"host", IMAGE, b"more"].concat()).unwrap();
        let uri = format!("file://{}#offset=4&size=14", file.path().display());
        assert_eq!(hash(&CodeObject::new(&uri, false)), Some(HASH));
        let loaded = CodeObject::new(&uri, false);
        fs::write(&file, b"host\x7fELF, but rebuilt and longer").unwrap();
        assert_eq!(hash(&loaded), None);
    }

    #[test]
    fn what_cannot_be_read_has_no_contents() {
        let program = std::env::current_exe().unwrap();
        for uri in [
            "memory://1#offset=0x8&size=64".to_owned(),
            "file:///no/such/file".to_owned(),
            "file:///dev/zero".to_owned(),
            format!("file://{}#offset=1&size=64", program.display()),
            format!("file://{}#offset=0&size={}", program.display(), u64::MAX),
        ] {
            assert_eq!(hash(&CodeObject::new(&uri, false)), None, "{uri}");
        }
    }
}
