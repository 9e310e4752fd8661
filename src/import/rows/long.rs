//! Splits the rows of a long file, where each repeats all of its launch's columns.

use super::{DispatchFile, Role};
use crate::import::csv::{Cell, CsvFile, Record};

pub struct LongRows<'a> {
    csv: &'a CsvFile,
    name_column: usize,
    value_column: usize,
    /// The previous row's text before, between and after its name and value.
    previous: Option<[&'a [u8]; 3]>,
}

pub struct LongRow<'a> {
    pub name: Cell<'a>,
    pub value: Cell<'a>,
    /// Whether all else is as in the row before.
    pub repeats_launch: bool,
}

impl<'a> LongRows<'a> {
    pub fn new(file: &'a DispatchFile) -> Option<Self> {
        Some(Self {
            csv: &file.csv,
            name_column: file.columns.of(Role::CounterName)?,
            value_column: file.columns.of(Role::CounterValue)?,
            previous: None,
        })
    }

    /// `None` if the row is too short.
    pub fn split(&mut self, record: &Record<'a>) -> Option<LongRow<'a>> {
        let (row, line) = (record.bytes, record.line);
        let first_column = self.name_column.min(self.value_column);
        let second_column = self.name_column.max(self.value_column);
        let mut fields = self.csv.fields(row);
        match self.previous {
            Some([before, ..]) if row.starts_with(before) => {
                fields.resume(first_column, before.len());
            }
            _ => fields.advance_to(first_column),
        }
        let first_start = fields.offset();
        let first = fields.next()?;
        let second = fields.at(second_column)?;
        let second_end = fields.offset() - 1;
        let around = [
            &row[..first_start],
            &row[first_start + first.len()..second_end - second.len()],
            &row[second_end..],
        ];
        let cell = |column| Cell {
            raw: if column == first_column {
                first
            } else {
                second
            },
            line,
            column,
        };
        Some(LongRow {
            name: cell(self.name_column),
            value: cell(self.value_column),
            repeats_launch: self.previous.replace(around) == Some(around),
        })
    }
}
