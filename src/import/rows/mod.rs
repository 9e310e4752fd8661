//! CSV files of dispatches, from any generation of rocprof, rocprofv3 or rocprof-compute.
//!
//! A wide file has a row per launch and a column per counter; a kernel trace is one without
//! counters. A long file has a row per launch and counter.

mod columns;
mod dispatch;
mod long;
mod survey;

use std::path::Path;

use super::csv::{Cell, CsvFile, Record};
use crate::dispatch::ReadError;
pub use columns::{Columns, Role};
use long::LongRows;

pub struct DispatchFile {
    pub csv: CsvFile,
    pub columns: Columns,
}

impl DispatchFile {
    pub fn open(path: &Path) -> Result<Self, ReadError> {
        Self::new(CsvFile::open(path)?)
    }

    pub fn new(csv: CsvFile) -> Result<Self, ReadError> {
        if csv.is_cut_in_header {
            return Err(csv.error(
                "ends within its header line, so it is cut off or holds no dispatches. Copy it \
                 again, or profile again",
            ));
        }
        let columns = Columns::find(&csv)?;
        Ok(Self { csv, columns })
    }

    pub fn is_long(&self) -> bool {
        self.columns.of(Role::CounterName).is_some()
    }

    /// Reads one row of a wide file. `wanted` holds pairs of a column and its slot, by column.
    pub fn read_wide(
        &self,
        row: &[u8],
        line: u64,
        wanted: &[(usize, usize)],
        mut put: impl FnMut(usize, Cell) -> Result<(), ReadError>,
    ) -> Result<(), ReadError> {
        let mut fields = self.csv.fields(row);
        for &(column, slot) in wanted {
            let raw = fields.at(column).ok_or_else(|| self.changed())?;
            put(slot, Cell { raw, line, column })?;
        }
        Ok(())
    }

    /// Reads rows of a long file, and gives each one's counter name and value.
    pub fn read_long(
        &self,
        rows: &[u8],
        line: u64,
        mut put: impl FnMut(&[u8], Cell) -> Result<(), ReadError>,
    ) -> Result<(), ReadError> {
        let mut splitter = LongRows::new(self).ok_or_else(|| self.changed())?;
        self.csv.records(rows, line).try_for_each(|record: Record| {
            let row = splitter.split(&record).ok_or_else(|| self.changed())?;
            put(row.name.raw, row.value)
        })
    }

    fn changed(&self) -> ReadError {
        self.csv.error("changed while it was read. Try again")
    }
}
