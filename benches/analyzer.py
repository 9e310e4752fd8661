"""`rocpmc analyze` beside rocprof-compute and DuckDB, and beside itself at ten times the size."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from measure import Command, Cost, Row, folder_bytes, installed, measure, median_of, row, seconds

KERNELS = 20
MODEL_KERNELS = ["stream_copy", "gemm_mfma", "transpose", "fma_chain"]
PEER = "rocprof-compute"

# Prints its own time, so that starting Python does not count against DuckDB.
DUCKDB_SCAN = """
import sys, time, duckdb
source = "read_parquet($files, union_by_name = true, hive_partitioning = false)"
files = {"files": sys.argv[1] + "/counters/**/*.parquet"}
names = [c[0] for c in duckdb.execute(f"describe from {source}", files).fetchall()]
parts = [
    f'{f}(list_{f}("{n}"))' if n.endswith("_instances") else f'{f}("{n}")'
    for n in names if n[0].isupper()
    for f in ("sum", "min", "max")
]
duckdb.execute("set enable_progress_bar = false")
start = time.perf_counter()
duckdb.execute(f"select kernel_name, {', '.join(parts)} from {source} group by 1", files).fetchall()
print(time.perf_counter() - start)
"""
DUCKDB_JSON = """
import sys, time, duckdb
duckdb.execute("set enable_progress_bar = false")
start = time.perf_counter()
duckdb.execute(
    '''select d.dispatch_info.kernel_id, count(*), sum(d.end_timestamp - d.start_timestamp) from (
        select unnest("rocprofiler-sdk-tool"[1].buffer_records.kernel_dispatch) d
        from read_json($file, maximum_object_size = 2000000000)
    ) group by 1''',
    {"file": sys.argv[1]},
).fetchall()
print(time.perf_counter() - start)
"""


@dataclass(frozen=True)
class Inputs:
    """Makes each input once, under `data`."""

    rocpmc: Path
    shared: Path
    data: Path

    def made(self, name: str, command: Command) -> Path:
        """`command` takes the folder that it is to make in place of `{}`."""
        folder, draft = self.data / name, self.data / f"{name}.draft"
        if not folder.exists():
            shutil.rmtree(draft, ignore_errors=True)
            measure([draft if word == "{}" else word for word in command])
            draft.rename(folder)
        return folder

    def csv(self, dispatches: int, recording: str = "vcopy_MI300X") -> Path:
        peer_files = self.shared / "rocprof-compute"
        script: Command = [sys.executable, peer_files / "scale_workload.py"]
        source = peer_files / "recordings" / recording
        return self.made(
            f"{recording}-{dispatches}", [*script, source, str(dispatches), str(KERNELS), "{}"]
        )

    def json(self, size: int) -> Path:
        """A real trace of rocprofv3, whose launches are repeated until it has this many bytes."""
        file = self.data / f"trace-{size}_results.json"
        if not file.exists():
            original = next((self.shared / "recordings/training_json_MI350").glob("*.json"))
            write_repeated(json.loads(original.read_text()), size, file.with_suffix(".draft"))
            file.with_suffix(".draft").rename(file)
        return file

    def parquet(self, source: Path) -> Path:
        export: Command = [self.rocpmc, "export", "-p", source, "-o", "{}"]
        return self.made(f"{source.name}-parquet", export)

    def simulated(self, dispatches: int, kernels: int = KERNELS) -> Path:
        copies = str(kernels // len(MODEL_KERNELS))
        sim = ["sim", "--dispatches", str(dispatches), "--noise", "5"]
        sim += ["--copies", copies, "--kernels", *MODEL_KERNELS]
        profile: Command = [self.rocpmc, "profile", "--mode", "once", "-p", "{}"]
        return self.made(f"sim-{dispatches}-{kernels}", [*profile, "--", self.rocpmc, *sim])

    def analyze(self, folder: Path, *flags: str, repeats: int = 5) -> Cost:
        return median_of([self.rocpmc, "analyze", "-p", folder, *flags], repeats)


def write_repeated(trace: dict[str, Any], size: int, file: Path) -> None:
    records = trace["rocprofiler-sdk-tool"][0]["buffer_records"]
    launches, records["kernel_dispatch"] = records["kernel_dispatch"], ["LAUNCHES"]
    head, tail = json.dumps(trace, separators=(",", ":")).split('"LAUNCHES"')
    span_ns = launches[-1]["end_timestamp"] - launches[0]["start_timestamp"] + 1_000_000
    for number, launch in enumerate(launches):
        launch["dispatch_info"]["dispatch_id"] = number
    with file.open("w") as out:
        out.write(head)
        while out.tell() < size:
            for launch in launches:
                launch["start_timestamp"] += span_ns
                launch["end_timestamp"] += span_ns
                launch["dispatch_info"]["dispatch_id"] += len(launches)
            comma = "," if out.tell() > len(head) else ""
            out.write(comma + json.dumps(launches, separators=(",", ":"))[1:-1])
        out.write(tail)


def faster(ours: Cost, theirs: Cost | None) -> str:
    own = f"{seconds(ours.wall_s)}, {ours.peak_mb:.0f} MB"
    if theirs is None:
        return f"{own}; skipped the peer, since ROCPMC_BENCH_PEER is not set"
    peer = f"{seconds(theirs.wall_s)}, {theirs.peak_mb:,.0f} MB"
    return f"{theirs.wall_s / ours.wall_s:,.0f} times ({own}, against {peer})"


def beside_peer(inputs: Inputs, peer: Path | None) -> Iterator[Row]:
    def theirs(folder: Path, *flags: str) -> Cost | None:
        return measure([peer, "analyze", "-p", folder, *flags]) if peer else None

    small = inputs.csv(1_000)
    measured = faster(inputs.analyze(small), (peer_full := theirs(small)))
    work = "Full report, 1,000 dispatches, the peer's CSV"
    yield row(work, PEER, "200 times faster", measured)
    measured = faster(inputs.analyze(small, "--tables", "all"), peer_full)
    yield row("The same with the tables of all 20 kernels", PEER, "", measured)

    for dispatches, memory, times in [(100_000, ", at most 300 MB", "1,000"), (10_000, "", "300")]:
        folder = inputs.csv(dispatches)
        ours = [inputs.analyze(f, "-b", "2") for f in (folder, inputs.parquet(folder))]
        peer_cost = theirs(folder, "-b", "2")
        work = f"`-b 2`, {dispatches:,} dispatches, the peer's CSV"
        yield row(work, PEER, f"40 times faster{memory}", faster(ours[0], peer_cost))
        work, target = "The same from our Parquet", f"{times} times faster"
        yield row(work, f"{PEER} on its CSV", target, faster(ours[1], peer_cost))

    listing = theirs(small, "--list-metrics", "gfx942")
    for words in ("--help", "list-metrics gfx942", "plan --arch gfx942"):
        measured = faster(median_of([inputs.rocpmc, *words.split()], 9), listing)
        yield row(f"`{words}`", f"{PEER} `--list-metrics`", "50 times faster", measured)


def beside_duckdb(inputs: Inputs) -> Iterator[Row]:
    million = inputs.simulated(1_000_000)
    ours = inputs.analyze(million, repeats=3)
    measured = f"{seconds(ours.wall_s)}, {ours.peak_mb:.0f} MB"
    if importlib.util.find_spec("duckdb") is None:
        measured += "; skipped DuckDB, since its Python module is not installed"
    else:
        scan: Command = [sys.executable, "-c", DUCKDB_SCAN, million]
        theirs = min(float(subprocess.check_output(scan)) for _ in range(2))
        ratio = ours.wall_s / theirs
        measured = f"{ratio:.2f} times ({measured}, against {seconds(theirs)})"
    yield row(
        "Full report, 1,000,000 dispatches, our Parquet",
        "DuckDB: sum, min and max of the same columns by kernel",
        "at most 1.5 times its time, at most 500 MB",
        measured,
    )

    tenth = inputs.simulated(100_000)
    base = inputs.analyze(tenth, repeats=3)
    wider = inputs.analyze(inputs.simulated(100_000, 10 * KERNELS), repeats=3)
    for what, cost in [("dispatches", ours), ("kernels", wider)]:
        times = f"{seconds(cost.wall_s)} against {seconds(base.wall_s)}"
        yield row(
            f"Ten times the {what}",
            "ourselves, 100,000 dispatches of 20 kernels",
            "at most 11 times the time",
            f"{cost.wall_s / base.wall_s:.1f} times ({times})",
        )

    page = inputs.data / "million.html"
    inputs.analyze(million, "-o", str(page), repeats=1)
    size = f"{page.stat().st_size / 1e6:.1f} MB"
    yield row("HTML report of 1,000,000 dispatches", "", "under 5 MB", size)
    browser = [installed("chromium", "google-chrome"), "--headless", "--disable-gpu", "--dump-dom"]
    browser += ["--disable-background-networking", f"--user-data-dir={inputs.data / 'browser'}"]
    # Chromium refuses to start as root with its sandbox.
    browser += ["--no-sandbox"] if os.geteuid() == 0 else []
    opened = median_of([*browser, f"{page.resolve().as_uri()}#timeline"])
    work = "Chromium starts and draws that page's timeline"
    yield row(work, "", "under 2 s", seconds(opened.wall_s))


def beside_spark(inputs: Inputs) -> Iterator[Row]:
    measured = "skipped, since the Python module pyspark is not installed"
    if importlib.util.find_spec("pyspark"):
        million, statement = inputs.simulated(1_000_000), inputs.data / "spark.sql"
        export: Command = [inputs.rocpmc, "export", "-p", million, "--sql", "spark"]
        statement.write_bytes(subprocess.check_output(export))
        script = Path(__file__).with_name("spark_queries.py")
        timing: Command = [sys.executable, script, million, statement]
        plain, ours = map(float, subprocess.check_output(timing, stderr=subprocess.DEVNULL).split())
        measured = f"{ours / plain:.1f} times ({seconds(ours)}, against {seconds(plain)})"
    work = "Whole report as SQL on Spark, 1,000,000 dispatches"
    yield row(work, "Spark: sums of the same columns by kernel", "at most 3 times", measured)


def json_beside_duckdb(inputs: Inputs) -> Iterator[Row]:
    file = inputs.json(1_000_000_000)
    ours = inputs.analyze(file, repeats=3)
    measured = f"{seconds(ours.wall_s)}, {ours.peak_mb:.0f} MB"
    if importlib.util.find_spec("duckdb") is None:
        measured += "; skipped DuckDB, since its Python module is not installed"
    else:
        theirs = float(subprocess.check_output([sys.executable, "-c", DUCKDB_JSON, file]))
        measured = f"{theirs / ours.wall_s:.1f} times ({measured}, against {seconds(theirs)})"
    work = "Full report of 1 GB of rocprofv3's JSON"
    yield row(
        work, "DuckDB: `read_json`, and each kernel's time", "faster, at most 300 MB", measured
    )


def size_on_disk(inputs: Inputs) -> Iterator[Row]:
    dispatches = 1_000
    long = inputs.csv(dispatches, "vcopy_MI300X_rocpd")
    theirs = (long / "pmc_perf.csv").stat().st_size / dispatches
    ours = folder_bytes(inputs.parquet(long)) / dispatches
    sizes = f"{ours / 1e3:.1f} kB against {theirs / 1e3:.0f} kB per dispatch"
    yield row(
        "Size on disk, noisy counters",
        "the peer's long CSV",
        "30 times smaller",
        f"{theirs / ours:.0f} times ({sizes})",
    )
