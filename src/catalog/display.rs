//! Writes an [`Expr`] in the formula language. Parsing the text gives the same tree.

use std::fmt::{self, Display, Formatter};

use super::formula::{FUNCTIONS, Function, LAUNCH_FIELDS, OPERATORS, binding};
use super::{Expr, Unary};

impl Display for Expr {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Within(self, binding::OR).fmt(f)
    }
}

/// An operand that needs parentheses if its own operator binds more loosely than this.
struct Within<'a>(&'a Expr, u8);

impl Display for Within<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self(expr, needed) = *self;
        let Some((symbol, strength)) = operator(expr) else {
            return write_operand(expr, f);
        };
        if strength < needed {
            return write!(f, "({expr})");
        }
        match expr {
            Expr::Binary(_, a, b) => {
                // Comparisons do not chain, so one on the left needs parentheses too.
                let left = Within(a, strength + u8::from(strength == binding::COMPARE));
                write!(f, "{left} {symbol} {}", Within(b, strength + 1))
            }
            _ => expr
                .operands()
                .try_for_each(|a| write!(f, "{symbol}{}", Within(a, strength))),
        }
    }
}

fn operator(expr: &Expr) -> Option<(&'static str, u8)> {
    match expr {
        Expr::Unary(Unary::Negate, _) => Some(("-", binding::NEGATE)),
        Expr::Unary(Unary::Not, _) => Some(("not ", binding::NOT)),
        Expr::Binary(op, ..) => {
            let (symbol, _, strength) = OPERATORS.iter().find(|known| known.1 == *op)?;
            Some((symbol, *strength))
        }
        _ => None,
    }
}

fn write_operand(expr: &Expr, f: &mut Formatter<'_>) -> fmt::Result {
    let function = match expr {
        Expr::Number(value) => return write!(f, "{value}"),
        Expr::Counter(name) | Expr::Fact(name) => return f.write_str(name),
        Expr::Channel(name) => return write!(f, "channel({name})"),
        Expr::Launch(field) => return f.write_str(name_of(&LAUNCH_FIELDS, field)),
        Expr::Norm => return f.write_str("norm"),
        Expr::Unary(op, _) => Function::Unary(*op),
        Expr::Binary(op, ..) => Function::Binary(*op),
        Expr::OverChannels(reduction, _) => Function::OverChannels(*reduction),
        Expr::If(..) => Function::If,
        Expr::Either(..) => Function::Either,
    };
    let arguments: Vec<String> = expr.operands().map(ToString::to_string).collect();
    write!(
        f,
        "{}({})",
        name_of(&FUNCTIONS, &function),
        arguments.join(", ")
    )
}

fn name_of<T: PartialEq>(table: &[(&'static str, T)], wanted: &T) -> &'static str {
    let found = table.iter().find(|(_, value)| value == wanted);
    found.expect("the parser's tables name everything").0
}
