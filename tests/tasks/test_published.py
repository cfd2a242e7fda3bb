"""Published checkpoints on real sentences, beside the libraries they were made for. -s prints the gaps."""

import numpy as np
import pytest

import fastnn
from fastnn.formats.conll import read_tagged
from fastnn.formats.squad import read_questions
from fastnn.formats.tables import read_labelled, read_pairs
from fastnn.text.batch import Batch
from tests.support import data_path, hub_model

pytestmark = pytest.mark.peer
torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
st = pytest.importorskip("sentence_transformers")

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MARCO = "cross-encoder/ms-marco-MiniLM-L6-v2"
NER = "dslim/bert-base-NER"
SQUAD = "distilbert/distilbert-base-cased-distilled-squad"
EXACT = {"precision": "float32", "long_text": "truncate"}
TEXTS = [
    "The ferry leaves at noon, weather permitting.",
    "I'd like to move £250 from savings to my card — how?",
    "Паром отправляется в полдень, если позволит погода.",
    "如果天气允许，渡轮将在中午出发。",
    "",
    *(" ".join(f"Line {number} tells of the harbour." for number in range(lines)) for lines in (28, 57)),
]


def gap(name, ours, theirs):
    largest = max(np.abs(np.asarray(a) - np.asarray(b)).max() for a, b in zip(ours, theirs, strict=True))
    print(f"\n{name}: largest difference in float32 {largest:.1e}")
    return largest


def agreement(name, ours, theirs):
    same = np.concatenate(
        [np.ravel(a.argmax(-1) == np.asarray(b).argmax(-1)) for a, b in zip(ours, theirs, strict=True)]
    )
    print(f"{name}: the same top label by default on {same.sum()} of {len(same)}")
    return same.mean()


