"""The Triton and IREE kernels of the corpus and of the race cases, held against NumPy.

usage: against_numpy.py ROCPMC SHARED
"""

import json
import sys
from pathlib import Path

import numpy as np
from launcher import assert_near, flags_of, run

# Sums of singles, and results that are rounded to halves.
SINGLE, HALF = 1e-5, 2e-3
ROCPMC, SHARED = sys.argv[1], Path(sys.argv[2])
RANDOM = np.random.default_rng(1)


def normal(*shape, dtype=np.float16):
    return RANDOM.standard_normal(shape).astype(dtype)


def wide(array):
    return array.astype(np.float64)


def softmax(scores):
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def triton_matmul(go):
    a, b, c = normal(128, 256), normal(256, 128), normal(128, 128)
    go(a, b, c, 128, 256)
    return c, wide(a) @ wide(b), HALF


def triton_softmax(go):
    x, y = normal(4, 1000, dtype=np.float32), np.zeros((4, 1000), np.float32)
    go(x, y, 1000)
    return y, softmax(wide(x)), SINGLE


def triton_layernorm(go):
    x, gain, y = normal(4, 1536), normal(1536, dtype=np.float32), normal(4, 1536)
    go(x, gain, y, 1536, 0.001)
    centred = wide(x) - wide(x).mean(1, keepdims=True)
    return y, centred / np.sqrt(centred.var(1, keepdims=True) + 0.001) * gain, HALF


def triton_column_sums(go):
    x, sums = normal(128, 128, dtype=np.float32), np.zeros(128, np.float32)
    go(x, sums, 128)
    return sums, wide(x).sum(0), SINGLE


def gemm_256_256_512_f16(go):
    a, b, c = normal(256, 512), normal(512, 256), np.zeros((256, 256), np.float32)
    go(a, b, c)
    return c, wide(a) @ wide(b), SINGLE


def gemm_512_128_256_bf16(go):
    halves = [
        normal(*shape, dtype=np.float32).view(np.uint32) >> 16 for shape in [(512, 256), (256, 128)]
    ]
    c = np.zeros((512, 128), np.float32)
    go(*(bits.astype(np.uint16) for bits in halves), c)
    a, b = (wide((bits << 16).view(np.float32)) for bits in halves)
    return c, a @ b, SINGLE


def conv_16_16_64_f16(go):
    image, taps, out = normal(18, 18, 64), normal(3, 3, 64, 64), np.zeros((16, 16, 64), np.float32)
    go(image, taps, out)
    parts = [wide(image[y : y + 16, x : x + 16]) @ wide(taps[y, x]) for y, x in np.ndindex(3, 3)]
    return out, sum(parts), SINGLE


def attention_2_256_64_f16(go):
    q, k, v, out = (normal(2, 256, 64) for _ in range(4))
    go(q, k, v, out)
    return out, softmax(wide(q) @ wide(k).transpose(0, 2, 1) / 8) @ wide(v), HALF


def pingpong(go):
    a, b, c = (normal(128, size, dtype=np.float32) for size in (256, 256, 128))
    go(a, b, c, 256)
    # Triton multiplies singles in XF32, which has the fraction of a half.
    return c, wide(a) @ wide(b).T, HALF


def tensor_copy(go):
    # The last tile reaches past the end of both tensors.
    a, b, c = normal(32, 112), normal(112, 32), normal(32, 32)
    go(a, b, c, 112)
    return c, wide(a) @ wide(b), HALF


def check(name, reference, file, flags):
    assert_near(name, *reference(lambda *args: run(ROCPMC, file, flags, args)))


corpus = SHARED / "isa/corpus"
for launch in json.loads((corpus / "launches.json").read_text()):
    parts = Path(launch["file"]).parts
    if launch["label_source"] == "compiler":
        name = f"triton_{launch['kernel']}" if parts[0] == "triton" else parts[2].split("_gfx")[0]
        check(
            f"{name} {launch['arch']}", globals()[name], corpus / launch["file"], flags_of(launch)
        )
for reference, file in [(pingpong, "pingpong-3.9.0"), (tensor_copy, "tensor_copy")]:
    check(file, reference, SHARED / f"cases/races/{file}.hsaco", [])
