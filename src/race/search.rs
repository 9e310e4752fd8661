//! Looks for launches under which every access runs and every loop repeats.
//!
//! It settles on a shape first. Then it changes one argument at a time, and goes on from each launch
//! that has taken a path that no other took.

use std::collections::{BTreeSet, VecDeque};

use super::findings::{Conflict, Detail, Findings, Oddity, WarningKind, Weight, mark};
use super::guess::{Guesser, Knob, RECIPES, Recipe, numbers, turn};
use super::runner::{Runner, Trial};
use super::{Error, Options};
use crate::emulator::argument::{Argument, Fill, Slot};
use crate::emulator::launch::{Dispatch, Launch};
use crate::emulator::step::{Action, Address, Halt, SiteId, Space};

/// For a workgroup under guessed arguments, and for all of the search in multiples of that.
const MOST_STEPS: u64 = 1_000_000;
const LAUNCHES_OF_MOST_STEPS: u64 = 20;
const MOST_BYTES: u64 = 256 << 20;
/// Filling this much fresh memory takes about as long as a step.
const BYTES_FOR_A_STEP: u64 = 512;
const MOST_ATTEMPTS: usize = 1200;
/// Once all has run, a few more look for a mode that skips a barrier, or for data that collides.
const ATTEMPTS_WHEN_COVERED: usize = 120;
/// Of a given grid under guessed arguments, how many workgroups run in the search and at its end.
const SAMPLES: [u64; 2] = [3, 256];
const NEWS: u8 = mark::FELL | mark::JUMPED | mark::ACCESSED | mark::IN_LDS | mark::REPEATED;

pub struct Attempt<'a> {
    pub trial: Trial<'a>,
    pub findings: Findings,
    /// It has run something that no sound attempt before it had.
    pub is_new: bool,
}

impl Attempt<'_> {
    pub fn launch(&self) -> &Launch {
        &self.trial.dispatch.launch
    }

    fn has(&self, wanted: WarningKind, least: Weight) -> bool {
        self.findings
            .oddities
            .iter()
            .any(|((kind, _), oddity)| *kind == wanted && oddity.weight >= least)
    }

    /// Nothing shows that the kernel was not made for this launch.
    pub fn is_sound(&self) -> bool {
        let is_excusable = |halt: Halt| matches!(halt, Halt::Steps(_) | Halt::Unknown);
        !self.has(WarningKind::OutOfBounds, Weight::Fault)
            && !self.findings.is_out_of_memory
            && self
                .findings
                .stops
                .iter()
                .all(|stop| is_excusable(stop.halt))
    }

    /// Too large a workgroup overruns the kernel's arrays, too small a one leaves holes, and one of
    /// the wrong shape writes cells twice.
    pub fn suits_shape(&self) -> bool {
        let overlaps = |conflict: &Conflict| conflict.is_overlap() && conflict.space == Space::Lds;
        let is_odd = |oddity: &Oddity| {
            oddity.weight >= Weight::Stale
                && matches!(
                    oddity.detail,
                    Detail::Access {
                        space: Space::Lds,
                        ..
                    }
                )
        };
        !self.findings.conflicts.values().any(overlaps)
            && !self.findings.oddities.values().any(is_odd)
    }

    /// How believable it is, with the weightiest field first. A race never counts against it.
    pub fn merit(&self) -> impl Ord + use<> {
        let count = |mark: u8| {
            self.findings
                .marks
                .iter()
                .filter(|&&marks| marks & mark != 0)
                .count()
        };
        (
            count(mark::IN_LDS) > 0,
            self.is_sound(),
            self.findings.stops.is_empty(),
            self.suits_shape(),
            count(mark::ACCESSED),
        )
    }
}

pub struct Search<'a, 'r> {
    runner: &'r Runner<'a>,
    guesser: &'r Guesser<'a>,
    options: &'r Options,
    pub attempts: Vec<Attempt<'a>>,
    /// What the sound attempts have run, and what all have.
    covered: [Findings; 2],
    /// The numbers and fields that have turned out to be pointers.
    pointers: BTreeSet<Knob>,
    tried_as_pointers: BTreeSet<Knob>,
    parents: VecDeque<usize>,
    races: BTreeSet<(SiteId, SiteId)>,
    steps: u64,
    is_covered: bool,
}

