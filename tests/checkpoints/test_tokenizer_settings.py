"""Each setting of a tokenizer gives the tokens that transformers gives, before and after a save."""

import copy
import json

import pytest
from numpy.testing import assert_allclose

import fastnn
from tests.checkpoints.variants import (
    EXACT,
    SETTINGS,
    bert,
    bert_with_vocab_txt,
    edit,
    edit_model,
    roberta,
    roberta_with_vocab_json,
    xlm_roberta,
)
from tests.tiny import VOCABULARY

SPARE = len(VOCABULARY)
MAP, ADDED, FILE = "special_tokens_map.json", "added_tokens.json", "tokenizer.json"
MARKER = {"content": "[E]", "special": True, "normalized": False}
WRITTEN = {SETTINGS: {"tokenizer_class": "PreTrainedTokenizerFast", "pad_token": "<pad>"}}
CUT_LEFT = {"direction": "Left", "max_length": 9, "strategy": "LongestFirst", "stride": 0}
# A checkpoint, the changes to its files ("model" is that of tokenizer.json), a text and its tokens.
CASES = {
    "additional": (bert, {SETTINGS: {"additional_special_tokens": ["##a"]}}, "##a", "##a"),
    "extra": (bert, {SETTINGS: {"extra_special_tokens": ["[E]"]}}, "[E] [e]", "[E] [ e ]"),
    "extra by role": (bert, {SETTINGS: {"extra_special_tokens": {"e_token": "[E]"}}}, "a[E]", "a [E]"),
    "own role": (bert, {SETTINGS: {"entity_token": "[E]"}}, "a[E]", "a [E]"),
    "map": (bert_with_vocab_txt, {MAP: {"additional_special_tokens": ["##a"]}}, "##a", "##a"),
    "map wins": (bert, {SETTINGS: {"unk_token": "[UNK]"}, MAP: {"unk_token": "[PAD]"}}, "ж", "[PAD]"),
    "map is idle": (
        bert,
        {SETTINGS: {"added_tokens_decoder": {}}, MAP: {"unk_token": "[PAD]"}},
        "ж",
        "[UNK]",
    ),
    "flags": (
        bert_with_vocab_txt,
        {SETTINGS: {"added_tokens_decoder": {SPARE: MARKER}}},
        "[E] [e]",
        "[E] [ e ]",
    ),
    "listed": (bert, {SETTINGS: {"added_tokens_decoder": {SPARE: MARKER}}}, "a[E]", "a [E]"),
    "added": (bert, {ADDED: {"zebra": SPARE}}, "Zebra", "zebra"),
    "added to vocab.txt": (bert_with_vocab_txt, {ADDED: {"zebra": SPARE}}, "Zebra", "zebra"),
    "split": (bert, {SETTINGS: {"split_special_tokens": True}}, "[SEP]", "[ s ##e ##p ]"),
    "word length": (bert, {"model": {"max_input_chars_per_word": 2}}, "cat", "cat"),
    "prefix": (bert, {"model": {"continuing_subword_prefix": "@@"}}, "cats", "cat ##s"),
    "other name": (
        bert,
        {SETTINGS: {"tokenizer_class": "MobileBertTokenizer", "do_lower_case": False}},
        "A",
        "[UNK]",
    ),
    "vocab.json": (roberta_with_vocab_json, {}, "a cat<mask>", "a Ġcat <mask>"),
    "prefix space": (roberta_with_vocab_json, {SETTINGS: {"add_prefix_space": True}}, "cat", "Ġcat"),
    "dropout": (roberta, {"model": {"dropout": 0.99}}, "a cat", "a Ġcat"),
    "ignore merges": (roberta, {"model": {"ignore_merges": True}}, "a dog", "a Ġ d o g"),
    "merges as written": (roberta, {"model": {"ignore_merges": True}, **WRITTEN}, "a dog", "a Ġdog"),
    "normalizer": (roberta, {FILE: {"normalizer": {"type": "Lowercase"}}}, "Cat", "C a t"),
    "normalizer as written": (
        roberta,
        {FILE: {"normalizer": {"type": "Lowercase"}}, **WRITTEN},
        "Cat",
        "cat",
    ),
    "no post-processor": (roberta, {FILE: {"post_processor": None}}, "cat", "cat"),
    "unigram normalizer": (xlm_roberta, {}, "cat A", "▁cat ▁ <unk>"),
    "unigram unknown": (xlm_roberta, {"model": {"unk_id": 0}}, "ж", "▁ <unk>"),
}
PAIR_CASES = {
    "usual": ({}, 1, False),
    "inputs": ({SETTINGS: {"model_input_names": ["input_ids", "attention_mask"]}}, 0, False),
    "distilbert": ({SETTINGS: {"tokenizer_class": "DistilBertTokenizerFast"}}, 0, False),
    "as written": (
        {SETTINGS: {"tokenizer_class": "PreTrainedTokenizerFast", "pad_token": "[PAD]"}},
        0,
        False,
    ),
    "left": ({SETTINGS: {"truncation_side": "left"}}, 1, True),
    "left in the file": ({FILE: {"truncation": CUT_LEFT}}, 1, True),
}
PAIR = ("the cat sat on the mat in the park", "a good dog ran in paris")


