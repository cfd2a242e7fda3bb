"""Each setting of a sentence-transformers module is followed, through a save too, or refused by name."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastnn
from fastnn import Embedder, Reranker
from tests.checkpoints.variants import EXACT, SETTINGS, bert, edit, roberta, with_modules
from tests.tasks.samples import sentences

TEXT = "the cat sat on the mat in the park"
MODEL = "config_sentence_transformers.json"
CALLS = ("encode", "encode_query", "encode_document")


def output(name, passed_as="token_embeddings"):
    text = {"method": "forward", "method_output_name": name}
    return {"modality_config": {"text": text}, "module_output_name": passed_as}


# The Transformer's settings, and how many words of TEXT each of CALLS reads.
WINDOWS = {
    "roles": ({"query_length": 5, "document_length": 8, "max_seq_length": 6}, (4, 3, 6)),
    "call": ({"processing_kwargs": {"text": {"max_length": 6}}, "query_length": 5}, (4, 4, 4)),
    "common": ({"processing_kwargs": {"text": {"max_length": 6}, "common": {"max_length": 7}}}, (5, 5, 5)),
    "uncut": ({"processing_kwargs": {"text": {"truncation": False}}, "max_seq_length": 6}, (9, 9, 9)),
    "tokenizer_args": ({"tokenizer_args": {"model_max_length": 6}, "max_seq_length": 8}, (4, 4, 4)),
    "harmless": ({"model_args": {"dtype": "float32"}, "config_args": {"hidden_size": 32}}, (9, 9, 9)),
}


def older_file(folder):
    with_modules(bert(folder), "Pooling").joinpath("sentence_bert_config.json").unlink()
    edit(folder / "sentence_distilbert_config.json", max_seq_length=6)
    return folder


def lowercasing(folder):
    edit(bert(folder) / SETTINGS, do_lower_case=False)
    return with_modules(folder, "Pooling", do_lower_case=True)


def without_prompt(folder):
    edit(with_modules(roberta(folder), "Pooling") / MODEL, prompts={"query": "a: "})
    edit(folder / "1_Pooling" / "config.json", include_prompt=False)
    return folder


def cut_left(folder):
    with_modules(bert(folder), "Pooling", processor_kwargs={"truncation_side": "left"}, max_seq_length=6)
    edit(folder / MODEL, prompts={"query": "query "})
    return folder


def earlier_layer(folder):
    return with_modules(bert(folder), "Pooling", **output(["hidden_states", -2]))


def pooler(folder):
    return with_modules(bert(folder), "Normalize", **output("pooler_output", "sentence_embedding"))


def prompted_reranker(folder):
    with_modules(bert(folder), model_type="CrossEncoder", transformer_task="sequence-classification")
    edit(
        folder / MODEL, prompts={"ask": "query : "}, default_prompt_name="ask", activation_fn="torch.nn.Tanh"
    )
    return folder


def reloaded(folder, kind=Embedder):
    """The model as it is loaded, copied, and loaded after a save."""
    model = kind.load(folder, **EXACT)
    model.save(folder.with_name("saved"))
    return [model, kind.load(model, **EXACT), kind.load(folder.with_name("saved"), **EXACT)]


@pytest.fixture
def plain(tmp_path):
    return fastnn.Bert.load(bert(tmp_path / "plain"), **EXACT)


def mean(plain, text, layer=-1):
    return plain.hidden_states(text)[layer].mean(axis=0)


@pytest.mark.parametrize("case", WINDOWS)
def test_windows(case, plain, tmp_path):
    settings, counts = WINDOWS[case]
    for model in reloaded(with_modules(bert(tmp_path / "model"), "Pooling", **settings)):
        for call, count in zip(CALLS, counts, strict=True):
            assert_allclose(
                getattr(model, call)(TEXT), mean(plain, " ".join(TEXT.split()[:count])), atol=1e-5
            )


@pytest.mark.parametrize(
    ("make", "text", "read", "layer"),
    [
        (older_file, TEXT, "the cat sat on", -1),
        (
            lowercasing,
            "The CAT sat on the Café",
            "the cat sat on the [UNK]",
            -1,
        ),  # the accent stays, so the word is unknown
        (cut_left, TEXT, "mat in the park", -1),
        (earlier_layer, TEXT, TEXT, 1),
    ],
)
def test_what_is_read_and_pooled(make, text, read, layer, plain, tmp_path):
    for model in reloaded(make(tmp_path / "model")):
        assert_allclose(model.encode_query(text), mean(plain, read, layer), atol=1e-5)


def test_the_pooler_may_give_the_vector(plain, tmp_path):
    weight, bias = (plain.encoder.heads[f"summary.{leaf}"].read() for leaf in ("weight", "bias"))
    expected = np.tanh(weight @ plain.hidden_states(TEXT)[-1, 0] + bias)
    for model in reloaded(pooler(tmp_path / "model")):
        assert_allclose(model.encode(TEXT), expected / np.linalg.norm(expected), atol=1e-5)


def test_a_prompt_that_is_left_out_counts_its_closing_space(tmp_path):
    folder = without_prompt(tmp_path / "model")
    states = fastnn.Bert.load(folder, **EXACT).hidden_states("a: cat a")[-1]  # <s> a : Ġcat Ġa </s>
    for model in reloaded(folder):
        assert_allclose(model.encode_query("cat a"), states[4:].mean(axis=0), atol=1e-5)


@pytest.mark.peer
@pytest.mark.parametrize(
    "case", [*WINDOWS, older_file, lowercasing, without_prompt, cut_left, earlier_layer, pooler]
)
def test_vectors_are_those_of_sentence_transformers(case, tmp_path):
    peer, folder = pytest.importorskip("sentence_transformers").SentenceTransformer, tmp_path / "model"
    folder = case(folder) if callable(case) else with_modules(bert(folder), "Pooling", **WINDOWS[case][0])
    ours, texts = reloaded(folder)[0], [TEXT, "The CAT sat in a Café", "cat", ""]
    for theirs in (peer(str(folder)), peer(str(tmp_path / "saved"))):
        for call in CALLS:
            assert_allclose(getattr(ours, call)(texts), getattr(theirs, call)(texts), atol=1e-5)


def test_a_reranker_adds_its_default_prompt(tmp_path):
    logits = Reranker.load(bert(tmp_path / "plain"), **EXACT).score([("query : cat", TEXT)], "identity")
    for model in reloaded(prompted_reranker(tmp_path / "model"), Reranker):
        assert_allclose(model.score([("cat", TEXT)]), np.tanh(logits), atol=1e-6)
        assert model.rank("cat", [TEXT])[0].score == pytest.approx(np.tanh(logits[0]), abs=1e-6)


@pytest.mark.peer
def test_a_rerankers_prompt_is_that_of_sentence_transformers(tmp_path):
    peer, pairs = pytest.importorskip("sentence_transformers").CrossEncoder, [("cat", TEXT)]
    ours = reloaded(prompted_reranker(tmp_path / "model"), Reranker)[0].score(pairs)
    for name in ("model", "saved"):
        assert_allclose(ours, peer(str(tmp_path / name)).predict(pairs), atol=1e-5)


@pytest.mark.parametrize(
    ("file", "changes", "name"),
    [
        *(
            (file, {"novel": 1}, "novel")
            for file in ("sentence_bert_config.json", "1_Pooling/config.json", "2_Normalize/config.json")
        ),
        ("2_Normalize/config.json", {"module_input_name": "token_embeddings"}, "module_input_name"),
        (MODEL, {"model_type": "SparseEncoder"}, "model_type"),
        (MODEL, {"prompts": ["query: "]}, "prompts"),
        (MODEL, {"default_prompt_name": "absent"}, "default_prompt_name"),
        *(
            ("sentence_bert_config.json", changes, name)
            for changes, name in [
                ({"transformer_task": "fill-mask"}, "transformer_task"),
                ({"query_expansion": {"length": 8}}, "query_expansion"),
                ({"tokenizer_name_or_path": "other"}, "tokenizer_name_or_path"),
                ({"max_seq_length": "long"}, "max_seq_length"),
                ({"config_args": {"num_hidden_layers": 1}}, "num_hidden_layers"),
                ({"model_kwargs": {"variant": "small"}}, "variant"),
                ({"tokenizer_args": {"sep_token": "a"}}, "sep_token"),
                ({"processing_kwargs": {"text": {"add_special_tokens": False}}}, "add_special_tokens"),
                (output("attentions"), "method_output_name"),
                (output(["hidden_states", 0]), "method_output_name"),
            ]
        ),
    ],
)
def test_what_is_not_followed_is_refused_by_name(file, changes, name, tmp_path):
    edit(with_modules(bert(tmp_path), "Pooling", "Normalize") / file, **changes)
    with pytest.raises(ValueError, match=name):
        Embedder.load(tmp_path)


@pytest.mark.parametrize("changes", [{"novel": 1}, {"module_output_name": "scores"}])
def test_a_dense_layer_is_checked_too(changes, tmp_path):
    Embedder.load(pooler(tmp_path / "model")).save(tmp_path / "saved")
    edit(tmp_path / "saved" / "2_Dense" / "config.json", **changes)
    with pytest.raises(ValueError, match=next(iter(changes))):
        Embedder.load(tmp_path / "saved")


def test_truncate_dim_can_be_given_and_is_saved(tmp_path):
    edit(with_modules(bert(tmp_path / "model"), "Pooling") / MODEL, truncate_dim=16)
    whole, short = Embedder.load(tmp_path / "model"), Embedder.load(tmp_path / "model", truncate_dim=8)
    short.save(tmp_path / "saved")
    for model in (short, Embedder.load(tmp_path / "saved"), Embedder.load(whole, truncate_dim=8)):
        assert model.encode(TEXT).tolist() == whole.encode(TEXT)[:8].tolist()
    assert whole.width == 16
    with pytest.raises(ValueError, match="truncate_dim must be at least 1"):
        Embedder.load(whole, truncate_dim=0)


@pytest.mark.parametrize("metric", ["cosine", "dot", "euclidean", "manhattan"])
def test_search_and_evaluate_use_the_saved_metric(metric, tmp_path):
    edit(with_modules(bert(tmp_path), "Pooling") / MODEL, similarity_fn_name=metric)
    model, texts = Embedder.load(tmp_path, **EXACT), list(dict.fromkeys(sentences(40, words=(4, 9))))
    queries, documents = texts[:10], texts[10:20]
    scores = model.similarity(model.encode(queries), vectors := model.encode(documents))
    found = [hits[0].score for hits in model.search(queries, vectors)]
    assert found == pytest.approx(scores.max(axis=1), rel=1e-4)
    ranks = (scores >= scores.diagonal()[:, None]).sum(axis=1)
    assert model.evaluate(list(zip(queries, documents, strict=True)))["mrr"] == pytest.approx(
        (1 / ranks).mean()
    )
    scored = list(zip(queries, documents, scores.diagonal().tolist(), strict=True))
    assert model.evaluate(scored)["pearson"] == pytest.approx(1, abs=1e-4)
    triplets = list(zip(queries, documents, documents[1:] + documents[:1], strict=True))
    wins = scores.diagonal() > np.roll(scores, -1, axis=1).diagonal()
    assert model.evaluate(triplets)["accuracy"] == pytest.approx(wins.mean())
