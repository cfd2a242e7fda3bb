"""What holds for the training of every task."""

import numpy as np
import pytest

import fastnn
from fastnn.autograd.tape import Tape
from fastnn.nn.dropout_keys import DropoutKeys
from fastnn.tasks import fitting
from fastnn.text.batch import Batch
from fastnn.training import loop, step
from tests.tasks.samples import ANSWERER, CLASSIFIER, EMBEDDER, FAMILIES, RERANKER, TAGGER, sentences, weights
from tests.tiny import tiny_bert


@pytest.fixture
def base(tmp_path):
    return tiny_bert(tmp_path / "base")


@pytest.mark.parametrize("family", FAMILIES)
def test_it_learns(task, family, tmp_path):
    model = task.train(tiny_bert(tmp_path, family), task.data(96), epochs=10)
    metric, score = list(model.evaluate(task.data(seed=1)).items())[-1]
    assert score > (0.8 if metric == "spearman" else 0.95)  # two levels of score cap Spearman at 0.87
    assert model.history[-1]["loss"] < model.history[0]["loss"]


def test_the_best_epoch_is_kept(task, base):
    model = task.train(base, epochs=4, validation=iter(task.data(seed=1)))
    metric, score = list(model.evaluate(task.data(seed=1)).items())[-1]
    assert list(model.history[0])[:2] == ["loss", "validation_loss"]
    assert score == max(epoch[metric] for epoch in model.history)


def test_a_seed_gives_the_same_bytes_on_any_thread_count(task, base):
    before, runs = fastnn.get_threads(), []
    try:
        for threads, seed in ((1, 0), (2, 0), (1, 1)):
            fastnn.set_threads(threads)
            runs.append(weights(task.train(base, max_steps=3, batch_size=48, seed=seed)))
    finally:
        fastnn.set_threads(before)
    assert runs[0] == runs[1] != runs[2]


def test_a_resumed_run_equals_an_unbroken_one(task, base, tmp_path, monkeypatch):
    options = {"max_steps": 20, "validation": task.data(8, seed=1)}
    unbroken = task.train(base, **options)
    options |= {"checkpoints": tmp_path / "run", "checkpoint_steps": 5}
    step, calls = loop.loss_and_gradients, []

    def interrupted(*arguments):
        calls.append(None)
        if len(calls) == 13:
            raise KeyboardInterrupt
        return step(*arguments)

    monkeypatch.setattr(loop, "loss_and_gradients", interrupted)
    with pytest.raises(KeyboardInterrupt):
        task.train(base, **options)
    resumed = task.train(base, **options)
    assert len(calls) == 13 + 10
    assert (weights(resumed), resumed.history) == (weights(unbroken), unbroken.history)
    with pytest.raises(ValueError, match="other data"):
        task.train(base, task.data(seed=2), **options)


def test_the_base_never_changes(task, checkpoint):
    files = {path: path.read_bytes() for path in checkpoint.iterdir()}
    first = task.train(checkpoint, max_steps=2)
    before, results = weights(first), task.run(first, sentences(3))
    second = task.train(first, max_steps=2, precision="float32")
    assert weights(first) == before != weights(second)
    assert task.run(first, sentences(3)) == results
    assert files == {path: path.read_bytes() for path in checkpoint.iterdir()}


def test_training_goes_on_from_the_stored_head(task, base, tmp_path):
    first = task.train(base, max_steps=3)
    first.save(tmp_path / "first")
    for source in (first, tmp_path / "first"):
        second = task.train(source, max_steps=1, learning_rate=0, seed=5)
        assert weights(second) == weights(first)


def test_freeze_trains_the_head_alone(task, base):
    if task is EMBEDDER:
        with pytest.raises(ValueError, match="nothing to train"):
            task.train(base, freeze=True)
        return
    start, end = (
        weights(task.train(base, max_steps=2, freeze=True, learning_rate=rate)) for rate in (0, 0.01)
    )
    changed = {name.partition(".")[0] for name in start if start[name] != end[name]}
    assert changed == set(task.heads)


