import gzip
import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastnn
from fastnn.cli import lines
from tests.tasks.samples import sentences
from tests.tiny import tiny_bert

TEXTS = ["the cat sat", "", "我在北京", "a good film " * 40, "museums in paris", "  ", "the dog ran"]
INPUT = "".join(f"{text}\n" for text in TEXTS)


@pytest.fixture
def encoder(models):
    return models["encoder"]


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(lines, "_BLOCK_CHARACTERS", 100)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (INPUT.encode(), []),
        (INPUT.rstrip("\n").encode(), []),
        (INPUT.replace("\n", "\r\n").encode("utf-8-sig"), []),
        (INPUT.encode("gbk"), ["--encoding", "gbk"]),
        (INPUT.encode("utf-16"), ["--encoding", "utf-16"]),
    ],
)
def test_embed_writes_a_row_for_each_line(run, encoder, small_blocks, content, options):
    Path("texts.gz").write_bytes(gzip.compress(content))
    assert run("embed", encoder, "texts.gz", "-o", "file.npy", *options) == (0, "", "")
    assert run("embed", encoder, "-o", "piped.npy", *options, stdin=content) == (0, "", "")
    for name in ("file.npy", "piped.npy"):
        assert_array_equal(np.load(name), fastnn.Embedder.load(encoder).encode(TEXTS))


def test_embed_forwards_its_options(run, encoder):
    options = ["--precision", "float32", "--long-text", "truncate", "--normalize", "--prompt", "query "]
    records = run("embed", encoder, *options, stdin=INPUT).records
    model = fastnn.Embedder.load(encoder, precision="float32", long_text="truncate")
    assert [record["text"] for record in records] == TEXTS
    vectors = np.array([record["vector"] for record in records], np.float32)
    assert_array_equal(vectors, model.encode(TEXTS, True, "query "))


def test_no_input_gives_no_rows(run, encoder):
    run("embed", encoder, "-o", "none.npy")
    assert np.load("none.npy").shape == (0, 32)
    assert run("search", encoder, "cat").records == []


def test_a_late_error_keeps_the_earlier_output(run, encoder, small_blocks):
    Path("old.npy").write_text("precious")
    error = run("embed", encoder, "-o", "old.npy", stdin=b"cat\n" * 9000 + b"caf\xe9\n").error()
    assert "line 9001" in error and "--encoding" in error
    assert Path("old.npy").read_text() == "precious"
    assert sorted(path.name for path in Path().iterdir()) == ["old.npy", "stdin"]


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ("texts.npy", "overwrite"),
        ("link.npy", "overwrite"),
        ("texts.npy/a.npy", "cannot save"),
        ("a", ".npy"),
    ],
)
def test_a_bad_output_is_refused_before_the_model_is_looked_for(run, output, cause):
    Path("texts.npy").write_text(INPUT)
    Path("link.npy").symlink_to("texts.npy")
    assert cause in run("embed", "./no-model", "texts.npy", "-o", output).error()
    assert Path("texts.npy").read_text() == INPUT


def test_missing_things_are_named(run, encoder):
    Path("texts.gz").write_bytes(gzip.compress(b"cat\n"))
    assert "absent.txt does not exist" in run("embed", encoder, "absent.txt").error()
    assert "'./no-model' does not exist" in run("embed", "./no-model", "texts.gz").error()


def test_a_warning_is_one_line_however_often_it_arises(run, encoder, small_blocks):
    outcome = run("embed", encoder, stdin="Привет мир\n" * 9)
    [warning] = outcome.err.splitlines()
    assert warning.startswith("fastnn: warning: the model's vocabulary")
    assert len(outcome.records) == 9


@pytest.mark.parametrize("metric", ["cosine", "dot", "euclidean", "manhattan"])
def test_search_in_blocks_equals_search_of_the_whole(run, encoder, small_blocks, metric):
    model = fastnn.Embedder.load(encoder)
    hits = [hit for hit in model.search("cat", model.encode(TEXTS), None, metric) if TEXTS[hit.index].strip()]
    expected = [
        {"index": index, "line": index + 1, "score": pytest.approx(score, abs=1e-5), "text": TEXTS[index]}
        for index, score in hits[:4]
    ]
    command = ["search", encoder, "cat", "--top-k", 4, "--metric", metric]
    assert run(*command, stdin=INPUT).records == expected
    run("embed", encoder, "-o", "stored.npy", stdin=INPUT)
    assert run(*command, "--vectors", "stored.npy", stdin=INPUT).records == expected


