//! A row group's columns into those of a batch.

use std::borrow::Cow;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::{ByteArray, ByteArrayType, DataType, DoubleType, Int64Type};

use super::pages::Pages;
use super::sharing::Activity;
use super::table::{Contents, Group, Kind, Table, damaged};
use crate::recording::dispatch::{
    Batch, ChannelColumn, Label, Layout, PassLayout, PassValues, Registers, Request, Sample,
    SampleLabel, Shape, Site, Submission, Timed, Warnings, impossible_durations, respelled,
};
use crate::recording::store::labelled::Labelled;
use crate::recording::store::schema::{Column, NULL, SITE_NUMBERS, StoredPass};

/// The columns of one kind of file that a scan needs.
pub struct Projection<'a> {
    pub layout: Arc<Layout>,
    passes: Vec<PassProjection<'a>>,
    launch_numbers: bool,
    submissions: bool,
}

struct PassProjection<'a> {
    duration: Option<&'a Column>,
    counters: Vec<&'a Column>,
    channels: Vec<&'a Column>,
}

impl<'a> Projection<'a> {
    pub fn new(kind: &'a Kind, request: &Request) -> Self {
        let project = |pass: &'a StoredPass| {
            let is_wanted = |column: &&Column| match column.channels {
                Some(_) => request.wants_channels(&column.counter),
                None => request.wants_counter(&column.counter),
            };
            let wanted = pass.columns.iter().filter(is_wanted);
            let (counters, channels): (Vec<_>, Vec<_>) = wanted.partition(|c| c.channels.is_none());
            let list = |c: &&Column| ChannelColumn {
                counter: c.counter.clone(),
                width: c.width(),
            };
            let layout = PassLayout {
                number: pass.number,
                level_only: pass.level_only,
                counters: counters
                    .iter()
                    .map(|column| column.counter.clone())
                    .collect(),
                channels: channels.iter().map(list).collect(),
            };
            (
                layout,
                PassProjection {
                    duration: pass.duration.as_ref(),
                    counters,
                    channels,
                },
            )
        };
        let (layouts, passes) = kind.values.passes.iter().map(project).unzip();
        Self {
            layout: Arc::new(Layout { passes: layouts }),
            passes,
            launch_numbers: request.launch_numbers,
            submissions: request.submissions,
        }
    }

    pub fn values_per_row(&self) -> usize {
        let columns = self
            .passes
            .iter()
            .flat_map(|pass| pass.counters.iter().chain(&pass.channels));
        columns.map(|column| column.width()).sum()
    }
}

pub struct GroupReader<'a> {
    table: &'a Table,
    group: &'a Group,
    contents: Contents,
}

impl<'a> GroupReader<'a> {
    pub fn new(table: &'a Table, group: &'a Group) -> io::Result<Self> {
        Ok(Self {
            table,
            group,
            contents: table.contents()?,
        })
    }

    pub fn all_rows(&self) -> Range<usize> {
        0..self.group.rows
    }

    /// `agents` gives the index of each value of the `agent` column.
    pub fn batch(
        &self,
        projection: &Projection,
        agents: &HashMap<i64, usize>,
        warnings: &Warnings,
    ) -> io::Result<Batch> {
        let site = self.site_of_rows()?;
        Ok(Batch {
            layout: projection.layout.clone(),
            sites: self.sites(&site, agents)?,
            site,
            passes: self.passes(projection, self.all_rows())?,
            ..self.times(projection, self.all_rows(), warnings)?
        })
    }

    /// Where and when each launch ran. A launch without times has an empty span.
    pub fn activity(&self) -> io::Result<Vec<Activity>> {
        let column = |name| self.numbers(name, self.all_rows());
        let spans = column("start_ns")?.into_iter().zip(column("end_ns")?);
        let spans = spans.map(|(start, end)| if start == NULL { 0..0 } else { start..end });
        Ok(column("agent")?.into_iter().zip(spans).collect())
    }

