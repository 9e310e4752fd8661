"""The emulator on a tiled GEMM, beside plain C, PoCL and Oclgrind, and beside an older rocpmc.

usage: emulator.py ROCPMC [--older ROCPMC --corpus DIR]

The peers are timed only while they multiply. rocpmc is timed as a process, less the time that it takes
for one workgroup. Each figure is the best of a few runs, taken by turns. Every tool is credited with
the wave instructions of the gfx942 code.
"""

import argparse
import array
import json
import os
import random
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from measure import Command, Row, installed, row

HERE = Path(__file__).resolve().parent
SIZE, OCLGRIND_SIZE = 1024, 128
REPEATS = 5
ONE_CORE = {"RAYON_NUM_THREADS": "1", "POCL_MAX_PTHREAD_COUNT": "1", "OCLGRIND_NUM_THREADS": "1"}
TWO_CORES = {"RAYON_NUM_THREADS": "2"}
LONG_STEPS = 1_500_000
# The corpus's kernels that loop, with the number of the argument that says how often.
ROUNDS = {
    "reduce_ok": 2,
    "matmul_ok": 4,
    "double_buffer_ok": 2,
    "stencil_ok": 2,
    "histogram_ok": 2,
    "spill_ok": 2,
    "scalar_spill_ok": 2,
    "call_ok": 1,
    "block_sum_ok": 2,
    "tile_ok": 3,
    "direct_ok": 2,
}


