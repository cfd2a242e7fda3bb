"""fastnn's side of the suites on BERT. Each function loads a model and returns the call to be timed."""

from dataclasses import asdict
from functools import partial

import fastnn
from benchmarks.inputs import QUERY, random_vectors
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


def hidden_states(model):
    return fastnn.Bert.load(model, **LIKE_THE_PEERS).hidden_states


def attentions(model):
    return fastnn.Bert.load(model, **LIKE_THE_PEERS).attentions


def next_sentence(model):
    bert = fastnn.Bert.load(model, **LIKE_THE_PEERS)
    return lambda pairs: bert.next_sentence(*zip(*pairs, strict=True))


def loading(model, function):
    return lambda items: globals()[function](model)(items)


def loading_any(model):
    return lambda texts: fastnn.load(model).encode(texts)


def saving(model, _architecture=None):
    return into_scratch(fastnn.load(model).save, "model")


def method(model, name):
    return getattr(fastnn.load(model, **LIKE_THE_PEERS), name)


def prompted(model, name, prompt):
    embedder = fastnn.Embedder.load(model, query_prompt=prompt, document_prompt=prompt, **LIKE_THE_PEERS)
    return getattr(embedder, name)


def streaming(model):
    stream = method(model, "encode_stream")
    return lambda texts: list(stream(texts))


def tokens(model):
    split = fastnn.Bert.load(model).tokens
    return lambda texts: list(map(split, texts))


def similarity(model, name, rows):
    embedder = fastnn.Embedder.load(model)
    embedder.layout.settings["similarity_fn_name"] = name
    return partial(embedder.similarity, second=random_vectors(rows))


def ray_batch(model):
    import pyarrow as pa

    from fastnn.ray import Predict

    predict = Predict(model)
    return lambda texts: predict(pa.table({"text": texts}))


def pretraining(**recipe):
    return partial(fastnn.Bert.train, epochs=1, next_sentence=False, **recipe)


def searching(model, rows, metric="cosine"):
    embedder = fastnn.Embedder.load(model)
    vectors = random_vectors(rows)
    return lambda queries: embedder.search(queries, vectors, metric=metric)


def _as_values(rows):
    """Questions in the form that fastnn reads; other rows as they are."""
    return [(row.text, row.context, row.answers[0]) if hasattr(row, "context") else row for row in rows]


def training(task, recipe):
    return lambda rows: getattr(fastnn, task).train(_as_values(rows), progress=False, **asdict(recipe))


def evaluation(model, task):
    evaluate = getattr(fastnn, task).load(model).evaluate
    return lambda rows: evaluate(_as_values(rows))


def word_tagging(model):
    return fastnn.Tagger.load(model).tag_sentences


def sentence_tagging(model):
    tag = fastnn.Tagger.load(model).tag
    return lambda sentences: list(map(tag, sentences))


def ranking(model):
    return partial(fastnn.Reranker.load(model, **LIKE_THE_PEERS).rank, QUERY)
