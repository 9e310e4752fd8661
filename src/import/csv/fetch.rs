//! Reads known stretches of a file again.
//!
//! Any thread can read a plain file at any offset. A compressed or re-encoded one can only be read
//! in order, so that is done when a chunk is handed out.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use super::CsvFile;
use super::input::{Input, unreadable};
use crate::dispatch::ReadError;
use crate::import::index::Place;

/// Neighbouring stretches are read in one call, of a size that stays in the CPU's cache.
const MAX_READ_BYTES: u64 = 256 << 10;
const MAX_GAP_BYTES: u64 = 16 << 10;

/// Serves one scan of one file.
pub struct Fetcher<'a> {
    file: &'a CsvFile,
    stream: Option<Stream>,
}

/// Stretches of a file, each with the number of the launch that it belongs to.
pub struct Pieces<'a> {
    file: &'a CsvFile,
    places: Vec<(usize, Place)>,
    /// One entry per place, unless the file is plain.
    loaded: Vec<Vec<u8>>,
}

impl<'a> Fetcher<'a> {
    /// `needed` gives every place that will be asked for, each once.
    pub fn new(file: &'a CsvFile, needed: impl Iterator<Item = Place>) -> Result<Self, ReadError> {
        let stream = (!file.is_plain).then(|| Stream::new(file, needed.collect()));
        Ok(Self {
            file,
            stream: stream.transpose()?,
        })
    }

    pub fn fetch(&mut self, mut places: Vec<(usize, Place)>) -> Result<Pieces<'a>, ReadError> {
        places.sort_by_key(|(_, place)| place.start);
        let mut loaded = Vec::new();
        if let Some(stream) = &mut self.stream {
            for (_, place) in &places {
                let bytes = stream.take(*place);
                loaded.push(bytes.map_err(|error| reread_error(self.file, &error))?);
            }
        }
        Ok(Pieces {
            file: self.file,
            places,
            loaded,
        })
    }
}

impl Pieces<'_> {
    /// Calls `visit` with each piece's launch, first line and bytes.
    pub fn read(
        self,
        mut visit: impl FnMut(usize, u64, &[u8]) -> Result<(), ReadError>,
    ) -> Result<(), ReadError> {
        if !self.file.is_plain {
            let mut pieces = self.places.iter().zip(&self.loaded);
            return pieces
                .try_for_each(|((launch, place), bytes)| visit(*launch, place.line, bytes));
        }
        let fail = |error| reread_error(self.file, &error);
        let file = File::open(&self.file.path).map_err(fail)?;
        let mut buffer = Vec::new();
        let mut rest = &self.places[..];
        while let Some((_, first)) = rest.first() {
            let (near, later) = rest.split_at(count_near(rest));
            let length = (near[near.len() - 1].1.end() - first.start) as usize;
            buffer.resize(length.max(buffer.len()), 0);
            let read = file.read_exact_at(&mut buffer[..length], first.start);
            read.map_err(fail)?;
            for (launch, place) in near {
                let from = (place.start - first.start) as usize;
                visit(
                    *launch,
                    place.line,
                    &buffer[from..][..place.length as usize],
                )?;
            }
            rest = later;
        }
        Ok(())
    }
}

fn count_near(places: &[(usize, Place)]) -> usize {
    let start = places[0].1.start;
    let is_near = |pair: &&[(usize, Place)]| {
        let (before, next) = (pair[0].1, pair[1].1);
        next.start <= before.end() + MAX_GAP_BYTES && next.end() <= start + MAX_READ_BYTES
    };
    1 + places.windows(2).take_while(is_near).count()
}

fn reread_error(file: &CsvFile, error: &io::Error) -> ReadError {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => file.error("changed while it was read. Try again"),
        _ => unreadable(&file.path, error),
    }
}

struct Stream {
    input: Input,
    offset: u64,
    ahead: std::vec::IntoIter<Place>,
    /// What was passed before it was asked for, because passes ordered their launches differently.
    held: HashMap<u64, Vec<u8>>,
}

impl Stream {
    fn new(file: &CsvFile, mut needed: Vec<Place>) -> Result<Self, ReadError> {
        needed.sort_by_key(|place| place.start);
        Ok(Self {
            input: Input::open(&file.path)?,
            offset: 0,
            ahead: needed.into_iter(),
            held: HashMap::new(),
        })
    }

    fn take(&mut self, wanted: Place) -> io::Result<Vec<u8>> {
        loop {
            if let Some(bytes) = self.held.remove(&wanted.start) {
                return Ok(bytes);
            }
            let place = self.ahead.next().ok_or(io::ErrorKind::UnexpectedEof)?;
            self.input.skip(place.start - self.offset)?;
            let mut bytes = Vec::new();
            if !self.input.append(place.length as usize, &mut bytes)? {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            self.offset = place.end();
            self.held.insert(place.start, bytes);
        }
    }
}
