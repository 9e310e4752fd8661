"""`rocpmc isa` beside llvm-objdump, on the gfx90a code of a HIP library such as Debian's librocsparse0.

usage: isa_library.py ROCPMC LIBRARY

llvm-objdump is timed on code objects that were extracted beforehand, one after another, writing to
files. rocpmc is timed on the library as it is. The library's bundles must not be compressed.
"""

import argparse
import csv
import mmap
import re
import struct
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from measure import installed

TARGET = "gfx90a:xnack-"
BUNDLE = b"__CLANG_OFFLOAD_BUNDLE__"
HEADER_BYTES = 256
FUNCTION = re.compile(r"^ *\d+: (\w+) +(\w+) FUNC ", re.MULTILINE)
INSTRUCTION = re.compile(r"^\t(\S+)( 0 )?[^/\n]*// ([0-9A-F]+):", re.MULTILINE)
SUFFIX = re.compile(r"(_e32|_e64|_dpp|_sdwa)+$")


def llvm(tool: str) -> str:
    return installed(f"{tool}-22", tool)


def extract(library: Path, folder: Path) -> list[Path]:
    """Writes each bundle entry for TARGET to a file of its own."""
    paths: list[Path] = []
    with library.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        for start in range(0, len(data), 4096):
            if data[start : start + len(BUNDLE)] != BUNDLE:
                continue
            at = start + 32
            for _ in range(struct.unpack_from("<Q", data, start + 24)[0]):
                offset, size, id_size = struct.unpack_from("<3Q", data, at)
                at += 24 + id_size
                if data[at - id_size : at].endswith(TARGET.encode()):
                    paths.append(folder / f"{len(paths)}.co")
                    paths[-1].write_bytes(data[start + offset : start + offset + size])
    return paths


def disassemble(code_objects: list[Path]) -> float:
    start = time.perf_counter()
    for path in code_objects:
        with path.with_suffix(".txt").open("w") as out:
            subprocess.run(
                [llvm("llvm-objdump"), "--disassemble", "--disassemble-zeroes", path],
                stdout=out,
                check=True,
            )
    return time.perf_counter() - start


def without_padding(code: list[tuple[int, str]]) -> list[str]:
    """Takes (offset, mnemonic) pairs, in which `s_nop 0` is called "fill"."""
    head = [name for offset, name in code[: HEADER_BYTES // 4] if offset < HEADER_BYTES]
    real = len(head)
    while real and head[real - 1] == "fill":
        real -= 1
    if not (real and head[real - 1] in ("s_branch", "s_trap", "s_endpgm")):
        real = len(head)
    names = head[:real] + [name for _, name in code[len(head) :]]
    while names and names[-1] in ("fill", "s_code_end"):
        names.pop()
    return names


def functions(code_object: Path) -> Iterator[list[str]]:
    """The mnemonics of each function, from llvm-objdump's listing."""
    table = subprocess.check_output(
        [llvm("llvm-readelf"), "--symbols", "--wide", code_object], text=True
    )
    sizes = {int(address, 16): int(size, 0) for address, size in FUNCTION.findall(table)}
    for listing in code_object.with_suffix(".txt").read_text().split(">:\n")[1:]:
        lines = INSTRUCTION.findall(listing)
        start = int(lines[0][2], 16) if lines else -1
        if start in sizes:
            code = [
                (int(at, 16) - start, "fill" if zero and name == "s_nop" else name)
                for name, zero, at in lines
            ]
            yield without_padding([line for line in code if line[0] < sizes[start]])


def reference_counts(code_objects: list[Path]) -> tuple[int, Counter[str]]:
    symbols = 0
    printed: Counter[str] = Counter()
    for path in code_objects:
        for names in functions(path):
            symbols += 1
            printed.update(names)
    mnemonics: Counter[str] = Counter()
    for name, count in printed.items():
        mnemonics["s_nop" if name == "fill" else SUFFIX.sub("", name)] += count
    return symbols, mnemonics


def heap_kib(pid: int) -> int:
    """The anonymous memory of a process and its children, each page counted once."""
    try:
        own = re.search(
            r"^Pss_Anon: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.MULTILINE
        )
        children = " ".join(
            path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")
        )
    except OSError:
        return 0
    return (int(own[1]) if own else 0) + sum(heap_kib(int(child)) for child in children.split())


def peak_heap_mb(command: list[str]) -> float:
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, heap_kib(process.pid))
            time.sleep(0.02)
    return peak * 1024 / 1e6


def rows(command: list[str]) -> list[dict[str, str]]:
    return list(csv.DictReader(subprocess.check_output(command, text=True).splitlines()))


def run(rocpmc: Path, library: Path) -> list[dict[str, str]]:
    command = [str(rocpmc), "isa", str(library), "--arch", TARGET, "--format", "csv"]
    with tempfile.TemporaryDirectory() as folder:
        code_objects = extract(library, Path(folder))
        if not code_objects:
            raise SystemExit(f"{library} has no plain bundle with code for {TARGET}")
        their_seconds = disassemble(code_objects)
        start = time.perf_counter()
        (totals,) = rows([*command, "--totals"])
        our_seconds = time.perf_counter() - start
        symbols, mnemonics = reference_counts(code_objects)
    histogram: Counter[str] = Counter()
    for row in rows([*command, "--mnemonics"]):
        histogram[row["mnemonic"]] += int(row["count"])
    ours = (
        int(totals["kernels"]) + int(totals["functions"]),
        int(totals["instructions"]),
        histogram,
    )
    agreement = (
        "equal"
        if ours == (symbols, mnemonics.total(), mnemonics)
        else f"DIFFERENT ({ours[0]:,}, {ours[1]:,})"
    )
    work = f"`isa` on {library.name}, {TARGET}"
    return [
        {
            "work": f"{work}: totals",
            "beside": "llvm-objdump",
            "target": "equal",
            "measured": f"{agreement}: {symbols:,} symbols, {mnemonics.total():,} instructions, "
            f"{len(mnemonics)} mnemonics",
        },
        {
            "work": f"{work}: wall time",
            "beside": "llvm-objdump",
            "target": "at most 0.2 of its time",
            "measured": f"{our_seconds / their_seconds:.3f} ({our_seconds:.2f} s against {their_seconds:.1f} s)",
        },
        {
            "work": f"{work}: peak heap, helper processes included",
            "beside": "",
            "target": "under 500 MB",
            "measured": f"{peak_heap_mb(command):.0f} MB",
        },
    ]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("rocpmc", type=Path)
    parser.add_argument("library", type=Path)
    args = parser.parse_args()
    for row in run(args.rocpmc, args.library):
        print(" | ".join(row.values()))


if __name__ == "__main__":
    main()
