//! Fills in what a launch leaves open, from the metadata, Triton's JSON and the code.

use std::collections::BTreeSet;

use crate::emulator::argument::{Argument, Fill, Slot, Structure};
use crate::emulator::launch::{Launch, LaunchSpec, explicit_arguments};
use crate::emulator::program::Program;
use crate::emulator::registers::scalar;
use crate::emulator::step::{Action, Span};
use crate::isa::{Family, Kernel, Value};

/// What HIP's metadata says when a kernel has no launch bounds.
const UNBOUNDED: u32 = 1024;
/// Also what OpenCL's says then.
const USUAL_WORKGROUP: u32 = 256;

/// What all open buffers hold, and the value of all open integers.
pub struct Recipe {
    pub fill: Fill,
    /// `None` is the workgroup's size.
    number: Option<u32>,
    /// A structure's integers have 64 bits.
    is_wide: bool,
}

const fn recipe(fill: Fill, number: Option<u32>, is_wide: bool) -> Recipe {
    Recipe {
        fill,
        number,
        is_wide,
    }
}

/// In the order in which they are tried.
pub static RECIPES: [Recipe; 10] = [
    recipe(Fill::Iota(1), None, false),
    recipe(Fill::Constant(0), None, false),
    recipe(Fill::Iota(1), None, true),
    recipe(Fill::Iota(1), Some(2), false),
    recipe(Fill::Constant(0), Some(1), false),
    recipe(Fill::Constant(32), None, false),
    recipe(Fill::Random, None, false),
    recipe(Fill::Iota(1), Some(2048), false),
    recipe(Fill::Constant(1), Some(64), false),
    recipe(Fill::Floats, None, false),
];

/// An argument, or the field at an offset in it.
pub type Knob = (usize, Option<u32>);

pub struct Guesser<'a> {
    pub kernel: &'a Kernel,
    pub family: Family,
    pub given: &'a LaunchSpec,
    /// What was given, by position.
    pub args: Vec<Argument>,
    /// The workgroups that must run, which the grid must hold.
    pub chosen: &'a [[u32; 3]],
    pub may_use_lds: bool,
    pub has_calls: bool,
}

