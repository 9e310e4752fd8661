//! An LLVM that is absent, too old or crashing costs no more than it must.

use std::path::{Path, PathBuf};

use super::{assembled, columns, kernel, write};
use crate::support::{Run, Runnable, installed, program, rocpmc, scratch};

/// Decodes every word as `v_nop`, but crashes on `s_barrier` and does not know `s_endpgm`.
const FRAIL_LLVM: &str = r#"
#include <signal.h>
#include <stdlib.h>
#include <string.h>
void LLVMInitializeAMDGPUTargetInfo(void) {}
void LLVMInitializeAMDGPUTargetMC(void) {}
void LLVMInitializeAMDGPUDisassembler(void) {}
void *LLVMCreateDisasmCPUFeatures(void) { if (getenv("TOO_OLD")) abort(); return ""; }
size_t LLVMDisasmInstruction(void *c, const unsigned *code, long n, long pc, char *out) {
  if (*code == 0xbf8a0000) raise(SIGSEGV);
  strcpy(out, "\tv_nop");
  return *code == 0xbf810000 ? 0 : 4;
}
"#;

/// The library and a code object, in a folder laid out as ROCm's is.
fn frail_rocm(folder: &Path) -> Option<(PathBuf, PathBuf)> {
    let object = assembled(
        folder,
        "k.o",
        &kernel("k", "s_nop 1\ns_barrier\ns_nop 2\ns_nop 1", 0),
    )?;
    let (source, library) = (
        write(folder, "lib/frail.c", FRAIL_LLVM),
        folder.join("lib/libLLVM.so.1"),
    );
    program(installed(&["cc"])?)
        .args(["-shared", "-fPIC", "-o"])
        .arg(&library)
        .arg(source)
        .run()
        .succeeds();
    Some((library, object))
}

fn inventory(object: &Path, variables: &[(&str, &Path)]) -> Run {
    rocpmc(["isa", "--format", "csv"])
        .arg(object)
        .env_remove("ROCPMC_LLVM")
        .envs(variables.iter().copied())
        .run()
}

#[test]
fn a_frail_llvm_is_survived() {
    let folder = scratch();
    let Some((library, object)) = frail_rocm(folder.path()) else {
        return;
    };
    let keys = ["instructions", "valu", "unknown", "barrier"];
    let crashing = inventory(&object, &[("ROCPMC_LLVM", &library)]).succeeds();
    assert_eq!(
        columns(
            &crashing.says("2 instructions counted as unknown").csv(),
            &keys
        ),
        ["5 3 2 0"]
    );

    let too_old = ("TOO_OLD", Path::new("1"));
    inventory(&object, &[("ROCPMC_LLVM", &library), too_old])
        .exits(2)
        .says("libLLVM.so.1: too old");

    // As ROCm's own, it gives way to the system's, whether it aborts or only knows less.
    let rocm = ("ROCM_PATH", folder.path());
    for variables in [&[rocm][..], &[rocm, too_old]] {
        assert_eq!(
            columns(&inventory(&object, variables).succeeds().csv(), &keys),
            ["5 0 0 1"]
        );
    }
}

#[test]
fn without_llvm_the_error_says_what_to_install() {
    let folder = scratch();
    let Some(object) = assembled(folder.path(), "k.o", &kernel("k", "", 0)) else {
        return;
    };
    let run = inventory(&object, &[("ROCPMC_LLVM", Path::new("/absent/libLLVM.so"))]);
    run.exits(2)
        .says("apt install libllvm22")
        .says("/absent/libLLVM.so");
}
