"""Real MPI jobs of two ranks on this machine."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

import fastnn
from tests.tiny import tiny_bert

MPIEXEC = shutil.which("mpiexec", path=os.pathsep.join([str(Path(sys.executable).parent), os.defpath]))
pytestmark = pytest.mark.skipif(MPIEXEC is None, reason="needs mpiexec, as from the mpich package")

TEXTS = [
    f"the {animal} sat in {city} . it is good ."
    for animal in ("cat", "dog", "film")
    for city in ("paris", "berlin", "a park")
]
OPTIONS = {"batch_size": 4, "epochs": 2, "precision": "float32", "optimizer": "sgd", "learning_rate": 0.05}
# Nine examples: the last step of an epoch leaves one rank with nothing.
CASES = {
    "Classifier": [[text, "cat" in text] for text in TEXTS],
    "Reranker": [["cat", text, float("cat" in text)] for text in TEXTS],
    "Tagger": [
        [text.split(), ["B-X" if word == "paris" else "O" for word in text.split()]] for text in TEXTS
    ],
    "Answerer": [["the query", text, "good"] for text in TEXTS],
    "Bert": TEXTS,
    "Elmo": TEXTS,
    "Embedder": [[text, text[::-1]] for text in TEXTS],
}
ELMO = {"layers": 1, "cell_size": 16, "projection_size": 8, "min_count": 1}
# Models that start from no base, for which each rank has to arrive at the same vocabulary.
NEW = {
    "Elmo-words": ELMO | {"embeddings": "words", "samples": 4},
    "Elmo-characters": ELMO | {"filters": [(1, 4), (2, 4)], "highways": 1},
    "Bert-new": {"layers": 1, "hidden_size": 16, "heads": 2, "vocab_size": 60},
    "Classifier-new": {},
    "Tagger-new": {"hidden_size": 8},
}


def launch(*command):
    environment = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    arguments = [MPIEXEC, "-n", "2", sys.executable, *map(str, command)]
    return subprocess.run(
        arguments, capture_output=True, text=True, timeout=120, env=environment, check=False
    )


def script(body):
    return launch("-c", "import fastnn\nfrom mpi4py.MPI import COMM_WORLD as world\n" + body)


def weights(folder):
    files = sorted(Path(folder).rglob("*.safetensors"))
    return np.concatenate([values.ravel() for file in files for _, values in sorted(load_file(file).items())])


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return str(tiny_bert(tmp_path_factory.mktemp("base")))


def test_two_ranks_match_one_process_and_only_the_first_writes(base, tmp_path):
    runs = {}
    for name, start in (
        {kind: {"base": base} for kind in sorted(CASES.keys() - {"Elmo", "Embedder"})} | NEW
    ).items():
        kind = name.partition("-")[0]
        runs[name] = kind, CASES[kind], OPTIONS | {"validation": CASES[kind]} | start
    job = script(f"""
alone = fastnn.get_threads()
for name, (kind, data, options) in {runs}.items():
    folder = f"{tmp_path}/{{world.rank}}/{{name}}"
    getattr(fastnn, kind).train(data, distributed=True, checkpoints=folder + "-run", **options).save(folder)
