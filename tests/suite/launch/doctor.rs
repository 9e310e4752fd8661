//! `rocpmc doctor`, on made-up machines.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use super::rig::Rig;
use crate::support::{CsvRow, Runnable};

pub fn add_gpu(rig: &Rig, position: u32, gfx_target_version: u32) {
    let minor = 128 + position;
    let node = format!("root/sys/class/kfd/kfd/topology/nodes/{}", position + 1);
    let properties = format!(
        "cpu_cores_count 0\nsimd_count 1216\nsimd_per_cu 4\ngfx_target_version {gfx_target_version}\ndrm_render_minor {minor}\n"
    );
    rig.write(&format!("{node}/properties"), &properties);
    rig.write(&format!("root/dev/dri/renderD{minor}"), "");
    set(rig, position, "power_dpm_force_performance_level", "auto");
}

fn set(rig: &Rig, position: u32, name: &str, value: &str) {
    let minor = 128 + position;
    rig.write(
        &format!("root/sys/class/drm/renderD{minor}/device/{name}"),
        &format!("{value}\n"),
    );
}

fn add_sdk(rig: &Rig, folder: &str, version: &str) {
    let file = format!("librocprofiler-sdk.so.{version}");
    rig.write(&format!("{folder}/{file}"), "");
    symlink(file, rig.path(&format!("{folder}/librocprofiler-sdk.so"))).unwrap();
}

fn healthy() -> Rig {
    let rig = Rig::new();
    rig.write("root/sys/module/amdgpu/version", "6.12.12\n");
    rig.write("root/dev/kfd", "");
    add_gpu(&rig, 0, 90402);
    add_sdk(&rig, "root/opt/rocm/lib", "1.0.0");
    rig.write("root/opt/rocm/lib/libhsa-runtime64.so.1", "");
    rig
}

fn doctor(rig: &Rig, flags: &str) -> Command {
    let mut command = rig.rocpmc(&format!("doctor {flags}"));
    for variable in [
        "PATH",
        "HOME",
        "LD_LIBRARY_PATH",
        "ROCM_PATH",
        "VIRTUAL_ENV",
        "CONDA_PREFIX",
        "PYTHONPATH",
    ] {
        command.env_remove(variable);
    }
    command
}

/// The one check that is not `ok`.
#[track_caller]
fn complaint(command: &mut Command, check: &str, status: &str) -> CsvRow {
    let run = command
        .args(["--format", "csv"])
        .run()
        .exits(i32::from(status == "failed"));
    let mut rows: Vec<CsvRow> = run
        .csv()
        .into_iter()
        .filter(|row| row["status"] != "ok")
        .collect();
    assert_eq!(rows.len(), 1, "{rows:?}");
    assert_eq!([&rows[0]["check"], &rows[0]["status"]], [check, status]);
    rows.remove(0)
}

#[test]
fn a_healthy_machine_passes_in_every_format() {
    let rig = healthy();
    let text = doctor(&rig, "").run().succeeds();
    text.prints("amdgpu 6.12.12")
        .prints("1 x gfx942")
        .prints("version 1.0.0")
        .prints("can be profiled");
    let json = doctor(&rig, "--format json").run().succeeds().json();
    let checks = json.as_array().unwrap();
    assert_eq!(checks.len(), 11);
    assert!(
        checks
            .iter()
            .all(|check| check["status"] == "ok" && check["remedy"].is_null())
    );
}

#[test]
fn a_bare_machine_gets_a_remedy_for_each_failure() {
    let rows = doctor(&Rig::new(), "--format csv").run().exits(1).csv();
    let failed: Vec<&CsvRow> = rows
        .iter()
        .filter(|row| row["status"] == "failed")
        .collect();
    assert!(
        failed
            .iter()
            .map(|row| row["check"].as_str())
            .eq(["driver", "gpus", "kfd", "sdk"])
    );
    assert!(failed.iter().all(|row| !row["remedy"].is_empty()));
}

