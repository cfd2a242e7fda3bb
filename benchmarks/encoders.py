"""One task on each encoder: no base, word2vec, ELMo and BERT. Only fastnn runs."""

import sys
import time

import fastnn
from benchmarks import cache, inputs
from benchmarks.harness import data_path, print_table, print_target

CORPORA = {"en": "corpus-en/enwiki-17m.txt.gz", "zh": "corpus-zh/zhwiki.txt.gz"}
# ELMo reads characters, and corpus-en has no capitals or punctuation.
AS_WRITTEN = {"en": "documents-en/enwiki-documents.txt.gz"}
PRETRAINING = {
    "Word2Vec": {"window": 2, "epochs": 1, "seed": 0},
    "Elmo": {"cell_size": 256, "projection_size": 64, "samples": 512, "max_steps": 1200},
}
BERT = {"en": inputs.MINILM, "zh": inputs.BERT_CHINESE}
# The data's suffix, its language, the task, its metric, and how BERT's run is kept short.
CASES = {
    "ud-en-ewt": ("conllu.gz", "en", "Tagger", "accuracy", {"epochs": 1, "learning_rate": 4e-4}),
    "wnut17": ("conll", "en", "Tagger", "f1", {"epochs": 2, "learning_rate": 4e-4}),
    "uner-zh": ("conll", "zh", "Tagger", "f1", {"max_steps": 100, "batch_size": 16, "learning_rate": 1e-4}),
    "sentence-polarity": ("tsv", "en", "Classifier", "accuracy", {"epochs": 1}),
}
TARGET_ACCURACY, TARGET_SECONDS = 0.945, 60


def pretrained(kind, language):
    """The folder of an encoder that is trained once and then kept."""
    settings = PRETRAINING[kind]
    corpus = data_path((CORPORA | AS_WRITTEN if kind == "Elmo" else CORPORA)[language])
    folder = cache.CACHE / "encoders" / "-".join(map(str, [kind, corpus.parent.name, *settings.values()]))
    if not folder.exists():
        getattr(fastnn, kind).train(corpus, **settings).save(folder)
    return folder


def contenders(name):
    """{encoder: a function that gives the arguments of `train`}."""
    _, language, task, _, short = CASES[name]
    found = {
        "none": lambda: {"base": None},
        "word2vec": lambda: {"base": pretrained("Word2Vec", language)},
        "word2vec, max-margin": lambda: {"base": pretrained("Word2Vec", language), "loss": "max-margin"},
        "ELMo": lambda: {"base": pretrained("Elmo", language)},
        "BERT": lambda: {"base": BERT[language], **short},
    }
    if task != "Tagger":
        del found["word2vec, max-margin"]
    return found


def measure(name, arguments):
    suffix, _, task, metric, _ = CASES[name]
    started = time.perf_counter()
    model = getattr(fastnn, task).train(data_path(f"{name}/train.{suffix}"), **arguments)
    seconds = time.perf_counter() - started
    return model.evaluate(data_path(f"{name}/test.{suffix}"))[metric], seconds


def run(options):
    for name in options.cases(list(CASES)):
        results = {}
        for encoder, arguments in contenders(name).items():
            if options.includes(encoder):
                results[encoder] = measure(name, arguments())
                print(f"{name}, {encoder}: {results[encoder][0]:.4f}", file=sys.stderr)
        rows = [
            {"encoder": encoder, CASES[name][3]: f"{score:.3f}", "seconds of training": f"{seconds:.0f}"}
            for encoder, (score, seconds) in results.items()
        ]
        print_table(f"{name}, test split", rows)
        for encoder, (score, seconds) in results.items():
            if name == "ud-en-ewt" and encoder.startswith("word2vec"):
                target = f"{TARGET_ACCURACY} in under {TARGET_SECONDS} s"
                met = score >= TARGET_ACCURACY and seconds < TARGET_SECONDS
                print_target(f"{encoder}: {score:.4f} in {seconds:.0f} s", target, met)
