"""The classifier and the tagger on ELMo."""

import pickle

import pytest

import fastnn
from tests.tasks.samples import ANSWERER, CLASSIFIER, TAGGER, reviews, sentences, tagged

both = pytest.mark.parametrize("sample", [CLASSIFIER, TAGGER], ids=lambda sample: sample.name)
TEXTS = ["A good film in Paris!", "", *sentences(5), "the cat " * 400]


@pytest.fixture(scope="module", params=["characters", "words"])
def elmo(request):
    corpus = [text for text, _ in reviews()] + [" ".join(words) for words, _ in tagged()]
    sizes = {"filters": [(2, 32), (4, 32)]} if request.param == "characters" else {}
    return fastnn.Elmo.train(
        corpus, embeddings=request.param, cell_size=32, projection_size=32, max_steps=60, **sizes
    )


def encoder_weights(model):
    return {
        name: parameter.read().tobytes() for name, parameter in model.encoder.network.parameters().items()
    }


@both
def test_it_learns_and_the_folder_stands_alone(sample, elmo, tmp_path):
    elmo.save(tmp_path / "base")
    assert type(fastnn.load(tmp_path / "base")) is fastnn.Elmo
    model = sample.train(tmp_path / "base", sample.data(96), epochs=20, learning_rate=0.01)
    assert list(model.evaluate(sample.data(seed=1)).values())[-1] > 0.9
    model.save(tmp_path / "saved")
    for twin in (fastnn.load(tmp_path / "saved"), pickle.loads(pickle.dumps(model))):
        assert [sample.run(twin, [text])[0] for text in TEXTS] == sample.run(model, TEXTS)


@both
@pytest.mark.parametrize("freeze", [None, False])
def test_only_the_mix_learns_unless_asked(sample, freeze, elmo):
    before = encoder_weights(elmo)
    after = encoder_weights(sample.train(elmo, max_steps=2, freeze=freeze))
    changed = {name for name in before if before[name] != after[name]}
    assert changed == (set(before) if freeze is False else {"mix.weights", "mix.gamma"})
    assert encoder_weights(elmo) == before


def test_pairs_are_read(elmo):
    model = CLASSIFIER.train(elmo, [(("a film", text), label) for text, label in reviews()], max_steps=2)
    assert len(model.predict([("", "a"), ("a cat", ""), ("a " * 600, "the " * 600)])) == 3


def test_the_other_tasks_need_bert(elmo):
    with pytest.raises(ValueError, match="trains on a BERT base"):
        ANSWERER.train(elmo)
