"""Scoring a model as users of transformers do: its predictions, and the usual library for the metric."""

from itertools import groupby

import numpy as np
import torch
from sklearn.metrics import classification_report, ndcg_score
from transformers import AutoTokenizer, BertForPreTraining, DataCollatorForLanguageModeling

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
    tag = pipelines.word_tagging(model)
    return lambda rows: scores.entity_f1([tags for _, tags in rows], tag([words for words, _ in rows]))


def pretraining(model):
    """The loss on masked words and next sentences, over full windows."""
    tokenizer, network = AutoTokenizer.from_pretrained(model), BertForPreTraining.from_pretrained(model)
    mask = DataCollatorForLanguageModeling(tokenizer)

    @torch.inference_mode()
    def evaluate(documents):
        windows = tokenizer(documents, truncation=True, return_overflowing_tokens=True).input_ids
        return [
            network(**mask([{"input_ids": ids}]), next_sentence_label=torch.zeros(1, dtype=int)).loss
            for ids in windows
        ]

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