def changed(folder, changes):
    for name, values in changes.items():
        if name == "model":
            edit_model(folder, **values)
        else:
            edit(folder / name, **values)
    return folder


def before_and_after_saving(folder):
    fastnn.Reranker.load(folder).save(folder.with_name("saved"))
    return folder, folder.with_name("saved")


@pytest.mark.parametrize("case", CASES)
def test_tokens(case, tmp_path):
    make, changes, text, expected = CASES[case]
    for folder in before_and_after_saving(changed(make(tmp_path / "model"), changes)):
        tokenizer = copy.deepcopy(fastnn.Bert.load(folder).encoder.tokenizer)
        [tokens] = tokenizer.tokenize([text])
        assert " ".join(map(tokenizer._tokenizer.id_to_token, tokens.ids)) == expected
        assert len(tokenizer.template.prefix) == len(tokenizer.template.suffix) == 1


@pytest.mark.peer
@pytest.mark.parametrize("case", CASES)
def test_tokens_are_those_of_transformers(case, tmp_path):
    transformers = pytest.importorskip("transformers")
    make, changes, text, _ = CASES[case]
    original = changed(make(tmp_path / "model"), changes)
    [window] = fastnn.Reranker.load(original)._prepare([(text, text)]).windows[0]
    for folder in before_and_after_saving(original):
        assert transformers.AutoTokenizer.from_pretrained(folder)(text, text).input_ids == window.ids.tolist()


@pytest.mark.parametrize("case", PAIR_CASES)
def test_segments_and_the_side_that_is_cut(case, tmp_path):
    changes, segment, left = PAIR_CASES[case]
    kept = ("in the park", "ran in paris") if left else ("the cat sat", "a good dog")
    for folder in before_and_after_saving(changed(bert(tmp_path / "model"), changes)):
        model = fastnn.Reranker.load(folder, max_length=9, **EXACT)
        assert model.encoder.tokenizer.template.second_segment == segment
        assert model.score([PAIR]) == model.score([kept])


@pytest.mark.peer
@pytest.mark.parametrize("case", PAIR_CASES)
def test_pairs_are_scored_as_in_sentence_transformers(case, tmp_path):
    peer = pytest.importorskip("sentence_transformers").CrossEncoder
    original = changed(bert(tmp_path / "model"), PAIR_CASES[case][0])
    ours = fastnn.Reranker.load(original, max_length=9, **EXACT).score([PAIR])
    for folder in before_and_after_saving(original):
        assert_allclose(ours, peer(str(folder), max_length=9).predict([PAIR]), atol=1e-5)


def test_a_first_version_save_keeps_the_segments_that_it_was_trained_with(tmp_path):
    model = fastnn.Reranker.load(bert(tmp_path / "model"))
    model.save(tmp_path / "old")
    (tmp_path / "old" / SETTINGS).write_text(json.dumps({"tokenizer_class": "PreTrainedTokenizerFast"}))
    for folder in before_and_after_saving(tmp_path / "old"):
        assert fastnn.Reranker.load(folder).score([PAIR]) == model.score([PAIR])


def sequences(*names):
    return [{"Sequence": {"id": name, "type_id": 0}} for name in names]


BARE_SINGLES = {
    "type": "TemplateProcessing",
    "single": sequences("A"),
    "pair": [{"SpecialToken": {"id": "<s>", "type_id": 0}}, *sequences("A", "B")],
    "special_tokens": {"<s>": {"id": "<s>", "ids": [0], "tokens": ["<s>"]}},
}


@pytest.mark.parametrize(
    ("changes", "name"),
    [
        ({SETTINGS: {"tokenizer_class": "BertJapaneseTokenizer"}}, "tokenizer_class BertJapaneseTokenizer"),
        ({SETTINGS: {"auto_map": {"AutoTokenizer": ["own.Tokenizer", None]}}}, "auto_map"),
        ({SETTINGS: {"fast_tokenizer_files": ["tokenizer.4.0.json"]}}, "fast_tokenizer_files"),
        ({SETTINGS: {"truncation_side": "middle"}}, "truncation_side"),
        ({SETTINGS: {"additional_special_tokens": 3}}, "special_tokens"),
        ({FILE: {"post_processor": BARE_SINGLES}, **WRITTEN}, "post_processor"),
    ],
)
def test_what_is_not_followed_is_refused_by_name(changes, name, tmp_path):
    with pytest.raises(ValueError, match=name):
        fastnn.Bert.load(changed(roberta(tmp_path), changes))


def test_a_missing_merges_file_is_named(tmp_path):
    (roberta_with_vocab_json(tmp_path) / "merges.txt").unlink()
    with pytest.raises(FileNotFoundError, match=r"merges\.txt"):
        fastnn.Bert.load(tmp_path)
