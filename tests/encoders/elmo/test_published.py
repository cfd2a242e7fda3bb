"""The weights of AllenNLP and bilm-tf."""

import copy
import json
import pickle
import shutil
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastnn
from fastnn import Elmo
from tests.support import data_path

h5py = pytest.importorskip("h5py")
TEXT = "The ferry leaves at noon ."


@pytest.fixture
def folder(tmp_path):
    for name in ("options.json", "lm_weights.hdf5"):
        shutil.copyfile(data_path(f"elmo/allennlp/{name}"), tmp_path / name)
    return tmp_path


def edit_options(folder, group, **changes):
    options = json.loads((folder / "options.json").read_text())
    options[group].update(changes)
    (folder / "options.json").write_text(json.dumps(options))


@pytest.mark.parametrize("backend", ["native", "reference"])
@pytest.mark.parametrize(
    ("source", "sentences"), [("allennlp", "sentences.json"), ("bilm-tf", "lm_embeddings_sentences.json")]
)
def test_the_first_batch_matches_the_published_outputs(backend, source, sentences):
    folder = data_path(f"elmo/{source}")
    batch = [group[0].split() for group in json.loads((folder / sentences).read_text())]
    with fastnn.use_backend(backend):
        states = Elmo.load(folder, precision="float32").hidden_states(batch)
    for number, found in enumerate(states):
        with h5py.File(folder / f"lm_embeddings_{number}.hdf5") as file:
            assert_allclose(found[-1], np.hstack(file["0"][...]), atol=1e-4, rtol=0)


def test_layer_zero_is_the_published_token_vector_twice():
    folder = data_path("elmo/allennlp")
    words = (folder / "vocab_test.txt").read_text(encoding="utf-8").split()
    rows = [row for row, word in enumerate(words) if word not in ("<S>", "</S>")]
    (states,) = Elmo.load(folder, precision="float32").hidden_states([words])
    with h5py.File(folder / "elmo_token_embeddings.hdf5") as file:
        assert_allclose(states[0, rows], np.tile(file["embedding"][rows], 2), atol=1e-4, rtol=0)


def test_given_words_are_read_as_their_bytes_even_after_saving(folder):
    Elmo.load(folder).save(folder / "saved")
    words = ["don’t", "cafe\u0301"]
    for place in (folder, folder / "saved"):
        [(tokens, _)] = Elmo.load(place).encoder.tokenizer.tokenize_words([words])
        assert [bytes(row[row < 256].tolist()).decode() for row in tokens.ids] == words


def test_261_and_262_characters_give_the_same_output(folder):
    before = Elmo.load(folder).hidden_states(TEXT)
    edit_options(folder, "char_cnn", n_characters=261)
    assert_array_equal(Elmo.load(folder).hidden_states(TEXT), before)


def test_a_model_without_a_projection_loads(folder):
    edit_options(folder, "lstm", dim=16)
    with h5py.File(folder / "lm_weights.hdf5", "r+") as file:
        for direction, layer in np.ndindex(2, 2):
            cell = file[f"RNN_{direction}/RNN/MultiRNNCell/Cell{layer}/LSTMCell"]
            weights = cell["W_0"][:, :64]
            del cell["W_0"], cell["B"], cell["W_P_0"]
            cell["W_0"], cell["B"] = weights, np.zeros(64, np.float32)
    states = Elmo.load(folder).hidden_states(TEXT)
    assert states.shape == (3, 6, 32)
    assert 0 < np.abs(states[1]).max() < 1


def test_files_keep_their_published_names(folder):
    expected = Elmo.load(folder).hidden_states(TEXT)
    (folder / "options.json").rename(folder / "elmo_small_options.json")
    (folder / "lm_weights.hdf5").rename(folder / "elmo_small_weights.hdf5")
    assert_array_equal(Elmo.load(folder).hidden_states(TEXT), expected)
    for suffix in ("options.json", "weights.hdf5"):
        shutil.copyfile(folder / f"elmo_small_{suffix}", folder / f"elmo_other_{suffix}")
    with pytest.raises(ValueError, match="pass the path of one"):
        Elmo.load(folder)
    assert_array_equal(Elmo.load(folder / "elmo_small_options.json").hidden_states(TEXT), expected)


def test_it_saves_copies_and_pickles_but_has_no_perplexity(folder, monkeypatch):
    elmo = Elmo.load(folder)
    elmo.save(folder / "ours")
    for twin in (Elmo.load(folder / "ours"), copy.deepcopy(elmo), pickle.loads(pickle.dumps(elmo))):
        assert_array_equal(twin.hidden_states(TEXT), elmo.hidden_states(TEXT))
        with pytest.raises(ValueError, match="no softmax"):
            twin.evaluate([TEXT])
    monkeypatch.setitem(sys.modules, "h5py", None)
    assert Elmo.load(folder / "ours").softmax is None
    with pytest.raises(OSError, match="elmo extra"):
        Elmo.load(folder)


@pytest.mark.parametrize(
    ("group", "changes", "message"),
    [
        ("lstm", {"dim": 32}, "W_0 with shape"),
        ("lstm", {"n_layers": 3}, "has no RNN_0"),
        ("lstm", {"n_layers": 1}, "no place"),
        ("lstm", {"n_layers": 10**9}, "options.json.*from 1 to 64"),
        ("lstm", {"cell_clip": "3"}, "options.json.*clip"),
        ("char_cnn", {"filters": [3]}, "options.json.*pairs"),
        ("char_cnn", {"embedding": {}}, "options.json has no setting 'dim'"),
    ],
)
def test_options_that_do_not_fit_are_named(folder, group, changes, message):
    edit_options(folder, group, **changes)
    with pytest.raises(ValueError, match=message):
        Elmo.load(folder)


def test_missing_or_damaged_weights_are_named(folder):
    weights = folder / "lm_weights.hdf5"
    weights.write_bytes(weights.read_bytes()[:100_000])
    with pytest.raises(ValueError, match=r"lm_weights\.hdf5 is cut off"):
        Elmo.load(folder)
    weights.unlink()
    with pytest.raises(FileNotFoundError, match="HDF5 file"):
        Elmo.load(folder)
