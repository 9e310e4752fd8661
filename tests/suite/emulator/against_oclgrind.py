"""The corpus's clean OpenCL launches on every target, held against Oclgrind, which runs their source.

usage: against_oclgrind.py ROCPMC SHARED
"""

import json
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from launcher import flags_of, run

ROCPMC, CORPUS = sys.argv[1], Path(sys.argv[2]) / "isa/corpus"
WORDS = 16384
# Compilers fuse products where they like. Integers must be equal.
TOLERANCE = 1e-5
# The order in which work-items win an atomic is open.
UNORDERED = {"queue_ok"}


def parameters(source, kernel):
    expanded = subprocess.check_output(["clang-22", "-E", "-P", "-cl-no-stdinc", source], text=True)
    return re.search(rf"void {kernel}\((.*?)\)", expanded, re.DOTALL)[1].split(",")


def arguments(launch, declared):
    """Buffers of zeros get data, so that the results show something."""
    random = np.random.default_rng(3)
    for value, parameter in zip(launch["args"], declared, strict=True):
        if not value.startswith("buf"):
            yield value
        elif "float" in parameter:
            yield random.uniform(0.5, 1, WORDS).astype(np.float32)
        elif value == "buf:iota":
            yield np.arange(WORDS, dtype=np.uint32)
        else:
            yield random.integers(0, 1 << 32, WORDS, np.uint32)


def with_oclgrind(source, launch, declared):
    size = np.array(launch["workgroup_size"])
    lines = [
        source.name,
        launch["kernel"],
        *(" ".join(map(str, s)) for s in (size * launch["workgroups"], size)),
    ]
    for value, parameter in zip(arguments(launch, declared), declared, strict=True):
        if isinstance(value, np.ndarray):
            lines.append(
                f"<size={4 * WORDS} uint dump> " + " ".join(map(str, value.view(np.uint32)))
            )
        elif "local " in parameter:
            lines.append(f"<size={launch['dynamic_lds']}>")
        else:
            lines.append(f"<size=4> {value}")
    with tempfile.NamedTemporaryFile("w") as description:
        description.write("\n".join(lines) + "\n")
        description.flush()
        command = ["oclgrind-kernel", "--build-options", "-I.", description.name]
        printed = subprocess.check_output(command, cwd=source.parent, text=True)
    return np.array(re.findall(r"\] = (\d+)", printed), np.uint32).reshape(-1, WORDS)


alike = defaultdict(list)
for launch in json.loads((CORPUS / "launches.json").read_text()):
    if (
        launch["label_source"] == "oclgrind"
        and launch["expect"] == "clean"
        and launch["file"].startswith(("opencl", "variants"))
    ):
        stem = Path(launch["file"]).name.split(".")[0]
        alike[
            stem, launch["kernel"], str([launch[key] for key in ("args", "workgroup_size")])
        ].append(launch)
compared = 0
for (stem, kernel, _), launches in alike.items():
    if kernel in UNORDERED:
        continue
    source = CORPUS / f"src/{stem}.cl"
    declared = parameters(source, kernel)
    expected = with_oclgrind(source, launches[0], declared)
    for launch in launches:
        args = list(arguments(launch, declared))
        run(ROCPMC, CORPUS / launch["file"], flags_of(launch), args)
        buffers = [value for value in args if isinstance(value, np.ndarray)]
        for got, wanted in zip(buffers, expected, strict=True):
            tolerance = TOLERANCE if got.dtype == np.float32 else 0
            np.testing.assert_allclose(got, wanted.view(got.dtype), tolerance, err_msg=str(launch))
        compared += 1
print(f"{compared} launches agree")
