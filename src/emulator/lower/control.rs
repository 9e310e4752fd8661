//! Branches, calls, barriers, waits, fences, and the instructions that change nothing here.

use super::builder::{Builder, integer};
use super::name::Type;
use crate::emulator::registers::{ones, scalar};
use crate::emulator::semantics::Uniform;
use crate::emulator::step::{
    Action, Barrier, Condition, Fence, Halt, Limits, NO_LIMIT, QUEUES, Queue, Scope, Span,
};
use crate::isa::{Family, Operand, Site, Special, Value};

/// Hints about timing and caches, and what a [`Setting`](super::Setting) holds already.
const WITHOUT_EFFECT: &[&str] = &[
    "nop",
    "delay_alu",
    "clause",
    "wakeup",
    "wakeup_barrier",
    "setprio",
    "setprio_inc_wg",
    "sendmsg",
    "version",
    "icache_inv",
    "incperflevel",
    "decperflevel",
    "ttracedata",
    "ttracedata_imm",
    "atc_probe",
    "atc_probe_buffer",
    "dcache_discard",
    "dcache_discard_x2",
    "dcache_inv",
    "dcache_inv_vol",
    "dcache_wb",
    "dcache_wb_vol",
    "gl1_inv",
    "set_vgpr_msb",
    "set_gpr_idx_off",
    "barrier_leave",
    "waitcnt_depctr",
    "waitcnt_expcnt",
    "wait_alu",
    "wait_xcnt",
    "wait_expcnt",
    "wait_samplecnt",
    "wait_bvhcnt",
    "wait_event",
];

const DEBUG_TRAP: i64 = 3;