assert fastnn.get_threads() == max(1, alone // 2)
""")
    assert job.returncode == 0, job.stderr
    assert not (tmp_path / "1").exists()
    for name, (kind, data, options) in runs.items():
        alone = getattr(fastnn, kind).train(data, **options)
        alone.save(tmp_path / "alone" / name)
        np.testing.assert_allclose(
            weights(tmp_path / "0" / name), weights(tmp_path / "alone" / name), atol=1e-5, err_msg=name
        )
        losses = [
            [(epoch["loss"], epoch["validation_loss"]) for epoch in model.history]
            for model in (alone, fastnn.load(tmp_path / "0" / name))
        ]
        np.testing.assert_allclose(*losses, rtol=1e-4)


def test_a_table_is_summed_by_the_rows_in_use():
    job = script("""
import numpy as np
from fastnn.autograd.tape import SparseGradient
from fastnn.training.process_group import join_group
group, parameters = join_group(True), {"table": fastnn.nn.Parameter(np.zeros((100, 3)))}
with group.training([]):
    for rows in ([3, 5 + world.rank], [], range(world.rank, 100, 2), [99 * world.rank]):
        values = np.full((len(rows), 3), 1 + world.rank, np.float32)
        own = SparseGradient(np.array(rows, np.int32), values, (100, 3))
        whole = np.asarray(own)
        total = group.sum_gradients({"table": own}, parameters)["table"]
        assert total.rows.tolist() == sorted(set(world.allreduce(list(rows))))
        assert np.array_equal(total, world.allreduce(whole))
        mixed = group.sum_gradients({"table": whole if world.rank else own}, parameters)["table"]
        assert np.array_equal(mixed, total)
        alone = group.sum_gradients({} if world.rank else {"table": own}, parameters)["table"]
        assert np.array_equal(alone, world.bcast(whole))
""")
    assert job.returncode == 0, job.stderr


def test_ranks_end_with_one_embedder_and_may_save_models_of_their_own(base, tmp_path):
    job = script(f"""
rows, options = {CASES["Embedder"]}, {OPTIONS | {"base": base}}
shared = fastnn.Embedder.train(rows, distributed=True, **options)
first, second = world.allgather(shared.encode("a cat").tolist())
assert first == second != fastnn.Embedder.load({base!r}, precision="float32").encode("a cat").tolist()
fastnn.Embedder.train(rows, **options).save(f"{tmp_path}/own-{{world.rank}}")
shared.save(f"{tmp_path}/shared-{{world.rank}}")
fastnn.Embedder.train(rows, distributed=True, **options | {{"batch_size": 3}})
""")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["own-0", "own-1", "shared-0"], job.stderr
    assert job.returncode != 0 and "batch_size must be at least 4" in job.stderr


FAILURES = {
    "raised": "raise",
    "killed": "os.kill(os.getpid(), 9)",
    "caught": "time.sleep(1000)",
}


@pytest.mark.parametrize("failure", FAILURES)
def test_a_failure_on_one_rank_ends_the_job_and_the_checkpoint_resumes_it(base, tmp_path, failure):
    options = OPTIONS | {"base": base, "optimizer": "adamw", "distributed": True, "checkpoint_steps": 2}
    train = f"fastnn.Classifier.train({CASES['Classifier']}, **{options}, checkpoints="
    failed = script(f"""
import os, time
from fastnn.optim import AdamW
step = AdamW.step
def failing(self, *arguments):
    assert world.rank == 0 or self.steps < 2, "a made-up fault"
    step(self, *arguments)
AdamW.step = failing
try:
    {train}"{tmp_path}/run")
except AssertionError:
    {FAILURES[failure]}""")
    assert failure == "killed" or "a made-up fault" in failed.stderr
    assert failed.returncode != 0 and (tmp_path / "run" / "fastnn-resume.safetensors").exists()
    job = script(f"""
from unittest import mock
from fastnn.optim import AdamW
with mock.patch.object(AdamW, "step", autospec=True, side_effect=AdamW.step) as step:
    {train}"{tmp_path}/run").save("{tmp_path}/resumed")
assert step.call_count == 6 - 2
{train}None).save("{tmp_path}/unbroken")
""")
    assert job.returncode == 0, job.stderr
    assert np.array_equal(weights(tmp_path / "resumed"), weights(tmp_path / "unbroken"))


@pytest.mark.parametrize("second", ["rows[::-1]", "[]"])
def test_other_or_bad_data_on_one_rank_ends_the_job(base, second):
    job = script(
        f"rows = {CASES['Classifier']}\n"
        f"fastnn.Classifier.train({second} if world.rank else rows, base={base!r}, distributed=True)"
    )
    assert job.returncode != 0 and "ValueError" in job.stderr


def test_a_failure_between_two_runs_ends_the_job(base):
    train = f"fastnn.Classifier.train({CASES['Classifier']}, base={base!r}, epochs=1, distributed=True)"
    job = script(f"{train}.save({os.devnull!r} + '/out')\n{train}")
    assert job.returncode != 0 and os.devnull in job.stderr


def test_the_command_line_reports_once(base, tmp_path):
    (tmp_path / "pairs.jsonl").write_text("".join(json.dumps([text, text[::-1]]) + "\n" for text in TEXTS))
    arguments = [
        "train",
        "embedder",
        tmp_path / "pairs.jsonl",
        "--base",
        base,
        "--epochs",
        2,
        "--distributed",
    ]
    job = launch("-m", "fastnn", *arguments, "-o", tmp_path / "out")
    assert job.returncode == 0, job.stderr
    assert [json.loads(line)["epoch"] for line in job.stdout.splitlines()] == [1, 2]
    assert not np.array_equal(weights(tmp_path / "out"), weights(base))


@pytest.mark.parametrize("lacking", [0, 1])
def test_only_the_first_rank_of_a_command_needs_the_output_folder(base, tmp_path, lacking):
    (tmp_path / "corpus.txt").write_text("\n\n".join(TEXTS))
    job = script(f"""
from fastnn.cli import main
corpus = "{tmp_path}/corpus.txt"
out = corpus + "/out" if world.rank == {lacking} else "{tmp_path}/out"
raise SystemExit(main(["train", "bert", corpus, "--base", {base!r}, "--distributed", "-o", out]))
""")
    assert (job.returncode == 0) == (tmp_path / "out").exists() == bool(lacking), job.stderr
