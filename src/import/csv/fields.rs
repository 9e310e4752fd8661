//! Walks through one row's fields, and passes over unwanted ones many bytes at a time.

use std::borrow::Cow;

use super::input::decode;

pub struct Fields<'a> {
    row: &'a [u8],
    delimiter: u8,
    /// Where the next field starts. Past the row's end when there is none.
    offset: usize,
    column: usize,
    /// From here on the row has no quote, so every delimiter counts.
    unquoted_from: usize,
}

impl<'a> Fields<'a> {
    pub fn new(row: &'a [u8], delimiter: u8) -> Self {
        Self {
            row,
            delimiter,
            offset: 0,
            column: 0,
            unquoted_from: memchr::memrchr(b'"', row).map_or(0, |quote| quote + 1),
        }
    }

    /// Goes on at `column`, which is known to start at `offset`.
    pub fn resume(&mut self, column: usize, offset: usize) {
        (self.column, self.offset) = (column, offset);
    }

    /// The offset of the next field in the row.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// The field in `column`, which must not lie behind one that was already taken.
    #[inline]
    pub fn at(&mut self, column: usize) -> Option<&'a [u8]> {
        if column > self.column {
            self.advance_to(column);
        }
        self.next()
    }

    /// Whether the row has `width` fields, and only empty ones after them.
    pub fn ends_after(&mut self, width: usize) -> bool {
        (self.column >= width || self.at(width - 1).is_some())
            && self.all(|extra| text(extra).is_empty())
    }

    pub fn advance_to(&mut self, column: usize) {
        while self.column < column && self.offset < self.unquoted_from {
            self.next();
        }
        // These two may stop within a field. The last loop ends on a boundary.
        self.pass_stretches::<128>(column);
        self.pass_stretches::<16>(column);
        while self.column < column && self.next().is_some() {}
    }

    /// Written so that the compiler counts with vector instructions.
    fn pass_stretches<const BYTES: usize>(&mut self, column: usize) {
        let rest = self.row.get(self.offset..).unwrap_or_default();
        let delimiter = self.delimiter;
        for stretch in rest.as_chunks::<BYTES>().0 {
            let found: u8 = stretch.iter().map(|&b| u8::from(b == delimiter)).sum();
            if self.column + usize::from(found) >= column {
                break;
            }
            self.column += usize::from(found);
            self.offset += BYTES;
        }
    }

    fn quoted_length(&self, rest: &[u8]) -> Option<usize> {
        let mut length = 0;
        loop {
            let is_special = |&byte: &u8| byte == self.delimiter || byte == b'"';
            length += rest[length..].iter().position(is_special)?;
            if rest[length] == self.delimiter {
                return Some(length);
            }
            length += memchr::memchr(b'"', &rest[length + 1..])? + 2;
        }
    }
}

impl<'a> Iterator for Fields<'a> {
    type Item = &'a [u8];

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        let rest = self.row.get(self.offset..)?;
        let length = if self.offset < self.unquoted_from {
            self.quoted_length(rest)
        } else {
            rest.iter().position(|&byte| byte == self.delimiter)
        };
        let field = &rest[..length.unwrap_or(rest.len())];
        self.offset += field.len() + 1;
        self.column += 1;
        Some(field)
    }
}

/// What a field says: no quotes around it, and no spaces.
pub fn text(field: &[u8]) -> Cow<'_, str> {
    let field = field.trim_ascii();
    let quoted = field.strip_prefix(b"\"");
    match quoted.and_then(|rest| rest.strip_suffix(b"\"")) {
        Some(inner) if inner.contains(&b'"') => {
            Cow::Owned(decode(inner.trim_ascii()).replace("\"\"", "\""))
        }
        Some(inner) => decode(inner.trim_ascii()),
        None => decode(field),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jump_lands_on_the_same_field_as_a_walk() {
        let mut cells: Vec<String> = (0..400).map(|n| "7".repeat(n * n % 23)).collect();
        cells[5] = "\"a, \"\"b\"\", c\"".into();
        let row = cells.join(",");
        for step in [1, 2, 7, 33, 150, 399] {
            let mut fields = Fields::new(row.as_bytes(), b',');
            for column in (0..400).step_by(step) {
                assert_eq!(fields.at(column), Some(cells[column].as_bytes()));
            }
            assert!(fields.ends_after(400));
        }
        assert!(!Fields::new(row.as_bytes(), b',').ends_after(401));
        assert!(!Fields::new(row.as_bytes(), b',').ends_after(399));
        assert_eq!(text(cells[5].as_bytes()), "a, \"b\", c");
    }
}