    /// A batch that holds only the launches' numbers and times.
    pub fn times(
        &self,
        projection: &Projection,
        rows: Range<usize>,
        warnings: &Warnings,
    ) -> io::Result<Batch> {
        let mut start_ns = self.numbers("start_ns", rows.clone())?;
        let mut duration_ns = match &self.table.kind.values.duration {
            Some(column) => self.values(column, rows.clone())?,
            None => {
                let ends = self.numbers("end_ns", rows.clone())?.into_iter();
                let duration = |(end, &start): (i64, &i64)| match start {
                    _ if start == NULL || end < start => f64::NAN,
                    _ => end.wrapping_sub(start) as f64,
                };
                ends.zip(&start_ns).map(duration).collect()
            }
        };
        start_ns
            .iter_mut()
            .filter(|start| **start == NULL)
            .for_each(|start| *start = 0);
        for row in self.impossible(&start_ns, &duration_ns, rows.clone())? {
            duration_ns[row] = f64::NAN;
            warnings.add("the runtime gave impossible times for some launches: a start of 0, or an end after later launches of the same queue had ended. Those times are withheld");
        }
        let mut launch = Vec::new();
        if projection.launch_numbers {
            launch = self.counts("launch", rows.clone())?;
            if launch.contains(&(NULL as u64)) {
                launch.clear();
            }
        }
        let submission = projection
            .submissions
            .then(|| self.submissions(rows.clone()))
            .transpose()?;
        let dispatch_id = self.counts("dispatch_id", rows)?;
        Ok(Batch {
            submission: submission.unwrap_or_default(),
            dispatch_id,
            launch,
            start_ns,
            duration_ns,
            ..Batch::default()
        })
    }

    fn submissions(&self, rows: Range<usize>) -> io::Result<Vec<Submission>> {
        let ids = |name| match self.has(name) {
            true => self.read::<Int64Type, _>(name, rows.clone(), 1, 0, |id| id as u64),
            false => Ok(vec![0; rows.len()]),
        };
        let all = ids("queue_id")?
            .into_iter()
            .zip(ids("thread_id")?)
            .zip(ids("range_id")?);
        Ok(all
            .map(|((queue, thread), range_id)| Submission {
                queue,
                thread,
                range_id,
            })
            .collect())
    }

    /// Format 1 lacks some columns.
    fn has(&self, column: &str) -> bool {
        self.table.kind.columns.contains_key(column)
    }

    /// For a row group of `ranges/` or `samples/`.
    pub fn labelled<Row: Labelled>(&self) -> io::Result<(Vec<Row::Label>, Vec<Row>)> {
        let words = Row::INTEGERS
            .iter()
            .map(|name| self.numbers(name, self.all_rows()));
        let words = words.collect::<io::Result<Vec<_>>>()?;
        let rows = self
            .all_rows()
            .map(|row| Row::of_words(|column| words[column][row]));
        Ok((self.labels::<Row>(&words[0])?, rows.collect()))
    }

    fn labels<Row: Labelled>(&self, label_of_row: &[i64]) -> io::Result<Vec<Row::Label>> {
        let (first_rows, needed) = first_rows(label_of_row.iter().map(|&label| label as u32))?;
        let texts = Row::TEXTS.iter().map(|name| match self.has(name) {
            true => self.texts(name, needed.clone(), &first_rows, |text| text.into()),
            false => Ok(vec![Arc::default(); first_rows.len()]),
        });
        let texts = texts.collect::<io::Result<Vec<_>>>()?;
        let labels = (0..first_rows.len()).map(|at| Row::label(|column| texts[column][at].clone()));
        Ok(labels.collect())
    }

    /// One row for each label and offset.
    pub fn summed_samples(&self) -> io::Result<(Vec<SampleLabel>, Vec<Sample>)> {
        let column = |name| self.numbers(name, self.all_rows());
        let (numbers, offsets, counts) = (column("label")?, column("offset")?, column("count")?);
        let labels = self.labels::<Sample>(&numbers)?;
        let (mut unplaced, mut placed) = (vec![0_u64; labels.len()], HashMap::default());
        for ((label, offset), count) in numbers.into_iter().zip(offsets).zip(counts) {
            let sum = match u64::try_from(offset) {
                Ok(offset) => placed.entry((label as u32, Some(offset))).or_default(),
                Err(_) => &mut unplaced[label as u32 as usize],
            };
            *sum = sum.saturating_add(count.max(0) as u64);
        }
        let unplaced = (0..).map(|label| (label, None)).zip(unplaced);
        let sums = unplaced.filter(|it| it.1 > 0).chain(placed);
        let rows = sums.map(|((label, offset), count)| Sample {
            label,
            dispatch_id: None,
            offset,
            count,
        });
        Ok((labels, rows.collect()))
    }

