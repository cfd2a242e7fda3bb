"""The pool of workers, the GIL and idle memory. Each case has a process of its own, and none is timed."""

import ctypes.util
import os
import subprocess
import sys

import pytest

from fastnn.backend.threads import cgroup_quotas
from tests.tiny import WORDS, tiny_bert

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
two_cores = pytest.mark.skipif(
    sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="needs two processors"
)

START = """
import os, sys, threading, time
from concurrent.futures import ThreadPoolExecutor
import numpy as np, fastnn
from fastnn.backend import available_threads, current_backend, stream

kernels = current_backend()
weights = kernels.pack(np.ones((16, 512), np.float32), "float32")

def compute(rows=512):
    assert (kernels.softmax(np.zeros((rows, 512), np.float32))[0] == 1 / 512).all()

def threads():
    return set(map(int, os.listdir("/proc/self/task")))

def status(thread, field):
    return open(f"/proc/self/task/{thread}/status").read().split(f"\\n{field}:")[1].split()[0]

def eventually(condition):
    while not condition():
        time.sleep(0.01)

def start_workers(count):
    before = threads()
    fastnn.set_threads(count)
    compute()
    eventually(lambda: len(threads() - before) == count - 1)
    workers = threads() - before
    eventually(lambda: all(status(worker, "State") == "S" for worker in workers))
    return workers

def megabytes(field="VmRSS"):
    return int(status(os.getpid(), field)) >> 10
"""


def run(body, first="", **variables):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OMP_")}
    environment |= {"OMP_NUM_THREADS": "1", "OMP_DYNAMIC": "false", "OPENBLAS_NUM_THREADS": "1"} | variables
    done = subprocess.run(
        [sys.executable, "-c", first + START + body],
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
        env=environment,
    )
    assert (done.returncode, done.stderr) == (0, "")


def test_many_callers_share_the_workers():
    run("""
start_workers(8)
before, everyone = threads(), threading.Barrier(6)
def call(_):
    everyone.wait()
    for _ in range(50):
        compute()
with ThreadPoolExecutor(6) as pool:
    list(pool.map(call, range(6)))
    assert len(threads() - before) == 6
""")


def test_a_kernel_wakes_only_the_workers_that_it_has_tasks_for():
    run("""
workers = start_workers(12)
sleeps = lambda: [status(worker, "voluntary_ctxt_switches") for worker in workers]
before = None
while before != (before := sleeps()):
    time.sleep(0.2)
compute(rows=96)  # three tasks
woken = lambda: sum(a != b for a, b in zip(before, sleeps()))
eventually(lambda: woken() >= 2)
time.sleep(0.1)
assert woken() == 2
""")


def test_a_caller_does_not_wait_for_a_worker_that_never_comes():
    run("""
import ctypes, signal
libc = ctypes.CDLL(None)
libc.signal(signal.SIGUSR1, libc.pause)
[worker] = start_workers(2)
libc.tgkill(os.getpid(), worker, signal.SIGUSR1)
eventually(lambda: int(status(worker, "SigBlk"), 16))  # it is held in the handler
for _ in range(20):
    compute()
""")


def test_streams_share_the_threads_evenly():
    run("""
fastnn.set_threads(8)
with ThreadPoolExecutor(1) as pool:
    with stream(), stream():
        compute()
        assert (available_threads(), pool.submit(available_threads).result()) == (8, 4)
    assert pool.submit(available_threads).result() == 8
""")


def test_a_child_forked_beside_busy_threads_has_all_its_threads():
    run(
        """
start_workers(3)
began = threading.Event()
def streaming():
    with stream():
        began.set()
        while True:
            compute()
def caller():
    while True:
        compute()
for target in (streaming, caller):
    threading.Thread(target=target, daemon=True).start()
began.wait()
for _ in range(5):
    if (child := os.fork()) == 0:
        compute()
        os._exit(available_threads())
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 3
""",
        PYTHONWARNINGS="ignore::DeprecationWarning",
    )


@two_cores
def test_workers_give_way_while_the_cores_are_busy_and_come_back():
    run(
        """
import subprocess
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
fastnn.set_threads(16)
assert available_threads() == 2
spin = f"import os\\nwhile os.getppid() == {os.getpid()}: pass"
busy = [subprocess.Popen([sys.executable, "-c", spin]) for _ in range(3)]
while available_threads() > 1:
    compute()
for process in busy:
    process.kill()
    process.wait()
eventually(lambda: available_threads() == 2)
""",
        OMP_DYNAMIC="true",
    )


@pytest.mark.parametrize(("room", "stack"), [(4, "8M"), (100, "8M"), (400, "128M")])
def test_kernels_run_on_the_threads_that_can_be_started(room, stack):
    run(
        f"""
import resource
compute()
fastnn.set_threads(200)
resource.setrlimit(resource.RLIMIT_AS, [(megabytes("VmSize") + {room}) << 20] * 2)
compute()
assert available_threads() < 200
""",
        OMP_STACKSIZE=stack,
    )


@two_cores
@pytest.mark.skipif(not ctypes.util.find_library("gomp"), reason="needs libgomp")
@pytest.mark.parametrize("binding", [{"OMP_PROC_BIND": "true"}, {"OMP_PLACES": "threads"}])
def test_a_pin_that_openmp_set_holds_back_no_other_thread(binding):
    run(
        """
from fastnn.backend.threads import usable_processors
assert len(os.sched_getaffinity(0)) == 1 and usable_processors() == cores
assert all(os.sched_getaffinity(worker) == cores for worker in start_workers(3))
with stream():
    assert os.sched_getaffinity(0) == cores
assert len(os.sched_getaffinity(0)) == 1
""",
        first="import ctypes, os; cores = os.sched_getaffinity(0); ctypes.CDLL('libgomp.so.1')",
        **binding,
    )


