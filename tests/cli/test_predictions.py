import re

import pytest

import fastnn

TEXTS = ["i live in paris", "", "我在北京", "a good film " * 40]
INPUT = "".join(f"{text}\n" for text in TEXTS)


def dicts(results):
    return [result._asdict() for result in results]


@pytest.fixture(scope="module")
def masked(tmp_path_factory, models):
    folder = tmp_path_factory.mktemp("masked")
    corpus = ["the cat sat on the mat"] * 20
    fastnn.Bert.train(corpus, base=models["encoder"], next_sentence=False, max_steps=1).save(folder)
    return folder


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("classifier", lambda result: result._asdict()),
        ("multi", lambda result: {"labels": dicts(result)}),
        ("regression", lambda result: {"score": result}),
    ],
)
@pytest.mark.filterwarnings("ignore:a regression gives numbers")
def test_classify_equals_the_library(run, models, name, fields):
    results = fastnn.Classifier.load(models[name]).predict(TEXTS, threshold=0.2)
    expected = [{"text": text, **fields(result)} for text, result in zip(TEXTS, results, strict=True)]
    assert run("classify", models[name], "--threshold", 0.2, stdin=INPUT).records == expected
    table = run("classify", models[name], "--threshold", 1, stdin=INPUT, terminal=True).out
    assert table.count("i live in paris") == 1


def test_classify_pairs(run, models):
    command = ["classify", models["classifier"], "--pairs"]
    first, _ = run(*command, stdin="a cat\ta dog\n\n").records
    [expected] = fastnn.Classifier.load(models["classifier"]).predict([("a cat", "a dog")])
    assert (first["label"], first["score"]) == expected
    assert "line 2" in run(*command, stdin="a\tb\nc\n").error()


def test_tag_equals_the_library_and_highlights(run, models):
    results = fastnn.Tagger.load(models["tagger"]).predict(TEXTS)
    records = run("tag", models["tagger"], stdin=INPUT).records
    assert [record["entities"] for record in records] == list(map(dicts, results))
    assert any(results)
    assert re.search(r"\x1b\[\d+m \[LOC\]", run("tag", models["tagger"], stdin=INPUT, terminal=True).out)


def test_fill_mask_keeps_a_row_for_lines_without_a_mask(run, masked):
    text = "the [MASK] sat on the [MASK]"
    outcome = run("fill-mask", masked, "--top-k", 2, stdin=f"\nthe cat\n{text}\n")
    guesses = list(map(dicts, fastnn.Bert.load(masked).fill_mask(text, top_k=2)))
    assert [record["masks"] for record in outcome.records] == [[], [], guesses]
    assert outcome.err == "fastnn: warning: there is no [MASK] to guess in line 2\n"
    assert guesses[1][0]["label"] in run("fill-mask", masked, stdin=text, terminal=True).out


def test_answer_equals_the_library(run, models):
    model, command = fastnn.Answerer.load(models["answerer"]), ["answer", models["answerer"], "a cat?"]

    def answers(*options):
        records = run(*command, *options, stdin=INPUT).records
        return [fastnn.Answer(*map(r.get, fastnn.Answer._fields)) if r["text"] else None for r in records]

    assert answers() == model.answer("a cat?", TEXTS)
    assert answers("--whole") == [model.answer("a cat?", "\n".join(TEXTS))]
    listed = [record["answers"] for record in run(*command, "--top-k", 2, stdin=INPUT).records]
    assert listed == list(map(dicts, model.answer("a cat?", TEXTS, top_k=2)))
    assert "(none)" in run(*command, stdin=INPUT, terminal=True).out


def test_search_reranks_its_candidates(run, models):
    command = ["search", models["encoder"], "cat"]
    found = run(*command, "--top-k", 2, stdin=INPUT).records
    [best] = fastnn.Reranker.load(models["reranker"]).rank("cat", [hit["text"] for hit in found], 1)
    reranked = run(*command, "--rerank", models["reranker"], "--candidates", 2, "--top-k", 1, stdin=INPUT)
    assert reranked.records == [found[best.index] | {"score": best.score}]
    assert run(*command, "--rerank", models["reranker"]).records == []


@pytest.mark.parametrize("command", ["classify", "tag", "fill-mask"])
def test_a_model_without_the_head_is_refused(run, models, command):
    assert "head" in run(command, models["encoder"], stdin="[MASK]").error()


def test_messages_name_the_line_in_any_block(run, models, monkeypatch):
    monkeypatch.setattr("fastnn.cli.lines._BLOCK_CHARACTERS", 200)
    start = "a cat\n" * 20
    assert "line 21," in run("tag", models["tagger"], stdin=f"{start}это русский текст\n").err
    outcome = run("classify", models["classifier"], "--long-text", "error", stdin=start + "a " * 99)
    assert "line 21: a text of 99 tokens" in outcome.error()
    lines = f"{start}\nэто русский текст\n"
    assert "line 22," in run("search", models["encoder"], "a cat", stdin=lines).err
    reranked = run("search", models["encoder"], "a cat", "--rerank", models["reranker"], stdin=lines).err
    assert "line 22," in reranked and "item" not in reranked


def test_a_line_under_the_threshold_has_no_label(run, models):
    outcome = run("classify", models["classifier"], "--threshold", 1, stdin="a cat\n")
    assert outcome.records == [{"text": "a cat", "label": None, "score": None}]


def test_info_says_what_a_model_is(run, models, tmp_path):
    [facts] = run("info", models["tagger"]).records
    assert (facts["class"], facts["family"], facts["max_length"]) == ("Tagger", "bert", 64)
    assert facts["labels"] == ["O", "B-LOC", "I-LOC"]
    assert "B-LOC" in run("info", models["tagger"], terminal=True).out
    (tmp_path / "vectors.txt").write_text("cat 1 2 3\ndog 4 5 6\n")
    [facts] = run("info", "vectors.txt").records
    assert (facts["class"], facts["words"], facts["width"]) == ("WordVectors", 2, 3)
