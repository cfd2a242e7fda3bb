"""fastnn's side of the inference suites. Each function loads a model and returns the call to be timed."""

import fastnn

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
