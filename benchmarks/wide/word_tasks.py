"""The jobs of Classifier and Tagger on ELMo, on word vectors and on no base, against PyTorch."""

from functools import partial

from benchmarks import machine
from benchmarks.wide import texts, words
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


def _method(library, task, base, name):
    model = _trainer(library, task, base)(TASKS[task][0](BASES[base][0])[:TAUGHT])
    return getattr(model, name) if library == OURS else partial(getattr(model, name), batch_size=BATCH_SIZE)


def jobs(options):
    for task, (data, predict, unlabelled) in TASKS.items():
        for base, (language, taught, read) in BASES.items():
            peers = ["PyTorch", *["PyTorch bf16"] * (base == "ELMo" and machine.has_bf16(options.isa))]
            builds = {name: partial(_trainer, name, task, base) for name in (OURS, *peers)}
            yield Job(
                f"{task}.train", base, builds, sized(data, *filter(None, (100, taught)), language=language)
            )
            for method, sizes in (
                (predict, sized(unlabelled, *filter(None, (1, 100, read)), language=language)),
                ("evaluate", sized(data, 100, language=language)),
            ):
                builds = {name: partial(_method, name, task, base, method) for name in (OURS, *peers)}
                yield Job(f"{task}.{method}", base, builds, sizes, dict.fromkeys(peers, BATCH_SIZES))
