"""One build serves every x86-64 processor that NumPy runs on."""

import os
import platform
import shutil
import subprocess
import sys

import numpy as np
import pytest

import fastnn
from tests.tiny import tiny_bert

EMULATOR = "qemu-x86_64"
pytestmark = [
    pytest.mark.skipif((sys.platform, platform.machine()) != ("linux", "x86_64"), reason="for x86-64 Linux"),
    pytest.mark.skipif(not shutil.which(EMULATOR) and "CI" not in os.environ, reason="needs qemu-user"),
]

PROGRAM = """
import sys
import numpy as np, fastnn
from fastnn.backend import instruction_set

words = fastnn.Word2Vec.train(["the cat sat on the mat"] * 20, vector_size=16, min_count=1, epochs=1)
assert np.isfinite(words.vectors["cat"]).all()
examples = [("good", "yes"), ("bad", "no")]
classifier = fastnn.Classifier.train(examples, base=sys.argv[1], epochs=12, learning_rate=0.003)
assert [(text, classifier.predict(text).label) for text, _ in examples] == examples
print(instruction_set(), *fastnn.Embedder.load(sys.argv[1]).encode("the cat sat"))
"""


# Nehalem has no AVX, and is the oldest that NumPy's own wheels accept.
@pytest.mark.parametrize(("processor", "expected"), [("Nehalem", "baseline"), ("Haswell", "avx2")])
def test_training_and_inference_on_an_emulated_processor(tmp_path, monkeypatch, processor, expected):
    for choice in ("FASTNN_ISA", "FASTNN_GEMM", "OPENBLAS_CORETYPE"):  # made for the real processor
        monkeypatch.delenv(choice, raising=False)
    folder = str(tiny_bert(tmp_path))
    command = [EMULATOR, "-cpu", processor, sys.executable, "-c", PROGRAM, folder]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    chosen, *vector = done.stdout.split()
    assert chosen == expected
    # One side may compute in int16 and the other in float32.
    here = fastnn.Embedder.load(folder).encode("the cat sat")
    np.testing.assert_allclose(np.array(vector, float), here, atol=2e-3)
