"""Tiny models and data of every task, so that one test can run on all five."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import fastnn
from tests.tiny import tiny_bert

FAMILIES = ["bert", "distilbert", "roberta", "xlm-roberta", "mpnet"]
QUICK = {"learning_rate": 3e-3, "batch_size": 8}
ANIMALS, PLACES = ["cat", "dog"], ["paris", "berlin"]
TAGS = ["O", "B-LOC", "I-LOC"]


def sentences(count, seed=0, words=(2, 9)):
    rng = np.random.default_rng(seed)
    choices = ["the", "a", "sat", "ran", "on", "in", "mat", "park", "film", "is", "zq", "are"]
    return [" ".join(rng.choice(choices, rng.integers(*words))) for _ in range(count)]


def with_word(text, word, at):
    words = text.split()
    words.insert(at % (len(words) + 1), word)
    return " ".join(words)


def reviews(count=48, seed=0):
    return [
        (with_word(text, ["bad", "good"][at % 2], at // 2), ["neg", "pos"][at % 2])
        for at, text in enumerate(sentences(count, seed))
    ]


def tagged(count=48, seed=0):
    rows = [with_word(text, PLACES[at % 2], at).split() for at, text in enumerate(sentences(count, seed))]
    return [(words, ["B-LOC" if word in PLACES else "O" for word in words]) for words in rows]


def questions(count=48, seed=0):
    return [("in", " ".join(words), words[tags.index("B-LOC")]) for words, tags in tagged(count, seed)]


def judged(count=48, seed=0):
    return [
        (ANIMALS[at // 2 % 2], text, float(label == "pos"))
        for at, (text, label) in enumerate(reviews(count, seed))
    ]


def labels_config(labels):
    return {"id2label": dict(enumerate(labels))}


@dataclass(frozen=True)
class Sample:
    name: str
    heads: dict
    config: dict
    data: Callable
    run: Callable  # (model, texts) -> a plain value for each text

    @property
    def cls(self):
        return getattr(fastnn, self.name)

    def checkpoint(self, folder, family="bert"):
        return tiny_bert(folder, family, self.heads, self.config)

    def train(self, base, data=None, **options):
        return self.cls.train(self.data() if data is None else data, base=base, **QUICK | options)


CLASSIFIER = Sample(
    "Classifier",
    {"summary": 32, "sequence": 2},
    labels_config(["neg", "pos"]),
    reviews,
    lambda model, texts: model.predict(texts),
)
TAGGER = Sample(
    "Tagger", {"token": 3}, labels_config(TAGS), tagged, lambda model, texts: model.predict(texts)
)
ANSWERER = Sample(
    "Answerer", {"span": 2}, {}, questions, lambda model, texts: model.answer("in", texts, top_k=3)
)
RERANKER = Sample(
    "Reranker",
    {"summary": 32, "sequence": 1},
    labels_config(["LABEL_0"]),
    judged,
    lambda model, texts: model.score([("cat", text) for text in texts]).tolist(),
)
EMBEDDER = Sample("Embedder", {}, {}, judged, lambda model, texts: model.encode(texts).tolist())
TASKS = [CLASSIFIER, TAGGER, ANSWERER, RERANKER, EMBEDDER]


def weights(model):
    parameters = model.encoder.network.parameters() | model.head.parameters()
    return {name: parameter.read().tobytes() for name, parameter in parameters.items()}
