"""The jobs of the single layers, the losses and tensor arithmetic, against PyTorch."""

from functools import partial, reduce

import numpy as np

from benchmarks.wide.blocks import HEADS, WIDTH, batches
from benchmarks.wide.job import OURS, Job

VOCABULARY, MIXED = 5000, 3
# The layers that both libraries build alike, and their arguments.
ALIKE = {
    **dict.fromkeys(("Sigmoid", "Tanh", "ReLU", "GELU", "LeakyReLU"), ()),
    "LayerNorm": (WIDTH,),
    "Linear": (WIDTH, WIDTH),
}


def _ids(x, count):
    return np.arange(len(x)) * 7 % count


def _arithmetic(x):
    return ((x * x + x) / 3 - x).mean(0)


def _ours(name):
    """A layer or None, and a function of one tensor."""
    from fastnn import nn

    rng = np.random.default_rng(0)
    match name:
        case "Maxout":
            return (layer := nn.Maxout(WIDTH, WIDTH, rng=rng)), layer
        case "Embedding":
            return (layer := nn.Embedding(VOCABULARY, WIDTH, rng=rng)), lambda x: layer(_ids(x, VOCABULARY))
        case "Dropout":
            return None, partial(nn.Dropout(0.1), rng=rng)
        case "ScalarMix":
            return (layer := nn.ScalarMix(MIXED)), lambda x: layer([x] * MIXED)
        case "MultiHeadAttention":
            return (layer := nn.MultiHeadAttention(WIDTH, HEADS, rng=rng)), layer
        case "cross_entropy":
            return None, lambda x: nn.cross_entropy(x, _ids(x, WIDTH))
        case "max_margin" | "mean_squared_error":
            return None, lambda x: getattr(nn, name)(x, x)
        case "Tensor":
            return None, _arithmetic
        case "sinusoidal_positions":
            return None, lambda x: nn.sinusoidal_positions(*x.shape)
    return (layer := getattr(nn, name)(*ALIKE[name])), layer


def _theirs(name):
    import torch
    from torch import nn
    from torch.nn import functional

    match name:
        case "Maxout":
            return (layer := nn.Linear(WIDTH, 2 * WIDTH)), lambda x: torch.maximum(*layer(x).chunk(2, 1))
        case "Embedding":
            layer = nn.Embedding(VOCABULARY, WIDTH)
            return layer, lambda x: layer(torch.from_numpy(_ids(x, VOCABULARY)))
        case "Dropout":
            return None, nn.Dropout(0.1)
        case "ScalarMix":
            weights, gamma = layer = nn.ParameterList([torch.zeros(MIXED), torch.ones(1)])
            return layer, lambda x: reduce(torch.add, (scale * x for scale in gamma * weights.softmax(0)))
        case "MultiHeadAttention":
            layer = nn.MultiheadAttention(WIDTH, HEADS, batch_first=True).eval()
            return layer, lambda x: layer(x, x, x, need_weights=False)[0]
        case "cross_entropy":
            return None, lambda x: functional.cross_entropy(x, torch.from_numpy(_ids(x, WIDTH)))
        case "max_margin":
            return None, lambda x: (1 + x - x).relu().mean()
        case "mean_squared_error":
            return None, lambda x: functional.mse_loss(x, x)
        case "Tensor":
            return None, _arithmetic
        case "sinusoidal_positions":

            def positions(x):  # in float64, as fastnn's: float32 loses the angles of far positions
                rates = 10000 ** (torch.arange(0, WIDTH, 2, dtype=torch.float64) / -WIDTH)
                angles = torch.arange(len(x))[:, None] * rates
                return torch.stack([angles.sin().float(), angles.cos().float()], 2).flatten(1)

            return None, positions
    return (layer := getattr(nn, name)(*ALIKE[name])), layer


def _our_call(name, gradients):
    import fastnn
    from fastnn import nn

    layer, function = _ours(name)
    if not gradients:
        return lambda x: function(nn.Tensor(x))
    holder, differentiate = nn.Module(), fastnn.value_and_grad(lambda holder: function(holder.x).sum())
    holder.layer = layer

    def call(x):
        if getattr(holder, "given", None) is not x:  # with no copy, as in PyTorch
            holder.given, holder.x = x, nn.Parameter.deferred(x.shape, x.view)
        return differentiate(holder)

    return call


def _their_call(name, gradients):
    import torch

    layer, function = _theirs(name)
    own = [] if layer is None else list(layer.parameters())
    if not gradients:
        for parameter in own:  # cheaper than entering inference mode
            parameter.requires_grad_(False)
        return lambda x: function(torch.from_numpy(x))

    def call(x):
        x = torch.from_numpy(x).requires_grad_()
        return torch.autograd.grad(function(x).sum(), [x, *own], allow_unused=True)

    return call


def _job(name, gradients, *shapes):
    builds = {OURS: partial(_our_call, name, gradients), "PyTorch": partial(_their_call, name, gradients)}
    subject = ("arithmetic, " if name == "Tensor" else "") + ("with gradients" if gradients else "forward")
    return Job(f"nn.{name}", subject, builds, batches(*shapes))


def jobs(_options):
    one, few, many = ((count, WIDTH) for count in (1, 100, 100_000))
    others = ("Maxout", "Embedding", "Dropout", "ScalarMix", "Tensor")
    for name in (*ALIKE, *others, "cross_entropy", "max_margin", "mean_squared_error"):
        yield _job(name, False, one, many)
        yield _job(name, True, few, many)
    yield _job("sinusoidal_positions", False, few, many)
    for gradients in (False, True):
        yield _job("MultiHeadAttention", gradients, (1, 20, WIDTH), (4, 512, WIDTH))
