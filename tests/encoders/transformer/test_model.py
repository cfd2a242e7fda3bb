import copy
import json
import pickle
import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import fastnn
from fastnn.backend import native_backends
from fastnn.encoders.transformer.families import FAMILIES
from tests.tiny import tiny_bert

TEXT = "the cat sat on the mat"


@pytest.fixture
def folder(tmp_path):
    return tiny_bert(tmp_path / "tiny")


@pytest.fixture(scope="module")
def trained():
    texts = ["the cat sat on the mat. a dog ran.", "i live in paris. museums are amazing."]
    return fastnn.Bert.train(texts, layers=1, hidden_size=16, heads=2, max_length=16, epochs=1)


def edit_config(folder, **changes):
    (folder / "config.json").write_text(
        json.dumps(json.loads((folder / "config.json").read_text()) | changes)
    )


def edit_tensors(folder, change):
    save_file(change(load_file(folder / "model.safetensors")), folder / "model.safetensors")


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("backend", native_backends())
def test_every_backend_matches_the_reference(family, backend, tmp_path):
    bert = fastnn.Bert.load(tiny_bert(tmp_path, family), precision="float32")
    with fastnn.use_backend("reference"):
        states, weights = bert.hidden_states(TEXT), bert.attentions(TEXT)
    with fastnn.use_backend(backend):
        np.testing.assert_allclose(bert.hidden_states(TEXT), states, atol=1e-5)
        np.testing.assert_allclose(bert.attentions(TEXT), weights, atol=1e-5)
    assert states.shape == (3, 8, 32) and weights.shape == (2, 4, 8, 8)


def test_long_text_gives_each_token_once(folder):
    bert, text = fastnn.Bert.load(folder), "the cat sat . " * 50 + "paris"
    states = bert.hidden_states(text)
    assert bert.tokens(text) == ["[CLS]", *text.split(), "[SEP]"] and states.shape[1] == 203
    assert not np.array_equal(states[:, -2], bert.hidden_states(text.replace("paris", "berlin"))[:, -2])
    assert fastnn.Bert.load(folder, long_text="truncate").hidden_states(text).shape[1] == 64
    with pytest.raises(ValueError, match="long_text"):
        fastnn.Bert.load(folder, long_text="error").hidden_states(text)
    with pytest.raises(ValueError, match="does not cross windows"):
        bert.attentions(text)


def test_a_mask_gets_the_window_around_it(trained):
    before, after = "the cat sat on the mat . ", " a dog ran in the"
    far = trained.fill_mask("[MASK] " + "i live . " * 100 + before + "[MASK]" + after)
    near = trained.fill_mask("i live . " * 5 + before + "[MASK]" + after)
    assert len(far) == 2 and far[1] == near[0] and len(near[0]) == 5


def test_batches_equal_single_calls_and_may_be_empty(trained):
    texts = ["the [MASK] sat", "[MASK] dog [MASK]"]
    assert trained.fill_mask(iter(texts), top_k=2) == [trained.fill_mask(text, top_k=2) for text in texts]
    assert trained.next_sentence(["a cat", "i live"], ["a dog", ""])[0] == trained.next_sentence(
        "a cat", "a dog"
    )
    assert trained.fill_mask([]) == trained.hidden_states([]) == [] and trained.next_sentence(
        [], []
    ).shape == (0,)
    with pytest.raises(ValueError, match="has no mask"):
        trained.fill_mask("the cat")
    with pytest.raises(ValueError, match="equally long"):
        trained.next_sentence(["a", "b"], ["c"])


def test_missing_heads_are_refused(folder):
    with pytest.raises(ValueError, match="no masked-word head"):
        fastnn.Bert.load(folder).fill_mask("the [MASK]")
    with pytest.raises(ValueError, match="no next-sentence head"):
        fastnn.Bert.load(folder).next_sentence("a", "b")


def test_old_names_of_norms_are_read(folder):
    expected = fastnn.Bert.load(folder).hidden_states(TEXT)
    edit_tensors(
        folder,
        lambda tensors: {
            "bert." + name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): value
            for name, value in tensors.items()
        },
    )
    assert np.array_equal(fastnn.Bert.load(folder).hidden_states(TEXT), expected)


def test_a_missing_tensor_is_named(folder):
    lost = "encoder.layer.1.attention.self.key.bias"
    edit_tensors(folder, lambda tensors: {name: value for name, value in tensors.items() if name != lost})
    with pytest.raises(ValueError, match=lost):
        fastnn.Bert.load(folder)


def test_leftover_tensors_are_named(folder):
    edit_config(folder, num_hidden_layers=1)
    with pytest.warns(UserWarning, match=r"encoder\.layer\.1"):
        fastnn.Bert.load(folder)


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"model_type": "gpt2"}, "gpt2"),
        ({"position_embedding_type": "relative_key"}, "relative_key"),
        ({"is_decoder": True}, "is_decoder"),
        ({"hidden_act": "mish"}, "mish"),
        ({"num_hidden_layers": 10**9}, "num_hidden_layers"),
        ({"vocab_size": 2**31 - 1}, "word_embeddings"),
        ({"num_attention_heads": 5}, "must divide"),
    ],
)
def test_other_architectures_and_absurd_sizes_are_refused_by_name(folder, changes, named):
    edit_config(folder, **changes)
    with pytest.raises(ValueError, match=named):
        fastnn.Bert.load(folder)


def test_the_limit_comes_from_the_usable_position_rows(tmp_path):
    tiny_bert(tmp_path, "roberta", positions=514)
    settings = json.loads((tmp_path / "tokenizer_config.json").read_text())
    del settings["model_max_length"]
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(settings))
    bert = fastnn.Bert.load(tmp_path, long_text="error")
    assert bert.max_length == bert.hidden_states("a " * 510).shape[1] == 512
    with pytest.raises(ValueError, match="positions for 512"):
        fastnn.Bert.load(tmp_path, max_length=514)


def test_a_quantised_model_saves_its_float32_weights_even_over_its_own_files(folder):
    original = load_file(folder / "model.safetensors")
    bert = fastnn.Bert.load(folder, precision="int8")
    shutil.rmtree(folder)
    for _ in range(2):
        bert.save(folder)
    saved = load_file(folder / "model.safetensors")
    assert saved.keys() == original.keys() and all(
        np.array_equal(saved[name], original[name]) for name in saved
    )


def test_survives_pickle_and_deepcopy(trained):
    expected = trained.fill_mask("the [MASK]")
    for twin in (pickle.loads(pickle.dumps(trained)), copy.deepcopy(trained)):
        assert twin.fill_mask("the [MASK]") == expected


def test_a_misspelt_option_is_refused(folder):
    with pytest.raises(TypeError, match="precison"):
        fastnn.Bert.load(folder, precison="int8")


@pytest.mark.parametrize("call", ["fill_mask", "hidden_states", "attentions"])
def test_a_list_among_the_texts_is_named(call, trained):
    with pytest.raises(TypeError, match="item 1 holds a list"):
        getattr(trained, call)(["a [MASK]", ["a", "[MASK]"]])


def test_a_data_frame_is_not_read_as_the_names_of_its_columns(trained):
    class DataFrame:
        columns = ("text",)

        def __iter__(self):
            return iter(self.columns)

    with pytest.raises(TypeError, match="pass one column"):
        trained.hidden_states(DataFrame())
