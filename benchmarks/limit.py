"""The matrix product's share of what the processor's multipliers can do. Needs x86-64 and a C++ compiler."""

import ctypes
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.harness import print_table, print_target
from fastnn.backend import current_backend, instruction_set

FLAGS = {"avx2": ["-mavx2", "-mfma"], "avx512": ["-mavx512f", "-mavx512vnni"]}
# Rows, inputs and outputs: the layers of bert-base and of MiniLM on a batch, and bert-base on one query.
SHAPES = [
    (1024, 768, 3072),
    (1024, 3072, 768),
    (1024, 768, 768),
    (1024, 384, 1536),
    (1024, 384, 384),
    (16, 768, 3072),
]
TARGET = 0.85


def multipliers(folder):
    library = Path(folder, "limit.so")
    source = Path(__file__).with_suffix(".cpp")
    subprocess.run(
        ["c++", "-O2", "-shared", "-fPIC", *FLAGS[instruction_set()], source, "-o", library], check=True
    )
    return ctypes.CDLL(library)


def rate(work, repeats):
    """Billions of operations a second, in the median call. `work()` returns its multiply-adds."""

    def once():
        began = time.perf_counter()
        return 2e-9 * work() / (time.perf_counter() - began)

    return np.median([once() for _ in range(repeats)])


def limit(function, threads):
    function.restype, function.argtypes = ctypes.c_long, [ctypes.c_long]
    with ThreadPoolExecutor(threads) as pool:
        return rate(lambda: sum(pool.map(function, [20_000_000] * threads)), 9)


def product(precision, rows, inputs, outputs):
    """From float32 to float32: rounding and packing the input are timed, and packing the weights is not."""
    kernels, rng = current_backend(), np.random.default_rng(0)
    x = rng.standard_normal((rows, inputs), np.float32)
    weights = kernels.pack(rng.standard_normal((outputs, inputs), np.float32), precision)
    return rate(lambda: kernels.linear(x, weights)[0].size * inputs, 101)


def run(options):
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        library = multipliers(folder)
        for precision in options.cases(["float32", "int16", "int8"]):
            if function := getattr(library, f"{precision}_products", None):
                most = limit(function, options.threads)
                shares = {" x ".join(map(str, shape)): product(precision, *shape) / most for shape in SHAPES}
                rows.append((precision, most, shares))
    cells = [
        {"precision": precision, "limit, Gop/s": f"{most:.0f}"} | {k: f"{v:.0%}" for k, v in shares.items()}
        for precision, most, shares in rows
    ]
    print_table("The product's share of the limit, by rows x inputs x outputs", cells)
    for precision, _, shares in rows:
        shape, share = next(iter(shares.items()))
        print_target(f"{precision} reaches {share:.0%} at {shape}", f"{TARGET:.0%}", share >= TARGET)
