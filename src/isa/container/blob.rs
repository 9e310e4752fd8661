//! A range of a file or of memory. A library of gigabytes is read one member at a time.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

/// No more than this is read into memory or decompressed at once.
pub const LARGEST_MEMBER_BYTES: u64 = 4 << 30;

enum Store {
    File(File),
    Memory(Vec<u8>),
}

#[derive(Clone)]
pub struct Blob {
    store: Arc<Store>,
    start: u64,
    len: u64,
}

impl Blob {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        if metadata.is_file() {
            return Ok(Self {
                store: Arc::new(Store::File(file)),
                start: 0,
                len: metadata.len(),
            });
        }
        // A pipe, as in `clang -S -o - | rocpmc isa /dev/stdin`. A device might never end.
        let mut bytes = Vec::new();
        if std::os::unix::fs::FileTypeExt::is_fifo(&metadata.file_type()) {
            file.take(LARGEST_MEMBER_BYTES).read_to_end(&mut bytes)?;
        }
        Ok(bytes.into())
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    /// `None` if the range does not lie within this one.
    pub fn part(&self, offset: u64, len: u64) -> Option<Self> {
        (offset.checked_add(len)? <= self.len).then(|| Self {
            store: self.store.clone(),
            start: self.start + offset,
            len,
        })
    }

    /// All from `offset` on.
    pub fn after(&self, offset: u64) -> Self {
        let offset = offset.min(self.len);
        Self {
            store: self.store.clone(),
            start: self.start + offset,
            len: self.len - offset,
        }
    }

    /// The first `len` bytes, or all if there are fewer.
    pub fn head(&self, len: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; len.min(self.len) as usize];
        self.fill(0, &mut bytes).map(|()| bytes)
    }

    pub fn to_vec(&self) -> io::Result<Vec<u8>> {
        if self.len > LARGEST_MEMBER_BYTES {
            let limit = LARGEST_MEMBER_BYTES >> 30;
            return Err(io::Error::other(format!(
                "it is larger than the limit of {limit} GiB"
            )));
        }
        self.head(self.len)
    }

    pub fn cursor(&self) -> Cursor<'_> {
        Cursor {
            blob: self,
            position: 0,
        }
    }

    fn fill(&self, offset: u64, out: &mut [u8]) -> io::Result<()> {
        match &*self.store {
            Store::File(file) => file.read_exact_at(out, self.start + offset),
            Store::Memory(bytes) => (&bytes[(self.start + offset) as usize..]).read_exact(out),
        }
    }
}

impl From<Vec<u8>> for Blob {
    fn from(bytes: Vec<u8>) -> Self {
        Self {
            start: 0,
            len: bytes.len() as u64,
            store: Arc::new(Store::Memory(bytes)),
        }
    }
}

pub struct Cursor<'a> {
    blob: &'a Blob,
    position: u64,
}

impl Read for Cursor<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = (self.blob.len - self.position).min(out.len() as u64);
        self.blob.fill(self.position, &mut out[..count as usize])?;
        self.position += count;
        Ok(count as usize)
    }
}

impl Seek for Cursor<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(offset) => self.blob.len.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position
            .filter(|&it| it <= self.blob.len)
            .ok_or(ErrorKind::UnexpectedEof)?;
        Ok(self.position)
    }
}
