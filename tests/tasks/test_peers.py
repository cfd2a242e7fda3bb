"""Tiny random models that transformers and sentence-transformers made, and folders that they must open."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastnn
from fastnn.text.batch import Batch
from tests.tasks.samples import ANSWERER, CLASSIFIER, EMBEDDER, FAMILIES, RERANKER, TAGGER, reviews, sentences
from tests.tiny import tiny_bert

pytestmark = pytest.mark.peer
torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
st = pytest.importorskip("sentence_transformers")

TEXTS = [*sentences(4), "Zebra 我在北京"]
EXACT = {"precision": "float32", "long_text": "truncate"}
CLASSES = {
    "Classifier": transformers.AutoModelForSequenceClassification,
    "Reranker": transformers.AutoModelForSequenceClassification,
    "Tagger": transformers.AutoModelForTokenClassification,
    "Answerer": transformers.AutoModelForQuestionAnswering,
    "Embedder": transformers.AutoModel,
}


def made_by_transformers(task, family, folder, dtype="float32", **saving):
    shape = tiny_bert(folder.with_name("shape"), family)
    config = transformers.AutoConfig.from_pretrained(shape)
    config.num_labels = {"Reranker": 1, "Answerer": 2}.get(task.name, 3)
    torch.manual_seed(0)
    CLASSES[task.name].from_config(config).to(getattr(torch, dtype)).save_pretrained(folder, **saving)
    transformers.AutoTokenizer.from_pretrained(shape).save_pretrained(folder)
    return folder


def assert_same_outputs(task, model, folder):
    peer, report = CLASSES[task.name].from_pretrained(folder, dtype=torch.float32, output_loading_info=True)
    assert not [key for key in report["missing_keys"] if task is not EMBEDDER or "pooler" not in key]
    assert not report["unexpected_keys"]
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    for text in TEXTS:
        inputs = tokenizer(*["in"] * (task in (ANSWERER, RERANKER)), text, return_tensors="pt")
        words = np.array([-1 if word is None else word for word in inputs.word_ids()])
        with torch.inference_mode():
            output = peer(**inputs)
        if task is TAGGER:
            firsts = np.flatnonzero((np.diff(words, prepend=-1) != 0) & (words >= 0))
            tokens = model.encoder.tokenizer.tokenize([text], spans=True)
            logits = model._forward(Batch(model._windows(tokens[0].ids, firsts - 1)))
            assert_allclose(torch.tensor(logits).softmax(-1), output.logits[0].softmax(-1)[firsts], atol=1e-5)
            assert model.labels == [peer.config.id2label[at] for at in range(peer.config.num_labels)]
        elif task is ANSWERER:
            (window,) = model._prepare([("in", text)]).windows[0]
            logits = model.head(model.encoder, Batch([window]), None).data
            assert_allclose(logits.T, torch.cat([output.start_logits, output.end_logits]), atol=1e-4)
        elif task is RERANKER:
            assert_allclose(model.score([("in", text)], "identity"), output.logits[0], atol=1e-4)
        elif task is CLASSIFIER:
            assert_allclose(model.logits(text), output.logits[0], atol=1e-4)
        else:
            assert_allclose(model.encode(text), output.last_hidden_state[0].mean(0), atol=1e-5)


@pytest.mark.parametrize("family", FAMILIES)
def test_their_checkpoints_load(task, family, tmp_path):
    folder = made_by_transformers(task, family, tmp_path / "theirs")
    assert type(fastnn.load(folder)) is (fastnn.Bert if task is EMBEDDER else task.cls)
    assert_same_outputs(task, task.cls.load(folder, **EXACT), folder)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_precision_shards_load(task, dtype, tmp_path):
    folder = made_by_transformers(task, "bert", tmp_path / "theirs", dtype, max_shard_size="10KB")
    assert len(list(folder.glob("*.safetensors"))) > 1
    assert_same_outputs(task, task.cls.load(folder, **EXACT), folder)


@pytest.mark.parametrize("family", FAMILIES)
def test_they_open_what_we_trained(task, family, tmp_path):
    base = CLASSIFIER.checkpoint(tmp_path / "base", family)
    model = task.train(base, max_steps=3, max_length=20, **EXACT)
    model.save(tmp_path / "ours")
    assert_same_outputs(task, model, tmp_path / "ours")
    texts = [*TEXTS, "a cat " * 20]
    if task is EMBEDDER:
        assert_allclose(
            model.encode(texts), st.SentenceTransformer(str(tmp_path / "ours")).encode(texts), atol=1e-5
        )
    if task is RERANKER:
        pairs = [("cat", text) for text in texts]
        assert_allclose(model.score(pairs), st.CrossEncoder(str(tmp_path / "ours")).predict(pairs), atol=1e-5)


@pytest.mark.parametrize("problem", ["single", "multi", "regression"])
def test_the_pipeline_scores_each_problem_as_we_do(problem, tmp_path):
    labels = {"single": [3, 7], "multi": [["a"], ["a", "b"]], "regression": [1.5, 4.0]}[problem]
    data = [(text, labels[label == "pos"]) for text, label in reviews()]
    model = CLASSIFIER.train(tiny_bert(tmp_path / "base"), data, problem=problem, max_steps=3, **EXACT)
    model.save(tmp_path / "ours")
    theirs = transformers.pipeline("text-classification", str(tmp_path / "ours"))("a cat", top_k=None)
    ours = [model.predict("a cat")] if problem == "regression" else model.probabilities("a cat")
    expected = dict(zip(map(str, model.labels), ours, strict=True))
    assert {each["label"]: each["score"] for each in theirs} == pytest.approx(expected, abs=1e-5)


def test_a_cross_encoders_own_folder_loads(tmp_path):
    peer = st.CrossEncoder(
        str(RERANKER.checkpoint(tmp_path / "base")), activation_fn=torch.nn.Identity(), max_length=12
    )
    peer.save(str(tmp_path / "theirs"))
    pairs = [("a dog " * count, "a cat " * 4) for count in range(8)]
    model = fastnn.load(tmp_path / "theirs", **EXACT)
    model.save(tmp_path / "ours")
    assert_allclose(model.score(pairs), peer.predict(pairs), atol=1e-4)
    assert_allclose(st.CrossEncoder(str(tmp_path / "ours")).predict(pairs), peer.predict(pairs), atol=1e-4)


@pytest.mark.parametrize("include_prompt", [True, False])
@pytest.mark.parametrize(
    "pooling",
    ["cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken", ("mean", "cls")],
    ids=str,
)
def test_both_sentence_layouts(pooling, include_prompt, tmp_path):
    modules = pytest.importorskip("sentence_transformers.sentence_transformer.modules")
    torch.manual_seed(0)
    width = 32 if isinstance(pooling, str) else 64
    steps = [
        modules.Transformer(str(tiny_bert(tmp_path / "base")), max_seq_length=16),
        modules.Pooling(32, pooling, include_prompt=include_prompt),
        modules.Dense(width, 12),
        modules.Normalize(),
    ]
    peer = st.SentenceTransformer(modules=steps, prompts={"query": "query : ", "document": "the "})
    peer.save(str(tmp_path / "new"), create_model_card=False)
    trained = EMBEDDER.train(fastnn.load(tmp_path / "new"), max_steps=2, **EXACT)
    trained.save(tmp_path / "published")
    assert (
        json.loads((tmp_path / "published" / "sentence_bert_config.json").read_text())["max_seq_length"] == 16
    )
    texts = [*TEXTS, "a cat " * 20]
    for folder in ("new", "published"):
        ours, theirs = fastnn.load(tmp_path / folder, **EXACT), st.SentenceTransformer(str(tmp_path / folder))
        for call in ("encode", "encode_query", "encode_document"):
            assert_allclose(getattr(ours, call)(texts), getattr(theirs, call)(texts), atol=1e-5)
    assert ours.encode_query(texts).tolist() == trained.encode_query(texts).tolist()
    assert ours.width == 12


@pytest.mark.parametrize("similarity", ["cosine", "dot", "euclidean", "manhattan"])
def test_saved_truncation_similarity_and_default_prompt(similarity, tmp_path):
    modules = pytest.importorskip("sentence_transformers.sentence_transformer.modules")
    steps = [modules.Transformer(str(tiny_bert(tmp_path / "base"))), modules.Pooling(32), modules.Normalize()]
    settings = {"prompts": {"topic": "the "}, "default_prompt_name": "topic", "truncate_dim": 8}
    peer = st.SentenceTransformer(modules=steps, similarity_fn_name=similarity, **settings)
    peer.save(str(tmp_path / "theirs"), create_model_card=False)
    ours = fastnn.load(tmp_path / "theirs", **EXACT)
    ours.save(tmp_path / "ours")
    for theirs in (peer, st.SentenceTransformer(str(tmp_path / "ours"))):
        for call in ("encode", "encode_query", "encode_document"):
            assert_allclose(getattr(ours, call)(TEXTS), getattr(theirs, call)(TEXTS), atol=1e-5)
        assert_allclose(ours.encode(TEXTS, True), theirs.encode(TEXTS, normalize_embeddings=True), atol=1e-5)
        first, second = ours.encode(TEXTS[0]), ours.encode(TEXTS[1:])
        assert_allclose(ours.similarity(first, second), theirs.similarity(first, second), atol=1e-5)


def test_triplets_have_the_peers_loss_and_accuracy(tmp_path):
    losses = pytest.importorskip("sentence_transformers.sentence_transformer.losses")
    evaluation = pytest.importorskip("sentence_transformers.sentence_transformer.evaluation")
    columns = [sentences(8, seed, (4, 9)) for seed in range(4)]
    rows, peer = list(zip(*columns, strict=True)), st.SentenceTransformer(str(tiny_bert(tmp_path / "base")))
    with torch.no_grad():
        loss = losses.MultipleNegativesRankingLoss(peer.eval())(list(map(peer.preprocess, columns)), None)
    still = {"max_steps": 1, "learning_rate": 0, "dropout": False}
    model = fastnn.Embedder.train(rows, base=tmp_path / "base", **still, **EXACT)
    assert model.history[0]["loss"] == pytest.approx(float(loss), rel=1e-4)
    accuracy = evaluation.TripletEvaluator(*columns[:3])(peer)["cosine_accuracy"]
    assert model.evaluate([row[:3] for row in rows])["accuracy"] == accuracy
