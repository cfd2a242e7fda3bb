"""The jobs of Classifier and Tagger on ELMo, on word vectors and on no base, against PyTorch."""

from functools import partial
from itertools import product

from benchmarks.wide import elmo, texts, words
from benchmarks.wide.files import loading, saving
from benchmarks.wide.job import OURS, Job
from benchmarks.wide.texts import sized

BATCH_SIZE, TAUGHT = 32, 1000
BATCH_SIZES = {"batch_size": (16, 32, 64, 128, 256, 512)}
# task: its data, the method that predicts, and what that reads.
TASKS = {
    "Classifier": (texts.labelled, "predict", texts.plain),
    "Tagger": (texts.tagged, "tag_sentences", texts.words),
}
# base: its language, and the most items to train on and to predict.
BASES = {
    "no base": ("Chinese", 10_000, 100_000),
    "word vectors": ("English", 10_000, 100_000),
    "ELMo": ("English", None, None),
}


def _base(name):
    import fastnn
    from benchmarks.elmo import random_elmo

    if name == "ELMo":
        return random_elmo("small")
    return fastnn.WordVectors.load(words.vector_file(100_000)) if name == "word vectors" else None


def _trainer(library, task, base):
    if library == OURS:
        import fastnn

        return partial(getattr(fastnn, task).train, base=_base(base), epochs=1, batch_size=BATCH_SIZE)
    from benchmarks.peers import torch_word_tasks as peer

    return partial(getattr(peer, task), peer.converted(_base(base), "bf16" in library), batch_size=BATCH_SIZE)


def _trained(library, task, base):
    return _trainer(library, task, base)(TASKS[task][0](BASES[base][0])[:TAUGHT])


def _bound(library, model, name):
    return getattr(model, name) if library == OURS else partial(getattr(model, name), batch_size=BATCH_SIZE)


def _method(library, task, base, name):
    return _bound(library, _trained(library, task, base), name)


def _saving(library, task, base):
    return saving(library, _trained(library, task, base))


def _loading(library, task, base):
    load = loading(library, _trained(library, task, base))
    return lambda lines: _bound(library, load(), "predict")(lines)


def _jobs(task, base, peers):
    (data, predict, unlabelled), (language, taught, read) = TASKS[task], BASES[base]

    def job(call, sizes, build, *arguments, axes=None):
        builds = {name: partial(build, name, task, base, *arguments) for name in (OURS, *peers)}
        return Job(f"{task}.{call}", base, builds, sizes, dict.fromkeys(peers, axes or {}))

    def sizes(items, *counts):
        return sized(items, *filter(None, counts), language=language)

    yield job("train", sizes(data, 100, taught), _trainer)
    yield job(predict, sizes(unlabelled, 1, 100, read), _method, predict, axes=BATCH_SIZES)
    yield job("evaluate", sizes(data, 100), _method, "evaluate", axes=BATCH_SIZES)
    if task == "Tagger":
        yield job("predict", sizes(texts.plain, 100), _method, "predict", axes=BATCH_SIZES)
    else:  # both tasks' folders are mostly their encoder
        yield job("save", {"one folder": list}, _saving)
        yield job("load", sizes(texts.plain, 1), _loading)


def jobs(options):
    for task, base in product(TASKS, BASES):
        yield from _jobs(task, base, elmo.libraries(options)[1:] if base == "ELMo" else ["PyTorch"])
