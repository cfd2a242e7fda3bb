import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import fastnn
from fastnn.autograd import ops
from fastnn.encoders.transformer.pretraining_job import PretrainingJob
from fastnn.nn import Linear
from fastnn.training import checkpoints, step
from fastnn.training.job import Job
from fastnn.training.loop import Validation, fit
from fastnn.training.recipe import Recipe

SMALL = {"layers": 2, "hidden_size": 32, "heads": 2, "vocab_size": 100, "max_length": 32, "batch_size": 4}
TEXTS = [f"The cat {n} sat on a mat. Then dog {n % 3} ran in the park. It was good." for n in range(14)]


def weights(bert):
    parameters = {**bert.encoder.network.parameters(), **bert.encoder.heads}
    return np.concatenate([value.data.ravel() for value in parameters.values()])


class Signs(Job):
    """Tells positive numbers from negative ones, and notes the order in which it was asked."""

    def __init__(self, count=10):
        self.examples = np.linspace(-1, 1, count).tolist()
        self.layer, self.asked = Linear(1, 2, rng=0), []

    def __len__(self):
        return len(self.examples)

    def identity(self):
        return self.examples

    def draw(self, indices, rng):
        self.asked.append(list(indices))
        return [self.examples[index] for index in indices]

    def tokens(self, example):
        return 1

    def loss(self, part, whole, noise):
        x = np.array(part)
        return ops.cross_entropy(self.layer(x[:, None]), (x > 0).astype(int)).sum() / len(whole)


@pytest.mark.parametrize("optimizer", ["adamw", "sgd", "adagrad"])
def test_each_optimizer_lowers_the_loss(optimizer):
    job = Signs()
    history = fit([job.layer], job, Recipe(epochs=30, learning_rate=0.5, batch_size=5, optimizer=optimizer))
    assert len(history) == 30 and history[-1]["loss"] < history[0]["loss"] / 2


def test_each_epoch_shows_each_example_once_in_a_new_order():
    job = Signs()
    fit([job.layer], job, Recipe(epochs=2, batch_size=4))
    first, second = (np.concatenate(job.asked[at : at + 3]).tolist() for at in (0, 3))
    assert sorted(first) == sorted(second) == list(range(10)) and first != second


@pytest.mark.parametrize(
    ("options", "steps"), [({"max_steps": 7}, 7), ({"max_steps": 7, "epochs": 1}, 3), ({}, 6)]
)
def test_max_steps_replaces_the_default_epochs_but_not_given_ones(options, steps):
    job = Signs()
    fit([job.layer], job, Recipe.choose(options, epochs=2, batch_size=4))
    assert len(job.asked) == steps


def test_the_rate_rises_and_then_falls():
    rates = [Recipe(epochs=1, learning_rate=1, warmup=0.2).rate(index, 10) for index in range(10)]
    assert rates == [0.5, 1, 1, 7 / 8, 6 / 8, 5 / 8, 4 / 8, 3 / 8, 2 / 8, 1 / 8]


def test_clipping_bounds_the_step():
    job = Signs()
    before = np.r_[job.layer.weight.data.ravel(), job.layer.bias.data]
    fit([job.layer], job, Recipe(epochs=1, learning_rate=1, optimizer="sgd", max_gradient_norm=0.01))
    moved = np.r_[job.layer.weight.data.ravel(), job.layer.bias.data] - before
    assert np.linalg.norm(moved) == pytest.approx(0.01, rel=1e-3)


@pytest.mark.parametrize(("metric", "best"), [("accuracy", 1), ("mse", 2)])
def test_validation_keeps_the_best_epoch(metric, best):
    job, scores, seen = Signs(), iter([0.5, 0.9, 0.1, 0.6]), []

    def metrics():
        seen.append(job.layer.weight.data.copy())
        return {metric: next(scores)}

    history = fit([job.layer], job, Recipe(epochs=4, learning_rate=0.1), Validation(job, metrics))
    assert list(history[0]) == ["loss", "validation_loss", metric]
    assert np.array_equal(job.layer.weight.data, seen[best]) and not np.array_equal(seen[best], seen[-1])


def test_frozen_parameters_stay():
    job = Signs()
    before = job.layer.weight.data.copy()
    fit([job.layer], job, Recipe(epochs=1, batch_size=3), frozen=[job.layer.weight])
    assert np.array_equal(job.layer.weight.data, before) and job.layer.bias.data.any()


