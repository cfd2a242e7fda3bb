"""Threads on a shared machine, and what a second thread gains.

Reads sentence-polarity/train.tsv, uner-en/{dev,test}.conll, documents-en and wikitext-2/train.txt.gz.
"""

import multiprocessing
import os
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import islice
from unittest import mock

from benchmarks import inputs, machine, tasks, training
from benchmarks.harness import print_table, print_target
from benchmarks.worker import Worker

SECONDS = 1.2  # of a round on a shared machine
# Worker processes, busy processes, threads in each worker, the threads to compare with, and the target.
# Processes and threads are for two cores, and grow with --threads.
LOADS = {
    "idle": (1, 0, 2, 1, 1),
    "busy-process": (1, 1, 2, 1, 0.85),
    "two-workers": (2, 0, 2, 1, 0.85),
    "four-workers": (4, 0, 2, 1, 0.85),
    "many-threads": (1, 0, 16, 2, 0.8),
}
GAINS = {"encoding": 1.9, "tagging": 1.9, "fine-tuning": 1.88, "pre-training": 1.85, "elmo-training": 1.75}
ELMO = {"cell_size": 512, "projection_size": 64, "highways": 1, "tokenize": "whitespace"}


def worker_on(threads, build):
    with mock.patch.dict(os.environ, dict.fromkeys(machine.THREAD_VARIABLES, str(threads))):
        return Worker(build)


def server():
    """Returns a function that encodes the same texts for some seconds, and gives the texts a second."""
    import fastnn

    model = fastnn.Embedder.load(inputs.MINILM)

    def rate(texts, seconds):
        began, calls = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - began) < seconds:
            model.encode(texts)
            calls += 1
        return calls * (1 if isinstance(texts, str) else len(texts)) / elapsed

    return rate


def spin(started):
    started.set()
    while True:
        pass


@contextmanager
def busy_process():
    context = multiprocessing.get_context("spawn")
    started = context.Event()
    process = context.Process(target=spin, args=(started,), daemon=True)
    process.start()
    try:
        started.wait()
        yield
    finally:
        process.kill()
        process.join()


def total_rate(workers, texts, seconds):
    with ThreadPoolExecutor(len(workers)) as pool:
        return sum(pool.map(lambda worker: worker.call(texts, seconds).value, workers))


def medians(measures, options, rounds):
    """The median of each measure, taken in turns after a warm-up."""
    taken = [[measure() for measure in measures] for _ in range(1 + (options.repeats or rounds))]
    return [statistics.median(each) for each in zip(*taken[1:], strict=True)]


def share(case, options):
    *counts, target = LOADS[case]
    processes, busy, threads, fewer = (n if n < 2 else max(1, n * options.threads // 2) for n in counts)
    sentences = inputs.sentences()
    calls = {
        "single queries": inputs.QUERY,
        "batches of 32": sentences[:32],
        "batches of 256": sentences[:256],
    }
    with ExitStack() as stack:
        teams = [
            [stack.enter_context(worker_on(count, server)) for _ in range(processes)]
            for count in (fewer, threads)
        ]
        for _ in range(busy * max(1, options.threads // 2)):
            stack.enter_context(busy_process())
        rates = {
            name: medians(
                [partial(total_rate, team, texts, SECONDS * options.scale) for team in teams], options, 3
            )
            for name, texts in calls.items()
        }
    rows = [
        {"calls": name, f"texts/s on {fewer}": f"{few:,.0f}", f"on {threads}": f"{many:,.0f}"}
        for name, (few, many) in rates.items()
    ]
    print_table(f"MiniLM, {case}, by the threads of each process", rows)
    for name, (few, many) in rates.items():
        print_target(f"{name} run at {many / few:.2f}x", f"{target:g}x", many / few >= target)


def timed(call, texts):
    def seconds():
        began = time.perf_counter()
        call(texts)
        return time.perf_counter() - began

    return seconds


def job(case, options):
    """Returns a function that does the job once, and gives its seconds."""
    import fastnn

    if case == "encoding":
        return timed(fastnn.Embedder.load(inputs.MINILM).encode, inputs.sentences()[: options.scaled(2000)])
    if case == "tagging":
        tagger = fastnn.Tagger.load(tasks.TASKS["tagging"].model)
        return timed(tagger.predict, tasks.web_sentences()[: options.scaled(400)])
    steps = options.scaled(5 if case == "pre-training" else 10)
    if case == "fine-tuning":
        rows = inputs.shuffled(inputs.labelled_texts("sentence-polarity/train.tsv"))
        return training.ours(
            "Classifier", rows[: steps * training.BATCH_SIZE], steps, {"base": inputs.MINILM}
        )
    if case == "pre-training":
        return training.ours("Bert", training.long_documents(), steps, training.SHAPE)
    lines = filter(str.strip, inputs.read_text("wikitext-2/train.txt.gz").split("\n"))
    return training.ours("Elmo", list(islice(lines, 4000)), steps, ELMO)


def gain(case, options):
    build = partial(job, case, options)
    with worker_on(1, build) as one, worker_on(2, build) as two:
        seconds = medians([lambda: one.call().value, lambda: two.call().value], options, 3)
    rows = [{"threads": count, "s": f"{each:.3f}"} for count, each in enumerate(seconds, 1)]
    print_table(f"A second thread: {case}", rows)
    ratio = seconds[0] / seconds[1]
    print_target(f"two threads run at {ratio:.2f}x one", f"{GAINS[case]:g}x", ratio >= GAINS[case])


def run(options):
    for case in options.cases([*LOADS, *GAINS]):
        (share if case in LOADS else gain)(case, options)
