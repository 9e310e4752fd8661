"""Measures rocpmc beside its peers, for the figures of docs/performance.md.

usage: python3 benches/run.py [ROCPMC] [--data DIR] [--only PART...]

A peer that is absent is skipped with a note. These variables name them:
  ROCPMC_BENCH_PEER      the rocprof-compute program, version 3.3
  ROCPMC_BENCH_LIBRARY   a large HIP library, such as Debian's librocsparse.so
  ROCPMC_BENCH_TORCH     a Python that has PyTorch
  STACK_SDK and its companions, as in ../shared/sdk/stack/README.md
"""

import argparse
import os
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

import analyzer
import collector
import isa_library
import operators
import race_check
import samples
from measure import GNU_TIME, Row, row

import emulator

REPOSITORY = Path(__file__).resolve().parent.parent
SHARED = REPOSITORY.parent / "shared"


def named(variable: str) -> Path | None:
    return Path(os.environ[variable]) if os.environ.get(variable) else None


def inventory(rocpmc: Path) -> Iterable[Row]:
    if library := named("ROCPMC_BENCH_LIBRARY"):
        return isa_library.run(rocpmc, library)
    return [row("`isa`", "llvm-objdump", "", "skipped: ROCPMC_BENCH_LIBRARY is not set")]


def races(rocpmc: Path) -> Iterable[Row]:
    if shutil.which("oclgrind-kernel"):
        return race_check.run(rocpmc, SHARED / "isa" / "corpus")
    return [row("`check`", "Oclgrind", "", "skipped: Oclgrind is not installed")]


def emulation(rocpmc: Path) -> Iterable[Row]:
    has_pocl = any(Path("/etc/OpenCL/vendors").glob("pocl*"))
    if has_pocl and shutil.which("oclgrind") and shutil.which("clang-22"):
        return emulator.gemm_rows(rocpmc)
    return [row("`run`", "PoCL", "", "skipped: PoCL, Oclgrind or clang-22 is not installed")]


def parts(rocpmc: Path, data: Path) -> dict[str, Callable[[], Iterable[Row]]]:
    inputs = analyzer.Inputs(rocpmc, SHARED, data)
    tool = collector.Collector(rocpmc, SHARED)
    return {
        "peer": lambda: analyzer.beside_peer(inputs, named("ROCPMC_BENCH_PEER")),
        "duckdb": lambda: analyzer.beside_duckdb(inputs),
        "spark": lambda: analyzer.beside_spark(inputs),
        "json": lambda: analyzer.json_beside_duckdb(inputs),
        "tree": lambda: operators.tree_beside_duckdb(inputs),
        "hooks": lambda: operators.hooks_beside_torch_profiler(inputs, named("ROCPMC_BENCH_TORCH")),
        "samples": lambda: samples.beside_duckdb(inputs),
        "size": lambda: analyzer.size_on_disk(inputs),
        "real-sdk": lambda: collector.on_real_stack(tool),
        "simulated-sdk": lambda: collector.on_simulated_sdk(tool),
        "isa": lambda: inventory(rocpmc),
        "check": lambda: races(rocpmc),
        "emulator": lambda: emulation(rocpmc),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "rocpmc", type=Path, nargs="?", default=REPOSITORY / "target/release/rocpmc"
    )
    parser.add_argument(
        "--data",
        type=Path,
        default=REPOSITORY / "target/bench-data",
        help="keeps the inputs, about 6 GB",
    )
    parser.add_argument("--only", nargs="+", choices=parts(Path(), Path()))
    args = parser.parse_args()
    if not args.rocpmc.is_file():
        parser.error(f"{args.rocpmc} does not exist; run `cargo build --release`")
    if not GNU_TIME.is_file():
        parser.error(f"peak memory is read with {GNU_TIME}; install the package `time`")
    if not SHARED.is_dir():
        parser.error(f"the inputs are made from {SHARED}, which does not exist")
    args.data.mkdir(parents=True, exist_ok=True)
    print("| Work | Beside | Target | Measured |\n|---|---|---|---|")
    for name, part in parts(args.rocpmc.resolve(), args.data.resolve()).items():
        if not args.only or name in args.only:
            for cells in part():
                print(f"| {' | '.join(cells.values())} |", flush=True)


if __name__ == "__main__":
    main()
