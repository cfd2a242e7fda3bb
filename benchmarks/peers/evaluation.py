"""Scoring a model as users of transformers do: its predictions, and the usual library for the metric."""

from itertools import groupby

import numpy as np
from sklearn.metrics import classification_report, ndcg_score

from benchmarks import scores
from benchmarks.peers import pipelines

BATCH_SIZE = 64


def classification(model):
    predict = pipelines.classification(model)

    def evaluate(rows):
        texts, labels = zip(*rows, strict=True)
        return classification_report(labels, predict(list(texts), BATCH_SIZE), zero_division=0)

    return evaluate


def tagging(model):
    import torch
    from transformers import AutoModelForTokenClassification, AutoTokenizer

    tokenizer, network = (
        kind.from_pretrained(model) for kind in (AutoTokenizer, AutoModelForTokenClassification)
    )

    @torch.inference_mode()
    def evaluate(rows):
        rows, found = sorted(rows, key=lambda row: len(row[0])), []
        for at in range(0, len(rows), BATCH_SIZE):
            batch = [words for words, _ in rows[at : at + BATCH_SIZE]]
            encoded = tokenizer(batch, is_split_into_words=True, padding=True, return_tensors="pt")
            best = network(**encoded).logits.argmax(2).tolist()
            for words, each, ids in zip(batch, encoded.encodings, best, strict=True):
                first = dict(zip(each.word_ids[::-1], ids[::-1], strict=True))
                found.append([network.config.id2label[first.get(word, 0)] for word in range(len(words))])
        return scores.entity_f1([tags for _, tags in rows], found)

    return evaluate


def answering(model):
    answer = pipelines.answering(model)
    return lambda rows: scores.answer_f1(rows, answer([(row.text, row.context) for row in rows], BATCH_SIZE))


def reranking(model):
    score = pipelines.reranking(model)

    def evaluate(rows):
        found = zip(rows, score([row[:2] for row in rows], BATCH_SIZE), strict=True)
        groups = [[(row[2], s) for row, s in group] for _, group in groupby(found, lambda pair: pair[0][0])]
        return ndcg_score(*np.moveaxis(np.array(groups), 2, 0), k=10)

    return evaluate


def embedding(model):
    encode = pipelines.embedding(model)

    def evaluate(rows):
        first, second, gold = map(list, zip(*rows, strict=True))
        return scores.spearman(gold, scores.cosines(encode(first, BATCH_SIZE), encode(second, BATCH_SIZE)))

    return evaluate
