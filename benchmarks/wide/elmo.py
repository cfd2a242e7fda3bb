"""The jobs of ELMo, against the same network in PyTorch."""

import json
import os
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import machine
from benchmarks.cache import made
from benchmarks.wide import texts
from benchmarks.wide.job import OURS, Job, into_scratch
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


def _save(library, model, path):
    if library == OURS:
        return model.save(path)
    import torch

    torch.save(model, path)
    return os.sync()  # fastnn returns only once the model is on the disk


def _saving(library):
    return into_scratch(partial(_save, library, _model(library)), "model")


def _loading(library):
    """Up to the first vectors, since PyTorch maps the weights and does not read them until then."""
    folder = tempfile.TemporaryDirectory()
    _save(library, _model(library), Path(folder.name, "model"))
    if library == OURS:
        from fastnn import Elmo

        load = Elmo.load
    else:
        import torch

        load = partial(torch.load, mmap=True, weights_only=False)
    return lambda sentences: load(Path(folder.name, "model")).hidden_states(sentences)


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
    """The peer copies the file's arrays into new layers, as AllenNLP does."""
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
