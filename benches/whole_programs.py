"""HIP programs under `rocpmc emulate`, beside the same product in plain C.

usage: whole_programs.py ROCPMC

It needs hipcc on PATH. Both sides have one core, and are timed only while they multiply. Each figure
is the best of a few runs, taken by turns.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import Command, installed, seconds

from emulator import HERE, REPEATS, SIZE, Gemm, timed

KERNELS = {"tiled": "Tiled GEMM", "single": "FP32 MFMA GEMM", "half": "FP16 MFMA GEMM"}


def main() -> None:
    rocpmc = Path(sys.argv[1])
    with tempfile.TemporaryDirectory() as name:
        peers, program = Gemm(rocpmc, Path(name)), Path(name, "gemm")
        flags = ["-O3", "-std=c++17", "--offload-arch=gfx942"]
        subprocess.run([installed("hipcc"), *flags, HERE / "gemm.hip", "-o", program], check=True)
        emulated: Command = [rocpmc, "emulate", "--", program]
        start = min(timed([*emulated, "tiled", "16"], {})[0] for _ in range(REPEATS))
        print(f"A program with two small launches | {seconds(start)}")
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        rounds = [
            {kernel: float(timed([*emulated, kernel, str(SIZE)], {})[1]) for kernel in KERNELS}
            | {"c": peers.peer("c", SIZE, "c")}
            for _ in range(REPEATS)
        ]
    best = {key: min(times[key] for times in rounds) for key in rounds[0]}
    for kernel, title in KERNELS.items():
        both = f"{seconds(best[kernel])} and {seconds(best['c'])}"
        print(
            f"{title} of size {SIZE:,} | {best[kernel] / best['c']:.1f} times the time of C ({both})"
        )


if __name__ == "__main__":
    main()
