//! Builds the shared libraries that the program embeds, from this same package.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use sha2::{Digest, Sha256};

#[path = "sys/header_check.rs"]
mod header_check;

const PYTHON_HOOKS: &str = "python/hooks/sitecustomize.py";

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    header_check::generate();
    // The nested builds lack this feature, which ends the recursion.
    if env::var_os("CARGO_FEATURE_CLI").is_some() {
        println!("cargo::rerun-if-changed=Cargo.lock");
        embed_feature("tool-library", "TOOL_LIBRARY_SHA256");
        embed_feature("emulated-gpu", "EMULATED_GPU_SHA256");
        embed_feature("simulated-sdk", "SIMULATED_SDK_SHA256");
        embed_guard();
        println!("cargo::rerun-if-changed={PYTHON_HOOKS}");
        export_hash(Path::new(PYTHON_HOOKS), "PYTHON_HOOKS_SHA256");
    }
}

fn embed_guard() {
    println!("cargo::rerun-if-changed=src/profile/guard");
    let built = PathBuf::from(variable("OUT_DIR")).join("guard.so");
    let mut rustc = Command::new(variable("RUSTC"));
    rustc
        .args([
            "src/profile/guard/library.rs",
            "--edition=2024",
            "--crate-type=cdylib",
        ])
        .args(["--cfg=guard_library", "--target", &variable("TARGET")])
        .args(["-Copt-level=s", "-Clto", "-Cpanic=abort", "-Cstrip=symbols"])
        // Symbols are looked up at their first use, by when the process has loaded libdl.
        .arg("-Crelro-level=partial")
        .args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")))
        .arg("-o")
        .arg(&built);
    let status = rustc.status().expect("rustc can be started");
    assert!(status.success(), "the guard's build failed; see above");
    export_hash(&built, "GUARD_SHA256");
}

/// Leaves `FEATURE.so` in `OUT_DIR`, and its hash in the compile-time variable `hash_variable`.
fn embed_feature(feature: &str, hash_variable: &str) {
    let out_dir = PathBuf::from(variable("OUT_DIR"));
    let built = build_library(feature, &nested_target_dir(&out_dir));
    fs::copy(&built, out_dir.join(format!("{feature}.so"))).expect("OUT_DIR is writable");
    export_hash(&built, hash_variable);
    watch_sources(&built.with_extension("d"));
}

fn export_hash(library: &Path, variable: &str) {
    let bytes = fs::read(library).expect("the build leaves its library");
    let hash: String = Sha256::digest(&bytes)
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    println!("cargo::rustc-env={variable}={hash}");
}

/// `OUT_DIR` differs between `build`, `check` and `clippy`. The profile's folder above it lets
/// them share one nested build, in which the libraries share their dependencies.
fn nested_target_dir(out_dir: &Path) -> PathBuf {
    let profile_dir = out_dir
        .ancestors()
        .find(|dir| dir.ends_with("build"))
        .and_then(Path::parent);
    profile_dir.unwrap_or(out_dir).join("embedded")
}

fn build_library(feature: &str, target_dir: &Path) -> PathBuf {
    let (target, profile) = (variable("TARGET"), variable("PROFILE"));
    let mut cargo = Command::new(variable("CARGO"));
    cargo
        .args([
            "rustc",
            "--quiet",
            "--locked",
            "--lib",
            "--crate-type",
            "cdylib",
        ])
        .args([
            "--no-default-features",
            "--features",
            feature,
            "--target",
            &target,
        ])
        .args((profile == "release").then_some("--release"))
        .arg("--target-dir")
        .arg(target_dir)
        // Callbacks and threads outlive any dlclose, so the library must stay mapped.
        .args(["--", "-Cstrip=symbols", "-Clink-arg=-Wl,-z,nodelete"])
        .env("CARGO_BUILD_BUILD_DIR", target_dir)
        .env_remove("RUSTC_WORKSPACE_WRAPPER");
    for (name, _) in env::vars_os() {
        if name.as_encoded_bytes().starts_with(b"CARGO_FEATURE_") {
            cargo.env_remove(name);
        }
    }
    let status = cargo.status().expect("cargo can be started");
    assert!(status.success(), "the {feature} build failed; see above");
    target_dir.join(target).join(profile).join("librocpmc.so")
}

/// Reruns this script when a file named in the nested build's make-style dependency list changes.
fn watch_sources(dependency_file: &Path) {
    let rule = fs::read_to_string(dependency_file).expect("cargo writes a dependency file");
    let sources = rule.split_once(": ").map_or("", |(_, sources)| sources);
    for source in sources.replace("\\ ", "\0").split_whitespace() {
        println!("cargo::rerun-if-changed={}", source.replace('\0', " "));
    }
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"))
}
