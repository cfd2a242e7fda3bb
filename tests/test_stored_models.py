"""Models that released versions saved. They are never regenerated: every later version must open them."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import fastnn

STORED = Path(__file__).parent / "stored"
VERSIONS = sorted(path for path in STORED.iterdir() if path.is_dir())
TEXT = "the cat sat in paris"
PROBES = {
    "word2vec": lambda model: model.vectors["cat"],
    "elmo": lambda model: model.hidden_states(TEXT)[:, 1],
    "bert": lambda model: [model.fill_mask("the [MASK]")[0][0].score, model.next_sentence(TEXT, "a dog")],
    "classifier": lambda model: model.probabilities(TEXT),
    "tagger": lambda model: [entity.score for entity in model.predict(TEXT)],
    "answerer": lambda model: model.answer("a cat", TEXT).score,
    "embedder": lambda model: model.encode(TEXT),
    "reranker": lambda model: model.score([("a cat", TEXT)]),
}


def probe(folder):
    kind = folder.name.partition("-")[0]
    model = fastnn.load(folder) if kind == "word2vec" else fastnn.load(folder, precision="float32")
    return model, {"values": np.ravel(PROBES[kind](model)).tolist(), "epochs": len(model.history)}


@pytest.mark.parametrize(
    "folder",
    sorted(folder for version in VERSIONS for folder in version.iterdir()),
    ids=lambda path: str(path.relative_to(STORED)),
)
def test_opens_whole_and_saves_again(folder, tmp_path):
    expected = json.loads((folder.parent.with_suffix(".json")).read_text())[folder.name]
    model, found = probe(folder)
    assert found["epochs"] == expected["epochs"] and expected["values"]
    np.testing.assert_allclose(found["values"], expected["values"], atol=1e-5)
    model.save(tmp_path / folder.name)
    assert probe(tmp_path / folder.name)[1] == found


@pytest.mark.parametrize("version", VERSIONS, ids=lambda path: path.name)
def test_each_version_stores_every_kind_of_model(version):
    folders = list(version.iterdir())
    assert {folder.name.partition("-")[0] for folder in folders} == PROBES.keys()
    assert {folder.name for folder in folders} == json.loads(version.with_suffix(".json").read_text()).keys()
    for folder in folders:
        assert json.loads((folder / "fastnn.json").read_text())["version"] == int(version.name)


def test_a_pickled_mlp_classifier_opens():
    """It has no other way to be stored, so the modules that its pickle names must stay."""
    pytest.importorskip("sklearn")
    stored = pickle.loads((STORED / "mlp_classifier.pickle").read_bytes())
    np.testing.assert_allclose(
        stored["model"].predict_proba(stored["rows"]), stored["probabilities"], atol=1e-6
    )
