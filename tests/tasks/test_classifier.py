import numpy as np
import pytest

from fastnn import Classifier, Prediction
from tests.support import data_path
from tests.tasks.samples import CLASSIFIER, QUICK, labels_config, reviews, sentences, with_word
from tests.tiny import tiny_bert


@pytest.fixture
def base(tmp_path):
    return tiny_bert(tmp_path / "base")


@pytest.fixture
def model(tmp_path):
    return Classifier.load(CLASSIFIER.checkpoint(tmp_path / "model"))


def reloaded(model, tmp_path):
    model.save(tmp_path / "saved")
    return Classifier.load(tmp_path / "saved")


def test_a_string_gives_one_result(model):
    probabilities = model.probabilities("a cat")
    assert probabilities.shape == (2,)
    assert probabilities.sum() == pytest.approx(1)
    assert model.predict("a cat") == Prediction(model.labels[probabilities.argmax()], probabilities.max())
    assert model.probabilities([]).shape == (0, 2)


@pytest.mark.parametrize(
    ("config", "meaning"),
    [
        (labels_config(["NEGATIVE", "POSITIVE"]), ["a cat", "a dog"]),
        (labels_config(["entailment", "contradiction"]), "pair"),
        ({"sbert_ce_default_activation_function": "torch.nn.modules.linear.Identity"}, "pair"),
        ({}, None),
    ],
)
def test_a_published_model_never_takes_a_pair_for_two_texts(config, meaning, tmp_path):
    model = Classifier.load(tiny_bert(tmp_path, heads=CLASSIFIER.heads, config=config))
    pair = ("a cat", "a dog")
    if meaning is None:
        with pytest.raises(ValueError, match="ambiguous"):
            model.predict(pair)
    else:
        assert model.predict(pair) == (
            model.predict([pair])[0] if meaning == "pair" else model.predict(meaning)
        )


def test_a_threshold_abstains(model):
    sure, unsure = sorted(sentences(2), key=lambda text: -model.predict(text).score)
    assert model.predict([sure, unsure], threshold=model.predict(sure).score) == [model.predict(sure), None]


def test_a_label_of_one_window_is_a_label_of_the_text(tmp_path):
    config = {"problem_type": "multi_label_classification"}
    model = Classifier.load(tiny_bert(tmp_path, heads=CLASSIFIER.heads, config=config), max_length=8)
    parts = ["good " * 6, "bad " * 6, "a cat sat on the mat "]
    np.testing.assert_array_equal(model.logits("".join(parts)), model.logits(parts).max(axis=0))


def topics(count, each, seed):
    rng, frames = np.random.default_rng(seed), ["news on {}", "my {} was great", "help with the {} please"]
    return [(rng.choice(frames).format(f"topic{at}"), at) for at in range(count) for _ in range(each)]


@pytest.mark.parametrize("count", [2, 30, 1000])
@pytest.mark.parametrize("multi", [False, True])
def test_heads_learn_on_their_defaults(count, multi):
    train, held = (
        [(text, [label] if multi else label) for text, label in topics(count, each, each)] for each in (5, 1)
    )
    assert Classifier.train(train).evaluate(held)["macro_f1"] > 0.95


def test_a_new_multi_label_head_starts_at_its_labels_odds(base):
    data = [
        (text, ["common", "rare"] if at < 4 else ["common"] * (at % 2))
        for at, text in enumerate(sentences(80))
    ]
    model = Classifier.train(data, base=base, max_steps=1, learning_rate=0)
    assert model.head.sequence.bias.data == pytest.approx(np.log([42 / 38, 4 / 76]), abs=1e-5)


def test_balancing_helps_a_rare_label_without_a_base():
    def rows(name):
        return [
            line.split("\t")
            for line in data_path(f"sentence-polarity/{name}.tsv").read_text().splitlines()[1:]
        ]

    data = [row for at, row in enumerate(rows("train")) if row[1] == "1" or at % 15 == 0]
    plain, balanced = (
        Classifier.train(data, class_weight=weight).evaluate(rows("test"))["macro_f1"]
        for weight in (None, "balanced")
    )
    assert balanced > max(plain + 0.1, 0.6)


def test_windows_are_averaged_by_their_tokens(model):
    first, second = "good " * 5, "bad " * 6
    expected = np.average(model.logits([first, second]), axis=0, weights=[5, 6])
    np.testing.assert_allclose(
        Classifier.load(model, max_length=8).logits(first + second), expected, atol=1e-6
    )


