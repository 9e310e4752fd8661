//! Quantiles in bounded memory: exact for a short series, from a histogram for a long one. Either
//! way they do not depend on the order of the values.

use foldhash::HashMap;

/// Rounding to 8 bits of mantissa moves a value by at most 0.2%.
const DROPPED_BITS: u32 = 44;

#[derive(Clone, Debug)]
pub(super) struct Quantiles {
    limit: usize,
    /// All values, until there are more than `limit`.
    values: Vec<f64>,
    /// From then on, counts by the leading bits of the rounded value.
    counts: HashMap<u32, u64>,
}

impl Quantiles {
    pub fn new(limit: usize) -> Self {
        Self {
            limit,
            values: Vec::new(),
            counts: HashMap::default(),
        }
    }

    pub fn is_exact(&self) -> bool {
        self.counts.is_empty()
    }

    pub fn extend(&mut self, values: &[f64]) {
        let defined = values.iter().copied().filter(|value| !value.is_nan());
        if !self.is_exact() {
            return self.count(defined);
        }
        self.values.reserve(values.len());
        self.values.extend(defined);
        if self.values.len() > self.limit {
            self.give_up_values();
        }
    }

    pub fn merge(&mut self, other: &Self) {
        if !other.is_exact() {
            self.give_up_values();
        }
        for (&bucket, count) in &other.counts {
            *self.counts.entry(bucket).or_default() += count;
        }
        self.extend(&other.values);
    }

    fn give_up_values(&mut self) {
        let values = std::mem::take(&mut self.values);
        self.count(values.into_iter());
    }

    fn count(&mut self, values: impl Iterator<Item = f64>) {
        for value in values {
            let bucket = (value.to_bits() + (1 << (DROPPED_BITS - 1))) >> DROPPED_BITS;
            *self.counts.entry(bucket as u32).or_default() += 1;
        }
    }

    pub fn sorted(&self) -> Vec<(f64, u64)> {
        let rounded = self
            .counts
            .iter()
            .map(|(&bucket, &count)| (f64::from_bits(u64::from(bucket) << DROPPED_BITS), count));
        let mut sorted: Vec<(f64, u64)> = self
            .values
            .iter()
            .map(|&value| (value, 1))
            .chain(rounded)
            .collect();
        sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        sorted.dedup_by(|later, kept| {
            let is_same = later.0 == kept.0;
            kept.1 += if is_same { later.1 } else { 0 };
            is_same
        });
        sorted
    }

    pub fn at<const N: usize>(&self, shares: [f64; N]) -> Option<[f64; N]> {
        let mut cumulative = self.sorted();
        let mut count = 0;
        for entry in &mut cumulative {
            count += entry.1;
            entry.1 = count;
        }
        let last = count.checked_sub(1)?;
        let nth = |n: f64| {
            cumulative[cumulative.partition_point(|&(_, up_to)| up_to <= (n as u64).min(last))].0
        };
        Some(shares.map(|share| {
            let position = share * last as f64;
            let (below, above) = (nth(position.floor()), nth(position.ceil()));
            below + (above - below) * position.fract()
        }))
    }
}
