//! `check FILE --engine E`, and the code that the patcher writes.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use super::{check, compile, each, report, source};
use crate::race::{Options, patch_file};
use crate::recording::dispatch::probed::Engine;
use crate::support::{Runnable, installed, program, rocpmc, scratch, shared};

const TARGETS: [&str; 4] = ["gfx942", "gfx950", "gfx1201", "gfx1250"];

/// The corpus's launches of linked code for these targets.
fn launches() -> Option<Vec<Value>> {
    let (file, ()) = shared("isa/corpus/launches.json").zip(crate::suite::isa::llvm())?;
    let all: Vec<Value> = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    let fits = |launch: &Value| {
        let file = launch["file"].as_str().unwrap();
        TARGETS.iter().any(|&arch| launch["arch"] == arch)
            && (file.ends_with(".hsaco") || file.ends_with(".co"))
    };
    Some(all.into_iter().filter(fits).collect())
}

fn checked(launch: &Value, engine: Engine) -> Value {
    let file = shared(&format!("isa/corpus/{}", launch["file"].as_str().unwrap())).unwrap();
    let mut command = rocpmc(["check", "--format=json", "--engine", engine.name()]);
    for key in [
        "kernel",
        "workgroups",
        "workgroup_size",
        "dynamic_lds",
        "args",
    ] {
        let value = launch[key].to_string().replace(['[', ']', '"'], "");
        command.args((!value.is_empty()).then(|| format!("--{}={value}", key.replace('_', "-"))));
    }
    command.arg(file).run().json()["kernels"][0].take()
}

/// `benches/engines.py` takes all launches.
#[test]
fn a_sample_of_the_corpus_has_no_false_alarm_and_its_share_of_the_races() {
    let Some(launches) = launches() else { return };
    for (engine, least_pct) in Engine::ALL.into_iter().zip([95, 50, 90, 10]) {
        let (mut races, mut found) = (0, 0);
        for launch in launches.iter().skip(engine as usize).step_by(9) {
            let report = checked(launch, engine);
            if !report["engine"]["refusal"].is_null() {
                continue;
            } else if launch["expect"] == "race" {
                (races, found) = (races + 1, found + usize::from(report["verdict"] == "race"));
            } else {
                assert_ne!(report["verdict"], "race", "{engine:?} {launch}");
                assert_eq!(
                    report["engine"]["results_equal"], true,
                    "{engine:?} {launch}"
                );
            }
        }
        assert!(
            races > 15 && 100 * found >= least_pct * races,
            "{engine:?}: {found} of {races}"
        );
    }
}

fn instruction(line: &str) -> &str {
    line.split("//").next().unwrap().trim()
}

/// The assembler also refuses operands that the disassembler lets pass.
#[test]
fn llvm_decodes_each_patched_object_and_assembles_it_again() {
    let tools = installed(&["llvm-objdump-22"]).zip(installed(&["llvm-mc-22"]));
    let (Some(((objdump, assembler), launches)), folder) = (tools.zip(launches()), scratch())
    else {
        return;
    };
    let text_of = |launch: &Value, key: &str| launch[key].as_str().unwrap().to_owned();
    let files = BTreeSet::from_iter(
        launches
            .iter()
            .map(|it| (text_of(it, "file"), text_of(it, "arch"))),
    );
    let options = Options {
        workgroups: Vec::new(),
        max_steps: 0,
        launch_steps: 0,
        most_bytes: 0,
        seeding: None,
        engine: None,
        buffer_bytes: 0,
    };
    let (patched, listing, mut decoded) = (
        folder.path().join("patched"),
        folder.path().join("listing.s"),
        0,
    );
    for ((name, arch), engine) in files
        .iter()
        .flat_map(|file| Engine::ALL.map(|engine| (file, engine)))
    {
        let file = fs::read(shared(&format!("isa/corpus/{name}")).unwrap()).unwrap();
        let Some(bytes) = patch_file(file, engine, &options, |_| true) else {
            continue;
        };
        fs::write(&patched, bytes).unwrap();
        let run = program(&objdump)
            .args(["-d", "-j", ".text.probed"])
            .arg(&patched)
            .run()
            .succeeds();
        // A descriptor and its parameters come before each function.
        let functions = run
            .stdout
            .split("\n\n")
            .filter(|part| part.contains(".probed>:"));
        let lines = Vec::from_iter(
            functions
                .flat_map(|it| it.lines().skip(1))
                .filter(|it| !it.contains("...")),
        );
        // The kernel's own instructions may come from a newer LLVM.
        let own = program(&objdump)
            .args(["-d", "-j", ".text"])
            .arg(&patched)
            .run()
            .stdout;
        let own = BTreeSet::from_iter(own.lines().map(instruction));
        let lines = BTreeSet::from_iter(lines.into_iter().map(instruction));
        let lines = Vec::from_iter(lines.difference(&own).copied());
        assert!(
            !lines
                .iter()
                .any(|it| it.contains(".long") || it.contains("unknown")),
            "{name} {engine:?}"
        );
        fs::write(&listing, lines.join("\n")).unwrap();
        let mut command = program(&assembler);
        command
            .args(["-triple=amdgcn-amd-amdhsa", "-filetype=null", "-mcpu", arch])
            .arg(&listing)
            .run()
            .succeeds();
        decoded += lines.len();
    }
    assert!(decoded > 10_000, "{decoded}");
}

