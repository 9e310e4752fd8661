"""`rocpmc check` beside Oclgrind on the corpus, and a survey of a HIP library's kernels.

usage: race_check.py ROCPMC [--corpus DIR] [--library FILE]

Both programs are timed as whole processes, by turns, on one workgroup of each launch. Oclgrind
starts from the OpenCL source and rocpmc from its gfx942 code. The survey checks every gfx90a kernel
of a library such as Debian's librocsparse0, with nothing but guesses.
"""

import argparse
import csv
import json
import random
import re
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

from measure import installed

BENCH_ARCH = "gfx942"
SURVEY_ARCH = "gfx90a:xnack-"
SURVEY_STEPS = 30_000  # Keeps the survey short: some kernels spin until another workgroup is done.
BUFFER_WORDS = 16384
REPEATS = 3
VERDICT_STATUSES = (0, 1, 3)

Launch = dict[str, Any]


def oclgrind_argument(value: str, declared: str, launch: Launch) -> str:
    buffer = f"<size={4 * BUFFER_WORDS} uint"
    if "local " in declared:
        return f"<size={launch['dynamic_lds']}>"
    if value == "buf":
        return f"{buffer} fill=0>"
    if value == "buf:iota":
        return f"{buffer} range=0:1:{BUFFER_WORDS - 1}>"
    if value == "buf:random":
        bits = random.Random(0).getrandbits
        return f"{buffer}> " + " ".join(str(bits(32)) for _ in range(BUFFER_WORDS))
    return f"<size={8 if re.search('long|double', declared) else 4}> {value}"


def oclgrind_command(source: Path, launch: Launch, folder: Path) -> list[str]:
    preprocess = [installed("clang-22", "clang"), "-E", "-P", "-cl-no-stdinc", str(source)]
    expanded = subprocess.check_output(preprocess, text=True)
    signature = re.search(rf"void {launch['kernel']}\((.*?)\)", expanded, re.DOTALL)
    if signature is None:
        raise SystemExit(f"{source} has no kernel {launch['kernel']}")
    size = " ".join(map(str, launch["workgroup_size"]))
    arguments = zip(launch["args"], signature[1].split(","), strict=True)
    lines = [source.name, launch["kernel"], size, size]
    lines += [oclgrind_argument(value, declared, launch) for value, declared in arguments]
    description = folder / "launch.sim"
    description.write_text("\n".join(lines) + "\n")
    return [
        installed("oclgrind-kernel"),
        "--data-races",
        "--build-options",
        "-I.",
        str(description),
    ]


def rocpmc_command(rocpmc: Path, corpus: Path, launch: Launch) -> list[str]:
    return [
        *(str(rocpmc), "check", str(corpus / launch["file"]), "--kernel", launch["kernel"]),
        *("--workgroup-size", ",".join(map(str, launch["workgroup_size"])), "--workgroups", "1"),
        *("--dynamic-lds", str(launch["dynamic_lds"]), "--args", ",".join(launch["args"])),
    ]


def seconds(command: list[str], folder: Path, statuses: tuple[int, ...]) -> float:
    start = time.perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode not in statuses:
        raise SystemExit(f"{' '.join(command)} ended with {done.returncode}:\n{done.stderr}")
    return time.perf_counter() - start


def run(rocpmc: Path, corpus: Path) -> list[dict[str, str]]:
    """Times each distinct OpenCL launch of the corpus, as the best of a few runs."""
    rocpmc, corpus = rocpmc.resolve(), corpus.resolve()
    listed: list[Launch] = json.loads((corpus / "launches.json").read_text())
    launches = [x for x in listed if x["file"].startswith("opencl/") and x["arch"] == BENCH_ARCH]
    ours: list[float] = []
    theirs: list[float] = []
    with tempfile.TemporaryDirectory() as folder:
        for launch in launches:
            source = corpus / "src" / (Path(launch["file"]).name.split(".")[0] + ".cl")
            peer = oclgrind_command(source, launch, Path(folder))
            own = rocpmc_command(rocpmc, corpus, launch)
            rounds = [
                (seconds(own, source.parent, (0, 1)), seconds(peer, source.parent, (0,)))
                for _ in range(REPEATS)
            ]
            ours.append(min(first for first, _ in rounds))
            theirs.append(min(second for _, second in rounds))
    own_median, peer_median = statistics.median(ours), statistics.median(theirs)
    return [
        {
            "work": f"Race check of one workgroup, median of {len(launches)} OpenCL launches",
            "beside": "oclgrind-kernel --data-races",
            "target": "less time",
            "measured": f"{own_median / peer_median:.2f} of its time "
            f"({1000 * own_median:.0f} ms and {1000 * peer_median:.0f} ms)",
        }
    ]


def survey(rocpmc: Path, library: Path) -> list[dict[str, str]]:
    """Counts the verdicts of the library's kernels that have LDS instructions."""
    command = [str(rocpmc), "check", str(library), "--arch", SURVEY_ARCH, "--format", "csv"]
    command += ["--max-steps", str(SURVEY_STEPS)]
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    elapsed = time.perf_counter() - start
    if done.returncode not in VERDICT_STATUSES:
        raise SystemExit(f"rocpmc ended with {done.returncode}:\n{done.stderr}")
    kernels = list(csv.DictReader(done.stdout.splitlines()))
    with_lds = [row for row in kernels if row["lds_sites"] != "0"]
    decided = [row for row in with_lds if row["verdict"] != "incomplete"]
    causes = Counter(row["incomplete"] for row in with_lds if row["verdict"] == "incomplete")

    def share(work: str, count: int, target: str = "") -> dict[str, str]:
        measured = f"{count:,} of {len(with_lds):,} ({count / max(len(with_lds), 1):.0%})"
        return {"work": work, "beside": "", "target": target, "measured": measured}

    everything = f"Race check of all {len(kernels):,} {SURVEY_ARCH} kernels, with guessed launches"
    return [
        {
            "work": everything,
            "beside": "",
            "target": "no panic, no hang",
            "measured": f"{elapsed:.0f} s",
        },
        share("Kernels with LDS instructions that reach a verdict", len(decided), "half"),
        share(
            "... having run an LDS instruction",
            sum(row["lds_sites_executed"] != "0" for row in decided),
        ),
        share(
            "... having run all of them",
            sum(row["lds_sites_executed"] == row["lds_sites"] for row in decided),
        ),
        share("... with a race", sum(row["verdict"] == "race" for row in decided)),
        *(share(f"Incomplete: {cause}", count) for cause, count in causes.most_common()),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("rocpmc", type=Path)
    parser.add_argument("--corpus", type=Path, help="a folder with launches.json")
    parser.add_argument("--library", type=Path, help="a library with gfx90a code")
    args = parser.parse_args()
    if not (args.corpus or args.library):
        parser.error("give --corpus, --library or both")
    rows = run(args.rocpmc, args.corpus) if args.corpus else []
    rows += survey(args.rocpmc, args.library) if args.library else []
    for row in rows:
        print(" | ".join(value for value in row.values() if value))


if __name__ == "__main__":
    main()
