//! Mistakes in a matrix file. They are all found before anything runs.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

use serde::de::{Deserialize, Deserializer, Error};
use toml::Spanned;

use super::plan::{Fault, Kind, Known, Plan, Profile, Workload};
use crate::catalog::{ARCHITECTURES, Catalog, Definitions, Selection};
use crate::emulator::argument::Argument;
use crate::isa::{Column, KernelFilter, Target};
use crate::profile::launcher::Mode;
use crate::recording::dispatch::probed::Engine;

/// The bytes of the file, and what is wrong with them.
type Mistake = (Range<usize>, String);

fn valid<T, E: Error>(value: T, holds: bool, message: &str) -> Result<T, E> {
    holds.then_some(value).ok_or_else(|| E::custom(message))
}

pub fn command<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    let advice = r#"give the program and each argument as a list of strings, such as ["./app", "-n", "3"]. No shell is used"#;
    let words = Vec::<String>::deserialize(from).map_err(|_| D::Error::custom(advice))?;
    let has_program = words.first().is_some_and(|program| !program.is_empty());
    valid(words, has_program, advice)
}

pub fn output<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    let text = String::deserialize(from)?;
    let holds = !text.is_empty();
    valid(Some(text), holds, "any output holds the empty text")
}

pub fn seconds<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Duration>, D::Error> {
    let seconds = f64::deserialize(from).ok().filter(|&it| it > 0.0);
    let limit = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    valid(limit, limit.is_some(), "give a number of seconds above 0")
}

pub fn pattern<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    let pattern = Some(String::deserialize(from)?);
    KernelFilter::new(pattern.as_slice()).map_err(D::Error::custom)?;
    Ok(pattern)
}

pub fn extent<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<u32>, D::Error> {
    let sizes = Vec::<u32>::deserialize(from).unwrap_or_default();
    let holds = (1..=3).contains(&sizes.len()) && !sizes.contains(&0);
    let advice = "give a list of one to three numbers above 0, such as [64, 4]";
    valid(sizes, holds, advice)
}

/// Those that name a file are left to the check, since a command may yet write it.
pub fn arguments<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    let advice = r#"give each argument as a string, such as ["buf", "1024"]"#;
    let words = Vec::<String>::deserialize(from).map_err(|_| D::Error::custom(advice))?;
    let arguments = words.iter().flat_map(|word| word.split(','));
    for argument in arguments.filter(|argument| !argument.contains('@')) {
        argument.parse::<Argument>().map_err(D::Error::custom)?;
    }
    Ok(words)
}

pub fn path<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    let path = String::deserialize(from)?;
    let holds = !path.is_empty();
    valid(Some(path), holds, "the path is empty")
}

pub fn emulated_gpu<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    let name = String::deserialize(from)?;
    crate::sim::machine::product(&name).map_err(D::Error::custom)?;
    Ok(Some(name))
}

pub fn column<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    let column = Column::named(&String::deserialize(from)?).map_err(D::Error::custom)?;
    let advice = "this column holds text. Name one with numbers";
    valid(Some(column.key.clone()), column.is_number(), advice)
}

pub fn architectures<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    let starts = Vec::<String>::deserialize(from)?;
    let holds = starts.iter().all(|start| {
        let rest = start.strip_prefix("gfx");
        rest.is_some_and(|rest| rest.chars().all(|c| matches!(c, '0'..='9' | 'a'..='f')))
    });
    let advice = r#"give architectures or the starts of their names, such as ["gfx90a", "gfx94"]"#;
    valid(starts, holds, advice)
}

pub fn selection<'de, D: Deserializer<'de>>(from: D) -> Result<Selection, D::Error> {
    let words = Vec::<String>::deserialize(from)?;
    Selection::parse(&words, &Definitions::default()).map_err(D::Error::custom)
}

pub fn mode<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    let name = String::deserialize(from)?;
    let names = [Mode::Auto, Mode::Once, Mode::Replay].map(Mode::name);
    let holds = names.contains(&name.as_str());
    let advice = format!("the modes are {}", names.join(", "));
    valid(Some(name), holds, &advice)
}

pub fn engine<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    let name = String::deserialize(from)?.to_ascii_lowercase();
    let holds = Engine::NAMES.contains(&name.as_str());
    valid(
        Some(name),
        holds,
        &format!("the engines are {}", Engine::NAMES.join(", ")),
    )
}

fn require<T>(holds: bool, place: &Spanned<T>, message: &str) -> Result<(), Mistake> {
    match holds {
        true => Ok(()),
        false => Err((place.span(), message.to_owned())),
    }
}

/// What no single value shows.
pub fn whole(plan: &Plan) -> Result<(), Mistake> {
    if plan.workloads.is_empty() || plan.profiles.is_empty() {
        let message = "a matrix needs at least one [[workload]] and one [[profile]]";
        return Err((0..0, message.into()));
    }
    distinct(plan.workloads.iter().map(|workload| &workload.name))?;
    distinct(plan.profiles.iter().map(|profile| &profile.name))?;
    plan.profiles.iter().try_for_each(profile)?;
    let mut catalogs = Vec::new();
    for row in &plan.workloads {
        workload(row, plan)?;
        for entry in &row.known {
            known(entry, row, plan)?;
            if let Some(text) = &entry.get_ref().metric {
                formula(text, &mut catalogs)?;
            }
        }
    }
    Ok(())
}

fn distinct<'a>(mut names: impl Iterator<Item = &'a Spanned<String>>) -> Result<(), Mistake> {
    let mut seen = BTreeSet::new();
    names.try_for_each(|name| {
        require(!name.get_ref().trim().is_empty(), name, "the name is empty")?;
        require(seen.insert(name.get_ref()), name, "this name is used twice")
    })
}

