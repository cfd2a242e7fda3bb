"""fastnn's side of the suites on BERT. Each function loads a model and returns the call to be timed."""

from dataclasses import asdict
from functools import partial

import fastnn
from benchmarks.inputs import random_vectors
from benchmarks.wide.job import into_scratch

# The peers cut long text short.
LIKE_THE_PEERS = {"long_text": "truncate"}


def embedding(model, precision="auto"):
    return fastnn.Embedder.load(model, precision=precision, **LIKE_THE_PEERS).encode


def classification(model):
    classifier = fastnn.Classifier.load(model, **LIKE_THE_PEERS)
    return lambda texts: [prediction.label for prediction in classifier.predict(texts)]


def tagging(model):
    tagger = fastnn.Tagger.load(model, **LIKE_THE_PEERS)
    return lambda texts: [[(e.label, e.start, e.end) for e in entities] for entities in tagger.predict(texts)]


def answering(model):
    answerer = fastnn.Answerer.load(model)
    return lambda pairs: [
        answer.text if answer else "" for answer in answerer.answer(*zip(*pairs, strict=True))
    ]


def reranking(model):
    return fastnn.Reranker.load(model, **LIKE_THE_PEERS).score


def fill_mask(model):
    bert = fastnn.Bert.load(model, **LIKE_THE_PEERS)
    return lambda texts: [masks[0][0].label for masks in bert.fill_mask(texts, top_k=5)]


def loading(model):
    return lambda texts: embedding(model)(texts)


def saving(model):
    return into_scratch(fastnn.Embedder.load(model).save, "model")


def pretraining(**recipe):
    return partial(fastnn.Bert.train, epochs=1, next_sentence=False, **recipe)


def searching(model, rows):
    embedder = fastnn.Embedder.load(model)
    vectors = random_vectors(rows)
    return lambda queries: embedder.search(queries, vectors)


def _as_values(rows):
    """Questions in the form that fastnn reads; other rows as they are."""
    return [(row.text, row.context, row.answers[0]) if hasattr(row, "context") else row for row in rows]


def training(task, recipe):
    return lambda rows: getattr(fastnn, task).train(_as_values(rows), progress=False, **asdict(recipe))