impl Builder<'_> {
    /// `None` for other instructions too.
    pub fn control(&mut self, site: &Site) -> Option<Action> {
        let (name, operands) = (site.mnemonic().strip_prefix("s_")?, site.operands());
        let number = operands.first().and_then(integer);
        let following = [
            Uniform::register(scalar::CODE_BASE),
            Uniform::constant(site.end()),
        ];
        if site.text().ends_with("(MSG_INTERRUPT)") {
            self.ignore_modifiers();
            return Some(Action::Interrupt);
        }
        if WITHOUT_EFFECT.contains(&name)
            || name.contains("prefetch")
            || name.starts_with("cbranch_cdbg")
        {
            self.ignore_modifiers();
            return Some(Action::Continue);
        }
        let (target, link) = match (name, operands) {
            _ if name.starts_with("wait") => return self.limits(name, operands).map(Action::Wait),
            _ if name.starts_with("barrier") => return barrier(name, operands),
            _ if name.starts_with("endpgm") => return Some(Action::End),
            ("sleep" | "sleep_var" | "monitor_sleep", _) => return Some(Action::Sleep),
            ("trap", _) if number == Some(DEBUG_TRAP) => return Some(Action::Continue),
            ("trap" | "sethalt", _) => return Some(Action::Halt(Halt::Trap)),
            ("code_end", _) => {
                return Some(Action::Halt(Halt::Other(
                    "the wave ran past the end of its code",
                )));
            }
            ("getpc_b64" | "get_pc_i64", [to]) => {
                let to = self.write_scalars(to, 2)?;
                return self
                    .scalar_call("add_u64", to, following)
                    .map(|()| Action::Continue);
            }
            ("add_pc_i64", [by]) => {
                let by = Type::parse("i64")?.constant(&by.value)?;
                return Some(self.branch_to(site.end().wrapping_add(by), scalar::ZERO, 0, false));
            }
            ("setpc_b64" | "set_pc_i64", [to]) => {
                ([self.uniform(to, Type::PAIR)?, Uniform::constant(0)], None)
            }
            ("swappc_b64" | "swap_pc_i64", [link, to]) => (
                [self.uniform(to, Type::PAIR)?, Uniform::constant(0)],
                Some(link),
            ),
            ("call_b64" | "call_i64", [link, _]) => (
                [following[0], Uniform::constant(site.branch_target()?)],
                Some(link),
            ),
            _ => return self.branch(site, name),
        };
        self.scalar_call("add_u64", scalar::TEMPORARY, target)?;
        if let Some(link) = link {
            let link = self.write_scalars(link, 2)?;
            self.scalar_call("add_u64", link, following)?;
        }
        Some(Action::Jump {
            is_call: link.is_some(),
        })
    }

    fn branch(&mut self, site: &Site, name: &str) -> Option<Action> {
        let lanes = ones(self.context.wave_size);
        let (register, bits, wanted) = match name {
            "branch" => (scalar::ZERO, 0, false),
            "cbranch_scc0" => (scalar::SCC, 1, false),
            "cbranch_scc1" => (scalar::SCC, 1, true),
            "cbranch_vccz" => (scalar::VCC, lanes, false),
            "cbranch_vccnz" => (scalar::VCC, lanes, true),
            "cbranch_execz" => (scalar::EXEC, lanes, false),
            "cbranch_execnz" => (scalar::EXEC, lanes, true),
            _ => return None,
        };
        if bits != 0 {
            self.facts.reads.push(Span::scalars(
                register,
                bits.count_ones().div_ceil(32) as u16,
            ));
        }
        Some(self.branch_to(site.branch_target()?, register, bits, wanted))
    }

    fn branch_to(&self, address: u64, register: u8, bits: u64, wanted: bool) -> Action {
        match self.context.by_address.get(&address) {
            Some(&target) => Action::Branch {
                condition: Condition {
                    register,
                    bits,
                    wanted,
                },
                target,
            },
            None => Action::Halt(Halt::Other(
                "it branches to an address where this file has no code",
            )),
        }
    }

    fn limits(&self, name: &str, operands: &[Operand]) -> Option<Limits> {
        use Queue::{AsyncLoad, AsyncStore, Lds, Load, Scalar, Store, Tensor};
        let mut limits = [NO_LIMIT; QUEUES];
        let mut set = |queues: &[Queue], count: i64| {
            queues
                .iter()
                .for_each(|&queue| limits[queue as usize] = count as u8 & 63)
        };
        match (name, operands.last().and_then(integer)) {
            ("waitcnt", Some(bits)) => {
                let split = bits & 15 | (bits >> 14 & 3) << 4;
                let (memory, lds) = match self.context.family {
                    family if family < Family::Rdna1 => (split, bits >> 8 & 15),
                    family if family < Family::Rdna3 => (split, bits >> 8),
                    _ => (bits >> 10, bits >> 4),
                };
                set(&[Load], memory);
                set(&[Lds, Scalar], lds);
            }
            ("waitcnt", None) => {
                self.flag("expcnt");
                self.number("vmcnt")
                    .into_iter()
                    .for_each(|count| set(&[Load], count));
                self.number("lgkmcnt")
                    .into_iter()
                    .for_each(|count| set(&[Lds, Scalar], count));
            }
            ("waitcnt_vmcnt" | "wait_loadcnt", Some(count)) => set(&[Load], count),
            ("waitcnt_vscnt" | "wait_storecnt", Some(count)) => set(&[Store], count),
            ("waitcnt_lgkmcnt", Some(count)) => set(&[Lds, Scalar], count),
            ("wait_dscnt", Some(count)) => set(&[Lds], count),
            ("wait_kmcnt", Some(count)) => set(&[Scalar], count),
            ("wait_loadcnt_dscnt" | "wait_storecnt_dscnt", Some(bits)) => {
                set(
                    &[if name.contains("load") { Load } else { Store }],
                    bits >> 8,
                );
                set(&[Lds], bits);
            }
            ("wait_asynccnt", Some(count)) => set(&[AsyncLoad, AsyncStore], count),
            ("wait_tensorcnt", Some(count)) => set(&[Tensor], count),
            ("wait_idle", _) => limits = [0; QUEUES],
            _ => return None,
        }
        Some(limits)
    }

    /// What the cache bits of an access or a fence say.
    pub fn scope(&self) -> Scope {
        let has = |name| self.instruction.flag(name);
        match (self.context.family, self.text("scope")) {
            (_, Some("SCOPE_DEV" | "SCOPE_SYS")) => Scope::Device,
            (_, Some("SCOPE_SE")) => Scope::Workgroup,
            _ if has("sc1") => Scope::Device,
            _ if has("sc0") => Scope::Workgroup,
            // Together they mean that the data will not be needed again.
            _ if has("glc") && !has("slc") => Scope::Device,
            _ => Scope::Plain,
        }
    }

    pub fn fence(&mut self) -> Option<Action> {
        let is_split = self.context.family >= Family::Rdna4;
        let (fence, queue) = match self.instruction.mnemonic() {
            "buffer_wbl2" if self.context.family == Family::Cdna2 => {
                (Fence::WriteBack(Scope::Device), Some(Queue::Load))
            }
            "buffer_wbl2" | "global_wb" => (
                Fence::WriteBack(self.scope()),
                Some(if is_split { Queue::Store } else { Queue::Load }),
            ),
            "buffer_inv" | "global_inv" | "global_wbinv" => {
                (Fence::Invalidate(self.scope()), Some(Queue::Load))
            }
            "buffer_wbinvl1" | "buffer_wbinvl1_vol" => {
                (Fence::Invalidate(Scope::Device), Some(Queue::Load))
            }
            "buffer_invl2" => (Fence::Invalidate(Scope::Plain), Some(Queue::Load)),
            "buffer_gl1_inv" => (Fence::Invalidate(Scope::Device), None),
            "buffer_gl0_inv" => (Fence::Invalidate(Scope::Workgroup), None),
            _ => return None,
        };
        self.facts.queue = queue;
        Some(Action::Fence(fence))
    }
}

fn barrier(name: &str, operands: &[Operand]) -> Option<Action> {
    let number = match operands.first().map(|operand| &operand.value) {
        None => return (name == "barrier").then_some(Action::Barrier(Barrier::Meet)),
        Some(Value::Special(Special::M0)) => None,
        Some(&Value::Int(number)) => match number as i16 {
            -1 => Some(0),
            // Barrier 0 does nothing, and neither does a cluster's in a launch without clusters.
            -3 | 0 if !name.ends_with("isfirst") && name != "barrier_join" => {
                return Some(Action::Continue);
            }
            number @ 0..=16 => Some(number as u8),
            _ => return None,
        },
        Some(_) => return None,
    };
    Some(Action::Barrier(match name {
        "barrier_signal" | "barrier_signal_isfirst" => Barrier::Signal {
            number,
            tells_first: name.ends_with("isfirst"),
        },
        "barrier_wait" => Barrier::Wait {
            is_named: number != Some(0),
        },
        "barrier_init" => Barrier::Init { number },
        "barrier_join" => Barrier::Join { number },
        _ => return None,
    }))
}