impl Guesser<'_> {
    /// The fields of the launch that neither the user nor the compiler has given.
    pub fn guessed(&self) -> Vec<&'static str> {
        let given = self.given;
        let open = [
            ("workgroup_size", self.known_size().is_none()),
            ("workgroups", given.workgroups.is_none()),
            (
                "dynamic_lds",
                given.dynamic_lds.is_none() && self.kernel.triton.is_none(),
            ),
            ("args", self.guesses_arguments()),
        ];
        open.into_iter()
            .filter(|(_, open)| *open)
            .map(|(name, _)| name)
            .collect()
    }

    pub fn guesses_arguments(&self) -> bool {
        self.args.contains(&Argument::Open)
    }

    fn known_size(&self) -> Option<[u32; 3]> {
        self.given.workgroup_size_for(self.kernel)
    }

    /// The most work-items, and whether the kernel's author has said so.
    fn bound(&self) -> (u32, bool) {
        let metadata = &self.kernel.metadata;
        let bound = metadata
            .max_flat_workgroup_size
            .unwrap_or(UNBOUNDED)
            .clamp(1, UNBOUNDED);
        let is_opencl = metadata
            .args
            .iter()
            .any(|declared| declared.type_name.is_some());
        (
            bound,
            bound != UNBOUNDED && !(is_opencl && bound == USUAL_WORKGROUP),
        )
    }

    /// The likeliest size, and then those to try if it does not suit the kernel.
    pub fn workgroup_sizes(&self) -> Vec<[u32; 3]> {
        if let Some(size) = self.known_size() {
            return vec![size];
        }
        let (bound, is_stated) = self.bound();
        let likeliest = if bound < UNBOUNDED {
            bound
        } else {
            USUAL_WORKGROUP
        };
        let others = self
            .other_counts(likeliest)
            .into_iter()
            .filter(|_| !is_stated);
        [likeliest]
            .into_iter()
            .chain(others)
            .flat_map(|items| self.shapes(items))
            .collect()
    }

    /// Other numbers of work-items that the kernel allows, each of at least two waves.
    pub fn other_counts(&self, items: u32) -> Vec<u32> {
        let allowed = 2 * self.kernel.descriptor.wave_size()..=self.bound().0;
        let counts = [1024, 512, 256, 128, 64]
            .into_iter()
            .filter(|_| self.known_size().is_none());
        counts
            .filter(|count| *count != items && allowed.contains(count))
            .collect()
    }

    /// The ways to arrange this many work-items, the likeliest first.
    pub fn shapes(&self, items: u32) -> Vec<[u32; 3]> {
        let widths = (1..=items.min(256)).filter(|&width| items.is_multiple_of(width));
        let mut shapes: Vec<_> = widths.map(|width| [width, items / width, 1]).collect();
        shapes.sort_by_key(|&[width, height, _]| (width.max(height), height));
        match self.kernel.descriptor.workitem_id {
            0 => vec![[items, 1, 1]],
            // A kernel that makes calls asks for all three ids, whether it uses them or not.
            2 if self.has_calls => [[items, 1, 1]].into_iter().chain(shapes).collect(),
            _ => shapes,
        }
    }

    pub fn launch(
        &self,
        workgroup_size: [u32; 3],
        recipe: &Recipe,
        pointers: &BTreeSet<Knob>,
    ) -> Launch {
        let reach = |axis: usize| {
            self.chosen
                .iter()
                .map(|id| id[axis].saturating_add(1))
                .max()
        };
        let dynamic_lds = self.given.dynamic_lds.unwrap_or_else(|| self.dynamic_lds());
        let items = workgroup_size
            .iter()
            .fold(1u32, |all, &n| all.saturating_mul(n));
        let mut launch = Launch {
            workgroup_size,
            workgroups: self
                .given
                .workgroups
                .unwrap_or([0, 1, 2].map(|axis| reach(axis).unwrap_or(1))),
            dynamic_lds,
            args: self.arguments(recipe, recipe.number.unwrap_or(items), dynamic_lds),
        };
        pointers
            .iter()
            .for_each(|&knob| turn(&mut launch, knob, recipe.fill.clone().into()));
        launch
    }

    fn lds_pointers(&self) -> u32 {
        explicit_arguments(self.kernel)
            .filter(|declared| Slot::of(declared) == Slot::LdsOffset)
            .count() as u32
    }

    /// Triton says how much. A kernel that shows signs of needing some gets all that is left.
    fn dynamic_lds(&self) -> u32 {
        let fixed = self.kernel.descriptor.lds_bytes;
        let asks = self
            .kernel
            .metadata
            .args
            .iter()
            .any(|declared| declared.value_kind == "hidden_dynamic_lds_size");
        match &self.kernel.triton {
            Some(json) => json.shared,
            None if (fixed == 0 && self.may_use_lds) || asks || self.lds_pointers() > 0 => {
                self.family.core().lds_bytes().saturating_sub(fixed)
            }
            None => 0,
        }
    }

    fn arguments(&self, recipe: &Recipe, number: u32, dynamic_lds: u32) -> Vec<Argument> {
        let share = u64::from(dynamic_lds / self.lds_pointers().max(1)) & !15;
        let mut lds_offset = u64::from(self.kernel.descriptor.lds_bytes).next_multiple_of(16);
        let each =
            self.args
                .iter()
                .zip(explicit_arguments(self.kernel))
                .map(|(given, declared)| {
                    let guess = match Slot::of(declared) {
                        Slot::Pointer => recipe.fill.clone().into(),
                        Slot::LdsOffset => {
                            lds_offset += share;
                            Argument::Integer((lds_offset - share).into())
                        }
                        Slot::Float => Argument::Float(1.0),
                        Slot::Structure => Argument::Structure(Structure {
                            number,
                            is_wide: recipe.is_wide,
                            fields: Default::default(),
                        }),
                        _ if declared.size == 1 => Argument::Integer(1),
                        _ => Argument::Integer(number.into()),
                    };
                    if *given == Argument::Open {
                        guess
                    } else {
                        given.clone()
                    }
                });
        each.collect()
    }

    /// What is open, among the dwords of the arguments that the kernel has loaded, with the bytes of each.
    pub fn knobs(&self, loaded: &BTreeSet<u64>) -> Vec<(Knob, Slot, u32)> {
        let descriptor = &self.kernel.descriptor;
        let preloaded = descriptor.preload_offset_dwords
            ..descriptor.preload_offset_dwords + descriptor.preload_dwords;
        let is_loaded = |offset: u32| {
            loaded.contains(&u64::from(offset / 4)) || preloaded.contains(&(offset / 4))
        };
        let mut knobs = Vec::new();
        for (index, declared) in explicit_arguments(self.kernel)
            .enumerate()
            .filter(|(index, _)| self.args[*index] == Argument::Open)
        {
            match Slot::of(declared) {
                Slot::Structure => {
                    let fields = (0..declared.size / 4)
                        .map(|dword| 4 * dword)
                        .filter(|field| is_loaded(declared.offset + field));
                    let is_pair = |field: u32| {
                        (declared.offset + field).is_multiple_of(8) && field + 8 <= declared.size
                    };
                    knobs.extend(fields.map(|field| {
                        (
                            (index, Some(field)),
                            Slot::Untyped,
                            if is_pair(field) { 8 } else { 4 },
                        )
                    }));
                }
                slot => knobs.extend(is_loaded(declared.offset).then_some((
                    (index, None),
                    slot,
                    declared.size,
                ))),
            }
        }
        knobs
    }

    /// Whether the kernel reads each id of its workgroup.
    pub fn used_axes(&self, program: &Program) -> [bool; 3] {
        let descriptor = &self.kernel.descriptor;
        [0, 1, 2].map(|axis| {
            let before = descriptor.workgroup_id[..axis]
                .iter()
                .filter(|&&is_set| is_set)
                .count() as u32;
            let register = match (self.family >= Family::Rdna4, axis) {
                (true, 0) => scalar::TTMP + 9,
                (true, _) => scalar::TTMP + 7,
                _ => (descriptor.user_sgpr_count.min(32) + before) as u8,
            };
            let has = |spans: &[Span]| {
                spans
                    .iter()
                    .any(|span| span.overlaps(Span::scalars(register, 1)))
            };
            let mut facts =
                (program.entry..program.functions[0].end).map(|site| program.facts(site));
            let first = facts.find(|facts| has(&facts.reads) || has(&facts.writes));
            descriptor.workgroup_id[axis]
                && (self.has_calls || first.is_some_and(|facts| has(&facts.reads)))
        })
    }
}

