import json
import math

import numpy as np
import pytest

import fastnn
from fastnn.encoders.transformer.masking import Masker
from fastnn.text.sentences import read_documents
from fastnn.text.subword import SubwordTokenizer
from fastnn.text.token_file import TokenFile
from fastnn.text.windows import Windowing
from tests.tiny import tiny_bert

SMALL = {"layers": 1, "hidden_size": 32, "heads": 2, "vocab_size": 400, "max_length": 32}
TOPICS = "abcdefgh"


def documents(count, seed=0, sentences=6):
    """Each document draws on the four words of one topic."""
    rng = np.random.default_rng(seed)
    return [
        "\n".join(
            " ".join(f"{TOPICS[n % 8]}{w}" for w in rng.integers(4, size=5)) + " ." for _ in range(sentences)
        )
        for n in range(count)
    ]


@pytest.fixture(scope="module")
def drawn():
    words = [f"{topic}{number}" for topic in TOPICS for number in range(4)]
    fillers = [f"unused{number}" for number in range(2000)]  # so that a random word is seldom the same one
    tokenizer = SubwordTokenizer.from_vocabulary(
        ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", *words, *fillers], True
    )
    windowing = Windowing(tokenizer.template, 64)
    corpus = TokenFile(read_documents(documents(8, sentences=40)), tokenizer, windowing.room(pair=True))
    masker, rng = Masker(corpus, tokenizer, windowing, 0.15, True), np.random.default_rng(0)
    return tokenizer, [masker.draw(index % len(corpus), rng) for index in range(3000)]


def test_hides_15_percent_as_80_10_10(drawn):
    tokenizer, examples = drawn
    shown = np.concatenate([example.window.ids[example.places] for example in examples])
    words = np.concatenate([example.words for example in examples])
    assert len(words) / sum(len(example.window) - 3 for example in examples) == pytest.approx(0.15, abs=0.002)
    # About 27,000 draws: each share has a standard error under 0.0025.
    assert np.mean(shown == tokenizer.mask_id) == pytest.approx(0.8, abs=0.01)
    assert np.mean(shown == words) == pytest.approx(0.1, abs=0.01)
    assert not tokenizer.special_ids & set(words) and tokenizer.special_ids & set(shown) == {
        tokenizer.mask_id
    }


def test_half_of_the_pairs_are_random_and_look_like_the_rest(drawn):
    tokenizer, examples = drawn
    assert np.mean([example.is_random for example in examples]) == pytest.approx(0.5, abs=0.03)
    lengths = {True: [], False: []}
    for example in examples:
        ids = example.window.ids.copy()
        ids[example.places] = example.words
        topics = {tokenizer.token_text(token)[0] for token in ids} & set(TOPICS)
        assert len(topics) == 1 + example.is_random
        assert tokenizer.token_text(ids[example.window.text_at - 2]) == "."
        lengths[example.is_random].append(len(ids))
    assert np.mean(lengths[True]) == pytest.approx(np.mean(lengths[False]), abs=1)


def test_masks_are_fresh_each_time(drawn):
    _, examples = drawn
    assert len({tuple(example.places) for example in examples}) > 0.99 * len(examples)


@pytest.mark.parametrize(("positions", "activation"), [("learned", "gelu"), ("sinusoidal", "relu")])
def test_learns_words_and_pairs(positions, activation):
    shape = SMALL | {"layers": 2, "positions": positions, "activation": activation}
    bert = fastnn.Bert.train(documents(320), **shape, epochs=60, learning_rate=5e-3)
    scores = bert.evaluate(documents(200, seed=1))
    unigram_entropy = 5 / 6 * math.log(32 * 6 / 5) + math.log(6) / 6
    assert scores["mlm_loss"] < unigram_entropy - 0.5
    assert scores["nsp_accuracy"] > 0.75  # at best 0.94: one random document in eight has the same topic
    assert bert.fill_mask("c1 c2 [MASK] c0 c3 .")[0][0].label[0] == "c"


def test_sinusoidal_positions_stay_fixed_also_after_saving(tmp_path):
    fastnn.Bert.train(documents(8), **SMALL, positions="sinusoidal", epochs=2).save(tmp_path)
    table = fastnn.Bert.train(documents(8), base=tmp_path, epochs=2).encoder.network.positions.weight.data
    np.testing.assert_allclose(table / table[0, 1], fastnn.nn.sinusoidal_positions(32, 32), atol=1e-6)


def test_three_word_texts_in_batches_of_one_stay_finite():
    bert = fastnn.Bert.train(
        ["the cat sat", "a dog ran", "we all sing"], **SMALL, batch_size=1, max_steps=200
    )
    assert np.isfinite([epoch["loss"] for epoch in bert.history]).all()
    assert all(np.isfinite(value.data).all() for value in bert.encoder.network.parameters().values())