    /// An export's launches were checked when they were read.
    fn impossible(
        &self,
        start_ns: &[i64],
        duration_ns: &[f64],
        rows: Range<usize>,
    ) -> io::Result<Vec<usize>> {
        let follows =
            |row: usize| start_ns[row] as f64 + duration_ns[row] <= start_ns[row + 1] as f64;
        let is_orderly =
            !start_ns.contains(&0) && (0..start_ns.len().saturating_sub(1)).all(follows);
        if is_orderly || self.table.writer.is_none() {
            return Ok(Vec::new());
        }
        let column = |name| self.numbers(name, rows.clone());
        let (queues, agents, sites) = (column("queue_id")?, column("agent")?, column("site")?);
        Ok(impossible_durations(start_ns.len(), &|row| Timed {
            queue: (queues[row] ^ agents[row]) as u64,
            kind: sites[row] as u32,
            start_ns: start_ns[row],
            duration_ns: duration_ns[row],
            ran_alone: self.table.pass() > 0,
        }))
    }

    pub fn passes(
        &self,
        projection: &Projection,
        rows: Range<usize>,
    ) -> io::Result<Vec<PassValues>> {
        let read = |column: &&Column| self.values(column, rows.clone());
        let read_pass = |pass: &PassProjection| {
            Ok(PassValues {
                duration_ns: pass.duration.as_ref().map(read).transpose()?,
                counters: pass.counters.iter().map(read).collect::<io::Result<_>>()?,
                channels: pass.channels.iter().map(read).collect::<io::Result<_>>()?,
            })
        };
        projection.passes.iter().map(read_pass).collect()
    }

    pub fn site_of_rows(&self) -> io::Result<Vec<u32>> {
        Ok(self
            .numbers("site", self.all_rows())?
            .iter()
            .map(|&site| site as u32)
            .collect())
    }

    /// Reads the descriptive columns only as far as the row in which the last site first appears.
    pub fn sites(
        &self,
        site_of_rows: &[u32],
        agents: &HashMap<i64, usize>,
    ) -> io::Result<Vec<Site>> {
        let (first_rows, rows) = first_rows(site_of_rows.iter().copied())?;
        let numbers = |name: &str| self.numbers(name, rows.clone());
        let texts = |name: &str| self.texts(name, rows.clone(), &first_rows, |text| text.into());
        let spelling: fn(&str) -> Cow<str> = match self.table.writer {
            Some(_) => respelled,
            None => |imported| imported.into(),
        };
        let shapes = SITE_NUMBERS
            .into_iter()
            .map(numbers)
            .collect::<io::Result<Vec<_>>>()?;
        let kernels = self.texts("kernel_name", rows.clone(), &first_rows, spelling)?;
        let (hashes, ranges) = (texts("code_hash")?, texts("range")?);
        let operators = self
            .has("operator")
            .then(|| texts("operator"))
            .transpose()?
            .unwrap_or_default();
        let (agent_keys, gpu_ids) = (numbers("agent")?, numbers("gpu_id")?);
        let ranks = self
            .table
            .rank
            .is_none()
            .then(|| numbers("rank"))
            .transpose()?;
        let ordinals = self
            .table
            .writer
            .is_none()
            .then(|| texts("process"))
            .transpose()?;
        let site = |(index, &row): (usize, &usize)| {
            let (shape, registers) = shape_and_registers(std::array::from_fn(|i| shapes[i][row]));
            Some(Site {
                kernel: kernels[index].clone(),
                code_hash: hashes[index].clone(),
                shape,
                registers,
                agent: *agents.get(&agent_keys[row])?,
                gpu_id: gpu_ids[row] as u32,
                rank: ranks
                    .as_ref()
                    .map(|ranks| ranks[row] as u32)
                    .or(self.table.rank)?,
                process: match &ordinals {
                    Some(ordinals) => ordinals[index].parse().ok()?,
                    None => self.table.process,
                },
                range: ranges[index].clone(),
                operator: match operators.get(index) {
                    Some(operator) if !operator.is_empty() || ranges[index].is_empty() => {
                        operator.clone()
                    }
                    _ => Label::of_marker(ranges[index].rsplit('/').next()?).with_inputs(),
                },
            })
        };
        first_rows
            .iter()
            .enumerate()
            .map(site)
            .collect::<Option<_>>()
            .ok_or_else(damaged)
    }