@pytest.mark.parametrize("count", [2, 9])
def test_stored_vectors_must_match_the_lines(run, encoder, count):
    run("embed", encoder, "-o", "stored.npy", stdin=INPUT)
    error = run("search", encoder, "cat", "--vectors", "stored.npy", stdin="cat\n" * count).error()
    assert f"7 rows, but standard input has {count} lines" in error


def with_settings(encoder, **settings):
    fastnn.Embedder.load(encoder).save("changed")
    Path("changed/config_sentence_transformers.json").write_text(json.dumps(settings))
    return "changed"


def test_search_uses_the_metric_of_the_model(run, encoder):
    found = run("search", with_settings(encoder, similarity_fn_name="manhattan"), "cat", stdin=INPUT).records
    assert found == run("search", encoder, "cat", "--metric", "manhattan", stdin=INPUT).records
    assert found[0]["score"] < 0


@pytest.mark.parametrize(
    ("settings", "options", "prompt"),
    [
        ({"prompts": {"query": "query ", "document": "the "}}, [], "the "),
        ({"prompts": {"passage": "the "}}, [], "the "),
        ({"prompts": {"passage": "the "}}, ["--prompt", ""], ""),
        ({"prompts": {"topic": "the "}, "default_prompt_name": "topic"}, [], ""),
    ],
)
def test_embed_adds_the_prompt_that_search_adds(run, encoder, settings, options, prompt):
    model = with_settings(encoder, **settings)
    run("embed", model, "-o", "stored.npy", *options, stdin=INPUT)
    assert_array_equal(np.load("stored.npy"), fastnn.Embedder.load(encoder).encode(TEXTS, prompt=prompt))
    search = ["search", model, "cat", *(["--document-prompt", ""] if options else [])]
    assert run(*search, "--vectors", "stored.npy", stdin=INPUT).records == run(*search, stdin=INPUT).records


def test_stored_vectors_of_other_lines_are_refused(run, encoder, small_blocks):
    texts = sentences(200, words=(4, 9))
    run("embed", encoder, "-o", "stored.npy", stdin="\n".join(texts))
    search = ["search", encoder, texts[77], "--vectors", "stored.npy", "--top-k", 1]
    assert run(*search, stdin="\n".join(texts)).records[0]["index"] == 77
    edited_hit = [*texts[:77], "a good film", *texts[78:]]
    assert "vector of line 78 of standard input" in run(*search, stdin="\n".join(edited_hit)).error()
    for others in (sorted(texts), texts[:100] + texts[101:] + ["a cat"], texts[:100] + texts[:100]):
        assert "run fastnn embed again" in run(*search, stdin="\n".join(others)).error()


def test_stored_vectors_of_another_model_or_prompt_are_refused(run, encoder):
    for made in ([tiny_bert(Path("other"), seed=5)], [encoder, "--prompt", "query "]):
        run("embed", *made, "-o", "stored.npy", stdin=INPUT)
        error = run("search", encoder, "cat", "--vectors", "stored.npy", stdin=INPUT).error()
        assert "stored.npy does not hold this model's vector" in error


@pytest.mark.parametrize(
    ("made", "searched"), [("int8", "float32"), ("float32", "int8"), ("int16", "float32")]
)
def test_stored_vectors_may_differ_in_precision_and_length(run, encoder, made, searched):
    run("embed", encoder, "-o", "stored.npy", "--precision", made, "--normalize", stdin=INPUT)
    np.save("stored.npy", np.load("stored.npy").astype(np.float16))
    search = ["search", encoder, TEXTS[4], "--vectors", "stored.npy", "--precision", searched]
    assert run(*search, stdin=INPUT).records[0]["text"] == TEXTS[4]


@pytest.mark.parametrize("command", [["embed", "-o", "out.npy"], ["search", "cat"]])
def test_memory_does_not_grow_with_the_input(run, encoder, command):
    def peak(count):
        Path("texts.txt").write_text("the cat sat on the mat\n" * count)
        tracemalloc.start()
        assert run(command[0], encoder, *command[1:], "texts.txt").status == 0
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(6_000) + 500_000 > peak(18_000)  # 12,000 more vectors would take 1.5 MB
