"""One layer of a transformer, compiled by IREE and held against NumPy.

usage: transformer.py prefill|decode [ARCH]

With ARCH it compiles the stage into the current folder, and without it runs that file.
"""

import sys
from pathlib import Path

import numpy as np
from iree import compiler, runtime
from numpy.typing import NDArray

WIDTH, HIDDEN = 128, 256
# The new tokens, and those of the whole context.
STAGES = {"prefill": (128, 128), "decode": (1, 2048)}
Matrix = NDArray[np.float32]
Shape = tuple[int, int]


def tensor(shape: Shape) -> str:
    return f"tensor<{shape[0]}x{shape[1]}xf32>"


class Function:
    """Writes MLIR, and knows the shape of each value."""

    def __init__(self, arguments: dict[str, Shape]) -> None:
        self.shapes = dict(arguments)
        self.head = ", ".join(f"%{name}: {tensor(shape)}" for name, shape in arguments.items())
        self.lines = ["%zero = arith.constant 0.0 : f32"]

    def value(self, shape: Shape, text: str) -> str:
        name = f"v{len(self.lines)}"
        self.shapes[name] = shape
        self.lines.append(f"%{name} = {text}")
        return name

    def typed(self, *names: str) -> str:
        types = ", ".join(tensor(self.shapes[name]) for name in names)
        return f"{', '.join('%' + name for name in names)} : {types}"

    def empty(self, shape: Shape) -> str:
        return self.value(shape, f"tensor.empty() : {tensor(shape)}")

    def apply(self, operation: str, inputs: str, out: str) -> str:
        shape = self.shapes[out]
        return self.value(
            shape, f"linalg.{operation} ins({inputs}) outs({self.typed(out)}) -> {tensor(shape)}"
        )

    def zeros(self, shape: Shape) -> str:
        return self.apply("fill", "%zero : f32", self.empty(shape))

    def product(self, a: str, b: str, plus: str = "") -> str:
        return self.apply(
            "matmul", self.typed(a, b), plus or self.zeros((self.shapes[a][0], self.shapes[b][1]))
        )

    def softmax(self, scores: str) -> str:
        return self.apply(
            "softmax dimension(1)", self.typed(scores), self.empty(self.shapes[scores])
        )

    def relu(self, values: str) -> str:
        shape = self.shapes[values]
        return self.value(
            shape, f"arith.maximumf %{values}, %{self.zeros(shape)} : {tensor(shape)}"
        )

    def transposed(self, values: str) -> str:
        shape = self.shapes[values][1], self.shapes[values][0]
        out = self.typed(self.empty(shape))
        return self.value(
            shape, f"linalg.transpose ins({self.typed(values)}) outs({out}) permutation = [1, 0]"
        )

    def at_end(self, new: str, cache: str) -> str:
        rows, whole = self.shapes[new][0], self.shapes[cache]
        place = f"[{whole[0] - rows}, 0] [{rows}, {whole[1]}] [1, 1]"
        types = f"{tensor(self.shapes[new])} into {tensor(whole)}"
        return self.value(whole, f"tensor.insert_slice %{new} into %{cache}{place} : {types}")

    def returning(self, result: str) -> str:
        body = "\n".join([*self.lines, f"return {self.typed(result)}"])
        return f"func.func @layer({self.head}) -> {tensor(self.shapes[result])} {{\n{body}\n}}"


def shapes(tokens: int, context: int) -> dict[str, Shape]:
    weights = dict.fromkeys(["wq", "wk", "wv", "wo"], (WIDTH, WIDTH))
    caches = dict.fromkeys(["keys", "values"], (context, WIDTH))
    mlp = {"up": (WIDTH, HIDDEN), "down": (HIDDEN, WIDTH)}
    return {"x": (tokens, WIDTH), "mask": (tokens, context), **caches, **weights, **mlp}


def source(stage: Shape) -> str:
    f = Function(shapes(*stage))
    keys = f.at_end(f.product("x", "wk"), "keys")
    values = f.at_end(f.product("x", "wv"), "values")
    shares = f.softmax(f.product(f.product("x", "wq"), f.transposed(keys), plus="mask"))
    mixed = f.product(f.product(shares, values), "wo", plus="x")
    return f.returning(f.product(f.relu(f.product(mixed, "up")), "down", plus=mixed))


def expected(given: dict[str, Matrix]) -> Matrix:
    x, old = given["x"], len(given["keys"]) - len(given["x"])
    keys = np.vstack([given["keys"][:old], x @ given["wk"]])
    values = np.vstack([given["values"][:old], x @ given["wv"]])
    shares = np.exp(x @ given["wq"] @ keys.T + given["mask"])
    mixed = x + shares / shares.sum(axis=1, keepdims=True) @ values @ given["wo"]
    return np.asarray(mixed + np.maximum(mixed @ given["up"], 0) @ given["down"])


def run(file: Path, stage: Shape) -> bool:
    random = np.random.default_rng(1)
    given = {
        name: random.normal(0, 0.15, shape).astype(np.float32)
        for name, shape in shapes(*stage).items()
    }
    given["mask"] = np.triu(np.full(stage, -1e9, np.float32), stage[1] - stage[0] + 1)
    module = runtime.load_vm_flatbuffer(file.read_bytes(), driver="hip")
    return np.allclose(module.layer(*given.values()).to_host(), expected(given), atol=1e-4)


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1] not in STAGES:
        sys.exit(__doc__)
    file, stage = Path(f"{sys.argv[1]}.vmfb"), STAGES[sys.argv[1]]
    if len(sys.argv) > 2:
        flags = ["--iree-hal-target-device=hip", f"--iree-rocm-target={sys.argv[2]}"]
        compiler.compile_str(source(stage), extra_args=flags, output_file=str(file))
    else:
        print("PASSED" if run(file, stage) else "FAILED")


if __name__ == "__main__":
    main()