@pytest.mark.parametrize(
    "options",
    [
        {"epochs": 0},
        {"epochs": 1.5},
        {"learning_rate": float("nan")},
        {"warmup": 2},
        {"seed": -1},
        {"optimizer": "lion"},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises((ValueError, TypeError), match=next(iter(options))):
        Recipe.choose(options)


def test_cutting_a_step_into_parts_changes_only_the_rounding(monkeypatch):
    options = SMALL | {"max_steps": 3, "precision": "float32", "optimizer": "sgd", "learning_rate": 0.1}
    whole = fastnn.Bert.train(TEXTS, **options)
    monkeypatch.setattr(step, "PART_TOKENS", 30)
    accumulated = fastnn.Bert.train(TEXTS, **options | {"batch_size": 2, "accumulation_steps": 2})
    np.testing.assert_allclose(weights(accumulated), weights(whole), atol=1e-6)
    assert np.abs(weights(fastnn.Bert.train(TEXTS, **options, dropout=False)) - weights(whole)).max() > 1e-4


@pytest.mark.parametrize("precision", ["float32", "int16"])
def test_a_seed_gives_the_same_bytes_on_any_thread_count(precision):
    def train(threads, seed):
        fastnn.set_threads(threads)
        options = SMALL | {"hidden_size": 128, "batch_size": 14}
        return weights(
            fastnn.Bert.train(TEXTS, **options, max_steps=2, precision=precision, seed=seed)
        ).tobytes()

    usual = fastnn.get_threads()
    try:
        assert train(1, 0) == train(2, 0) == train(3, 0) != train(1, 1)
    finally:
        fastnn.set_threads(usual)


@pytest.mark.parametrize("rate", [1e6, 1e30])
def test_an_absurd_rate_ends_finite_or_is_named(rate):
    try:
        assert np.isfinite(weights(fastnn.Bert.train(TEXTS, **SMALL, epochs=3, learning_rate=rate))).all()
    except ValueError as error:
        assert "learning_rate" in str(error)


@pytest.mark.parametrize("interrupted_at", [11, 13, 20])
def test_a_resumed_run_equals_an_unbroken_one(interrupted_at, tmp_path, monkeypatch):
    options = SMALL | {"max_steps": 20, "validation": TEXTS[:4], "checkpoint_steps": 5, "learning_rate": 0.03}
    unbroken = fastnn.Bert.train(TEXTS, **options)
    steps, draw = [], PretrainingJob.draw

    def counted(job, indices, rng):
        steps.extend([1] * (len(job) == len(TEXTS)))
        if len(steps) == interrupted_at:
            raise KeyboardInterrupt
        return draw(job, indices, rng)

    monkeypatch.setattr(PretrainingJob, "draw", counted)
    with pytest.raises(KeyboardInterrupt):
        fastnn.Bert.train(TEXTS, **options, checkpoints=tmp_path)
    for _ in range(2):  # the second call finds the run finished
        resumed = fastnn.Bert.train(TEXTS, **options, checkpoints=tmp_path)
        assert (
            weights(resumed).tobytes() == weights(unbroken).tobytes() and resumed.history == unbroken.history
        )
    assert len(steps) == interrupted_at + 20 - (interrupted_at - 1) // 5 * 5


@pytest.mark.parametrize(
    ("texts", "change", "named"),
    [
        (TEXTS[::-1], {}, "data"),
        (TEXTS, {"learning_rate": 0.5}, "learning_rate"),
        (TEXTS, {"heads": 4}, "settings"),
    ],
)
def test_a_checkpoint_refuses_another_run_and_stays(texts, change, named, tmp_path):
    options = SMALL | {"epochs": 1, "checkpoints": tmp_path}
    fastnn.Bert.train(TEXTS, **options)
    saved = (tmp_path / checkpoints.STATE).read_bytes()
    with pytest.raises(ValueError, match=named):
        fastnn.Bert.train(texts, **options | change)
    assert (tmp_path / checkpoints.STATE).read_bytes() == saved


def test_a_killed_process_resumes_to_the_same_bytes(tmp_path):
    options = SMALL | {"max_steps": 60}
    saving = options | {"checkpoints": str(tmp_path), "checkpoint_steps": 1}
    call = f"import fastnn; fastnn.Bert.train({TEXTS}, **{saving})"
    with subprocess.Popen([sys.executable, "-c", call]) as child:
        while child.poll() is None and not (tmp_path / checkpoints.STATE).exists():
            time.sleep(0.005)
        child.kill()
    assert child.returncode == -signal.SIGKILL
    resumed = fastnn.Bert.train(TEXTS, **options, checkpoints=tmp_path)
    assert weights(resumed).tobytes() == weights(fastnn.Bert.train(TEXTS, **options)).tobytes()


def test_a_last_step_that_ruins_the_model_is_named_and_not_saved(tmp_path):
    with pytest.raises(ValueError, match="lower learning_rate"):
        fastnn.Bert.train(TEXTS, **SMALL, max_steps=1, learning_rate=1e12, checkpoints=tmp_path)
    assert not list(tmp_path.iterdir())