impl<'a, 'r> Search<'a, 'r> {
    /// The first attempt is the likeliest launch.
    pub fn run(
        runner: &'r Runner<'a>,
        guesser: &'r Guesser<'a>,
        options: &'r Options,
    ) -> Result<Vec<Attempt<'a>>, Error> {
        let mut search = Self {
            runner,
            guesser,
            options,
            attempts: Vec::new(),
            covered: Default::default(),
            pointers: BTreeSet::new(),
            tried_as_pointers: BTreeSet::new(),
            parents: VecDeque::new(),
            races: BTreeSet::new(),
            steps: 0,
            is_covered: false,
        };
        let first = search.settle()?;
        search.keep(first);
        search.widen_grid(0);
        if guesser.guesses_arguments() {
            search.explore();
        }
        Ok(search.attempts)
    }

    fn trial(&self, launch: Launch, max_steps: u64, samples: u64) -> Result<Trial<'a>, Error> {
        let (options, is_guess) = (self.options, self.guesser.guesses_arguments());
        let dispatch = Dispatch::new(self.guesser.kernel, self.guesser.family, launch)?;
        let chosen = match &options.workgroups[..] {
            [] if is_guess => sample(dispatch.launch.workgroups, samples),
            [] => None,
            chosen => Some(chosen.to_vec()),
        };
        dispatch.holds(chosen.as_deref().unwrap_or_default())?;
        Ok(match is_guess {
            true => Trial {
                dispatch,
                chosen,
                max_steps: max_steps.min(options.max_steps),
                enough_steps: u64::MAX,
                most_bytes: MOST_BYTES.min(options.most_bytes),
                threads: 1,
            },
            false => Trial::whole(dispatch, chosen, options),
        })
    }

    fn attempt(&mut self, launch: Launch, max_steps: u64) -> Result<Attempt<'a>, Error> {
        let trial = self.trial(launch, max_steps, SAMPLES[0])?;
        Ok(self.examine(trial))
    }

    fn examine(&mut self, trial: Trial<'a>) -> Attempt<'a> {
        let findings = self.runner.examine(&trial);
        self.steps += findings.steps + findings.touched_bytes / BYTES_FOR_A_STEP;
        Attempt {
            trial,
            findings,
            is_new: false,
        }
    }

    /// Tries guesses until one is believable, and otherwise keeps the one that came closest: first
    /// for the arguments, and then, with those, for the workgroup's shape.
    fn settle(&mut self) -> Result<Attempt<'a>, Error> {
        let sizes = self.guesser.workgroup_sizes();
        let (mut recipe, mut best) = (&RECIPES[0], self.by_recipe(sizes[0], &RECIPES[0])?);
        let reaches_lds = |attempt: &Attempt| {
            !self.guesser.may_use_lds
                || attempt
                    .findings
                    .marks
                    .iter()
                    .any(|marks| marks & mark::IN_LDS != 0)
        };
        for other in RECIPES[1..6]
            .iter()
            .filter(|_| self.guesser.guesses_arguments())
        {
            if reaches_lds(&best) && best.is_sound() && best.findings.stops.is_empty() {
                break;
            }
            let attempt = self.by_recipe(sizes[0], other)?;
            if attempt.merit() > best.merit() {
                (recipe, best) = (other, attempt);
            }
        }
        for &size in &sizes[1..] {
            if best.suits_shape() {
                break;
            }
            let attempt = self.by_recipe(size, recipe)?;
            if attempt.suits_shape() && attempt.merit() > best.merit() {
                best = attempt;
            }
        }
        Ok(best)
    }

    fn by_recipe(&mut self, size: [u32; 3], recipe: &Recipe) -> Result<Attempt<'a>, Error> {
        let attempt = self.attempt(
            self.guesser.launch(size, recipe, &self.pointers),
            MOST_STEPS,
        )?;
        Ok(self.with_pointers(attempt, &recipe.fill))
    }

    /// HIP's metadata does not say which fields of a structure are pointers. Where an access finds no
    /// memory, each candidate becomes a buffer in turn, and stays one if that buffer is accessed.
    fn with_pointers(&mut self, mut attempt: Attempt<'a>, fill: &Fill) -> Attempt<'a> {
        let candidates = self
            .guesser
            .knobs(&attempt.findings.loaded_arguments)
            .into_iter();
        for (knob, ..) in candidates.filter(|&(_, slot, bytes)| slot == Slot::Untyped && bytes == 8)
        {
            if !attempt.has(WarningKind::OutOfBounds, Weight::Fault) || self.is_spent() {
                break;
            }
            if self.pointers.contains(&knob) {
                continue;
            }
            let mut launch = attempt.launch().clone();
            turn(&mut launch, knob, fill.clone().into());
            let Ok(other) = self.attempt(launch, self.steps_after(&attempt)) else {
                continue;
            };
            let buffer = other
                .trial
                .dispatch
                .owners
                .iter()
                .position(|owner| *owner == knob);
            if buffer.is_some_and(|buffer| other.findings.used_buffers.contains(&buffer)) {
                self.pointers.insert(knob);
                attempt = other;
            }
        }
        attempt
    }

    /// A changed argument that makes a launch far longer has only made a loop longer.
    fn steps_after(&self, parent: &Attempt) -> u64 {
        (20 * parent.findings.steps / parent.findings.workgroups.max(1))
            .clamp(MOST_STEPS / 20, MOST_STEPS)
    }

    fn is_spent(&self) -> bool {
        let most = if self.is_covered {
            ATTEMPTS_WHEN_COVERED
        } else {
            MOST_ATTEMPTS
        };
        let share = if self.is_covered { 4 } else { 1 };
        self.attempts.len() >= most
            || self.steps >= LAUNCHES_OF_MOST_STEPS * MOST_STEPS.min(self.options.max_steps) / share
    }

    fn keep(&mut self, mut attempt: Attempt<'a>) {
        let adds_to = |known: &Findings| {
            attempt
                .findings
                .marks
                .iter()
                .enumerate()
                .any(|(site, marks)| marks & NEWS & !known.marks.get(site).unwrap_or(&0) != 0)
        };
        let (is_sound, number) = (attempt.is_sound(), self.attempts.len());
        let (is_new, is_promising) = (
            is_sound && adds_to(&self.covered[0]),
            adds_to(&self.covered[1]),
        );
        // A change of one argument may show that a race rests on the guess.
        if attempt
            .findings
            .conflicts
            .keys()
            .filter(|&&sites| is_sound && self.races.insert(sites))
            .count()
            > 0
        {
            self.parents.push_front(number);
        } else if is_new || is_promising {
            self.parents.push_back(number);
        }
        self.covered[usize::from(!is_sound)..]
            .iter_mut()
            .for_each(|known| known.add_marks(&attempt.findings.marks));
        if is_new {
            self.is_covered = unreached(self.runner, &self.covered[0])
                .iter()
                .all(Vec::is_empty);
        }
        attempt.is_new = is_new;
        self.attempts.push(attempt);
    }

    fn try_from(&mut self, parent: usize, launch: Launch) {
        if !self.is_spent() && self.attempts.iter().all(|known| *known.launch() != launch) {
            let steps = self.steps_after(&self.attempts[parent]);
            // A value that does not fit its argument is no guess.
            self.attempt(launch, steps)
                .into_iter()
                .for_each(|attempt| self.keep(attempt));
        }
    }

    /// Other workgroups than the first may take other paths.
    fn widen_grid(&mut self, parent: usize) {
        if self.guesser.given.workgroups.is_none() && self.options.workgroups.is_empty() {
            let workgroups = self
                .guesser
                .used_axes(&self.runner.program)
                .map(|is_used| 1 + u32::from(is_used));
            self.try_from(
                parent,
                Launch {
                    workgroups,
                    ..self.attempts[parent].launch().clone()
                },
            );
        }
    }

    fn explore(&mut self) {
        let size = self.attempts[0].launch().workgroup_size;
        let items = size.iter().product();
        for recipe in &RECIPES {
            self.try_from(0, self.guesser.launch(size, recipe, &self.pointers));
        }
        let numbers = numbers(&self.runner.program, items);
        let fills = [
            Fill::Constant(0),
            Fill::Constant(1),
            Fill::Iota(items + 1),
            Fill::Constant(4 * items),
            Fill::Iota(1),
            Fill::Random,
        ];
        while let Some(mut parent) = self.parents.pop_front().filter(|_| !self.is_spent()) {
            if self.attempts[parent].has(WarningKind::OutOfBounds, Weight::Fault)
                && self
                    .guesser
                    .knobs(&self.attempts[parent].findings.loaded_arguments)
                    .iter()
                    .filter(|(knob, ..)| self.tried_as_pointers.insert(*knob))
                    .count()
                    > 0
            {
                let again = self.examine(self.attempts[parent].trial.clone());
                let mended = self.with_pointers(again, &Fill::Iota(1));
                parent = self.attempts.len();
                self.keep(mended);
            }
            self.widen_grid(parent);
            let (launch, knobs) = (
                self.attempts[parent].launch().clone(),
                self.guesser
                    .knobs(&self.attempts[parent].findings.loaded_arguments),
            );
            for (round, &number) in numbers.iter().enumerate() {
                for &(knob, slot, _) in &knobs {
                    let is_high_half = knob.1.is_some_and(|offset| {
                        self.pointers.contains(&(knob.0, offset.checked_sub(4)))
                    });
                    let value = match slot {
                        _ if slot == Slot::Pointer || self.pointers.contains(&knob) => fills
                            .get(round)
                            .cloned()
                            .map(Argument::from)
                            .or((round == fills.len()).then_some(Argument::Null)),
                        Slot::Float => [0.0, -1.0].get(round).copied().map(Argument::Float),
                        Slot::Integer | Slot::Untyped if !is_high_half => {
                            Some(Argument::Integer(number))
                        }
                        _ => None,
                    };
                    if let Some(value) = value {
                        let mut changed = launch.clone();
                        turn(&mut changed, knob, value);
                        self.try_from(parent, changed);
                    }
                }
            }
        }
        self.try_other_sizes(items);
        self.run_more_workgroups();
    }

    /// A loop that strides by the workgroup's size repeats only in a smaller one.
    fn try_other_sizes(&mut self, items: u32) {
        for count in self.guesser.other_counts(items).into_iter().rev() {
            let launch = Launch {
                workgroup_size: self.guesser.shapes(count)[0],
                ..self.attempts[0].launch().clone()
            };
            if !self.is_covered
                && let Ok(attempt) = self.attempt(launch, self.steps_after(&self.attempts[0]))
                && attempt.suits_shape()
            {
                self.keep(attempt);
            }
        }
    }

    fn run_more_workgroups(&mut self) {
        let first = &self.attempts[0];
        let affordable = LAUNCHES_OF_MOST_STEPS * MOST_STEPS
            / (first.findings.steps / first.findings.workgroups.max(1)).max(1);
        if let Ok(trial) = self.trial(
            first.launch().clone(),
            MOST_STEPS,
            SAMPLES[1].min(affordable),
        ) && trial.chosen != first.trial.chosen
        {
            let attempt = self.examine(trial);
            self.keep(attempt);
            let last = self.attempts.len() - 1;
            if self.attempts[last].is_sound() {
                self.attempts.swap(0, last);
            }
        }
    }
}

