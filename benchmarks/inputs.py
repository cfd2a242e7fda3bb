"""The checkpoints and texts that suites share, read without the help of any contender."""

import gzip
import json
import random
from dataclasses import dataclass

import numpy as np

from benchmarks.harness import data_path
from benchmarks.worker import Worker, deferred

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
BERT_BASE = "google-bert/bert-base-uncased"
BERT_CHINESE = "google-bert/bert-base-chinese"
SENTIMENT_MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
SQUAD_MODEL = "distilbert/distilbert-base-cased-distilled-squad"
QUERY = "How do I move money from my savings account to my card?"


@dataclass(frozen=True)
class Question:
    text: str
    context: str
    answers: list[str]


def read_text(name):
    path = data_path(name)
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        return file.read()


def _rows(text):
    return [line.split("\t") for line in text.split("\n") if line]


def labelled_texts(name):
    return [(text, label) for text, label in _rows(read_text(name))[1:]]


def scored_pairs(name):
    return [(first, second, float(score)) for first, second, score, _ in _rows(read_text(name))[1:]]


def tagged_sentences(name):
    """[(words, tags), ...] from a CoNLL file."""
    blocks = filter(None, map(_rows, read_text(name).split("\n\n")))
    return [([word for word, _ in block], [tag for _, tag in block]) for block in blocks]


def articles(name):
    return json.loads(read_text(name))["data"]


def questions(squad_articles):
    return [
        Question(entry["question"], paragraph["context"], [answer["text"] for answer in entry["answers"]])
        for article in squad_articles
        for paragraph in article["paragraphs"]
        for entry in paragraph["qas"]
    ]


def documents():
    """Wikipedia articles, each a list of sentences."""
    text = read_text("documents-en/enwiki-documents.txt.gz")
    return [document.split("\n") for document in text.strip().split("\n\n")]


def token_counts(model, texts):
    with Worker(deferred("peers.runtimes:Frontend", model)) as worker:
        return worker.call(texts, method="lengths").value


def chunks(items, size):
    return [items[start : start + size] for start in range(0, len(items), size)]


def shuffled(items):
    """The same random order in every run."""
    return random.Random(0).sample(items, len(items))


def sentences():
    """Film reviews of about 27 tokens, shuffled."""
    return shuffled([text for text, _ in labelled_texts("sentence-polarity/train.tsv")])


def paragraphs():
    """Wikipedia paragraphs of about 160 tokens, shuffled."""
    contexts = (question.context for question in questions(articles("squad2/dev-part.json.gz")))
    return shuffled(list(dict.fromkeys(contexts)))


def random_vectors(rows):
    """Of MiniLM's width."""
    return np.random.default_rng(0).standard_normal((rows, 384), np.float32)