def peer_outputs(architecture, name, items):
    """The output for each item, a tuple of one or two texts, without its padding."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(hub_model(name))
    model = architecture.from_pretrained(name)
    outputs, order = {}, sorted(range(len(items)), key=lambda at: len(tokenizer(*items[at]).input_ids))
    for start in range(0, len(order), 16):
        rows = order[start : start + 16]
        inputs = tokenizer(
            *map(list, zip(*(items[at] for at in rows), strict=True)), padding=True, return_tensors="pt"
        )
        with torch.inference_mode():
            parts = list(model(**inputs).values())
        logits = torch.stack(parts, -1) if len(parts) > 1 else parts[0]
        for at, values, mask in zip(rows, logits.numpy(), inputs.attention_mask, strict=True):
            outputs[at] = values[: mask.sum()] if values.ndim > 1 else values
    return [outputs[at] for at in range(len(items))]


@pytest.mark.filterwarnings("ignore::fastnn.UnreadableTextWarning")
@pytest.mark.parametrize(
    ("name", "max_length"),
    [
        (MINILM, 256),
        ("intfloat/e5-small-v2", 512),
        pytest.param("sentence-transformers/all-mpnet-base-v2", 384, marks=pytest.mark.large),
        pytest.param(
            "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", 128, marks=pytest.mark.large
        ),
        pytest.param("google-bert/bert-base-uncased", 512, marks=pytest.mark.large),
    ],
)
def test_embedders(name, max_length):
    model = fastnn.Embedder.load(hub_model(name), **EXACT)
    assert model.max_length == max_length
    assert gap(name, model.encode(TEXTS), st.SentenceTransformer(name).encode(TEXTS, batch_size=1)) < 1e-4


@pytest.mark.parametrize(
    "name", [MINILM, pytest.param("google-bert/bert-base-uncased", marks=pytest.mark.large)]
)
def test_integer_vectors_stay_close_to_float32(name):
    texts = [first for first, _ in read_pairs(data_path("stsb-en-open/dev.tsv")).texts[::4][:100]]
    exact, default, int8 = (
        fastnn.Embedder.load(hub_model(name), precision=precision).encode(texts, normalize=True).astype(float)
        for precision in ("float32", "auto", "int8")
    )
    cosines = (exact * default).sum(axis=1)
    assert cosines.min() >= 0.9999 and cosines.mean() >= 0.999998
    cosines = (exact * int8).sum(axis=1)
    assert np.percentile(cosines, 1) >= 0.995 and cosines.mean() >= 0.999


@pytest.mark.filterwarnings("ignore::fastnn.UnreadableTextWarning")
def test_the_reranker():
    pairs = [
        (query, text) for query in ("When does the boat go?", "transfer money") for text in TEXTS if text
    ]
    theirs = st.CrossEncoder(hub_model(MARCO)).predict(pairs, batch_size=1)
    assert gap(MARCO, fastnn.load(MARCO, **EXACT).score(pairs), theirs) < 1e-3
    assert agreement(MARCO, fastnn.load(MARCO).score(pairs).reshape(2, -1), theirs.reshape(2, -1)) == 1


def test_an_embedder_does_not_rerank():
    with pytest.raises(ValueError, match="head for reranking is missing"):
        fastnn.Reranker.load(hub_model(MINILM))


@pytest.mark.large
def test_the_classifier():
    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    texts = read_labelled(data_path("sentence-polarity/test.tsv")).texts[:1000]
    theirs = peer_outputs(transformers.AutoModelForSequenceClassification, name, [(text,) for text in texts])
    assert gap(name, fastnn.load(name, **EXACT).logits(texts[:100]), theirs[:100]) < 1e-3
    assert agreement(name, fastnn.load(name).probabilities(texts), theirs) >= 0.999


@pytest.mark.large
def test_the_tagger():
    texts = [" ".join(words) for words, _ in read_tagged(data_path("uner-en/dev.conll"))[:200]]
    theirs = peer_outputs(transformers.AutoModelForTokenClassification, NER, [(text,) for text in texts])

    def logits(model, count):
        for tokens in model.encoder.tokenizer.tokenize(texts[:count]):
            yield model.head(model.encoder, Batch(model.windowing.single(tokens.ids)), None).data

    model = fastnn.load(NER)
    assert gap(NER, logits(fastnn.load(NER, **EXACT), 40), theirs[:40]) < 1e-3
    assert agreement(NER, logits(model, None), theirs) >= 0.999
    entities = model.predict("Zbigniew Wojciechowski said so. " + "I live in Berlin. " * 300)
    assert entities[0][:4] == ("PER", 0, 22, "Zbigniew Wojciechowski")
    assert [entity[:3] for entity in entities[1:]] == [
        ("LOC", 42 + 18 * at, 48 + 18 * at) for at in range(300)
    ]


@pytest.mark.large
def test_the_answerer():
    questions = read_questions(data_path("xquad-en/xquad.en.json"))
    pairs = [(each.question, each.context) for each in questions if len(each.context) < 800][::20]
    theirs = peer_outputs(transformers.AutoModelForQuestionAnswering, SQUAD, pairs)

    def logits(model):
        return [model.head(model.encoder, Batch(windows), None).data for windows in model._read(pairs)[1]]

    model = fastnn.load(SQUAD)
    assert gap(SQUAD, logits(fastnn.load(SQUAD, **EXACT)), theirs) < 1e-3
    assert agreement(SQUAD, [each.T for each in logits(model)], [each.T for each in theirs]) >= 0.999
    filler = list(dict.fromkeys(context for _, context in pairs))[:24]
    for at in (0, 12, 24):
        context = " ".join([*filler[:at], "The lighthouse keeper's cat is called Marmalade.", *filler[at:]])
        assert model.answer("What is the lighthouse keeper's cat called?", context).text == "Marmalade"


@pytest.mark.large
def test_the_answerer_reaches_its_published_score():
    assert fastnn.load(hub_model(SQUAD)).evaluate(data_path("xquad-en/xquad.en.json"))["f1"] >= 0.81
