"""That `make test-sanitized` sees an overrun, in every native module."""

import os
import subprocess
import sys

import pytest

OVERRUN = """
import importlib, sys
import numpy as np

kernels = importlib.import_module(sys.argv[1])
pooled = kernels.epilogue(np.ones((1, 5), np.float32))
kernels.squared_norms(np.lib.stride_tricks.as_strided(pooled, (1, 6)))
"""


@pytest.mark.skipif("ASAN_OPTIONS" not in os.environ, reason="runs in `make test-sanitized`")
def test_one_float_past_the_end_of_a_kernels_result_is_reported(native):
    done = subprocess.run([sys.executable, "-c", OVERRUN, native.__name__], capture_output=True, text=True)
    assert done.returncode != 0
    assert "AddressSanitizer: heap-buffer-overflow" in done.stderr