    pub fn counts(&self, name: &str, rows: Range<usize>) -> io::Result<Vec<u64>> {
        Ok(self
            .numbers(name, rows)?
            .into_iter()
            .map(|count| count as u64)
            .collect())
    }

    fn numbers(&self, name: &str, rows: Range<usize>) -> io::Result<Vec<i64>> {
        self.read::<Int64Type, _>(name, rows, 1, NULL, |number| number)
    }

    fn values(&self, column: &Column, rows: Range<usize>) -> io::Result<Vec<f64>> {
        let (name, width) = (&column.name, column.width());
        match column.fractional {
            true => self.read::<DoubleType, _>(name, rows, width, f64::NAN, |value| value),
            false => self.read::<Int64Type, _>(name, rows, width, f64::NAN, |value| value as f64),
        }
    }

    /// The texts in the `picked` rows. Equal texts share their memory.
    fn texts(
        &self,
        name: &str,
        rows: Range<usize>,
        picked: &[usize],
        spelling: fn(&str) -> Cow<str>,
    ) -> io::Result<Vec<Arc<str>>> {
        let empty = ByteArray::from(Vec::new());
        let texts = self.read::<ByteArrayType, _>(name, rows, 1, empty, |text| text)?;
        let mut shared = HashMap::<&[u8], Arc<str>>::default();
        let share = |&row: &usize| {
            let text = shared.entry(texts[row].data());
            text.or_insert_with_key(|bytes| spelling(&String::from_utf8_lossy(bytes)).into())
                .clone()
        };
        Ok(picked.iter().map(share).collect())
    }

    /// Gives `width` values for each row, with `null` in the gaps.
    fn read<T: DataType, V: Clone>(
        &self,
        name: &str,
        rows: Range<usize>,
        width: usize,
        null: V,
        convert: impl Fn(T::T) -> V,
    ) -> io::Result<Vec<V>> {
        let kind = &self.table.kind;
        let index = *kind.columns.get(name).ok_or_else(damaged)?;
        let bytes = self.contents.chunk(self.group, index)?;
        let column = kind.schema.column(index);
        let pages = Pages::new(bytes, column.clone(), self.group.rows)?;
        let present = column.max_def_level();
        let mut reader = ColumnReaderImpl::<T>::new(column, Box::new(pages));
        reader.skip_records(rows.start)?;
        let count = rows.len() * width;
        let (mut levels, mut values) = (Vec::with_capacity(count), Vec::with_capacity(count));
        let mut repeats = Vec::with_capacity(if width > 1 { count } else { 0 });
        reader.read_records(
            rows.len(),
            Some(&mut levels),
            Some(&mut repeats),
            &mut values,
        )?;
        if levels.len() != count {
            return Err(damaged());
        }
        let mut values = values.into_iter().map(convert);
        if values.len() == count {
            return Ok(values.collect());
        }
        let next = |level| {
            (level == present)
                .then(|| values.next())
                .flatten()
                .unwrap_or(null.clone())
        };
        Ok(levels.into_iter().map(next).collect())
    }
}

/// The row in which each number first appears, and the rows that hold all of those.
fn first_rows(numbers: impl Iterator<Item = u32>) -> io::Result<(Vec<usize>, Range<usize>)> {
    let mut first_rows = Vec::new();
    for (row, number) in numbers.enumerate() {
        if number as usize == first_rows.len() {
            first_rows.push(row);
        } else if number as usize > first_rows.len() {
            return Err(damaged());
        }
    }
    let rows = 0..first_rows.last().map_or(0, |row| row + 1);
    Ok((first_rows, rows))
}

/// The reverse of [`crate::recording::store::schema::site_numbers`].
fn shape_and_registers(numbers: [i64; 11]) -> (Shape, Registers) {
    let [x, y, z, wx, wy, wz, rest @ ..] = numbers;
    let [lds_bytes, scratch_bytes, vgprs, agprs, sgprs] = rest.map(|n| u32::try_from(n).ok());
    let shape = Shape {
        grid: [x, y, z].map(|size| size as u64),
        workgroup: [wx, wy, wz].map(|size| size as u32),
        lds_bytes,
        scratch_bytes,
    };
    (
        shape,
        Registers {
            vgprs,
            agprs,
            sgprs,
        },
    )
}