def test_files_lists_and_generators_give_the_same_model(tmp_path):
    (tmp_path / "corpus.txt").write_text("\n\n".join(documents(8)))
    sources = (tmp_path / "corpus.txt", documents(8), iter(documents(8)))
    states = [fastnn.Bert.train(source, **SMALL, epochs=1).hidden_states("a1 b2") for source in sources]
    assert all(np.array_equal(states[0], other) for other in states)


def test_chinese_is_read_by_character():
    bert = fastnn.Bert.train(["我住在北京。北京很大。", "他喜欢电影。电影很好。"], **SMALL, epochs=1)
    assert bert.tokens("北京电影") == ["[CLS]", "北", "京", "电", "影", "[SEP]"]


def test_saved_model_keeps_heads_history_and_results(tmp_path):
    bert = fastnn.Bert.train(documents(16), **SMALL, epochs=2, validation=documents(8, seed=1))
    bert.save(tmp_path)
    loaded = fastnn.Bert.load(tmp_path)
    assert list(bert.history[0]) == ["loss", "validation_loss", "mlm_loss", "mlm_accuracy", "nsp_accuracy"]
    assert loaded.history == bert.history
    assert loaded.fill_mask("a1 [MASK]") == bert.fill_mask("a1 [MASK]")
    assert loaded.next_sentence("a1", "a2") == bert.next_sentence("a1", "a2")
    assert json.loads((tmp_path / "config.json").read_text())["architectures"] == ["BertForPreTraining"]


@pytest.mark.parametrize("family", ["bert", "distilbert", "roberta", "xlm-roberta", "mpnet"])
def test_goes_on_from_a_base_without_changing_it(family, tmp_path):
    base = fastnn.Bert.load(tiny_bert(tmp_path / "base", family), max_length=48)
    before = base.hidden_states("the cat")
    texts = ["the cat sat on the mat. " * 9, "a dog ran in a park. " * 9] * 4
    bert = fastnn.Bert.train(texts, base=base, epochs=12, learning_rate=5e-3)
    assert bert.history[-1]["loss"] < bert.history[0]["loss"] - 0.5
    assert np.array_equal(base.hidden_states("the cat"), before) and bert.max_length == 48
    bert.save(tmp_path / "out")
    assert fastnn.Bert.load(tmp_path / "out").evaluate(texts) == bert.evaluate(texts)


@pytest.mark.parametrize(
    ("corpus", "options", "message"),
    [
        ([], {}, "no text"),
        (["One document. It has two sentences."], {}, "next_sentence=False"),
        (documents(2), {"heads": 5}, "must divide"),
        (documents(2), {"positions": "rotary"}, "one of learned, sinusoidal"),
        (documents(2), {"mask_rate": 15}, "mask_rate"),
        (documents(2), {"precision": "int8"}, "for training"),
        (documents(2), {"base": "any"}, "fixed by the base"),
    ],
)
def test_refuses_bad_input_with_the_cause(corpus, options, message):
    with pytest.raises(ValueError, match=message):
        fastnn.Bert.train(corpus, **SMALL | options)


def test_refuses_text_that_the_base_cannot_read(tmp_path):
    with pytest.raises(ValueError, match="cannot read"):
        fastnn.Bert.train(["Это первый документ.", "А это второй."], base=tiny_bert(tmp_path))


def test_one_document_trains_without_next_sentence():
    bert = fastnn.Bert.train(documents(1), **SMALL, next_sentence=False, epochs=1)
    assert list(bert.evaluate(documents(1))) == ["mlm_loss", "mlm_accuracy"]
    with pytest.raises(ValueError, match="no next-sentence head"):
        bert.next_sentence("a1", "a2")


def test_the_rule_for_long_text_passes_on_from_a_base(tmp_path):
    base = fastnn.Bert.load(tiny_bert(tmp_path / "tiny"), max_length=20, long_text="truncate")
    base.save(tmp_path / "saved")
    for given in (base, tmp_path / "saved"):
        assert (
            fastnn.Bert.train(["the cat sat", "a dog ran"], base=given, max_steps=1).windowing
            == base.windowing
        )


def test_both_passes_over_the_corpus_show_their_progress(capsys):
    fastnn.Bert.train(documents(8), **SMALL, max_steps=1, progress=True)
    bars = [line.split() for line in capsys.readouterr().err.splitlines()]
    assert [bar[0] for bar in bars] == ["vocabulary", "tokenising", "Training"]
    assert all("48" in bar for bar in bars[:2])