def timed(command: Command, env: Mapping[str, str]) -> tuple[float, str]:
    start = time.perf_counter()
    done = subprocess.run(
        command, env={**os.environ, **env}, capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        raise SystemExit(f"{command} ended with {done.returncode}:\n{done.stdout}{done.stderr}")
    return time.perf_counter() - start, done.stdout


def steps_in(printed: str) -> int:
    return int(re.findall(r"([\d,]+) steps", printed)[0].replace(",", ""))


class Gemm:
    def __init__(self, rocpmc: Path, folder: Path) -> None:
        self.rocpmc, self.folder = rocpmc, folder
        clang = installed("clang-22")
        device = [
            "--target=amdgcn-amd-amdhsa",
            "-mcpu=gfx942",
            "-nogpulib",
            "-cl-no-stdinc",
            "-O3",
            "-w",
        ]
        subprocess.run([clang, *device, HERE / "gemm.cl", "-o", folder / "gemm.hsaco"], check=True)
        host = ["-O3", "-mavx2", "-mfma", str(HERE / "gemm_peers.c"), "-lOpenCL"]
        subprocess.run([clang, *host, "-o", folder / "peers"], check=True)
        # Small whole numbers, so that all tools must get the same bits.
        numbers = random.Random(0)
        for name in "ab":
            values = array.array("f", numbers.choices(range(-8, 9), k=SIZE * SIZE))
            (folder / name).write_bytes(values.tobytes())

    def ours(
        self, command: str, size: int, env: Mapping[str, str], saved: str = ""
    ) -> tuple[float, int]:
        """The seconds and the steps."""
        args = f"buf:@{self.folder}/a,buf:@{self.folder}/b,buf/{4 * size * size},{size}"
        launch = [
            "--workgroup-size=16,16",
            f"--workgroups={size // 16},{size // 16}",
            "--args",
            args,
        ]
        saving = [f"--save=3={self.folder / saved}"] if saved else []
        seconds, printed = timed(
            [self.rocpmc, command, self.folder / "gemm.hsaco", *launch, *saving], env
        )
        return seconds, steps_in(printed)

    def peer(self, how: str, size: int, saved: str, wrapper: Command = ()) -> float:
        files = [HERE / "gemm.cl", *(self.folder / name for name in ("a", "b", saved))]
        return float(timed([*wrapper, self.folder / "peers", how, str(size), *files], ONE_CORE)[1])


def gemm_rows(rocpmc: Path) -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        gemm = Gemm(rocpmc, Path(folder))
        steps, few = (gemm.ours("run", size, TWO_CORES)[1] for size in (SIZE, OCLGRIND_SIZE))
        oclgrind = [installed("oclgrind"), "--data-races"]
        portable = {**ONE_CORE, "ROCPMC_VECTORS": "portable"}
        start = min(gemm.ours("run", 16, ONE_CORE)[0] for _ in range(REPEATS))

        def own(command: str, env: Mapping[str, str], saved: str = "") -> float:
            return steps / (gemm.ours(command, SIZE, env, saved)[0] - start)

        runs: dict[str, Callable[[], float]] = {
            "c": lambda: steps / gemm.peer("c", SIZE, "c"),
            "pocl": lambda: steps / gemm.peer("opencl", SIZE, "pocl"),
            "oclgrind": lambda: few / gemm.peer("opencl", OCLGRIND_SIZE, "small", oclgrind),
            "run": lambda: own("run", ONE_CORE, "run"),
            "run twice": lambda: own("run", TWO_CORES),
            "check": lambda: own("check", ONE_CORE),
            "check twice": lambda: own("check", TWO_CORES),
        }
        rounds = [{name: run() for name, run in runs.items()} for _ in range(REPEATS)]
        rate = {name: max(rates[name] for rates in rounds) / 1e6 for name in runs}
        rate["avx2"] = own("run", {**ONE_CORE, "ROCPMC_VECTORS": "avx2"}, "avx2") / 1e6
        rate["portable"] = own("run", portable, "portable") / 1e6
        if (
            len(
                {
                    Path(folder, name).read_bytes()
                    for name in ("c", "pocl", "run", "avx2", "portable")
                }
            )
            != 1
        ):
            raise SystemExit("the products differ")

    def beside(work: str, own: str, peer: str, other: str, target: str = "") -> Row:
        rates = f"{rate[own]:.3g} and {rate[other]:.3g} million instructions a second"
        return row(work, peer, target, f"{rate[own] / rate[other]:.3g} times its speed ({rates})")

    return [
        beside(f"Tiled GEMM of size {SIZE:,}, one core", "run", "PoCL", "pocl", "1.3 times"),
        beside("The same", "run", "the same loops in C", "c"),
        beside("The same with AVX2", "avx2", "PoCL", "pocl"),
        beside("The same without vector instructions", "portable", "PoCL", "pocl"),
        beside("The same on two cores", "run twice", "one core", "run", "1.7 times"),
        beside(
            "Its race check, one core", "check", "oclgrind --data-races", "oclgrind", "40 times"
        ),
        beside("Its race check on two cores", "check twice", "one core", "check", "1.7 times"),
    ]


def long_launch(launch: Mapping[str, Any], corpus: Path, factor: int) -> Command:
    """One workgroup, whose loop runs `factor` times as often."""
    args, place = list(launch["args"]), ROUNDS[launch["kernel"]]
    args[place] = str(int(args[place]) * factor)
    size = ",".join(map(str, launch["workgroup_size"]))
    flags = [
        f"--kernel={launch['kernel']}",
        f"--workgroup-size={size}",
        "--workgroups=1",
        "--dynamic-lds=0",
    ]
    return [corpus / launch["file"], *flags, "--max-steps=9000000", "--args", ",".join(args)]


def corpus_rows(rocpmc: Path, older: Path, corpus: Path) -> list[Row]:
    """From each time, that of the kernel's short launch is taken off."""
    launches = json.loads((corpus / "launches.json").read_text())
    ratios: dict[str, list[float]] = {"run": [], "check": []}
    for kernel in ROUNDS:
        launch = next(
            each for each in launches if (each["kernel"], each["arch"]) == (kernel, "gfx942")
        )
        steps = steps_in(timed([rocpmc, "run", *long_launch(launch, corpus, 10)], ONE_CORE)[1])
        both = [long_launch(launch, corpus, factor) for factor in (LONG_STEPS * 10 // steps, 1)]
        theirs = difference([older, "check"], *both)
        for command, all_ratios in ratios.items():
            all_ratios.append(theirs / difference([rocpmc, command], *both))

    def spread(values: list[float]) -> str:
        return f"{statistics.geometric_mean(values):.0f} times its speed (from {min(values):.0f} to {max(values):.0f})"

    work = f"of {len(ROUNDS)} long corpus launches, geometric mean"
    return [
        row(f"Emulation {work}", "the older check", "20 times", spread(ratios["run"])),
        row(f"Race check {work}", "the older check", "", spread(ratios["check"])),
    ]


def difference(command: Command, long: Command, short: Command) -> float:
    best = [
        min(timed([*command, *flags], ONE_CORE)[0] for _ in range(REPEATS))
        for flags in (long, short)
    ]
    return best[0] - best[1]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("rocpmc", type=Path)
    parser.add_argument("--older", type=Path, help="a rocpmc to compare with on the corpus")
    parser.add_argument("--corpus", type=Path, help="a folder with launches.json")
    args = parser.parse_args()
    if args.older and args.corpus:
        rows = corpus_rows(args.rocpmc, args.older, args.corpus)
    else:
        rows = gemm_rows(args.rocpmc)
    for result in rows:
        print(" | ".join(value for value in result.values() if value))


if __name__ == "__main__":
    main()
