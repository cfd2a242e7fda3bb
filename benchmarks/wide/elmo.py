"""The jobs of ELMo, against the same network in PyTorch."""

import json
from functools import partial

import numpy as np

from benchmarks import machine
from benchmarks.cache import made
from benchmarks.wide import texts
from benchmarks.wide.files import loading, saving
from benchmarks.wide.job import OURS, Job
from benchmarks.wide.texts import sized
from benchmarks.worker import deferred

SIZE = "medium"
TRAINING = {"cell_size": 384, "projection_size": 96, "highways": 1, "max_steps": 10}
TRAINING_NAME = "384 cells, 10 steps"


def libraries(options):
    return [OURS, "PyTorch", *["PyTorch bf16"] * machine.has_bf16(options.isa)]


def training(library):
    from benchmarks.elmo import peer
    from fastnn.encoders.elmo.model import Elmo
    from fastnn.encoders.elmo.pretraining import prepare

    if library == OURS:
        return partial(Elmo.train, **TRAINING)

    def train(corpus):
        elmo, job, recipe = prepare(Elmo, corpus, TRAINING)
        peer().TorchElmo(elmo, "bf16" in library).fit(job, recipe)

    return train


def _model(library):
    from benchmarks.elmo import peer, random_elmo

    return random_elmo(SIZE) if library == OURS else peer().TorchElmo(random_elmo(SIZE)).eval()


def _saving(library):
    return saving(library, _model(library))


def _loading(library):
    load = loading(library, _model(library))
    return lambda sentences: load().hidden_states(sentences)


def _write_published(folder):
    import h5py

    from benchmarks.elmo import random_elmo
    from fastnn.encoders.elmo.checkpoint import published_sources

    folder.mkdir()
    settings, rng = random_elmo(SIZE).encoder.network.settings, np.random.default_rng(0)
    (folder / "options.json").write_text(json.dumps(settings.options()))
    with h5py.File(folder / "weights.hdf5", "w") as file:
        for name, shape in {source.dataset: source.shape for source in published_sources(settings)}.items():
            file[name] = 0.02 * rng.standard_normal(shape, np.float32)


def _loading_published(library):
    """The peer copies the arrays that h5py reads into new layers, as AllenNLP does."""
    from benchmarks.elmo import peer
    from fastnn.encoders.elmo.encoder import ElmoEncoder
    from fastnn.encoders.elmo.model import Elmo
    from fastnn.formats.hub import ModelFiles

    folder = made("elmo", SIZE, _write_published)
    if library == OURS:
        return lambda sentences: Elmo.load(folder).hidden_states(sentences)
    return lambda sentences: (
        peer().TorchElmo(Elmo(ElmoEncoder.read(ModelFiles(folder)))).hidden_states(sentences)
    )


def _splitting(library):
    if library == OURS:
        split = _model(library).tokens
    else:
        from gensim.utils import tokenize as split
    return lambda lines: [list(split(line)) for line in lines]


def jobs(options):
    def job(call, subject, build, sizes, names=(OURS, "PyTorch")):
        return Job(f"Elmo.{call}", subject, {name: build(name) for name in names}, sizes)

    def own(function):
        return partial(partial, function)

    medium, one = "random, 2,048 cells", sized(texts.words, 1)
    sizes = sized(texts.words, 1, 100) | sized(texts.words, 100, language="Chinese")
    yield job("hidden_states", medium, partial(deferred, "elmo:inference", SIZE), sizes, libraries(options))
    yield job("evaluate", "random, 512 cells", partial(deferred, "elmo:scoring"), {"400 lines": list})
    yield job("train", TRAINING_NAME, own(training), sized(texts.sentences, 400), libraries(options))
    yield job("save", medium, own(_saving), {"one model": list})
    yield job("load", medium, own(_loading), one)
    yield job("load", f"{medium}, HDF5", own(_loading_published), one)
    yield job("tokens", "words", own(_splitting), sized(texts.plain, 100), (OURS, "gensim"))