def test_a_huge_rate_ends_in_finite_weights_or_names_the_rate(task, base):
    try:
        model = task.train(base, max_steps=12, learning_rate=1e6)
    except ValueError as error:
        assert "learning_rate, which is 1e+06" in str(error)
    else:
        assert all(np.isfinite(np.frombuffer(raw, np.float32)).all() for raw in weights(model).values())


@pytest.mark.parametrize(
    ("sample", "data", "message"),
    [
        (CLASSIFIER, [("a", "pos"), ("the", "pos")], "the one label 'pos'"),
        (CLASSIFIER, [("привет", 0), ("мир", 1)], "cannot read 100%"),
        (CLASSIFIER, [("a", 0.5), ("the", 1.5)], 'problem="regression"'),
        (TAGGER, [(["a", "the"], ["O", "O"])], "the one tag 'O'"),
        (TAGGER, [(["привет", "мир"], ["O", "B-X"])], "cannot read 100%"),
        (ANSWERER, [("in", "a cat", None)], "no question in the data has an answer"),
        (ANSWERER, [("in", "привет мир", "мир")], "cannot read 100%"),
        (RERANKER, [("a", "cat"), ("a", "dog")], "needs .query, text, score."),
        (RERANKER, [("a", "cat", 1), ("a", "dog", 1)], "the one score 1"),
        (EMBEDDER, [("a", "cat", 1), ("a", "dog", 1)], "the one score 1"),
        (EMBEDDER, [("a", "cat"), ("the", "cat")], "no pair has a negative"),
        (EMBEDDER, [("привет", "мир"), ("да", "нет")], "cannot read 100%"),
    ],
)
def test_bad_data_stops_early_with_the_cause(sample, data, message, base):
    with pytest.raises(ValueError, match=message):
        sample.train(base, data)


def test_bad_options_are_refused(task, base):
    with pytest.raises(TypeError, match="unexpected argument 'epoch'"):
        task.train(base, epoch=1)
    with pytest.raises(ValueError, match="precision for training"):
        task.train(base, precision="int8")


@pytest.mark.parametrize("sample", [CLASSIFIER, RERANKER, TAGGER, ANSWERER], ids=lambda sample: sample.name)
def test_what_lies_beyond_the_first_window_is_learnt(sample, base):
    def shifted(row):
        if sample is TAGGER:
            return ["a"] * 14 + row[0], ["O"] * 14 + row[1]
        at = int(sample is not CLASSIFIER)
        return (*row[:at], "a " * 14 + row[at], *row[at + 1 :])

    model = sample.train(base, list(map(shifted, sample.data(96))), max_length=16, epochs=10)
    assert list(model.evaluate(map(shifted, sample.data(seed=1))).values())[-1] > 0.9


def test_recomputed_windows_have_the_gradients_of_stored_ones(base, monkeypatch):
    model = fastnn.Embedder.load(base, precision="float32")
    texts, parameters = model._preparer()(sentences(12)).windows, model.encoder.network.parameters().values()
    sizes = []

    def forward(batch: Batch, dropout_keys):
        sizes.append(len(batch.ids))
        return model._pool(batch, dropout_keys)

    def gradients():
        with Tape(parameters) as tape:
            loss = (
                fitting.over_windows(forward, texts, DropoutKeys(np.arange(12, dtype=np.uint32))) ** 3
            ).sum()
        return np.concatenate([gradient.ravel() for gradient in tape.gradients(loss)])

    monkeypatch.setattr(step, "PART_TOKENS", 30)
    recomputed = gradients()
    assert max(sizes) <= 30 < sum(sizes)
    monkeypatch.setattr(step.ops, "recompute", lambda function: function())
    np.testing.assert_allclose(recomputed, gradients(), rtol=1e-4, atol=1e-4)


def test_sinusoidal_positions_stay_fixed(task, tmp_path):
    folder = tiny_bert(tmp_path / "fixed", config={"sinusoidal_pos_embds": True})
    before, after = fastnn.Bert.load(folder).encoder.network, task.train(folder, max_steps=2).encoder.network
    assert np.array_equal(before.positions.weight.data, after.positions.weight.data)
    assert not np.array_equal(before.tokens.weight.data, after.tokens.weight.data)
