"""Runs a kernel with `rocpmc run` on NumPy arrays."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np


def run(rocpmc, file, flags, args):
    """Arrays go as buffers and are filled with what the kernel leaves. The rest goes as text."""
    with tempfile.TemporaryDirectory() as folder:
        words, saves, arrays = [], [], []
        for number, value in enumerate(args, 1):
            if isinstance(value, np.ndarray):
                value.tofile(f"{folder}/{number}.in")
                words.append(f"buf:@{folder}/{number}.in")
                saves.append(f"--save={number}={folder}/{number}.out")
                arrays.append((value, Path(f"{folder}/{number}.out")))
            else:
                words.append(str(value))
        command = [rocpmc, "run", file, *flags, "--args", ",".join(words), *saves]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        for array, saved in arrays:
            array[...] = np.frombuffer(saved.read_bytes(), array.dtype).reshape(array.shape)


def flags_of(launch):
    """Of an entry of the corpus's launches.json."""
    spelled = {key: ",".join(map(str, launch[key])) for key in ("workgroups", "workgroup_size")}
    return [
        *("--kernel", launch["kernel"], "--arch", launch["arch"]),
        *("--workgroups", spelled["workgroups"], "--workgroup-size", spelled["workgroup_size"]),
        *("--dynamic-lds", str(launch["dynamic_lds"])),
    ]


def assert_near(name, got, expected, tolerance):
    """The tolerance is relative to the largest expected value."""
    got, expected = np.asarray(got, np.float64), np.asarray(expected, np.float64)
    error = np.max(np.abs(got - expected)) / np.max(np.abs(expected))
    assert error <= tolerance, f"{name}: off by {error:.2g} of the largest value"
    print(f"{name}: {error:.1e}")
