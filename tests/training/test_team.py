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
}
ELMO = {"layers": 1, "cell_size": 16, "projection_size": 8, "embeddings": "words", "min_count": 1}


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
    runs = {
        kind: (data, OPTIONS | {"validation": data} | (ELMO if kind == "Elmo" else {"base": base}))
        for kind, data in CASES.items()
    }
    job = script(f"""
for kind, (data, options) in {runs}.items():
    getattr(fastnn, kind).train(data, distributed=True, **options).save(f"{tmp_path}/{{world.rank}}/{{kind}}")
assert fastnn.get_threads() <= max(1, {os.cpu_count()} // 2)
""")
    assert job.returncode == 0, job.stderr
    assert not (tmp_path / "1").exists()
    for kind, (data, options) in runs.items():
        alone = getattr(fastnn, kind).train(data, **options)
        alone.save(tmp_path / "alone" / kind)
        np.testing.assert_allclose(
            weights(tmp_path / "0" / kind), weights(tmp_path / "alone" / kind), atol=1e-5, err_msg=kind
        )
        losses = [
            [epoch["loss"] for epoch in model.history]
            for model in (alone, fastnn.load(tmp_path / "0" / kind))
        ]
        np.testing.assert_allclose(*losses, rtol=1e-4)


def test_a_failure_on_one_rank_ends_the_job_and_the_checkpoint_resumes_it(base, tmp_path):
    options = OPTIONS | {"base": base, "optimizer": "adamw", "distributed": True, "checkpoint_steps": 2}
    train = f"fastnn.Classifier.train({CASES['Classifier']}, **{options}, checkpoints="
    failed = script(f"""
from fastnn.optim import AdamW
step = AdamW.step
def failing(self, *arguments):
    assert world.rank == 0 or self.steps < 3, "a made-up fault"
    step(self, *arguments)
AdamW.step = failing
{train}"{tmp_path}/run")""")
    assert failed.returncode != 0 and (tmp_path / "run" / "fastnn-resume.safetensors").exists()
    job = script(
        f'{train}"{tmp_path}/run").save("{tmp_path}/resumed")\n{train}None).save("{tmp_path}/unbroken")'
    )
    assert job.returncode == 0, job.stderr
    assert np.array_equal(weights(tmp_path / "resumed"), weights(tmp_path / "unbroken"))


@pytest.mark.parametrize("second", ["rows[::-1]", "[]"])
def test_other_or_bad_data_on_one_rank_ends_the_job(base, second):
    job = script(
        f"rows = {CASES['Classifier']}\n"
        f"fastnn.Classifier.train({second} if world.rank else rows, base={base!r}, distributed=True)"
    )
    assert job.returncode != 0 and "ValueError" in job.stderr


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
