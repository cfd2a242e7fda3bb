"""The jobs of networks built from `nn` and of MLPClassifier, against PyTorch and scikit-learn."""

import warnings
from functools import partial

import numpy as np

from benchmarks.wide.job import OURS, Job

WIDTH, HIDDEN, HEADS, CLASSES = 96, 200, 3, 7


def _batch(*shape):
    label = " x ".join(f"{size:,}" for size in shape)
    return {label: lambda: np.random.default_rng(0).standard_normal(shape, np.float32)}


def _labels(x):
    """One for each vector."""
    return np.arange(x[..., 0].size).reshape(x.shape[:-1]) % CLASSES


def _our_step(body):
    import fastnn
    from fastnn import nn

    layers, width = {
        "dense": ([nn.Linear(WIDTH, HIDDEN), nn.Tanh()], HIDDEN),
        "LSTM": ([nn.LSTM(WIDTH, HIDDEN)], HIDDEN),
        "transformer": ([nn.TransformerLayer(WIDTH, HEADS)], WIDTH),
    }[body]
    net = nn.Sequential(*layers, nn.Linear(width, CLASSES))
    gradients = fastnn.value_and_grad(lambda net, x: nn.cross_entropy(net(x), _labels(x)))
    adamw = fastnn.optim.AdamW(net, 1e-3)
    return lambda x: adamw.step(gradients(net, x)[1])


def _torch_step(body):
    import torch
    from torch import nn

    layer, width = {
        "dense": (nn.Sequential(nn.Linear(WIDTH, HIDDEN), nn.Tanh()), HIDDEN),
        "LSTM": (nn.LSTM(WIDTH, HIDDEN, batch_first=True), HIDDEN),
        "transformer": (
            nn.TransformerEncoderLayer(WIDTH, HEADS, 4 * WIDTH, 0, "gelu", batch_first=True),
            WIDTH,
        ),
    }[body]
    head = nn.Linear(width, CLASSES)
    adamw = torch.optim.AdamW([*layer.parameters(), *head.parameters()], 1e-3, fused=True)

    def step(x):
        states = layer(torch.from_numpy(x))
        logits = head(states[0] if body == "LSTM" else states).reshape(-1, CLASSES)
        adamw.zero_grad()
        nn.functional.cross_entropy(logits, torch.from_numpy(_labels(x).ravel())).backward()
        adamw.step()

    return step


def _perceptron(library):
    from sklearn.neural_network import MLPClassifier

    if library == OURS:
        from fastnn import MLPClassifier

    warnings.simplefilter("ignore")  # two epochs do not converge
    model = MLPClassifier((300, 50), max_iter=2, alpha=0)
    return lambda x: model.fit(x, _labels(x))


def jobs(_options):
    for body, shape in (("dense", (100,)), ("LSTM", (100, 20)), ("transformer", (100, 20))):
        builds = {OURS: partial(_our_step, body), "PyTorch": partial(_torch_step, body)}
        yield Job("value_and_grad", f"one {body} layer, a head and AdamW", builds, _batch(*shape, WIDTH))
    builds = {name: partial(_perceptron, name) for name in (OURS, "scikit-learn")}
    yield Job("MLPClassifier.fit", f"{WIDTH}, 300, 50, {CLASSES}", builds, _batch(100_000, WIDTH))
