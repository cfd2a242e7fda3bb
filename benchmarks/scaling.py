"""Two one-thread workers against one: training under MPI, and prediction on Ray."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from unittest import mock

import fastnn
from benchmarks import inputs, training
from benchmarks.harness import interleave, print_table
from benchmarks.local_ray import local_ray
from benchmarks.worker import Measurement
from fastnn.training.process_group import join_group

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"), "1")
WORKERS = (1, 2)
# For each case of training: the steps that are timed, and the batches to a step.
STEPS = {"fine-tuning": (10, 1), "large-batches": (4, 4), "pre-training": (5, 1)}
TEXTS = 4096
BLOCK = 128


class CountingWorld:
    """An MPI communicator that adds up the bytes of the arrays that are summed over it."""

    def __init__(self, world):
        self._world, self.summed = world, 0

    def __getattr__(self, name):
        return getattr(self._world, name)

    def Allreduce(self, part, total, *operation):
        self.summed += total.nbytes
        self._world.Allreduce(part, total, *operation)


def rank(case, base, steps, batches):
    """One process of an MPI job. Rank 0 prints the seconds of the warm steps, and a step's summed bytes."""
    if case == "pre-training":
        kind, data, arguments = "Bert", training.long_documents(), training.SHAPE
    else:
        rows = inputs.shuffled(inputs.labelled_texts("sentence-polarity/train.tsv"))
        kind, data, arguments = (
            "Classifier",
            rows[: 2 * steps * batches * training.BATCH_SIZE],
            {"base": base},
        )
    group = join_group(distributed=True)
    group._world = world = CountingWorld(group._world)
    seconds = training.ours(
        kind, data, steps, arguments | {"distributed": True, "accumulation_steps": batches}
    )()
    if group.rank == 0:
        print(json.dumps([seconds, world.summed / (2 * steps)]))


def mpi_job(ranks, *arguments):
    mpiexec = shutil.which("mpiexec", path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    if mpiexec is None:
        sys.exit("this suite needs MPI: pip install mpi4py mpich")
    command = [
        mpiexec,
        "-n",
        str(ranks),
        sys.executable,
        "-c",
        f"from {__name__} import rank; rank{arguments}",
    ]
    return Measurement(*json.loads(subprocess.check_output(command)), float("nan"))


def train(case, base, options):
    steps, batches = options.scaled(STEPS[case][0]), STEPS[case][1]
    jobs = {ranks: partial(mpi_job, ranks, case, base, steps, batches) for ranks in WORKERS}
    results = interleave(jobs, options.repeats or 3)
    rows = [
        {
            "ranks": ranks,
            "ms a step": f"{1000 * result.seconds / steps:.0f}",
            "speed-up": f"{results[1].seconds / result.seconds:.2f}",
            # The least that summing over all ranks can take, which a ring achieves.
            "MB that a rank sends a step": f"{2 * (ranks - 1) / ranks * result.value / 1e6:.0f}",
        }
        for ranks, result in results.items()
    ]
    shape = "Pre-training {layers} layers of width {hidden_size}".format(**training.SHAPE)
    work = shape if case == "pre-training" else f"Fine-tuning {base}"
    print_table(f"{work} under MPI, {batches * training.BATCH_SIZE} examples a step in all", rows)


def ray_job(ray, workers, folder, texts):
    """The seconds from the start of the first batch to the end of the last, and those of the whole job."""

    class Timed(fastnn.ray.Predict):
        def __call__(self, batch):
            began, table = time.time(), super().__call__(batch)
            return table.append_column("times", [[(began, time.time())] * len(table)])

    data = ray.data.from_items(
        [{"text": text} for text in texts], override_num_blocks=len(texts) // BLOCK or 1
    )
    began, pool = time.perf_counter(), ray.data.ActorPoolStrategy(size=workers)
    done = data.map_batches(
        Timed, fn_constructor_args=(folder,), batch_size=BLOCK, batch_format="pyarrow", compute=pool
    ).materialize()
    whole = time.perf_counter() - began
    starts, ends = zip(*(row["times"] for row in done.take_all()), strict=True)
    return max(ends) - min(starts), whole


def predict(model, options):
    texts, embedder = inputs.sentences()[: options.scaled(TEXTS)], fastnn.Embedder.load(model)
    fastnn.set_threads(1)
    began = time.perf_counter()
    embedder.encode(texts)
    rows = [{"workers": "no Ray", "texts/s": f"{len(texts) / (time.perf_counter() - began):,.0f}"}]
    with tempfile.TemporaryDirectory() as folder:
        embedder.save(folder)  # the workers have another home folder, and so no cache of models
        with local_ray(cpus=max(WORKERS)) as ray:
            ray.data.DataContext.get_current().wait_for_min_actors_s = 120  # so that both start together
            rounds = [[ray_job(ray, n, folder, texts) for n in WORKERS] for _ in range(options.repeats or 3)]
    medians = [tuple(map(statistics.median, zip(*jobs, strict=True))) for jobs in zip(*rounds, strict=True)]
    rows += [
        {
            "workers": workers,
            "texts/s": f"{len(texts) / seconds:,.0f}",
            "speed-up": f"{medians[0][0] / seconds:.2f}",
            "s to start and end the job": f"{whole - seconds:.1f}",
        }
        for workers, (seconds, whole) in zip(WORKERS, medians, strict=True)
    ]
    print_table(f"Embedding {len(texts):,} sentences with {model} on Ray", rows)


def run(options):
    threads = fastnn.get_threads()
    with mock.patch.dict(os.environ, ONE_THREAD):
        for case in options.cases([*STEPS, "ray"]):
            for model in options.model if options.model and case != "pre-training" else [inputs.MINILM]:
                if case == "ray":
                    predict(model, options)
                else:
                    train(case, model, options)
    fastnn.set_threads(threads)
