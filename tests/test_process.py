"""fastnn as a guest in somebody's process: signals, forks, threads, memory and other libraries."""

import importlib.util
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fastnn
from tests.tiny import WORDS, tiny_bert

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return str(tiny_bert(tmp_path_factory.mktemp("model"), width=128))


def command(folder, body, first=""):
    start = f"""{first}
import os, time, numpy as np, fastnn
fastnn.set_threads(2)
model = fastnn.Embedder.load({folder!r})
texts = ["the cat sat on the mat " * 6] * 100
expected = model.encode(texts)
"""
    return [sys.executable, "-c", start + body]


def run(folder, body, first=""):
    clean = {name: value for name, value in os.environ.items() if not name.startswith("KMP_")}
    done = subprocess.run(
        command(folder, body, first), capture_output=True, text=True, timeout=120, check=False, env=clean
    )
    assert done.returncode == 0, done.stderr
    return done


def output_of(program):
    return subprocess.check_output([sys.executable, "-c", program], text=True, timeout=120)


@pytest.mark.parametrize(
    "work", ["model.encode(itertools.cycle(texts))", "fastnn.Bert.train(texts, base=model, max_steps=10**9)"]
)
def test_ctrl_c_stops_long_work_and_the_next_call_works(folder, work):
    body = f"""
import itertools, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    print("working", flush=True)
    {work}
except KeyboardInterrupt:
    print(np.array_equal(model.encode(texts), expected))
"""
    with subprocess.Popen(command(folder, body), stdout=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout.readline() == "working\n"
            time.sleep(0.5)
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=30)[0] == "True\n"
        finally:
            child.kill()


def test_a_forked_child_and_its_parent_both_go_on(folder):
    body = """
import signal
child = os.fork()
signal.alarm(30)
same = np.array_equal(model.encode(texts), expected)
if child == 0:
    os._exit(0 if same else 1)
assert same and os.waitpid(child, 0)[1] == 0
"""
    assert "parallelism" not in run(folder, body).stderr.lower()


def test_a_child_forked_in_the_middle_of_another_threads_batch_goes_on(folder):
    body = """
import signal, threading
from fastnn.text.batch import Batch
inside, positions = threading.Event(), Batch.positions.func
def stuck(batch):
    Batch.positions.func = positions
    inside.set()
    time.sleep(1000)
Batch.positions.func = stuck
threading.Thread(target=model.encode, args=["a cat"], daemon=True).start()
inside.wait()
if (child := os.fork()) == 0:
    signal.alarm(30)
    os._exit(0 if np.array_equal(model.encode(texts), expected) else 1)
assert os.waitpid(child, 0)[1] == 0
"""
    run(folder, body)


def test_a_first_call_imports_nothing_whose_lock_a_forked_child_could_inherit(folder):
    program = f"""
import sys, fastnn
fastnn.set_threads(2)
model, before = fastnn.Embedder.load({folder!r}), set(sys.modules)
model.encode(["the cat sat " * 12] * 3000)
print(set(sys.modules) - before)
"""
    assert output_of(program) == "set()\n"


def test_a_thread_that_outlives_the_main_one_can_train_and_encode(folder, tmp_path):
    (tmp_path / "corpus.txt").write_text(f"{WORDS}\n" * 50)
    program = f"""
import threading, fastnn
def work():
    threading.main_thread().join()
    fastnn.set_threads(2)
    vectors = fastnn.Word2Vec.train({str(tmp_path / "corpus.txt")!r}, vector_size=8, epochs=1).vectors
    print("cat" in vectors, len(fastnn.Embedder.load({folder!r}).encode(["the cat sat " * 12] * 3000)))
threading.Thread(target=work).start()
"""
    assert output_of(program) == "True 3000\n"


def test_files_stay_open_for_exit_handlers_and_daemon_threads(folder, tmp_path):
    first = f"""
import atexit
atexit.register(lambda: (model.save({str(tmp_path / "out")!r}), print(scratch.read(0, 4))))"""
    body = """
from fastnn.formats.scratch import ScratchFile
scratch = ScratchFile(in_memory=0)
scratch.append(b"kept")
"""
    done = run(folder, body, first)
    assert done.stdout == "b'kept'\n", done.stderr
    assert np.array_equal(
        *(fastnn.Embedder.load(path).encode("a cat") for path in (folder, tmp_path / "out"))
    )


@pytest.mark.parametrize("first", [True, False])
@pytest.mark.parametrize("library", ["sklearn", pytest.param("torch", marks=pytest.mark.peer)])
def test_shares_a_process_with_other_openmp_users(folder, library, first):
    if importlib.util.find_spec(library) is None:
        pytest.skip(f"needs {library}")
    load, threads = {
        "torch": ("import torch; torch.ones(300, 300).exp().sum()", "torch.get_num_threads()"),
        "sklearn": (
            "import sklearn.cluster, threadpoolctl; sklearn.cluster.KMeans(2).fit([[0], [1], [5]])",
            "{pool['filepath']: pool['num_threads'] for pool in threadpoolctl.threadpool_info()}",
        ),
    }[library]
    body = f"""
assert {first} or "KMP_DUPLICATE_LIB_OK" not in os.environ  # scikit-learn sets it itself
{load}
before = {threads}
fastnn.set_threads(3)
assert np.array_equal(model.encode(texts), expected)
{load}
assert {threads} == before
"""
    run(folder, body, load if first else "")


def test_threads_share_a_model(folder):
    model, rng = fastnn.Embedder.load(folder), np.random.default_rng(0)
    batches = [[" ".join(rng.choice(WORDS.split(), rng.integers(200))) for _ in range(5)] for _ in range(32)]
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(model.encode, batches))
    assert all(map(np.array_equal, together, map(model.encode, batches)))


@linux_only
def test_memory_stays_flat_over_many_calls_from_short_lived_threads(folder):
    body = """
import threading
fastnn.set_threads(1)
rng = np.random.default_rng(0)
def call():
    model.encode(" ".join(rng.bytes(2).hex() for _ in range(rng.integers(30))))
def megabytes(calls):
    for number in range(calls):
        if number % 10:
            call()
        else:
            thread = threading.Thread(target=call)
            thread.start(), thread.join()
    return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20
print(-megabytes(200) + megabytes(5000))
"""
    assert float(run(folder, body).stdout) < 50


def test_idle_threads_sleep(folder):
    if os.environ.get("OMP_WAIT_POLICY", "").lower() == "active":
        pytest.skip("OMP_WAIT_POLICY asks for spinning")
    body = """
time.sleep(0.3)  # NumPy's own threads spin for a while after the import
model.encode(texts)
before = time.process_time()
time.sleep(2)
print(time.process_time() - before)
"""
    assert float(run(folder, body).stdout) < 0.1