@pytest.mark.parametrize("labels", [(2, 10), ("2", "10"), (False, True), ("差", "好"), (0.5, 1.5)])
def test_labels_come_back_as_given(labels, base, tmp_path):
    data = [(text, labels[label == "pos"]) for text, label in reviews(8)]
    model = reloaded(Classifier.train(data, base=base, problem="single", max_steps=1), tmp_path)
    assert model.labels == sorted(labels)
    assert type(model.predict("good").label) is type(labels[0])


def test_files_are_read_and_their_labels_matched_by_spelling(base, tmp_path):
    data = [(text, str(int(label == "pos"))) for text, label in reviews()]
    path = tmp_path / "data.csv"
    path.write_text("stars,body,other\n" + "".join(f"{label},{text},x\n" for text, label in data))
    columns = {"text_column": "body", "label_column": "stars"}
    model = Classifier.train(path, base=base, validation=path, max_steps=2, **columns)
    assert model.labels == [0, 1]
    assert model.evaluate(data) == model.evaluate(path, **columns)


def test_evaluate_tells_of_labels_that_the_model_lacks(model):
    assert model.evaluate([(text, label.upper()) for text, label in reviews()]) == model.evaluate(reviews())
    with pytest.raises(ValueError, match="labels are 0, 1, but the model's are 'neg', 'pos'"):
        model.evaluate([("a", 0), ("the", 1)])
    with pytest.warns(UserWarning, match="lacks the labels 'other'"):
        scores = model.evaluate([("a", model.predict("a").label), ("the", "other")])
    assert (scores["accuracy"], scores["recall/other"]) == (0.5, 0)


def test_multi_label(base, tmp_path):
    data = [
        (with_word(text, ["a", "cat", "dog", "cat dog"][at % 4], at), [[], ["c"], ["d"], ["c", "d"]][at % 4])
        for at, text in enumerate(sentences(96))
    ]
    model = reloaded(Classifier.train(data, base=base, epochs=15, **QUICK), tmp_path)
    assert model.evaluate(data)["accuracy"] > 0.95
    assert model.predict("the mat") == []
    assert {label for label, _ in model.predict("a cat dog sat")} == {"c", "d"}
    assert [label for label, _ in model.predict("a dog sat", threshold=0)] == ["d", "c"]


def test_regression_learns_targets_of_any_size(base, tmp_path):
    data = [(text, 250_000.0 if label == "pos" else 150_000.0) for text, label in reviews(96)]
    model = Classifier.train(data, base=base, problem="regression", validation=data, epochs=10, **QUICK)
    model = reloaded(model, tmp_path)
    assert model.predict(["a good film", "a bad film"]) == pytest.approx([250_000, 150_000], rel=0.1)
    again = Classifier.train(data, base=model, problem="regression", max_steps=1, learning_rate=0)
    assert again.predict("a good film") == pytest.approx(model.predict("a good film"), rel=1e-5)


def test_pairs(base, tmp_path):
    data = [(("a film", text), label) for text, label in reviews()]
    model = reloaded(Classifier.train(data, base=base, max_steps=2), tmp_path)
    assert model.predict(("a film", "good")) == model.predict([("a film", "good")])[0]
    with pytest.raises(ValueError, match="reads pairs of texts"):
        model.predict(["a film", "good"])


@pytest.mark.parametrize(("weight", "share"), [(None, 0.2), ("balanced", 0.5), ({"rare": 16}, 0.8)])
def test_class_weights_set_the_odds_of_a_text_that_tells_nothing(weight, share, base):
    data = [("a", "common")] * 8 + [("a", "rare")] * 2
    model = Classifier.train(
        data, base=base, class_weight=weight, epochs=80, learning_rate=3e-3, dropout=False
    )
    assert model.probabilities("a")[1] == pytest.approx(share, abs=0.03)


@pytest.mark.parametrize("weight", ["even", {"other": 1}, {"pos": -1}, {"pos": 0, "neg": 0}])
def test_bad_class_weights_are_refused(weight, base):
    with pytest.raises(ValueError, match="class_weight"):
        Classifier.train(reviews(), base=base, class_weight=weight)


def test_stored_rows_follow_their_labels(tmp_path):
    tiny_bert(tmp_path, heads={"summary": 32, "sequence": 3}, config=labels_config(["POS", "other", "NEG"]))
    model = Classifier.train(reviews(), base=tmp_path, max_steps=1, learning_rate=0)
    np.testing.assert_array_equal(model.logits("a cat"), Classifier.load(tmp_path).logits("a cat")[[2, 0]])