/// The first workgroups and the last, or `None` for all.
fn sample(grid: [u32; 3], most: u64) -> Option<Vec<[u32; 3]>> {
    let [width, height, depth] = grid.map(u128::from);
    let (all, most) = (width * height * depth, u128::from(most.max(2)));
    let id = |number: u128| {
        [
            number % width,
            number / width % height,
            number / width / height,
        ]
        .map(|id| id as u32)
    };
    (all > most).then(|| (0..most - 1).chain([all - 1]).map(id).collect())
}

/// The accesses, barriers and calls that have not run, and the headers of loops that have not repeated.
pub fn unreached(runner: &Runner, covered: &Findings) -> [Vec<SiteId>; 2] {
    let (program, flow) = (&runner.program, &runner.model.flow);
    let has_run = |site: SiteId| covered.has(site, mark::FELL | mark::JUMPED);
    let shares = |site: SiteId| match program.action(site) {
        Action::Memory(memory) => !matches!(memory.accesses[0].address, Address::Scratch(_)),
        other => {
            other.is_barrier()
                || matches!(other, Action::Tensor(_) | Action::Jump { is_call: true })
        }
    };
    let is_reached = |site: SiteId| match program.action(site) {
        Action::Memory(_) => covered.has(site, mark::ACCESSED),
        _ => has_run(site),
    };
    // A function that was never called stands behind its call.
    let called = program
        .functions
        .iter()
        .filter(|function| function.contains(&program.entry) || has_run(function.start));
    let sites = called
        .cloned()
        .flatten()
        .filter(|&site| flow.is_live[site as usize] && shares(site) && !is_reached(site));
    let loops = flow.loops.iter().filter(|own| {
        let has_repeated = own.latches.iter().any(|&latch| {
            covered.has(
                latch,
                if latch + 1 == own.header {
                    mark::FELL
                } else {
                    mark::JUMPED
                },
            )
        });
        !has_repeated
            && !own.is_waiting
            && flow.is_live[own.header as usize]
            && has_run(own.header)
            && own.body.iter().any(|&site| shares(site))
    });
    [sites.collect(), loops.map(|own| own.header).collect()]
}
