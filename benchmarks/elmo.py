"""The LSTM layer, ELMo's inference and its training, against PyTorch.

Reads wikitext-2/{train,valid}.txt.gz.
"""

from functools import partial
from itertools import islice

import numpy as np

from benchmarks import machine
from benchmarks.harness import data_path, print_speedup, print_table, print_target, race, start
from fastnn import Elmo, nn
from fastnn.autograd.tape import Tape
from fastnn.backend import choose_precision
from fastnn.encoders.elmo.encoder import ElmoEncoder
from fastnn.encoders.elmo.network import ElmoNetwork
from fastnn.encoders.elmo.pretraining import prepare
from fastnn.encoders.elmo.settings import Characters, Settings
from fastnn.encoders.elmo.tokenizer import CharacterTokenizer
from fastnn.nn.lstm import LSTM
from fastnn.support.textio import read_lines
from fastnn.training.loop import fit

OURS, PEER, PEER_BF16 = "fastnn", "PyTorch", "PyTorch bf16"
LAYERS = {(128, 1024, 128): 2, (512, 4096, 512): 2, (256, 256): 1.3}  # sizes: target
# The shapes of the published models: highways, cells, projection, sentences to time.
MODELS = {"small": (1, 1024, 128, 256), "medium": (1, 2048, 256, 128), "original": (2, 4096, 512, 64)}
FILTERS = ((1, 32), (2, 32), (3, 64), (4, 128), (5, 256), (6, 512), (7, 1024))
TRAINING = {"cell_size": 512, "projection_size": 64, "highways": 1, "tokenize": "whitespace"}
STEPS, HELD_OUT_LINES = 300, 400


def peer():
    from benchmarks.peers import torch_elmo

    return torch_elmo


def layer_step(sizes, library):
    layer = LSTM(*sizes, rng=0)
    x = np.random.default_rng(0).standard_normal((32, 30, sizes[0]), np.float32)
    if library != OURS:
        return peer().layer_step(layer, x, library == PEER_BF16)
    layer.set_precision(choose_precision("auto"))

    def step():
        with Tape([inputs := nn.Tensor(x), *layer.parameters().values()]) as tape:
            total = layer(inputs).sum()
        return tape.gradients(total)[0]

    return step


def random_elmo(size):
    highways, cells, projection, _ = MODELS[size]
    network = ElmoNetwork(Settings(Characters(FILTERS, highways), 2, cells, projection), rng=0)
    for parameter in network.parameters().values():  # or each use would draw them again
        parameter.assign(parameter.read())
    return Elmo(ElmoEncoder(network, CharacterTokenizer("words", 50)))


def inference(size, library):
    elmo = random_elmo(size)
    model = elmo if library == OURS else peer().TorchElmo(elmo, library == PEER_BF16).eval()
    return model.hidden_states


class Training:
    """Both libraries start from the same weights, with the corpus read."""

    def __init__(self, steps, library):
        options = TRAINING | {"max_steps": steps, "progress": False}
        self.elmo, self.job, self.recipe = prepare(Elmo, data_path("wikitext-2/train.txt.gz"), options)
        self.peer = None if library == OURS else peer().TorchElmo(self.elmo, library == PEER_BF16)

    def __call__(self):
        if self.peer:
            self.peer.fit(self.job, self.recipe)
        else:
            fit([self.elmo.encoder.network, self.elmo.softmax], self.job, self.recipe)

    def perplexity(self):
        job = self.elmo.job_for(islice(held_out(), HELD_OUT_LINES), "utf-8")
        return self.peer.perplexity(job) if self.peer else job.scores()["perplexity"]


def held_out():
    return read_lines(data_path("wikitext-2/valid.txt.gz"))


def sentences(count):
    paragraphs = (line.strip() for line in held_out() if not line.startswith(" ="))
    found = (
        part.split() for paragraph in paragraphs for part in paragraph.replace(" . ", " .\n").splitlines()
    )
    return list(islice(found, count))


def contenders(build, case, options):
    libraries = (OURS, PEER, PEER_BF16) if machine.has_bf16(options.isa) else (OURS, PEER)
    return start({library: partial(build, case, library) for library in libraries}, options)


def report(title, results, target, column, cells):
    rows = [
        {"library": name, "ms": f"{1000 * r.seconds:.1f}", column: cells[name]} for name, r in results.items()
    ]
    print_table(title, rows)
    print_speedup(results, OURS, [PEER], target)
    print_speedup(results, OURS, [PEER_BF16], None)


def report_with_errors(title, results, target):
    values = {name: np.concatenate(result.value, axis=1) for name, result in results.items()}
    exact = values.get(PEER, np.nan)
    errors = {name: f"{np.linalg.norm(v - exact) / np.linalg.norm(exact):.0e}" for name, v in values.items()}
    report(title, results, target, "relative difference from PyTorch", errors)


def run_layers(options):
    for sizes, target in LAYERS.items():
        with contenders(layer_step, sizes, options) as workers:
            results = race(workers, repeats=options.repeats or 5, times=1 if sizes[1] > 1024 else 5)
        report_with_errors(
            f"LSTM {'/'.join(map(str, sizes))}, forward and backward, 32 x 30", results, target
        )


def run_inference(size, options):
    many = sentences(options.scaled(MODELS[size][-1]))
    median = sorted(many, key=len)[len(many) // 2]
    with contenders(inference, size, options) as workers:
        for batch, times in (([median], 3), (many, 1)):
            results = race(workers, batch, repeats=options.repeats or 3, times=times)
            words = sum(map(len, batch))
            report_with_errors(f"ELMo {size}: {words} words in a batch of {len(batch)}", results, 2)


def run_training(options):
    steps = options.scaled(STEPS)
    with contenders(Training, steps, options) as workers:
        results = race(workers, repeats=1, warm_up=False)
        found = {name: worker.call(method="perplexity").value for name, worker in workers.items()}
    report(
        f"{steps} steps on WikiText-2", results, 2, "perplexity", {n: f"{p:.1f}" for n, p in found.items()}
    )
    if found.keys() >= {OURS, PEER}:
        excess = found[OURS] / found[PEER] - 1
        print_target(f"fastnn's perplexity is {excess:+.1%} on PyTorch's", "at most +3%", excess <= 0.03)


def run(options):
    cases = {"lstm": run_layers, **{size: partial(run_inference, size) for size in MODELS}}
    cases["wikitext-2"] = run_training
    for case in options.cases(cases):
        cases[case](options)
