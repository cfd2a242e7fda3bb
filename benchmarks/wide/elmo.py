"""The jobs of ELMo, against the same network in PyTorch."""

from functools import partial

from benchmarks import machine
from benchmarks.wide import texts
from benchmarks.wide.job import OURS, Job
from benchmarks.wide.texts import sized
from benchmarks.worker import deferred

TRAINING = {"cell_size": 384, "projection_size": 96, "highways": 1, "max_steps": 10}


def peer_name(options):
    return "PyTorch bf16" if machine.has_bf16(options.isa) else "PyTorch"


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


def jobs(options):
    libraries = (OURS, peer_name(options))
    builds = {name: deferred("elmo:inference", "medium", name) for name in libraries}
    yield Job("Elmo.hidden_states", "random, 2,048 cells", builds, sized(texts.words, 1, 100))
    builds = {name: partial(training, name) for name in libraries}
    yield Job("Elmo.train", "384 cells, 10 steps", builds, sized(texts.sentences, 400), scales=False)
