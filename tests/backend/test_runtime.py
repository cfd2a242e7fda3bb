"""The choice of backend, precision and threads."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastnn import backend, get_threads, set_threads, use_backend
from fastnn.backend import choose_precision, current_backend, instruction_set, native_backends, reference
from fastnn.backend import threads as defaults
from tests.numerics import normal, threads


@pytest.fixture
def force_isa(monkeypatch):
    def force(name):
        monkeypatch.setenv("FASTNN_ISA", name)
        instruction_set.cache_clear()
        backend._default_backend.cache_clear()

    yield force
    instruction_set.cache_clear()
    backend._default_backend.cache_clear()


def test_the_best_instruction_set_runs_unless_one_is_forced(force_isa):
    force_isa("")
    assert instruction_set() == list(native_backends())[-1]
    for name, module in native_backends().items():
        force_isa(f" {name.upper()} ")
        assert current_backend() is module
    force_isa("sse9")
    with pytest.raises(ValueError, match=r"FASTNN_ISA is 'sse9'.*baseline"):
        current_backend()


def test_the_environment_can_force_a_variant_of_the_product(native, force_isa, monkeypatch):
    name, matrix = native.__name__.rpartition("_")[2], np.ones((2, 2), np.float32)
    for variant in native.gemm_variants():
        monkeypatch.setenv("FASTNN_GEMM", variant)
        force_isa(name)
        assert current_backend().pack(matrix, "int16").variant == variant
    monkeypatch.setenv("FASTNN_GEMM", "strassen")
    force_isa(name)
    with pytest.raises(ValueError, match=r"FASTNN_GEMM is 'strassen'.*plain"):
        current_backend()


@pytest.mark.parametrize("name", native_backends())
def test_precision_follows_the_instruction_set(force_isa, name):
    force_isa(name)
    auto, int8 = {"baseline": ["float32"] * 2, "avx2": ["int16"] * 2, "avx512": ["int16", "int8"]}[name]
    asked = ("auto", "int8", "int16", "float32")
    assert [choose_precision(each) for each in asked] == [auto, int8, "int16", "float32"]
    with pytest.raises(ValueError, match="for training"):
        choose_precision("int8", training=True)


def test_use_backend_nests_and_is_undone_by_an_error():
    native = current_backend()
    with pytest.raises(KeyError), use_backend("reference"):
        with use_backend("native"):
            assert current_backend() is native
        assert current_backend() is reference
        raise KeyError
    assert current_backend() is native
    with pytest.raises(ValueError, match="reference, native, baseline"), use_backend("cuda"):
        pass


@pytest.fixture
def machine(monkeypatch):
    """Eight usable processors, and the control-group files put into the returned dict."""
    files = {}
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)), raising=False)
    monkeypatch.setattr(defaults, "_read", lambda path: files.get(str(path), ""))
    return files


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("", {}, 8),
        ("0::/", {"cpu.max": "max 100000"}, 8),
        ("0::/", {"cpu.max": "200000 100000\n"}, 2),
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "1000 100000"}, 1),
        ("0::/", {"cpu.max": "6400000 100000"}, 8),
        ("0::/pod/box", {"pod/box/cpu.max": "500000 100000", "pod/cpu.max": "300000 100000"}, 3),
        ("3:memory:/a\n2:cpu:/a", {"cpu/cpu.cfs_quota_us": "200000", "cpu/cpu.cfs_period_us": "100000"}, 2),
        ("2:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 8),
    ],
)
def test_default_threads_respect_affinity_and_quota(machine, membership, files, expected):
    machine["/proc/self/cgroup"] = membership
    machine.update({f"/sys/fs/cgroup/{name}": text for name, text in files.items()})
    assert defaults.default_threads() == expected


@pytest.mark.parametrize(("value", "expected"), [("5", 5), ("12,2", 12), ("0", 2), ("", 2), ("many", 2)])
def test_omp_num_threads_overrides_the_default(machine, monkeypatch, value, expected):
    machine.update({"/proc/self/cgroup": "0::/", "/sys/fs/cgroup/cpu.max": "200000 100000"})
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    assert defaults.default_threads() == expected


def test_set_threads_takes_only_a_sensible_count():
    with threads(3):
        for count, error in ((0, ValueError), (10**6, ValueError), (2.0, TypeError)):
            with pytest.raises(error):
                set_threads(count)
        assert get_threads() == 3


PROCESS = """
import os
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
import numpy as np, fastnn
from fastnn.autograd.ops import product

def threads_used():
    before = len(os.listdir("/proc/self/task"))
    assert (product(x, x, "float32") == 300).all()
    return len(os.listdir("/proc/self/task")) - before + 1

x = np.ones((300, 300), np.float32)
print(fastnn.get_threads(), threads_used(), flush=True)
fastnn.set_threads(3)
print(threads_used(), flush=True)
if os.fork() == 0:
    print(threads_used(), flush=True)
    os._exit(0)
os.wait()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_a_pinned_process_starts_with_one_thread_and_a_forked_child_keeps_its_threads():
    environment = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    output = subprocess.check_output([sys.executable, "-c", PROCESS], env=environment, text=True, timeout=60)
    assert output.split() == ["1", "1", "3", "3"]


def test_python_threads_may_share_the_kernels_and_their_memory(native):
    rng = np.random.default_rng(0)
    weights, inputs = native.pack(normal(rng, 90, 200), "int16"), [normal(rng, n, 200) for n in range(1, 60)]

    def run(x):
        y = native.linear(x, weights)[0]
        backend.release_idle_memory()
        return y

    with threads(1), ThreadPoolExecutor(4) as pool:
        for x, y in zip(inputs, list(pool.map(run, inputs)), strict=True):
            assert_array_equal(y, run(x))
