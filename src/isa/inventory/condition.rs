//! Conditions such as `vgpr_spill_count > 0` and `instructions > +5%`, for gates in CI.

use super::{Column, Inventory};
use crate::isa::Error;

type Compare = fn(&f64, &f64) -> bool;

const COMPARISONS: [(&str, Compare); 7] = [
    (">=", f64::ge),
    ("<=", f64::le),
    ("==", f64::eq),
    ("!=", f64::ne),
    (">", f64::gt),
    ("<", f64::lt),
    ("=", f64::eq),
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Subject {
    Value,
    Change,
    PercentChange,
}

pub struct Condition {
    pub text: String,
    pub column: &'static Column,
    compare: Compare,
    subject: Subject,
    limit: f64,
}

impl Condition {
    /// A limit with a sign or `%` is about the change from a base, so it needs `has_base`.
    pub fn parse(text: &str, has_base: bool) -> Result<Self, Error> {
        let refuse = |reason| Error::Condition {
            text: text.into(),
            reason,
        };
        let malformed =
            || refuse("write a column, a comparison and a number, as in 'vgpr_spill_count > 0'");
        let (name, rest) = text.split_at(text.find(['<', '>', '=', '!']).ok_or_else(malformed)?);
        let found = COMPARISONS
            .iter()
            .find_map(|(sign, compare)| Some((*compare, rest.strip_prefix(sign)?.trim())));
        let (compare, limit) = found.ok_or_else(malformed)?;
        let (subject, limit) = match limit.strip_suffix('%') {
            Some(percent) => (Subject::PercentChange, percent.trim()),
            None if limit.starts_with(['+', '-']) => (Subject::Change, limit),
            None => (Subject::Value, limit),
        };
        let limit = limit
            .parse::<f64>()
            .ok()
            .filter(|it| it.is_finite())
            .ok_or_else(malformed)?;
        let column = Column::named(name)?;
        if !column.is_number() {
            return Err(refuse("that column holds text"));
        }
        if subject != Subject::Value && !has_base {
            return Err(refuse(
                "a sign or % means a change, which only `rocpmc diff` has",
            ));
        }
        Ok(Self {
            text: text.trim().into(),
            column,
            compare,
            subject,
            limit,
        })
    }

    /// Never holds for a value that is absent.
    pub fn holds(&self, base: Option<&Inventory>, new: &Inventory) -> bool {
        let number = |inventory| self.column.number(inventory).map(|value| value as f64);
        let value = match (self.subject, base.and_then(number), number(new)) {
            (Subject::Value, _, Some(new)) => new,
            (_, Some(base), Some(new)) if base == new => 0.0,
            (Subject::Change, Some(base), Some(new)) => new - base,
            // Any growth from 0 is infinite.
            (Subject::PercentChange, Some(base), Some(new)) => 100.0 * (new - base) / base,
            _ => return false,
        };
        (self.compare)(&value, &self.limit)
    }
}
