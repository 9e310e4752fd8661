"""Running a command once and reading what it cost."""

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

Row = dict[str, str]
Command = Sequence[str | Path]
GNU_TIME = Path("/usr/bin/time")


@dataclass(frozen=True)
class Cost:
    wall_s: float
    cpu_s: float
    peak_mb: float


def installed(*names: str) -> str:
    """The first of these programs that is on PATH."""
    for name in names:
        if found := shutil.which(name):
            return found
    raise SystemExit(f"{names[-1]} is not installed")


def measure(command: Command, env: Mapping[str, str] | None = None) -> Cost:
    """Output goes to a file, as it would for a user who keeps the report."""
    with (
        tempfile.TemporaryFile() as out,
        tempfile.TemporaryFile() as errors,
        tempfile.NamedTemporaryFile("r") as peak_kib,
    ):
        # A child of Python starts with Python's peak memory, so GNU time reads the peak.
        timed: Command = [GNU_TIME, "--format=%M", "--output", peak_kib.name, *command]
        start = time.perf_counter()
        process = subprocess.Popen(
            timed, stdout=out, stderr=errors, env={**os.environ, **(env or {})}
        )
        _, status, usage = os.wait4(process.pid, 0)
        wall_s = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != 0:
            errors.seek(0)
            said = errors.read().decode(errors="replace")[-2000:]
            raise SystemExit(f"{command} failed:\n{said}")
        return Cost(wall_s, usage.ru_utime + usage.ru_stime, int(peak_kib.read()) * 1024 / 1e6)


def median_of(command: Command, repeats: int = 5) -> Cost:
    """The run with the median wall time."""
    costs = sorted((measure(command) for _ in range(repeats)), key=lambda c: c.wall_s)
    return costs[repeats // 2]


def seconds(value: float) -> str:
    return f"{value:.2f} s" if value >= 1 else f"{value * 1000:.0f} ms"


def row(work: str, beside: str, target: str, measured: str) -> Row:
    return {"work": work, "beside": beside, "target": target, "measured": measured}


def folder_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
