import copy
import multiprocessing
import pickle
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from fastnn.storage.hub import ModelFiles
from fastnn.support.textio import read_lines
from fastnn.text import boundaries
from fastnn.text.subword import SubwordTokenizer
from fastnn.text.tokens import UNREADABLE_THRESHOLD
from tests.support import data_path, hub_model

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
CHINESE = "google-bert/bert-base-chinese"
ROBERTA = "FacebookAI/roberta-base"
XLMR = "FacebookAI/xlm-roberta-base"
NER = "dslim/bert-base-NER"
MODELS = [
    *(MINILM, CHINESE, ROBERTA, NER, "sentence-transformers/all-mpnet-base-v2"),
    *(
        pytest.param(name, marks=pytest.mark.large)
        for name in [
            XLMR,
            "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
            "intfloat/e5-small-v2",
            "cross-encoder/ms-marco-MiniLM-L6-v2",
            "google-bert/bert-base-uncased",
            "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
            "distilbert/distilbert-base-cased-distilled-squad",
        ]
    ),
]
KINDS = [MINILM, ROBERTA, XLMR]
TEXTS = [
    "Hello World, naïve CAFÉ don't 👍",
    "  two  spaces\tand\nlines \u200b\u00a0½ ﬁ ",
    "今天ATM坏了。Привет, мир! 안녕",
    "A [MASK] or <mask> and [SEP] </s>.",
    "x" * 150,
    "",
]
TINY = SubwordTokenizer.from_vocabulary(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "##a", "b"], True)


@cache
def published(name, lowercase=None):
    tokenizer = SubwordTokenizer.load(ModelFiles(hub_model(name)))
    return tokenizer if lowercase is None else tokenizer.with_case(lowercase)


def ids(tokenizer, texts):
    return [tokens.ids.tolist() for tokens in tokenizer.tokenize(texts)]


def words(tokenizer, text):
    [tokens] = tokenizer.tokenize([text], spans=True)
    return [
        text[part[0, 0] : part[-1, 1]]
        for part in np.split(tokens.spans, np.flatnonzero(tokens.word_starts)[1:])
    ]


def assert_matches_transformers(tokenizer, name):
    peer = pytest.importorskip("transformers").AutoTokenizer.from_pretrained(name)
    assert ids(tokenizer, TEXTS) == peer(TEXTS, add_special_tokens=False)["input_ids"]
    first, second = ids(tokenizer, TEXTS[:2])
    template = tokenizer.template
    pair = peer(*TEXTS[:2])
    assert pair["input_ids"] == [*template.prefix, *first, *template.middle, *second, *template.suffix]
    if "distilbert" not in str(name) and "token_type_ids" in pair:  # DistilBERT has no segments to look up
        assert pair["token_type_ids"][-1] == template.second_segment
    assert (tokenizer.mask_id, tokenizer.unknown_id) == (peer.mask_token_id, peer.unk_token_id)
    assert (tokenizer.pad_id, tokenizer.size) == (peer.pad_token_id, len(peer))
    return peer


@pytest.mark.peer
@pytest.mark.parametrize("name", MODELS)
def test_matches_transformers_before_and_after_saving(name, tmp_path):
    tokenizer = published(name)
    original = assert_matches_transformers(tokenizer, name)
    assert tokenizer.model_max_length == original.model_max_length
    tokenizer.save(tmp_path, 77)
    saved = assert_matches_transformers(tokenizer, tmp_path)
    assert saved.model_max_length == 77
    if "distilbert" not in name:  # which takes no segment ids, so ours leaves them out
        assert saved.model_input_names == original.model_input_names


@pytest.mark.peer
@pytest.mark.parametrize("name", [MINILM, ROBERTA])
def test_transformers_follows_the_lowercase_override(name, tmp_path):
    tokenizer = published(name, not published(name).lowercase)
    tokenizer.save(tmp_path, 512)
    shutil.copy(ModelFiles(name).require("config.json"), tmp_path)
    assert_matches_transformers(tokenizer, tmp_path)


@pytest.mark.parametrize("name", [NER, ROBERTA])
def test_the_lowercase_override_works_both_ways_and_is_saved(name, tmp_path):
    published(name, True).save(tmp_path, None)
    lowered = SubwordTokenizer.load(ModelFiles(tmp_path))
    restored = lowered.with_case(False)
    assert (lowered.lowercase, restored.lowercase) == (True, False)
    assert ids(lowered, ["Hello"]) == ids(published(name), ["hello"])
    assert ids(restored, TEXTS) == ids(published(name), TEXTS)


def test_a_cased_model_stays_cased(tmp_path):
    published(NER).save(tmp_path, 512)
    for tokenizer in [published(NER), SubwordTokenizer.load(ModelFiles(tmp_path))]:
        assert ids(tokenizer, ["Hello World"]) == [[8667, 1291]]
    assert (published(NER).has_capitals, published(CHINESE).has_capitals) == (True, False)