@pytest.mark.parametrize("folder", ["cpu,cpuacct", "cpu,cpuacct/box", "cpuacct,cpu", "cpu"])
def test_a_quota_is_found_wherever_rhel_7_mounts_it(tmp_path, folder):
    (tmp_path / "cgroup").write_text("4:cpuacct,cpu:/box\n")
    (tmp_path / folder).mkdir(parents=True)
    (tmp_path / folder / "cpu.cfs_quota_us").write_text("300000\n")
    (tmp_path / folder / "cpu.cfs_period_us").write_text("100000\n")
    assert list(cgroup_quotas(tmp_path, tmp_path / "cgroup")) == [3]


@two_cores
def test_workers_do_not_inherit_the_pin_of_their_first_caller():
    run("""
def pinned():
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    return [os.sched_getaffinity(worker) for worker in start_workers(3)]
with ThreadPoolExecutor(1) as pool:
    assert pool.submit(pinned).result() == [os.sched_getaffinity(0)] * 2
""")


@pytest.mark.parametrize(
    ("count", "work"),
    [(1, "kernels.linear(x, weights)"), (2, "kernels.linear(x, weights)"), (1, "np.unique(ids)")],
)
def test_the_process_exits_well_while_daemon_threads_compute(count, work):
    run(f"""
fastnn.set_threads({count})
x, ids, serving = np.ones((2000, 512), np.float32), np.arange(100_000), []
{work}
def serve():
    serving.append(True)
    while True:
        {work}
for _ in range(3):
    threading.Thread(target=serve, daemon=True).start()
eventually(lambda: len(serving) == 3)
class Slow:  # so that the kernels end while the interpreter does
    def __del__(self, sleep=time.sleep):
        sleep(0.2)
sys.slow = Slow()
""")


COUNTING = """
turns = 0
def count():
    global turns
    while True:
        turns += 1
        {pause}
threading.Thread(target=count, daemon=True).start()
def interrupted(x):
    before = turns
    kernels.linear(x, weights)
    return turns != before
short = np.ones((400, 512), np.float32)
"""


def test_short_kernels_keep_the_gil_beside_a_thread_that_runs_python():
    run(
        COUNTING.format(pause="")
        + """
sys.setswitchinterval(0.03)
weights = kernels.pack(np.ones((400, 512), np.float32), "float32")  # time for the other thread to wake
assert sum(interrupted(short) for _ in range(200)) < 60
"""
    )


def test_short_kernels_release_the_gil_to_a_thread_that_gives_it_back():
    run(
        COUNTING.format(pause="time.sleep(0.001)")
        + """
sys.setswitchinterval(1000)  # only a kernel can now let the other thread run
while turns < 20:
    interrupted(short)
"""
    )


def test_long_kernels_always_release_the_gil():
    run(
        COUNTING.format(pause="if turns % 300_000 == 0: time.sleep(0.001)")
        + """
sys.setswitchinterval(1000)
for _ in range(5):
    while not interrupted(short):  # a stall, which makes short kernels keep the GIL
        pass
long = np.ones((600, 2048), np.float32)
weights = kernels.pack(np.ones((2048, 2048), np.float32), "float32")
assert any(interrupted(long) for _ in range(2))
"""
    )


@pytest.mark.parametrize(("arrays", "rows"), [(1, 8000), (30, 1400)])
def test_the_memory_of_a_peak_goes_back_with_no_further_call(arrays, rows):
    run(f"""
x = np.ones(({rows}, 4), np.float32)
before = megabytes()
results = [kernels.similarities(x, x, "dot") for _ in range({arrays})]
assert megabytes() > before + 200
del results
eventually(lambda: megabytes() < before + 100)
""")


@two_cores
@pytest.mark.parametrize(
    "work",
    [
        "model.encode(texts)",
        "fastnn.Classifier.train(rows, base=base, batch_size=300, max_steps=2).probabilities('a cat')",
        "fastnn.Embedder.train(pairs, base=base, batch_size=200, max_steps=2).encode('a cat')",
        "fastnn.Elmo.train(texts, batch_size=100, max_steps=2, **elmo).hidden_states('a cat')",
    ],
    ids=["encoding", "parts", "recomputed parts", "branches"],
)
def test_threads_that_adapt_beside_other_callers_give_the_same_bits(tmp_path, work):
    run(
        f"""
base, rng = {str(tiny_bert(tmp_path, width=64))!r}, np.random.default_rng(0)
texts = [" ".join(rng.choice({WORDS.split()}, rng.integers(1, 50))) for _ in range(1500)]
rows, pairs = [(text, "cat" in text) for text in texts], list(zip(texts, texts[1:]))
elmo = dict(layers=1, cell_size=32, projection_size=16, filters=[(2, 8)])
model = fastnn.Embedder.load(base)
expected = {work}

fastnn.set_threads(8)
model, done = fastnn.Embedder.load(base), threading.Event()
def come_and_go():
    while not done.wait(0.01):
        with stream():
            time.sleep(0.005)
            compute()
def work(_):
    return {work}
threading.Thread(target=come_and_go, daemon=True).start()
with ThreadPoolExecutor(2) as callers:
    results = [*callers.map(work, range(2)), work(0), work(0)]
done.set()
assert all(np.array_equal(result, expected) for result in results)
""",
        OMP_DYNAMIC="true",
    )
