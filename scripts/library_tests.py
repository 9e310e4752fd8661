#!/usr/bin/env python3
"""Runs test programs of AMD's libraries, as Debian builds them, on the emulated GPU.

    scripts/library_tests.py FOLDER [--arch A] [--check|--seed] [PROGRAM[=FILTER] ...]

FOLDER gets the unpacked packages, about 12 GB, and a log for each program. Nothing is installed.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PACKAGES = [
    "librocprim-tests",
    "libhipcub-tests",
    "librocrand1-tests",
    "librocfft0-tests",
    "librocblas5-tests",
    "librocwmma-tests-validate",
    "libhiprtc7",
]
FIRST_TYPE = "*/0.*"
PROGRAMS = {
    "test_device_transform": FIRST_TYPE,
    "test_device_binary_search": "*",
    "test_hipgraph_basic": "*",
    "test_intrinsics": "*",
    "test_warp_sort": "*",
    "test_block_load_store": "*",
    "test_warp_reduce": FIRST_TYPE,
    "test_warp_scan": FIRST_TYPE,
    "test_block_reduce": FIRST_TYPE,
    "test_device_histogram": FIRST_TYPE,
    "test_device_scan": "RocprimDeviceScanTests/0.*",
    "test_hipcub_util_ptx": "*",
    "test_hipcub_block_histogram": "*",
    "test_hipcub_block_scan": FIRST_TYPE,
    "test_hipcub_block_radix_sort": FIRST_TYPE,
    "test_hipcub_single_pass_scan_operators": "*",
    "test_hipcub_device_select": FIRST_TYPE,
    "test_hipcub_grid": "*",
    "test_rocrand_kernel_philox4x32_10": "*",
    "test_rocrand_kernel_xorwow": "*",
    "rocfft-test": "pow2_1D/acc*complex_forward_len_64_double_op_batch_1_*",
    "rocblas-test": "_/gemm.*quick_gemm_small_f??_r_NN_64_64_64_1_*",
    "gemm_PGR0_LB0_MP0_SB_NC_ad_hoc-validate": "*",
}


def unpack(folder: Path) -> None:
    if not (folder / "usr/libexec/rocm").is_dir():
        places = {"STACK_DEBS": str(folder), "STACK_BIN": str(folder)}
        script = ROOT.parent / "shared/sdk/stack/packages.sh"
        subprocess.run([script, *PACKAGES], env=os.environ | places, check=True)


def command(folder: Path, program: str, cases: str) -> list[str]:
    """The packages need a newer C library than the system's may be, and bring their own loader."""
    libraries = folder / "usr/lib/x86_64-linux-gnu"
    found = next(folder.glob(f"usr/libexec/rocm/*/{program}"), None)
    if found is None:
        sys.exit(f"{folder} has no test program {program}")
    search = ":".join(str(libraries / name) for name in ["", "blas", "lapack"])
    data = ["--data", str(next(folder.glob("usr/share/*/data/rocblas_gtest.data")))]
    return [
        "env",
        "ROCPRIM_TEST_RUNS=1",
        f"ROCBLAS_TENSILE_LIBPATH={next(libraries.glob('rocblas/*/library'))}",
        *(str(libraries / "ld-linux-x86-64.so.2"), "--library-path", search),
        *(str(found), f"--gtest_filter={cases}"),
        *(data if program == "rocblas-test" else []),
    ]


def count(pattern: str, log: str) -> int:
    return len(re.findall(pattern, log, re.MULTILINE))


def run(arguments: argparse.Namespace, program: str, cases: str) -> bool:
    folder: Path = arguments.folder.resolve()
    log_file = folder / f"{program}-{arguments.arch}.log"
    report = log_file.with_suffix(".json")
    report.unlink(missing_ok=True)
    check = [arguments.rocpmc, "check", "--format=json", f"--output={report}"]
    check += ["--drop-barrier=each", "--"] if arguments.seed else ["--"]
    words = [arguments.rocpmc, "emulate", "--arch", arguments.arch, "--"]
    words += (check if arguments.check or arguments.seed else []) + command(folder, program, cases)
    start = time.monotonic()
    with log_file.open("wb") as out:
        limited = ["timeout", str(arguments.limit), *words]
        status = subprocess.run(limited, stdout=out, stderr=out, check=False).returncode
    log = log_file.read_text(errors="replace")
    planned = re.search(r"Running (\d+) tests? from", log)
    # A program that stops has no total, and rocBLAS prints nothing else.
    total = re.search(r"\[  PASSED  \] (\d+)", log)
    passed = int(total[1]) if total else count(r"\[       OK \]", log)
    skipped = count(r"\[  SKIPPED \].* ms\)$", log)
    line = f"{program:40} {passed:4} passed and {skipped:3} skipped of {planned[1] if planned else '?':>4}"
    if report.exists():
        found = json.loads(report.read_text())
        verdicts = [kernel["verdict"] for kernel in found["kernels"]]
        line += "".join(f", {verdicts.count(it)} {it}" for it in sorted(set(verdicts)))
        tried = [barrier["without"] for barrier in found["barriers"] if barrier["without"]]
        harmful = [it["verdict"] for it in tried if it["changes_result"]]
        if arguments.seed:
            line += f", {harmful.count('race')} of {len(harmful)} harmful faults found"
    print(f"{line}; status {status}, {time.monotonic() - start:.0f} s", flush=True)
    return status == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("programs", nargs="*", metavar="PROGRAM[=FILTER]")
    parser.add_argument("--arch", default="gfx942")
    parser.add_argument("--check", action="store_true", help="also look for races")
    parser.add_argument("--seed", action="store_true", help="also drop each barrier in turn")
    parser.add_argument("--limit", type=int, default=900, help="seconds for each program")
    parser.add_argument("--rocpmc", default=str(ROOT / "target/release/rocpmc"))
    arguments = parser.parse_intermixed_args()
    unpack(arguments.folder.resolve())
    chosen = [word.partition("=") for word in arguments.programs or PROGRAMS]
    results = [run(arguments, name, cases or PROGRAMS.get(name, "*")) for name, _, cases in chosen]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
