"""Triton's matrix products on 8-bit and 4-bit types, compiled here and held against NumPy.

usage: small_types.py ROCPMC ARCH
"""

import json
import sys
import tempfile
from pathlib import Path

import ml_dtypes
import numpy as np
import triton
import triton.language as tl
from launcher import assert_near, run
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

ROCPMC, ARCH = sys.argv[1:]
RANDOM = np.random.default_rng(2)
SIDE, DEPTH = 64, 256


@triton.jit
def product(a, b, c, narrowed, TOTAL: tl.constexpr):
    i, k = tl.arange(0, 64), tl.arange(0, 128)
    total = tl.zeros((64, 64), TOTAL)
    for start in range(0, 256, 128):
        left = tl.load(a + i[:, None] * 256 + start + k[None, :])
        right = tl.load(b + (start + k[:, None]) * 64 + i[None, :])
        total = tl.dot(left, right, total, out_dtype=TOTAL)
    cells = i[:, None] * 64 + i[None, :]
    tl.store(c + cells, total)
    tl.store(narrowed + cells, total.to(narrowed.dtype.element_ty))


@triton.jit
def scaled(a, b, a_scales, b_scales, c, A: tl.constexpr, B: tl.constexpr):
    i, blocks = tl.arange(0, 64), tl.arange(0, 8)
    A_BYTES: tl.constexpr = 128 if A == "e2m1" else 256
    B_BYTES: tl.constexpr = 128 if B == "e2m1" else 256
    left = tl.load(a + i[:, None] * A_BYTES + tl.arange(0, A_BYTES)[None, :])
    right = tl.load(b + tl.arange(0, B_BYTES)[:, None] * 64 + i[None, :])
    cells = i[:, None] * 8 + blocks[None, :]
    right_scales = None if B == "bf16" else tl.load(b_scales + cells)
    total = tl.dot_scaled(left, tl.load(a_scales + cells), A, right, right_scales, B)
    tl.store(c + i[:, None] * 64 + i[None, :], total)


def go(kernel, types, constants, arrays, options):
    names = [f"*{name}" for name in types] + ["constexpr"] * len(constants)
    hints = {(n,): [["tt.divisibility", 16], ["tt.pointer_range", 32]] for n in range(len(types))}
    source = ASTSource(kernel, dict(zip(kernel.arg_names, names, strict=True)), constants, hints)
    target = GPUTarget("hip", ARCH, 64 if ARCH.startswith("gfx9") else 32)
    built = triton.compile(source, target=target, options={"num_warps": 4, **options})
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "k.hsaco").write_bytes(built.asm["hsaco"])
        Path(folder, "k.json").write_text(
            json.dumps({"shared": built.metadata.shared, "num_warps": 4})
        )
        run(ROCPMC, f"{folder}/k.hsaco", [], arrays)
    lines = [line.split() for line in built.asm["amdgcn"].splitlines()]
    special = ("v_mfma", "v_wmma", "v_cvt_scale", "ds_read_b64_tr", "ds_load_tr")
    return " ".join(sorted({words[0] for words in lines if words and words[0].startswith(special)}))


def plain(name, dtype, options):
    total = {"i8": np.int32, "fp64": np.float64}.get(name, np.float32)
    spread = 40 if name == "i8" else 1
    a, b = (
        (spread * RANDOM.standard_normal(shape)).astype(dtype)
        for shape in [(SIDE, DEPTH), (DEPTH, SIDE)]
    )
    c, narrowed = np.zeros((SIDE, SIDE), total), np.zeros((SIDE, SIDE), dtype)
    sum_name, sum_type = {"i8": ("i32", tl.int32), "fp64": ("fp64", tl.float64)}.get(
        name, ("fp32", tl.float32)
    )
    options = {**options, "num_stages": 1} if name == "fp64" else options
    used = go(
        product, [name, name, sum_name, name], {"TOTAL": sum_type}, [a, b, c, narrowed], options
    )
    tolerance = {"i8": 0, "fp64": 1e-14}.get(name, 1e-5)
    assert_near(f"{name} {used}", c, a.astype(np.float64) @ b.astype(np.float64), tolerance)
    assert narrowed.tobytes() == c.astype(dtype).tobytes(), f"narrowing to {name}"


def operand(name, axis):
    """Its bytes, and its values with k along the second axis."""
    dtype = {
        "e2m1": ml_dtypes.float4_e2m1fn,
        "e4m3": ml_dtypes.float8_e4m3fn,
        "e5m2": ml_dtypes.float8_e5m2,
        "bf16": ml_dtypes.bfloat16,
    }[name]
    values = (2 * RANDOM.standard_normal((SIDE, DEPTH))).clip(-6, 6).astype(dtype)
    data = values if name == "bf16" else values.view(np.uint8)
    if name == "e2m1":
        data = data[:, 0::2] | data[:, 1::2] << 4
    scales = RANDOM.integers(124, 131, (SIDE, DEPTH // 32), np.uint8)
    factors = 1 if name == "bf16" else np.repeat(2.0 ** (scales.astype(int) - 127), 32, 1)
    return (
        np.ascontiguousarray(data.T if axis else data),
        scales,
        values.astype(np.float64) * factors,
    )


def with_scales(left, right, options):
    (a, a_scales, x), (b, b_scales, y) = operand(left, 0), operand(right, 1)
    c = np.zeros((SIDE, SIDE), np.float32)
    types = ["u8", "bf16" if right == "bf16" else "u8", "u8", "u8", "fp32"]
    used = go(scaled, types, {"A": left, "B": right}, [a, b, a_scales, b_scales, c], options)
    assert_near(f"{left} by {right} {used}", c, x @ y.T, 1e-5)


FP8 = {"fp8e4nv": ml_dtypes.float8_e4m3fn, "fp8e5": ml_dtypes.float8_e5m2}
OWN = {
    "gfx90a": {"fp64": np.float64},
    "gfx942": {"fp8e4b8": ml_dtypes.float8_e4m3fnuz, "fp8e5b16": ml_dtypes.float8_e5m2fnuz},
    "gfx1100": {},
}
for options in [{"matrix_instr_nonkdim": n} for n in (16, 32)] if ARCH.startswith("gfx9") else [{}]:
    for name, dtype in {"i8": np.int8, "bf16": ml_dtypes.bfloat16, **OWN.get(ARCH, FP8)}.items():
        plain(name, dtype, options)
    if ARCH in ("gfx950", "gfx1250"):
        for pair in [
            ("e2m1", "e2m1"),
            ("e4m3", "e2m1"),
            ("e5m2", "e4m3"),
            ("e2m1", "bf16"),
            ("e4m3", "bf16"),
        ]:
            with_scales(*pair, options)