pub fn turn(launch: &mut Launch, (index, field): Knob, value: Argument) {
    match (&mut launch.args[index], field) {
        (Argument::Structure(structure), Some(offset)) => {
            drop(structure.fields.insert(offset, value))
        }
        (argument, _) => *argument = value,
    }
}

/// The values to try for an integer: usual ones, and those that the code compares with.
pub fn numbers(program: &Program, items: u32) -> Vec<i128> {
    const MOST_LITERALS: usize = 12;
    let items = i128::from(items);
    let mut numbers = vec![
        0,
        1,
        4 * items + 3,
        16384,
        2,
        items + 1,
        64,
        3,
        32,
        items / 2,
    ];
    let compares = program.ids().filter(|&site| {
        matches!(program.action(site), Action::Continue)
            && program.site(site).mnemonic().contains("cmp")
    });
    let literals = compares
        .flat_map(|site| program.site(site).operands())
        .filter_map(|operand| match operand.value {
            Value::Int(number @ -1..=0xff_ffff) => Some(i128::from(number)),
            _ => None,
        });
    let most = numbers.len() + 2 * MOST_LITERALS;
    for number in literals.flat_map(|number| [number, number + 1]) {
        if !numbers.contains(&number) && numbers.len() < most {
            numbers.push(number);
        }
    }
    numbers.push(1f32.to_bits().into());
    numbers
}