#[test]
fn missing_device_files_point_to_the_container() {
    for (file, check) in [
        ("root/dev/kfd", "kfd"),
        ("root/dev/dri/renderD128", "render_nodes"),
    ] {
        let rig = healthy();
        fs::remove_file(rig.path(file)).unwrap();
        assert!(complaint(&mut doctor(&rig, ""), check, "failed")["remedy"].contains("--device"));
    }
    let rig = healthy();
    add_gpu(&rig, 1, 90402);
    fs::remove_file(rig.path("root/dev/dri/renderD129")).unwrap();
    assert!(
        complaint(&mut doctor(&rig, ""), "render_nodes", "warning")["detail"].contains("1 of 2")
    );
}

#[test]
fn an_sdk_is_judged_by_the_copy_that_would_be_loaded() {
    let rig = healthy();
    add_sdk(&rig, "old/lib", "0.4.0");
    let found = complaint(
        doctor(&rig, "").env("LD_LIBRARY_PATH", rig.path("old/lib")),
        "sdk",
        "failed",
    );
    assert!(found["detail"].contains("0.4.0") && found["remedy"].contains("ROCm 6.3"));
    fs::remove_file(rig.path("root/opt/rocm/lib/librocprofiler-sdk.so")).unwrap();
    assert!(!doctor(&rig, "").run().succeeds().stdout.contains("warning"));
}

#[test]
fn of_several_installations_the_highest_number_is_taken() {
    let rig = healthy();
    fs::remove_dir_all(rig.path("root/opt/rocm")).unwrap();
    add_sdk(&rig, "root/opt/rocm-7.2.0/lib", "1.1.0");
    add_sdk(&rig, "root/opt/rocm-7.14.0/lib", "1.3.2");
    doctor(&rig, "").run().succeeds().prints("version 1.3.2");
}

#[test]
fn a_variable_that_keeps_profilers_out_is_pointed_out() {
    let rig = healthy();
    let mut command = doctor(&rig, "");
    command.env("ROCPROFILER_REGISTER_ENABLED", "0");
    complaint(&mut command, "registration", "warning");
}

#[test]
fn a_second_sdk_in_a_wheel_is_named_beside_the_first() {
    let rig = healthy();
    let copy = "venv/lib/python3.12/site-packages/torch/lib/librocprofiler-sdk.so";
    rig.write(copy, "");
    let found = complaint(
        doctor(&rig, "").env("VIRTUAL_ENV", rig.path("venv")),
        "second_sdk",
        "warning",
    );
    assert!(found["detail"].contains(copy) && found["detail"].contains("opt/rocm/lib"));
}

#[test]
fn a_radeon_at_the_automatic_performance_level_gets_the_command_that_fixes_it() {
    let rig = healthy();
    add_gpu(&rig, 1, 110000);
    let found = complaint(&mut doctor(&rig, ""), "performance_level", "failed");
    assert!(found["remedy"].contains(
        "echo profile_standard | sudo tee /sys/class/drm/renderD129/device/power_dpm_force_performance_level`"
    ));
    for level in ["high", "low", "manual"] {
        set(&rig, 1, "power_dpm_force_performance_level", level);
        let found = complaint(&mut doctor(&rig, ""), "performance_level", "failed");
        assert!(found["detail"].contains(level));
    }
    set(
        &rig,
        1,
        "power_dpm_force_performance_level",
        "profile_standard",
    );
    doctor(&rig, "").run().succeeds();
}

#[test]
fn partitions_and_unknown_gpus_are_pointed_out() {
    let rig = healthy();
    set(&rig, 0, "current_compute_partition", "CPX");
    set(&rig, 0, "current_memory_partition", "NPS4");
    assert!(
        complaint(&mut doctor(&rig, ""), "partition", "warning")["detail"].contains("CPX/NPS4")
    );
    let rig = healthy();
    add_gpu(&rig, 0, 80003);
    assert!(complaint(&mut doctor(&rig, ""), "gpus", "failed")["detail"].contains("gfx803"));
}

#[test]
fn an_unusable_cache_folder_fails() {
    let rig = healthy();
    let found = complaint(
        doctor(&rig, "").env("ROCPMC_CACHE_DIR", "/proc/none"),
        "cache",
        "failed",
    );
    assert!(found["detail"].contains("/proc/none") && found["remedy"].contains("ROCPMC_CACHE_DIR"));
}