#[test]
fn a_kernel_that_gets_no_probes_goes_to_the_cpu_engine_and_says_so() {
    let Some((file, ())) =
        shared("isa/corpus/opencl/reduce.gfx90a.hsaco").zip(crate::suite::isa::llvm())
    else {
        return;
    };
    let run = check(
        &file,
        "reduce_race_raw",
        "--workgroup-size=256 --args buf,buf,3 --engine sampled",
    );
    run.exits(1)
        .prints("cpu in place of sampled, since the probes are for gfx942");
}

#[test]
fn a_seeded_barrier_is_found_and_what_only_the_cpu_can_do_is_refused() {
    let Some((file, ())) =
        shared("isa/corpus/opencl/reduce.gfx1201.hsaco").zip(crate::suite::isa::llvm())
    else {
        return;
    };
    for engine in ["record-replay", "inline-shadow"] {
        let flags =
            format!("--workgroup-size=256 --workgroups 2 --args buf:iota,buf,3 --engine {engine}");
        report(&file, "reduce_ok", &flags, "clean");
        let faulty = report(
            &file,
            "reduce_ok",
            &format!("{flags} --drop-barrier 1"),
            "race",
        );
        assert_eq!(each(&faulty["races"], "missing")[0], "barrier");
        check(&file, "reduce_ok", &format!("{flags} --drop-barrier each"))
            .exits(2)
            .says("only the CPU engine");
    }
}

#[test]
fn a_flag_in_lds_orders_accesses_for_record_replay_and_leaves_the_shadow_in_doubt() {
    let folder = scratch();
    let file = folder.path().join("messages.hsaco");
    for arch in TARGETS {
        if compile(&source("messages.c"), arch, "-O2", &file).is_none() {
            return;
        }
        let flags = |engine| format!("--workgroups 1 --dynamic-lds 0 --args buf --engine {engine}");
        report(&file, "through_lds", &flags("record-replay"), "clean");
        let doubt = report(&file, "through_lds", &flags("inline-shadow"), "incomplete");
        assert_eq!(
            each(&doubt["incomplete"], "kind"),
            ["doubtful_race"],
            "{arch}"
        );
        report(&file, "through_lds", &flags("supercollider"), "incomplete");
    }
}

#[test]
fn no_engine_takes_the_first_try_of_a_swap_loop_for_a_race() {
    let folder = scratch();
    let file = folder.path().join("messages.hsaco");
    for arch in ["gfx942", "gfx1201"] {
        if compile(&source("messages.c"), arch, "-O2", &file).is_none() {
            return;
        }
        for engine in Engine::NAMES {
            let flags = format!("--workgroups 1 --dynamic-lds 0 --args buf:iota --engine {engine}");
            let run = check(&file, "swap_loop", &flags);
            assert!(
                matches!(run.status.code(), Some(0 | 3)),
                "{arch} {}",
                run.stdout
            );
        }
    }
}
