"""Every kind of model by its hub name, through every entry point."""

import json

import numpy as np
import pytest
from huggingface_hub import constants

import fastnn
from fastnn.cli import main
from tests.mock_hub import COMMIT, LATER
from tests.test_every_model import CALLS, DATA, FOLDERS, STORED, TEXTS

pytestmark = pytest.mark.filterwarnings("ignore::fastnn.UnreadableTextWarning")


def result(model):
    return eval(CALLS[type(model).__name__.lower()], {"model": model, "text": TEXTS[0]})


def revisions_asked(hub):
    return {revision for _, _, revision, _ in hub.requests}


@pytest.mark.parametrize("bare", [False, True])
@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_saved_model_opens_at_a_revision_and_then_from_the_cache(hub, monkeypatch, folder, bare):
    hub.bare = bare
    hub.publish("team/model", folder, reference="v1")
    local = fastnn.load(folder)
    assert result(type(local).load("team/model", revision="v1")) == result(local)
    assert result(fastnn.load("team/model", revision="v1")) == result(local)
    assert revisions_asked(hub) == {"v1", COMMIT}
    hub.requests.clear()
    for offline in (False, True):
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", offline)
        assert result(fastnn.load("team/model", revision="v1")) == result(local)
    assert hub.requests == []


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_folder_has_no_revisions(folder):
    kind = type(fastnn.load(folder, revision="main"))
    for load in (fastnn.load, kind.load):
        with pytest.raises(ValueError, match="applies only to a model from the hub"):
            load(folder, revision="v1")


def test_word_vectors_come_without_the_state_of_their_training(hub):
    hub.publish("team/words", STORED / "word2vec", reference="v1")
    vectors = fastnn.WordVectors.load("team/words", revision="v1")
    assert np.array_equal(vectors.matrix, fastnn.WordVectors.load(STORED / "word2vec").matrix)
    assert not any("training" in filename for *_, filename in hub.requests)
    options = {"base": "team/words", "revision": "v1", "freeze": True, "min_count": 1}
    assert np.array_equal(fastnn.Word2Vec.train(TEXTS, **options).vectors["cat"], vectors["cat"])


@pytest.mark.parametrize("kind", DATA)
def test_a_base_takes_a_bare_name_and_a_revision(hub, kind):
    hub.publish("sentence-transformers/tiny", STORED / "bert", reference="v1")
    train = getattr(fastnn, kind).train
    model = train(DATA[kind], base="tiny", revision="v1", max_steps=1)
    assert result(model) == result(train(DATA[kind], base=STORED / "bert", max_steps=1))


@pytest.mark.parametrize("kind", ["Classifier", "Bert", "Elmo", "Word2Vec"])
def test_a_revision_without_a_base_is_refused(kind):
    with pytest.raises(ValueError, match="applies only to a model from the hub"):
        getattr(fastnn, kind).train(DATA.get(kind, TEXTS * 5), revision="v1")


def test_each_class_looks_for_a_bare_name_among_its_own_kind(hub):
    hub.publish("sentence-transformers/both", STORED / "embedder-bert")
    for name in ("cross-encoder/both", "cross-encoder/ranker"):
        hub.publish(name, STORED / "reranker")
    embedded, ranked = (result(fastnn.load(STORED / name)) for name in ("embedder-bert", "reranker"))
    assert result(fastnn.Embedder.load("both")) == result(fastnn.load("both")) == embedded
    assert result(fastnn.Reranker.load("both")) == result(fastnn.load("ranker")) == ranked
    with pytest.raises(FileNotFoundError, match="sentence-transformers/ranker"):
        fastnn.Embedder.load("ranker")


def test_offline_a_cache_filled_for_bert_does_not_give_an_embedder_without_its_pooling(hub, monkeypatch):
    del hub.publish("team/model", STORED / "embedder-bert")["fastnn.json"]
    fastnn.Bert.load("team/model")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(FileNotFoundError, match=r"modules\.json.*HF_HUB_OFFLINE"):
        fastnn.Embedder.load("team/model")


def test_commands_take_a_revision(hub, tmp_path, capfd):
    hub.publish("team/model", STORED / "embedder-bert", LATER, "v2")
    hub.publish("team/words", STORED / "word2vec", LATER, "v2")
    (lines := tmp_path / "lines.txt").write_text(TEXTS[0])
    assert not main(["embed", "team/model", str(lines), "--revision", "v2", "-o", str(tmp_path / "out.npy")])
    assert np.load(tmp_path / "out.npy")[0].tolist() == result(fastnn.load(STORED / "embedder-bert"))
    capfd.readouterr()
    assert not main(["similar", "team/words", "cat", "--revision", "v2", "--topn", "1"])
    assert json.loads(capfd.readouterr().out)["word"] == result(fastnn.load(STORED / "word2vec"))[0][0]
    assert revisions_asked(hub) == {"v2", LATER}
