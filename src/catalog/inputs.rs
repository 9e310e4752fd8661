//! The counters that a formula reads.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::Expr;

/// Counters by canonical name, each with whether its single L2 channels are read.
pub type Inputs = BTreeMap<Arc<str>, bool>;

impl Expr {
    /// The counters that it reads when all are there: of an `Either`, those of the first formula.
    pub fn counters(&self) -> BTreeSet<Arc<str>> {
        self.inputs(&|_| true).into_keys().collect()
    }

    /// The counters that it reads where only some `exist`. They may include ones that do not.
    pub fn inputs(&self, exists: &dyn Fn(&str) -> bool) -> Inputs {
        let mut inputs = Inputs::new();
        self.add_inputs(exists, &mut inputs);
        inputs
    }

    fn add_inputs(&self, exists: &dyn Fn(&str) -> bool, inputs: &mut Inputs) {
        match self {
            Self::Counter(name) | Self::Channel(name) => {
                *inputs.entry(name.clone()).or_default() |= matches!(self, Self::Channel(_));
            }
            Self::Either(first, _) if first.is_computable(exists) => {
                first.add_inputs(exists, inputs)
            }
            Self::Either(_, second) => second.add_inputs(exists, inputs),
            _ => self
                .operands()
                .for_each(|operand| operand.add_inputs(exists, inputs)),
        }
    }

    /// Whether the counters that `exist` are enough.
    pub fn is_computable(&self, exists: &dyn Fn(&str) -> bool) -> bool {
        match self {
            Self::Counter(name) | Self::Channel(name) => exists(name),
            Self::Either(..) => self.operands().any(|operand| operand.is_computable(exists)),
            _ => self.operands().all(|operand| operand.is_computable(exists)),
        }
    }

    /// Whether `test` holds for this node or one below it.
    pub fn any(&self, test: &dyn Fn(&Expr) -> bool) -> bool {
        test(self) || self.operands().any(|operand| operand.any(test))
    }
}