def test_chinese_from_vocab_txt_alone_with_offsets_in_characters(tmp_path):
    published(CHINESE)
    shutil.copy(ModelFiles(CHINESE).require("vocab.txt"), tmp_path)
    tokenizer = SubwordTokenizer.load(ModelFiles(tmp_path))
    assert (tokenizer.size, ids(tokenizer, ["哦我"])) == (21128, [[1521, 2769]])
    assert tokenizer.tokenize(["👍今天 a"], spans=True)[0].spans.tolist() == [[0, 1], [1, 2], [2, 3], [4, 5]]


@pytest.mark.parametrize("name", KINDS)
def test_word_starts_mark_whole_words(name):
    expected = ["Ask", "Zbigniewski", ",", "naïve", "鑫", "淼", "(", "now", ")"]
    assert words(published(name), "Ask  Zbigniewski,\n\nnaïve 鑫淼 (now) ") == expected


@pytest.mark.parametrize("name", KINDS)
@given(st.lists(st.lists(st.text("ab今鑫👍é.\u0301\u200b\u3000 \n", max_size=4), max_size=5), max_size=3))
def test_spans_and_words_hold_for_any_text_in_any_batch(name, sentences):
    tokenizer = published(name)
    for sentence, (tokens, owners) in zip(sentences, tokenizer.tokenize_words(sentences), strict=True):
        assert sorted(set(owners)) == list(range(len(sentence)))
        assert len(tokens) == len(owners) and (np.diff(owners) >= 0).all()
    texts = [" ".join(sentence) for sentence in sentences]
    for text, tokens in zip(texts, tokenizer.tokenize(texts, spans=True), strict=True):
        [alone] = tokenizer.tokenize([text], spans=True)
        assert_array_equal(tokens.spans, alone.spans)
        assert_array_equal(tokens.word_starts, alone.word_starts)
        assert all(0 <= a <= b <= len(text) and not text[a:b][:1].isspace() for a, b in tokens.spans)


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("separator", [" ", "", "\n\n"])
def test_long_text_in_pieces_equals_the_whole(name, separator, monkeypatch):
    parts = [*TEXTS, "今天天气很好我们一起去公园散步" * 60, "The quick brown fox, 12345."]
    text = separator.join(np.random.default_rng(0).choice(parts, 90))
    monkeypatch.setattr(boundaries, "PIECE_LENGTH", len(text))
    [whole] = published(name).tokenize([text], spans=True)
    monkeypatch.setattr(boundaries, "PIECE_LENGTH", 300)
    _, pieces, _ = published(name).tokenize(["a", text, "b"], spans=True)
    for field in ["ids", "spans", "word_starts"]:
        assert_array_equal(getattr(pieces, field), getattr(whole, field))


@pytest.mark.parametrize(
    ("name", "reads_chinese"), [(MINILM, False), (ROBERTA, False), (CHINESE, True), (XLMR, True)]
)
def test_only_a_foreign_language_is_unreadable(name, reads_chinese):
    def unreadable(*texts):
        return (
            published(name).unreadable_shares(texts, published(name).tokenize(texts)).mean()
            > UNREADABLE_THRESHOLD
        )

    assert not any(map(unreadable, ["great 👍👍👍 🥰", "“tea” — ok", ""]))
    assert published(name).unreadable_shares([], []).shape == (0,)
    assert unreadable("这部电影非常好看，我很喜欢。") != reads_chinese
    assert unreadable(*read_lines(data_path("kdconv-topic-zh/dev.tsv"))) != reads_chinese


def test_bad_texts_and_files_are_named(tmp_path):
    with pytest.raises(ValueError, match=r"lone surrogate .* at character 1, after 'b'"):
        TINY.tokenize(["a", "b\ud83d"])
    with pytest.raises(TypeError, match="text 0 is a bytes"):
        TINY.tokenize([b"a"])
    with pytest.raises(FileNotFoundError, match=r"no tokenizer\.json or vocab\.txt"):
        SubwordTokenizer.load(ModelFiles(tmp_path))
    (tmp_path / "tokenizer.json").write_text("{")
    with pytest.raises(ValueError, match=r"tokenizer\.json is damaged"):
        SubwordTokenizer.load(ModelFiles(tmp_path))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_copies_threads_and_forked_children_agree(capfd):
    texts = ["aa b [MASK] c" * n for n in range(60)]
    expected = ids(TINY, texts)
    assert expected[1] == [5, 6, 7, 4, 1]
    assert ids(copy.deepcopy(TINY), texts) == ids(pickle.loads(pickle.dumps(TINY)), texts) == expected
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(ids, [TINY] * 8, [texts] * 8)) == [expected] * 8
    child = multiprocessing.get_context("fork").Process(target=lambda: sys.exit(ids(TINY, texts) != expected))
    child.daemon = True
    child.start()
    child.join(10)
    assert (child.exitcode, capfd.readouterr().err) == (0, "")
