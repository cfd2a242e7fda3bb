import copy

import pytest
from numpy.testing import assert_allclose
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

import fastnn
from fastnn.plot.attention_maps import _readable_tokens
from fastnn.text.subword import SubwordTokenizer

TEXT = "the cats sat"


def maps(figure):
    return {axes.get_title(): axes.images[0].get_array() for axes in figure.axes if axes.images}


def names(labels):
    return [text.get_text() for text in labels]


def test_the_default_is_each_head_of_the_last_layer(bert):
    figure = fastnn.plot.attention(bert, TEXT)
    assert list(maps(figure)) == [f"layer 1, head {head}" for head in range(4)]
    assert_allclose(list(maps(figure).values()), bert.attentions(TEXT)[-1])
    corner, tokens = figure.axes[2], ["[CLS]", "the", "cat", "##s", "sat", "[SEP]"]
    assert names(corner.get_xticklabels()) == names(corner.get_yticklabels()) == tokens


def test_layers_and_heads_are_chosen(bert):
    weights = bert.attentions(TEXT)
    assert_allclose(maps(fastnn.plot.attention(bert, TEXT, 0, 2))["layer 0, head 2"], weights[0, 2])
    assert_allclose(list(maps(fastnn.plot.attention(bert, TEXT, "all")).values()), weights.mean(axis=1))


def test_a_text_too_long_for_a_grid_gets_the_mean(bert):
    assert list(maps(fastnn.plot.attention(bert, "cat " * 39))) == ["layer 1, mean of the heads"]


@pytest.mark.filterwarnings("ignore:no installed font")
def test_bytes_are_shown_as_the_character_that_they_are_part_of(bert):
    entries = ["<s>", "</s>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    bytewise = Tokenizer(models.BPE({entry: at for at, entry in enumerate(entries)}, []))
    bytewise.pre_tokenizer, bytewise.decoder = pre_tokenizers.ByteLevel(False), decoders.ByteLevel()
    bytewise.post_processor = processors.RobertaProcessing(("</s>", 1), ("<s>", 0))
    model = copy.copy(bert)
    model.encoder = copy.copy(bert.encoder)
    model.encoder.tokenizer = SubwordTokenizer(
        bytewise, {"model_input_names": [], "truncation_side": "right"}
    )
    model.windowing = type(bert.windowing)(model.encoder.tokenizer.template, 64)
    tokens = _readable_tokens(model, "a é京\n")
    assert tokens == ["<s>", "a", "␣", "é 1/2", "é 2/2", "京 1/3", "京 2/3", "京 3/3", "␣", "</s>"]


@pytest.mark.parametrize(
    ("text", "choice", "message"),
    [
        ("cat " * 127, {}, "129 tokens.*up to 128"),
        ("cat " * 39, {"head": "all"}, "41 tokens.*40"),
        (TEXT, {"layer": 2}, "layer must be from 0 to 1"),
        (TEXT, {"head": "best"}, "head must be from 0 to 3"),
        (TEXT, {"layer": "all", "head": "all"}, "not both"),
    ],
)
def test_limits_are_stated(bert, text, choice, message):
    with pytest.raises(ValueError, match=message):
        fastnn.plot.attention(bert, text, **choice)
