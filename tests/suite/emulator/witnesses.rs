//! Results held against programs that others wrote.

use std::ffi::OsStr;

use super::source;
use crate::support::{ROCPMC, Run, Runnable, installed, program, python_with, scratch, shared};

fn script(name: &str, module: &str, argument: impl AsRef<OsStr>) -> Option<Run> {
    crate::suite::isa::llvm()?;
    let (mut python, cache) = (program(python_with(module)?), scratch());
    python.arg("-B").arg(source(name)).arg(ROCPMC).arg(argument);
    Some(python.env("TRITON_HOME", cache.path()).run().succeeds())
}

#[test]
fn opencl_kernels_agree_with_oclgrind() {
    let needs = (shared(""), installed(&["oclgrind-kernel"]), super::clang());
    if let (Some(shared), Some(_), Some(_)) = needs
        && let Some(run) = script("against_oclgrind.py", "numpy", shared)
    {
        run.prints("169 launches agree");
    }
}

#[test]
fn triton_and_iree_kernels_agree_with_numpy() {
    if let Some(run) = shared("").and_then(|shared| script("against_numpy.py", "numpy", shared)) {
        run.prints("attention_2_256_64_f16").prints("tensor_copy");
    }
}

macro_rules! small_types {
    ($($arch:ident uses $instruction:literal,)*) => {$(
        #[test]
        fn $arch() {
            if let Some(run) = python_with("ml_dtypes").and_then(|_| script("small_types.py", "triton", stringify!($arch))) {
                run.prints($instruction);
            }
        }
    )*};
}

small_types! {
    gfx90a uses "v_mfma_f64",
    gfx942 uses "fp8_fp8",
    gfx950 uses "v_mfma_scale",
    gfx1100 uses "v_wmma_i32",
    gfx1201 uses "fp8_fp8",
    gfx1250 uses "v_wmma_scale",
}