fn profile(profile: &Profile) -> Result<(), Mistake> {
    let is_plain = profile.blocks.is_everything() && profile.mode.is_none();
    let message = "only a profile of the kind `counters` takes `blocks` and `mode`";
    let holds = profile.kind == Kind::Counters || is_plain;
    require(holds, &profile.name, message)?;
    let holds = profile.kind == Kind::Race || profile.engine.is_none();
    require(
        holds,
        &profile.name,
        "only a profile of the kind `race` takes an `engine`",
    )
}

fn workload(workload: &Workload, plan: &Plan) -> Result<(), Mistake> {
    let (has_command, has_code) = (!workload.command.is_empty(), workload.code.is_some());
    let needs_command =
        workload.has_oracle() || workload.dispatches.is_some() || workload.emulate.is_some();
    let mut profiles = plan.profiles.iter();
    for name in &workload.profiles {
        let exists = profiles
            .clone()
            .any(|profile| profile.name() == name.get_ref());
        require(exists, name, "no profile has this name")?;
    }
    let seeds_command = has_command && profiles.clone().any(|profile| profile.engine.is_some());
    let needs_code = workload.launch.is_some()
        || workload.fault.is_some() && !seeds_command
        || workload.arch.is_some();
    let is_for_cpu = matches!(workload.fault, Some(Fault::WeakenWait(_)));
    let has_probes = profiles
        .clone()
        .any(|it| it.device_engine().is_some() && workload.lacks_for(it).is_none());
    let checks_races = profiles.clone().any(|profile| profile.kind == Kind::Race);
    for (holds, message) in [
        (
            has_command || has_code,
            "a workload needs a `command`, `code` or both",
        ),
        (
            has_command || !needs_command,
            "`status`, `output`, `checker`, `dispatches` and `emulate` need a `command`",
        ),
        (
            has_code || !needs_code,
            "`launch`, `fault` and `arch` need `code`",
        ),
        (
            profiles.any(|profile| workload.lacks_for(profile).is_none()),
            "no profile applies to this workload. A `command` needs one of the kind `counters` or with an `engine`, \
             and `code` one of the kind `inventory` or `race`",
        ),
        (
            !(is_for_cpu && has_probes),
            "only the CPU engine can seed `weaken_wait`. Use `drop_wait`",
        ),
        (
            checks_races || workload.fault.is_none(),
            "no profile looks for its `fault`. Add one of the kind `race`",
        ),
    ] {
        require(holds, &workload.name, message)?;
    }
    workload.inputs.iter().try_for_each(|input| {
        let exists = plan.directory.join(input.get_ref()).exists();
        let message = "there is no such file. Paths are relative to the matrix file";
        require(exists, input, message)
    })
}

fn known(entry: &Spanned<Known>, workload: &Workload, plan: &Plan) -> Result<(), Mistake> {
    let known = entry.get_ref();
    let is_margin = |margin: f64| margin.is_finite() && margin >= 0.0;
    for (holds, message) in [
        (
            known.metric.is_some() != known.inventory.is_some(),
            "a known value needs either `metric` or `inventory`",
        ),
        (
            known.metric.is_none() || !workload.command.is_empty(),
            "a known metric needs a workload with a `command`",
        ),
        (
            known.inventory.is_none() || workload.code.is_some(),
            "a known inventory value needs a workload with `code`",
        ),
        (
            known.value.is_finite() && is_margin(known.tolerance) && is_margin(known.tolerance_pct),
            "the value must be finite, and a tolerance 0 or more",
        ),
    ] {
        require(holds, entry, message)?;
    }
    known.profiles.iter().try_for_each(|name| {
        let named = plan.profiles.iter().find(|it| it.name() == name.get_ref());
        let can_check = named.is_some_and(|profile| known.subject_in(profile).is_some());
        require(can_check, name, "no profile of this name can check it")
    })?;
    let mut profiles = plan.profiles.iter();
    let is_checked = profiles.any(|profile| known.subject_in(profile).is_some());
    if known.metric.is_none() {
        let message = "no profile checks this value. Add one of the kind `inventory`";
        require(is_checked, entry, message)?;
        return known.arch.iter().try_for_each(|start| {
            let message = format!("`{start}` begins the name of no processor, as gfx94 would");
            require(Target::any_starts_with(start), entry, &message)
        });
    }
    let message = "no profile checks this value. Add one of the kind `counters`";
    require(is_checked, entry, message)?;
    known.arch.iter().try_for_each(|start| {
        let exists = ARCHITECTURES.iter().any(|arch| arch.starts_with(start));
        let all = ARCHITECTURES.join(", ");
        let message = format!("`{start}` is none of the architectures with metrics: {all}");
        require(exists, entry, &message)
    })
}

/// It must be valid on some architecture. `catalogs` holds those that were needed so far.
fn formula(text: &Spanned<String>, catalogs: &mut Vec<Catalog>) -> Result<(), Mistake> {
    let mut message = String::new();
    for (index, arch) in ARCHITECTURES.iter().enumerate() {
        if index == catalogs.len() {
            let built = Catalog::builtin(arch);
            catalogs.push(built.map_err(|error| (text.span(), error.to_string()))?);
        }
        match catalogs[index].parse_formula(text.get_ref()) {
            Ok(_) => return Ok(()),
            Err(error) if message.is_empty() || !error.is_absent => message = error.message,
            Err(_) => {}
        }
    }
    Err((text.span(), message))
}
