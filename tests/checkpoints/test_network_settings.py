"""Each key of config.json, and each way to store tied weights, is followed or refused by name."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastnn
from fastnn.encoders.transformer.families import FAMILIES
from fastnn.encoders.transformer.settings import _ACTIVATIONS, read_settings
from fastnn.storage.hub import ModelFiles
from fastnn.storage.tensors import WEIGHTS, TensorFiles, write_tensors
from tests.checkpoints.variants import EXACT, edit
from tests.tiny import VOCABULARY, tiny_bert

TEXT = "the [MASK] sat"
WORDS, DECODER = "bert.embeddings.word_embeddings.weight", "cls.predictions.decoder."
TYING = ["only the decoder", "both equal", "both different", "untied"]


def with_masked_head(folder, tying):
    """Returns the matrix and the bias that must score the words."""
    base = tiny_bert(folder.with_name("base"))
    fastnn.Bert.train(["the cat sat."] * 4, base=base, next_sentence=False, max_steps=1).save(folder)
    (folder / "fastnn.json").unlink()
    stored = TensorFiles(ModelFiles(folder))
    tensors, rng = {name: stored.read(name) for name in stored.shapes}, np.random.default_rng(0)
    matrix, bias = tensors[WORDS], tensors["cls.predictions.bias"]
    if tying in ("both different", "untied"):
        matrix, bias = (rng.standard_normal(each.shape, np.float32) for each in (matrix, bias))
    if tying == "only the decoder":
        del tensors[WORDS], tensors["cls.predictions.bias"]
    write_tensors(folder / "new", tensors | {DECODER + "weight": matrix, DECODER + "bias": bias})
    (folder / "new").replace(folder / WEIGHTS)
    edit(folder / "config.json", tie_word_embeddings=tying != "untied")
    return matrix, bias


def guesses(folder):
    return [guess.score for guess in fastnn.Bert.load(folder, **EXACT).fill_mask(TEXT)[0]]


@pytest.mark.parametrize("tying", TYING)
def test_the_decoder_that_is_stored_scores_the_words(tying, tmp_path):
    matrix, bias = with_masked_head(tmp_path / "model", tying)
    fastnn.Bert.load(tmp_path / "model").save(tmp_path / "saved")
    for name in ("model", "saved"):
        encoder = fastnn.Bert.load(tmp_path / name).encoder
        decoder = (
            encoder.network.tokens.weight if encoder.ties_words else encoder.heads["masked.decoder.weight"]
        )
        assert (decoder.read() == matrix).all() and (encoder.heads["masked.bias"].read() == bias).all()


@pytest.mark.peer
@pytest.mark.parametrize("tying", TYING)
def test_masks_are_filled_as_in_transformers(tying, tmp_path):
    pipeline = pytest.importorskip("transformers").pipeline
    with_masked_head(tmp_path / "model", tying)
    fastnn.Bert.load(tmp_path / "model").save(tmp_path / "saved")
    for name in ("model", "saved"):
        theirs = [guess["score"] for guess in pipeline("fill-mask", str(tmp_path / name))(TEXT)]
        assert_allclose(guesses(tmp_path / "model"), theirs, atol=1e-5)


@pytest.mark.peer
@pytest.mark.parametrize(
    ("family", "config"),
    [
        *(("bert", {"hidden_act": name}) for name in _ACTIVATIONS),
        ("distilbert", {"num_attention_heads": 2}),
        ("mpnet", {"relative_attention_num_buckets": 40}),
    ],
    ids=str,
)
def test_states_are_those_of_transformers(family, config, tmp_path):
    transformers, torch = pytest.importorskip("transformers"), pytest.importorskip("torch")
    ours = fastnn.Bert.load(tiny_bert(tmp_path, family, config=config), **EXACT)
    ids = torch.tensor([[VOCABULARY.index(token) for token in ours.tokens(TEXT)]])
    theirs = transformers.AutoModel.from_pretrained(tmp_path)(ids).last_hidden_state[0].detach()
    assert_allclose(ours.hidden_states(TEXT)[-1], theirs, atol=1e-4)


@pytest.mark.peer
@pytest.mark.parametrize("family", FAMILIES)
def test_a_missing_key_has_the_default_of_transformers(family):
    defaults = json.loads(pytest.importorskip("transformers").AutoConfig.for_model(family).to_json_string())
    assert read_settings({"model_type": family}, "bare") == read_settings(defaults, "full")


def test_other_names_and_family_defaults():
    def settings(family, **config):
        return read_settings({"model_type": family, **config}, "model")

    names = ("gelu_accurate", "gelu_python_tanh", "swish", "linear")
    found = [settings("bert", hidden_act=name).activation for name in names]
    assert found == ["gelu_tanh", "gelu_tanh", "silu", "identity"]
    distilled = settings("distilbert", n_heads=12, num_attention_heads=2)
    assert (distilled.heads, distilled.layers, distilled.sequence_dropout) == (2, 6, 0.2)


@pytest.mark.parametrize(
    "changes",
    [
        {"hidden_act": "mish"},
        {"is_causal": True},
        {"add_cross_attention": True},
        {"pruned_heads": {"0": [1]}},
        {"transformers_weights": "other.safetensors"},
        {"configuration_files": ["config.4.0.json"]},
        {"relative_attention_num_buckets": 16},
    ],
    ids=str,
)
def test_what_is_not_followed_is_refused_by_name(changes, tmp_path):
    edit(tiny_bert(tmp_path, "mpnet") / "config.json", **changes)
    with pytest.raises(ValueError, match=next(iter(changes))):
        fastnn.Bert.load(tmp_path)


def test_an_adapter_is_not_left_out_in_silence(tmp_path):
    edit(tiny_bert(tmp_path) / "adapter_config.json", peft_type="LORA")
    with pytest.raises(ValueError, match="merge the adapter"):
        fastnn.Bert.load(tmp_path)
