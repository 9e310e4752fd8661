//! The assembler's integer expressions.

use super::source::split_symbol;
use crate::isa::instruction::integer;

/// From the loosest to the tightest. Unlike in C, `|` and `&` bind tighter than `+`.
const LEVELS: [&[&str]; 6] = [
    &["||"],
    &["&&"],
    &["==", "!=", "<=", ">=", "<", ">"],
    &["+", "-"],
    &["|", "^", "&"],
    &["*", "/", "%", "<<", ">>"],
];
const DEEPEST: u32 = 32;

/// `None` if the text is no expression, or `symbol` has no value for a name in it.
pub fn evaluate(text: &str, symbol: &dyn Fn(&str) -> Option<i64>) -> Option<i64> {
    let mut parser = Parser {
        rest: text,
        symbol,
        depth: 0,
    };
    parser.binary(0).filter(|_| parser.rest.trim().is_empty())
}

struct Parser<'a> {
    rest: &'a str,
    symbol: &'a dyn Fn(&str) -> Option<i64>,
    depth: u32,
}

impl Parser<'_> {
    fn take(&mut self, token: &str) -> bool {
        let rest = self.rest.trim_start().strip_prefix(token);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    /// The next operator and its level. The longest wins, so `<<` is not `<`.
    fn operator(&self) -> Option<(&'static str, usize)> {
        let rest = self.rest.trim_start();
        let all = LEVELS
            .iter()
            .enumerate()
            .flat_map(|(level, all)| all.iter().map(move |it| (*it, level)));
        all.filter(|(operator, _)| rest.starts_with(operator))
            .max_by_key(|(operator, _)| operator.len())
    }

    fn binary(&mut self, loosest: usize) -> Option<i64> {
        let mut left = self.unary()?;
        while let Some((operator, level)) = self.operator().filter(|(_, level)| *level >= loosest) {
            self.take(operator);
            left = apply(operator, left, self.binary(level + 1)?)?;
        }
        Some(left)
    }

    fn unary(&mut self) -> Option<i64> {
        self.depth = Some(self.depth + 1).filter(|&depth| depth <= DEEPEST)?;
        let value = if self.take("-") {
            self.unary()?.wrapping_neg()
        } else if self.take("~") {
            !self.unary()?
        } else if self.take("!") {
            i64::from(self.unary()? == 0)
        } else if self.take("+") {
            self.unary()?
        } else if self.take("(") {
            self.binary(0).filter(|_| self.take(")"))?
        } else {
            self.word()?
        };
        self.depth -= 1;
        Some(value)
    }

    fn word(&mut self) -> Option<i64> {
        let word;
        (word, self.rest) = split_symbol(self.rest.trim_start());
        if !self.take("(") {
            return integer(word).or_else(|| (self.symbol)(word));
        }
        let mut arguments = vec![self.binary(0)?];
        while self.take(",") {
            arguments.push(self.binary(0)?);
        }
        call(word, &arguments).filter(|_| self.take(")"))
    }
}

fn apply(operator: &str, left: i64, right: i64) -> Option<i64> {
    // A true comparison is all ones.
    let truth = |holds: bool| -i64::from(holds);
    Some(match operator {
        "||" => i64::from(left != 0 || right != 0),
        "&&" => i64::from(left != 0 && right != 0),
        "==" => truth(left == right),
        "!=" => truth(left != right),
        "<=" => truth(left <= right),
        ">=" => truth(left >= right),
        "<" => truth(left < right),
        ">" => truth(left > right),
        "+" => left.wrapping_add(right),
        "-" => left.wrapping_sub(right),
        "|" => left | right,
        "^" => left ^ right,
        "&" => left & right,
        "*" => left.wrapping_mul(right),
        "/" => left.checked_div(right)?,
        "%" => left.checked_rem(right)?,
        "<<" => left.checked_shl(right.try_into().ok()?)?,
        _ => (left as u64).checked_shr(right.try_into().ok()?)? as i64,
    })
}

/// The functions with which LLVM sums up the registers of a kernel and its callees.
fn call(function: &str, arguments: &[i64]) -> Option<i64> {
    let aligned =
        |value: i64, to: i64| Some((value as u64).checked_next_multiple_of(to as u64)? as i64);
    match (function, arguments) {
        ("max", _) => arguments.iter().copied().max(),
        ("min", _) => arguments.iter().copied().min(),
        ("or", _) => Some(arguments.iter().fold(0, |all, value| all | value)),
        ("alignto", &[value, to]) => aligned(value, to),
        ("totalnumvgprs", &[0, vgprs]) => Some(vgprs),
        ("totalnumvgprs", &[agprs, vgprs]) => aligned(vgprs, 4)?.checked_add(agprs),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn precedence_is_the_assemblers() {
        let value = |text| evaluate(text, &|name| (name == ".Lf.size").then_some(16));
        assert_eq!(value("1 + 2 & 2"), Some(3));
        assert_eq!(value("8-2-1<<2"), Some(2));
        assert_eq!(value("16+max(.Lf.size, 0x4) * -1"), Some(0));
        assert_eq!(value("((.Lf.size>0)||0)&1"), Some(1));
        assert_eq!(
            [value("1/0"), value("other"), value("(1"), value("")],
            [None; 4]
        );
    }
}
