"""Every task from strings to results, for one item and for thousands, against its usual library."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from benchmarks import inputs, machine, scores, tuning
from benchmarks.harness import interleave, print_speedup, print_table, race, start
from benchmarks.worker import deferred

ITEMS = 2000
TUNING_ITEMS = 128
CALLS_A_ROUND = 9


def web_sentences():
    tagged = inputs.tagged_sentences("uner-en/dev.conll") + inputs.tagged_sentences("uner-en/test.conll")
    # Those with digits are mostly dates and tables.
    return [text for words, _ in tagged if len(words) >= 3 and not re.search(r"\d", text := " ".join(words))]


def masked_sentences():
    return [text.replace(max(text.split(), key=len), "[MASK]", 1) for text in web_sentences()]


def excerpt(question):
    """The answer with up to five words on each side."""
    before, answer, after = question.context.partition(question.answers[0])
    return " ".join(before.split(" ")[-6:]) + answer + " ".join(after.split(" ")[:6])


def questions_with_excerpts():
    questions = inputs.questions(inputs.articles("squad2/dev-part.json.gz"))
    return [(question.text, excerpt(question)) for question in questions if question.answers]


def query_pairs():
    return [(inputs.QUERY, text) for text, _ in inputs.labelled_texts("banking77/train.tsv")]


def same_labels(_, ours, theirs):
    return f"{scores.accuracy(ours, theirs):.2%} of top labels"


def same_tags(texts, ours, theirs):
    def kinds(results):
        return [
            next((label for label, first, end in spans if first <= word.start() < end), None)
            for text, spans in zip(texts, results, strict=True)
            for word in re.finditer(r"\S+", text)
        ]

    return f"{scores.accuracy(kinds(ours), kinds(theirs)):.2%} of words' entity types"


def same_ranking(_, ours, theirs):
    best = [np.argsort(-np.asarray(each))[:10] for each in (ours, theirs)]
    return f"{scores.accuracy(*best):.0%} of the top 10, scores within {np.abs(ours - theirs).max():.0e}"


def same_vectors(_, ours, theirs):
    return f"worst cosine {scores.cosines(ours, theirs).min():.6f}"


@dataclass(frozen=True)
class Task:
    model: str
    read: Callable
    agreement: Callable
    peer: str = "transformers"
    on_openvino: bool = False  # whether the peer also runs with its network compiled


TASKS = {
    "classification": Task(inputs.SENTIMENT_MODEL, inputs.sentences, same_labels, on_openvino=True),
    "tagging": Task("dslim/bert-base-NER", web_sentences, same_tags),
    "answering": Task(inputs.SQUAD_MODEL, questions_with_excerpts, same_labels),
    "reranking": Task(
        "cross-encoder/ms-marco-MiniLM-L6-v2", query_pairs, same_ranking, "sentence-transformers"
    ),
    "fill-mask": Task(inputs.BERT_BASE, masked_sentences, same_labels),
    "embedding": Task(inputs.MINILM, inputs.sentences, same_vectors, "sentence-transformers"),
}


def time_many(workers, items, name, model, options):
    """Each side runs long enough for one round to be steady, so one is the default."""
    # Neighbours in length, as the batches of the whole sorted input will be.
    sample = items[len(items) // 2 :][:TUNING_ITEMS]
    calls, settings = {}, {}
    for library, worker in workers.items():
        axes = {} if library == "fastnn" else tuning.BATCH_SIZES
        values = tuning.best_setting(worker, sample, axes, (library, model, name), options)
        worker.call(sample, **values)
        calls[library] = partial(worker.call, inputs.shuffled(items), **values)
        settings[library] = tuning.describe(values)
    return interleave(calls, options.repeats or 1), settings


def measure(name, model, options):
    task, function = TASKS[name], name.replace("-", "_")
    pool = sorted(task.read(), key=lambda item: len("".join(item)))
    typical, short = [pool[len(pool) // 2]], pool[: options.scaled(ITEMS)]
    builds = {
        "fastnn": deferred(f"ours:{function}", model),
        task.peer: deferred(f"peers.pipelines:{function}", model),
    }
    compiled = f"OpenVINO {machine.openvino_precision(options.isa)}"
    if task.on_openvino:
        builds[compiled] = deferred(f"peers.pipelines:{function}", model, "OpenVINO")
    with start(builds, options) as workers:
        one = race(workers, typical, repeats=options.repeats or 3, times=CALLS_A_ROUND)
        many, settings = time_many(workers, short, name, model, options)
    rows = {
        library: {
            "library": library,
            "ms for one": f"{1000 * one[library].seconds:.2f}",
            f"items/s for {len(short):,}": f"{len(short) / many[library].seconds:,.1f}",
            "setting": settings[library],
        }
        for library in many
    }
    if many.keys() >= {"fastnn", task.peer}:
        rows["fastnn"]["agreement"] = task.agreement(
            inputs.shuffled(short), many["fastnn"].value, many[task.peer].value
        )
    print_table(f"{name.capitalize()} with {model}", list(rows.values()))
    target = 1.8 if machine.only_avx2(options.isa) else 3
    for size, results in {"one item": one, f"{len(short):,} items": many}.items():
        print_speedup(results, "fastnn", [task.peer], target, case=size)
        print_speedup(results, "fastnn", [compiled], None, case=size)


def run(options):
    for name in options.cases(TASKS):
        for model in options.model or [TASKS[name].model]:
            measure(name, model, options)
