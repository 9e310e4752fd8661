"""Launches a Triton matrix product through HIP, with no PyTorch: triton_matmul.py LIBRARY_FOLDER."""

import ctypes as c
import sys

import numpy as np
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

N = 128


@triton.jit
def matmul(a, b, out, n: tl.constexpr):
    rows = tl.program_id(0) * 64 + tl.arange(0, 64)
    columns = tl.program_id(1) * 64 + tl.arange(0, 64)
    sums = tl.zeros((64, 64), tl.float32)
    for start in range(0, n, 32):
        k = start + tl.arange(0, 32)
        sums += tl.dot(tl.load(a + rows[:, None] * n + k), tl.load(b + k[:, None] * n + columns))
    tl.store(out + rows[:, None] * n + columns, sums)


signature = {"a": "*fp16", "b": "*fp16", "out": "*fp32", "n": "constexpr"}
source = triton.compiler.ASTSource(matmul, signature, {"n": N})
built = triton.compile(source, target=GPUTarget("hip", "gfx942", 64), options={"num_warps": 4})

hip = c.CDLL(f"{sys.argv[1]}/libamdhip64.so")
a, b = np.random.default_rng(1).integers(-4, 5, (2, N, N)).astype(np.float16)
out = np.zeros((N, N), np.float32)
# Triton adds two pointers of its own.
pointers = [c.c_void_p() for _ in range(5)]
for pointer, array in zip(pointers, (a, b, out), strict=False):
    assert hip.hipMalloc(c.byref(pointer), c.c_size_t(array.nbytes)) == 0
    assert hip.hipMemcpyHtoD(pointer, array.ctypes, c.c_size_t(array.nbytes)) == 0
module, kernel = c.c_void_p(), c.c_void_p()
assert hip.hipModuleLoadData(c.byref(module), built.asm["hsaco"]) == 0
assert hip.hipModuleGetFunction(c.byref(kernel), module, b"matmul") == 0
arguments = (c.c_void_p * 5)(*map(c.addressof, pointers))
shape = (2, 2, 1, 256, 1, 1, built.metadata.shared)
assert hip.hipModuleLaunchKernel(kernel, *shape, None, arguments, None) == 0
assert hip.hipMemcpyDtoH(out.ctypes, pointers[2], c.c_size_t(out.nbytes)) == 0
print("PASSED" if (out == a.astype(np.float32) @ b.astype(np.float32)).all() else "FAILED")
