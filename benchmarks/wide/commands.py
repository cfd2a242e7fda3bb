"""The commands, from the start of a process to its end, against a script that calls the peer."""

import json
import os
import pickle
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks import inputs, machine
from benchmarks.recipe import Recipe
from benchmarks.wide import bert, elmo, plots, texts, words
from benchmarks.wide.bert import E5, TASKS, TRAINED
from benchmarks.wide.job import OURS, Job
from benchmarks.wide.texts import sized
from benchmarks.worker import deferred

SCRIPT = """import pickle, sys
build, items, settings = pickle.load(sys.stdin.buffer)
print(build()(items, **settings))"""
BATCHED = {"batch_size": 32}


def _as_file(items):
    """A name, and the lines that hold the items in that format."""
    match items[0]:
        case str():
            return "in.txt", items
        case inputs.Question():
            return "in.jsonl", (
                json.dumps({"question": q.text, "context": q.context, "answers": q.answers}) for q in items
            )
        case dict():
            return "unused", []
        case (list(), list()):
            return "in.conll", ("".join(map("{}\t{}\n".format, *sentence)) for sentence in items)
    keys = ("text", "label") if len(items[0]) == 2 else ("sentence1", "sentence2", "score")
    return "in.jsonl", (json.dumps(dict(zip(keys, row, strict=True))) for row in items)


def _command(*arguments):
    """FILE stands for a file of the items, and OUT for a new path."""

    def run(items):
        with tempfile.TemporaryDirectory() as folder:
            name, lines = _as_file(items)
            names = {"FILE": Path(folder, name)} | {
                out: Path(folder, out) for out in ("OUT", "OUT.npy", "OUT.png")
            }
            names["FILE"].write_text("\n".join(lines), encoding="utf-8")
            given = (part() if callable(part) else names.get(part, part) for part in arguments)
            subprocess.run([sys.executable, "-m", "fastnn", *given], stdout=subprocess.DEVNULL, check=True)

    return run


def _script(build, settings, prepare=list):
    def run(items):
        job, offline = pickle.dumps((build, prepare(items), settings)), os.environ | {"HF_HUB_OFFLINE": "1"}
        subprocess.run(
            [sys.executable, "-c", SCRIPT], input=job, stdout=subprocess.DEVNULL, env=offline, check=True
        )

    return run


def _job(arguments, subject, sizes, peers):
    name = " ".join(arguments[: 2 if arguments[0] in ("train", "plot") else 1])
    scripts = {library: partial(_script, *script) for library, script in peers.items()}
    return Job(
        f"fastnn {name}", subject.split("/")[-1], {OURS: partial(_command, *arguments)} | scripts, sizes
    )


def _asked(contexts):
    return [(inputs.QUERY, context) for context in contexts]


def _flags(options):
    return [part for name, value in options.items() for part in (f"--{name.replace('_', '-')}", str(value))]


def _pretraining(options):
    def job(kind, flags, subject, builds):
        peers = {name: (build, {}) for name, build in builds.items()}
        return _job(("train", kind, "FILE", *flags, "-o", "OUT"), subject, sized(texts.sentences, 400), peers)

    flags = [*_flags(bert.NEW_BERT | {"epochs": 1}), "--no-next-sentence"]
    yield job("bert", flags, bert.NEW_BERT_NAME, bert.pretrainers(options))
    builds = {name: partial(elmo.training, name) for name in elmo.libraries(options)[1:]}
    yield job("elmo", _flags(elmo.TRAINING), elmo.TRAINING_NAME, builds)


def _plots():
    arguments = {
        "history": [plots.trained_folder],
        "words": [partial(words.vector_file, 100_000), *plots.frequent_words(100)],
        "attention": [E5, inputs.QUERY],
        "confusion": [plots.CLASSIFIER, "FILE"],
    }
    for (name, given), call in zip(arguments.items(), plots.jobs(None), strict=True):
        peers = {library: (build, {}) for library, build in call.contenders.items() if library != OURS}
        yield _job(
            ("plot", name, *given, "-o", "OUT.png"), call.subject, dict([call.inputs.popitem()]), peers
        )


def _build_facts():
    import onnxruntime

    return lambda _: onnxruntime.get_build_info()


def _introductions(options):
    once, precision = {"once": [{}].copy}, machine.openvino_precision(options.isa)
    yield _job(("info",), "", once, {"ONNX Runtime": (_build_facts, {})})
    peer = deferred("peers.demo:demo", precision, options.threads)
    yield _job(("demo",), inputs.MINILM, once, {"gensim and OpenVINO": (peer, {})})


def _models(options):
    def usual(function, *arguments, settings=BATCHED, prepare=list):
        return {"transformers on PyTorch": (deferred(f"peers.{function}", *arguments), settings, prepare)}

    hundred = sized(texts.plain, 100)
    runtimes = {
        "OpenVINO": (
            deferred("peers.runtimes:OpenVino", E5, machine.openvino_precision(options.isa), options.threads),
            {},
        )
    }
    if not options.isa:
        runtimes["ONNX Runtime"] = (
            deferred("peers.runtimes:OnnxRuntime", E5, "float32", options.threads),
            {},
        )
    yield _job(("embed", E5, "FILE", "-o", "OUT.npy"), E5, sized(texts.plain, 1, 100, 5000), runtimes)
    yield _job(("search", E5, inputs.QUERY, "FILE"), E5, hundred, runtimes)
    reranker = TASKS["Reranker.score"][1]
    both = (deferred("peers.pipelines:search_and_rerank", E5, reranker), {})
    arguments = ("search", E5, inputs.QUERY, "FILE", "--rerank", reranker)
    yield _job(arguments, "e5-small-v2, reranked", hundred, {"transformers on PyTorch": both})
    for command, call in {
        "classify": "Classifier.predict",
        "tag": "Tagger.predict",
        "fill-mask": "Bert.fill_mask",
    }.items():
        function, model, _, read = TASKS[call]
        yield _job((command, model, "FILE"), model, sized(read, 100), usual(f"pipelines:{function}", model))
    model = inputs.SQUAD_MODEL
    answering = usual("pipelines:answering", model, prepare=_asked)
    yield _job(("answer", model, inputs.QUERY, "FILE"), model, hundred, answering)
    model = TASKS["Classifier.predict"][1]
    reviews = {"100 short": lambda: [(text, "POSITIVE") for text in inputs.sentences()[:100]]}
    yield _job(
        ("evaluate", model, "FILE"), model, reviews, usual("evaluation:classification", model, settings={})
    )
    for task, (function, read) in TRAINED.items():
        training = usual("torch_quality:training", function, Recipe(E5, 1, 1e-4), settings={})
        arguments = ("train", task.lower(), "FILE", "--base", E5, "--epochs", "1", "-o", "OUT")
        yield _job(arguments, E5, sized(read, 100), training)

    def gensim(*method):
        return {"gensim": (words.builds(*method)["gensim"], {})}

    rows, subject = 100_000, f"{words.WIDTH} dimensions"
    arguments = ("similar", partial(words.vector_file, rows), "king")
    yield _job(arguments, f"{rows:,} x {words.WIDTH}", {"1": ["king"].copy}, gensim("neighbours", rows))
    arguments = ("train", "word2vec", "FILE", "--vector-size", str(words.WIDTH), "-o", "OUT")
    yield _job(arguments, subject, sized(texts.sentences, 100, 10_000), gensim("training", "skipgram"))


def jobs(options):
    yield from _models(options)
    yield from _pretraining(options)
    yield from _plots()
    yield from _introductions(options)
