//! Ranges and samples, on their way into a journal and into a file of `ranges/` or `samples/`.
//!
//! Each is a row of numbers, of which the first stands for texts that many rows share.

use std::io::{self, Write};

use parquet::data_type::ByteArray;

use super::FORMAT_VERSION;
use super::encode::{self, CheckedFile, Shared, write_numbers};
use super::schema::{Description, NULL, WrittenBy, id_or_null, word};
use crate::recording::dispatch::{Label, Range, RangeKind, Sample, SampleLabel};

const ROWS_IN_GROUP: usize = 1 << 15;
/// An export has its rows at hand, and larger groups repeat fewer texts.
const MOST_ROWS_IN_GROUP: usize = 1 << 18;

pub trait Labelled: Copy {
    type Label;
    const INTEGERS: &[&str];
    const TEXTS: &[&str];
    const BYTES: usize = 8 * Self::INTEGERS.len();

    fn word(&self, index: usize) -> i64;
    fn of_words(word: impl Fn(usize) -> i64) -> Self;
    fn text(label: &Self::Label, index: usize) -> &str;
    #[allow(dead_code, reason = "the tool library only writes")]
    fn label(text: impl Fn(usize) -> std::sync::Arc<str>) -> Self::Label;

    fn bytes(self) -> impl Iterator<Item = u8> {
        (0..Self::INTEGERS.len()).flat_map(move |index| self.word(index).to_le_bytes())
    }

    fn all_in(bytes: &[u8]) -> impl Iterator<Item = Self> {
        let rows = bytes.chunks_exact(Self::BYTES);
        rows.map(|row| Self::of_words(|index| word(row, index)))
    }
}

impl Labelled for Range {
    type Label = Label;
    const INTEGERS: &[&str] = &["label", "id", "parent", "thread", "start_ns", "end_ns"];
    const TEXTS: &[&str] = &["name", "kind", "inputs", "source"];

    fn word(&self, index: usize) -> i64 {
        let [parent, thread] = [self.parent, self.thread].map(id_or_null);
        [
            self.label.into(),
            self.id as i64,
            parent,
            thread,
            self.start_ns,
            self.end_ns.unwrap_or(NULL),
        ][index]
    }

    fn of_words(word: impl Fn(usize) -> i64) -> Self {
        let [id, parent, thread] = [1, 2, 3].map(|index| word(index).max(0) as u64);
        Self {
            label: word(0) as u32,
            id,
            parent,
            thread,
            start_ns: word(4),
            end_ns: Some(word(5)).filter(|&end| end != NULL),
        }
    }

    fn text(label: &Label, index: usize) -> &str {
        [
            &*label.name,
            label.kind.name(),
            &label.inputs,
            &label.source,
        ][index]
    }

    fn label(text: impl Fn(usize) -> std::sync::Arc<str>) -> Label {
        let kind = RangeKind::ALL
            .into_iter()
            .find(|kind| kind.name() == &*text(1));
        Label {
            name: text(0),
            kind: kind.unwrap_or_default(),
            inputs: text(2),
            source: text(3),
        }
    }
}

impl Labelled for Sample {
    type Label = SampleLabel;
    const INTEGERS: &[&str] = &["label", "dispatch_id", "offset", "count"];
    const TEXTS: &[&str] = &[
        "kernel_name",
        "code_hash",
        "instruction",
        "source",
        "stall_reason",
        "measure",
    ];

    fn word(&self, index: usize) -> i64 {
        let numbers = [
            Some(self.label.into()),
            self.dispatch_id,
            self.offset,
            Some(self.count),
        ];
        numbers[index].map_or(NULL, |number| number as i64)
    }

    fn of_words(word: impl Fn(usize) -> i64) -> Self {
        let [dispatch_id, offset, count] = [1, 2, 3].map(|index| u64::try_from(word(index)).ok());
        Self {
            label: word(0) as u32,
            dispatch_id,
            offset,
            count: count.unwrap_or(0),
        }
    }

    fn text(label: &SampleLabel, index: usize) -> &str {
        [
            &label.kernel,
            &label.code_hash,
            &label.instruction,
            &label.source,
            &label.stall_reason,
            &label.measure,
        ][index]
    }

    fn label(text: impl Fn(usize) -> std::sync::Arc<str>) -> SampleLabel {
        let [
            kernel,
            code_hash,
            instruction,
            source,
            stall_reason,
            measure,
        ] = std::array::from_fn(text);
        SampleLabel {
            kernel,
            code_hash,
            instruction,
            source,
            stall_reason,
            measure,
        }
    }
}

/// Writes the rows of one process.
pub struct LabelledWriter<W> {
    writer: WrittenBy,
    rank: u32,
    file: CheckedFile<W>,
}

impl<W: Write> LabelledWriter<W> {
    pub fn new<Row: Labelled>(writer: WrittenBy, rank: u32, out: W) -> io::Result<Self> {
        let description = Description {
            format_version: FORMAT_VERSION,
            writer: Some(writer.clone()),
            rank: Some(rank),
            agents: Vec::new(),
            values: Default::default(),
        };
        let (fields, properties) = encode::layout(
            &description,
            Row::INTEGERS,
            &shared_columns::<Row>(&writer, rank, &[]),
        )?;
        Ok(Self {
            writer,
            rank,
            file: CheckedFile::new(fields, properties, out)?,
        })
    }

    /// Takes full groups out of `rows`, and the rest too if these are the last.
    pub fn drain<Row: Labelled>(
        &mut self,
        rows: &mut Vec<Row>,
        labels: &[Row::Label],
        are_last: bool,
    ) -> io::Result<()> {
        let count = rows.len()
            - if are_last {
                0
            } else {
                rows.len() % ROWS_IN_GROUP
            };
        for rows in rows[..count].chunks(MOST_ROWS_IN_GROUP) {
            let (label_of_row, labels) =
                encode::number_in_order(rows.iter().map(|row| row.word(0) as usize), |id| {
                    &labels[id]
                });
            self.file.write_group(|group| {
                write_numbers(group, label_of_row.iter().map(|&label| label as i64))?;
                for index in 1..Row::INTEGERS.len() {
                    write_numbers(group, rows.iter().map(|row| row.word(index)))?;
                }
                let shared = shared_columns::<Row>(&self.writer, self.rank, &labels);
                shared
                    .iter()
                    .try_for_each(|(_, column)| column.write(group, &label_of_row))
            })?;
        }
        rows.drain(..count);
        Ok(())
    }

    pub fn finish(self) -> io::Result<W> {
        self.file.finish()
    }
}

fn shared_columns<Row: Labelled>(
    writer: &WrittenBy,
    rank: u32,
    labels: &[&Row::Label],
) -> Vec<(&'static str, Shared)> {
    let texts = Row::TEXTS.iter().enumerate().map(|(index, name)| {
        (
            *name,
            Shared::Texts(
                labels
                    .iter()
                    .map(|label| Row::text(label, index).into())
                    .collect(),
            ),
        )
    });
    let number = |value: u32| Shared::Numbers(vec![value.into(); labels.len()]);
    let process = Shared::Texts(vec![ByteArray::from(&*writer.process); labels.len()]);
    texts
        .chain([
            ("run", number(writer.run)),
            ("rank", number(rank)),
            ("process", process),
        ])
        .collect()
}
