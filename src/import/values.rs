//! Reads the counter values of some launches from the places that an index gives.

use foldhash::HashMap;

use super::csv::{Cell, CsvFile, Fetcher, Pieces};
use super::index::Place;
use super::rocprofv3::EventTable;
use super::rows::DispatchFile;
use crate::dispatch::{ReadError, Warnings};

/// A long file's `Counter_Name` fields as they stand, each with its index in `Index::counters`.
pub type Labels = HashMap<Box<[u8]>, u32>;

/// Where an index's values are.
pub enum Values {
    Csv(Box<DispatchFile>, Labels),
    Database(EventTable),
}

/// Serves one scan of one index.
pub enum Cursor<'a> {
    Csv(&'a DispatchFile, &'a Labels, Fetcher<'a>),
    Database(&'a EventTable),
}

/// One chunk's share of an index, ready to be parsed by any thread.
pub enum Load<'a> {
    Csv(&'a DispatchFile, &'a Labels, Pieces<'a>),
    Database(&'a EventTable, Vec<(usize, Place)>),
}

/// The counters that a scan wants from one index, each with a slot in a launch's row of values.
pub struct Slots {
    /// Has an entry for each of `Index::counters`.
    pub of_counter: Vec<Option<usize>>,
    pub count: usize,
}

impl Slots {
    pub fn take(&mut self, counter: u32) -> usize {
        *self.of_counter[counter as usize].get_or_insert_with(|| {
            self.count += 1;
            self.count - 1
        })
    }
}

impl Values {
    /// `needed` gives every place that the scan will load, each once.
    pub fn cursor(&self, needed: impl Iterator<Item = Place>) -> Result<Cursor<'_>, ReadError> {
        Ok(match self {
            Self::Csv(file, labels) => Cursor::Csv(file, labels, Fetcher::new(&file.csv, needed)?),
            Self::Database(table) => Cursor::Database(table),
        })
    }

    /// Roughly the bytes of text that one unit of a place's length is worth.
    pub fn bytes_per_unit(&self) -> u64 {
        match self {
            Self::Csv(..) => 1,
            Self::Database(_) => 64,
        }
    }
}

impl<'a> Cursor<'a> {
    /// Each place comes with the row of values that it fills.
    pub fn load(&mut self, places: Vec<(usize, Place)>) -> Result<Load<'a>, ReadError> {
        Ok(match self {
            Self::Csv(file, labels, fetcher) => Load::Csv(file, labels, fetcher.fetch(places)?),
            Self::Database(table) => Load::Database(table, places),
        })
    }
}

impl Load<'_> {
    /// Gives `rows` rows of `slots.count` values, with NaN where there is none.
    pub fn parse(
        self,
        slots: &Slots,
        rows: usize,
        warnings: &Warnings,
    ) -> Result<Vec<f64>, ReadError> {
        let mut values = vec![f64::NAN; rows * slots.count];
        match self {
            Self::Csv(file, labels, pieces) if file.is_long() => {
                pieces.read(|row, line, bytes| {
                    let row = &mut values[row * slots.count..][..slots.count];
                    file.read_long(bytes, line, |label, cell| {
                        let counter = labels.get(label);
                        if let Some(slot) = counter.and_then(|&c| slots.of_counter[c as usize]) {
                            let value = counter_value(&file.csv, cell, warnings)?;
                            // Early rocprofv3 wrote a row for each instance of a counter.
                            let is_instance = file.columns.is_rocprofv3;
                            row[slot] = if is_instance {
                                add(row[slot], value)
                            } else {
                                value
                            };
                        }
                        Ok(())
                    })
                })?;
            }
            Self::Csv(file, _, pieces) => {
                let columns = file.columns.counters.iter().zip(&slots.of_counter);
                let wanted = columns.filter_map(|((column, _), slot)| Some((*column, (*slot)?)));
                let wanted: Vec<_> = wanted.collect();
                pieces.read(|row, line, bytes| {
                    let row = &mut values[row * slots.count..][..slots.count];
                    file.read_wide(bytes, line, &wanted, |slot, cell| {
                        row[slot] = counter_value(&file.csv, cell, warnings)?;
                        Ok(())
                    })
                })?;
            }
            Self::Database(table, places) => table.read(&places, |row, counter, value| {
                if let Some(slot) = slots.of_counter[counter as usize] {
                    let total = &mut values[row * slots.count + slot];
                    *total = add(*total, value);
                }
            })?,
        }
        Ok(values)
    }
}

fn add(total: f64, value: f64) -> f64 {
    if total.is_nan() { value } else { total + value }
}

#[inline]
fn counter_value(csv: &CsvFile, cell: Cell, warnings: &Warnings) -> Result<f64, ReadError> {
    // Excel writes large numbers as `1.23457E+11`. No profiler writes a capital E.
    if matches!(cell.raw, [.., b'E', b'+', b'1', _]) && cell.raw.len() <= "1.23457E+11".len() {
        warnings.add(format!(
            "{} holds counters that a spreadsheet rounded to six digits. Use the file as it was \
             recorded to get exact values",
            csv.name()
        ));
    }
    Ok(csv.number(cell)?.unwrap_or_else(|| {
        warnings.add(format!(
            "{} has cells without a counter value. Their metrics use the other dispatches",
            csv.name()
        ));
        f64::NAN
    }))
}
