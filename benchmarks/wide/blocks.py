"""The jobs of the networks of building blocks and of MLPClassifier, against PyTorch and scikit-learn."""

from functools import partial

import numpy as np

from benchmarks.wide.job import OURS, Job, made_by

WIDTH, HEADS, CLASSES = 96, 3, 7


def _rows(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def batches(*shapes):
    return {" x ".join(f"{size:,}" for size in shape): partial(_rows, *shape) for shape in shapes}


def _labels(x):
    return np.arange(len(x)) % CLASSES


class Fastnn:
    """Each method makes the function to be timed."""

    def __init__(self):
        import fastnn

        self.fastnn, self.nn = fastnn, fastnn.nn

    def dense(self, hidden):
        nn = self.nn
        net = nn.Sequential(nn.Linear(WIDTH, hidden), nn.Tanh(), nn.Linear(hidden, CLASSES))
        return net, lambda net, x: nn.cross_entropy(net(x), _labels(x))

    def forward(self):
        return self.dense(500)[0]

    def step(self, optimiser):
        net, loss = self.dense(500)
        gradients, update = self.fastnn.value_and_grad(loss), getattr(self.fastnn.optim, optimiser)(net, 1e-3)
        return lambda x: update.step(gradients(net, x)[1])

    def check(self):
        net, loss = self.dense(4)
        return partial(self.fastnn.check_gradients, loss, net)

    def diagnosis(self):
        net, loss = self.dense(500)
        return partial(self.fastnn.diagnose, loss, net)

    def attention(self):
        return lambda x: self.nn.attention(x, x, x)

    def layer(self, name, *sizes):
        return getattr(self.nn, name)(*sizes)

    def layer_gradients(self, name, *sizes):
        return partial(self.fastnn.value_and_grad(lambda layer, x: layer(x).sum()), self.layer(name, *sizes))


class PyTorch:
    def __init__(self):
        import torch

        self.torch, self.nn = torch, torch.nn

    def dense(self, hidden):
        nn, tensor = self.nn, self.torch.from_numpy
        net = nn.Sequential(nn.Linear(WIDTH, hidden), nn.Tanh(), nn.Linear(hidden, CLASSES))
        return net, lambda net, x: nn.functional.cross_entropy(net(tensor(x)), tensor(_labels(x)))

    def inference(self, function):
        return self.torch.inference_mode()(lambda x: function(self.torch.from_numpy(x)))

    def forward(self):
        return self.inference(self.dense(500)[0])

    def step(self, optimiser):
        net, loss = self.dense(500)
        update = getattr(self.torch.optim, optimiser)(net.parameters(), 1e-3, fused=True)

        def step(x):
            update.zero_grad()
            loss(net, x).backward()
            update.step()

        return step

    def check(self):
        net, loss = self.dense(4)
        values = dict(net.double().named_parameters())

        def of_values(x, *given):
            call = partial(self.torch.func.functional_call, net, dict(zip(values, given, strict=True)))
            return loss(call, x.astype(np.float64))

        return lambda x: self.torch.autograd.gradcheck(partial(of_values, x), tuple(values.values()))

    def diagnosis(self):
        """The same figures, by hooks."""
        (net, loss), outputs = self.dense(500), {}
        for layer in net[::2]:
            layer.register_forward_hook(lambda layer, _, y: outputs.update({layer: y}))

        def diagnose(x):
            wanted = [loss(net, x), *outputs.values(), *net.parameters()]
            lengths = [float(part.norm()) for part in self.torch.autograd.grad(wanted[0], wanted[1:])]
            return lengths, float((outputs[net[0]].detach().abs() > 2.3).count_nonzero())

        return diagnose

    def attention(self):
        def with_weights(x):  # the fused call does not return them
            weights = (x / x.shape[-1] ** 0.5 @ x.mT).softmax(-1)
            return weights @ x, weights

        return self.inference(with_weights)

    def module(self, name, *sizes):
        nn, first = self.nn, {"batch_first": True}
        if name == "LSTM":
            return (layer := nn.LSTM(*sizes[:2], proj_size=sum(sizes[2:]), **first)), lambda x: layer(x)[0]
        layer = nn.TransformerEncoderLayer(*sizes, 4 * sizes[0], 0, "gelu", **first)
        return layer, layer

    def layer(self, name, *sizes):
        layer, call = self.module(name, *sizes)
        layer.eval()
        return self.inference(call)

    def layer_gradients(self, name, *sizes):
        layer, call = self.module(name, *sizes)
        return lambda x: self.torch.autograd.grad(
            call(self.torch.from_numpy(x)).sum(), list(layer.parameters())
        )


def _job(call, subject, sizes, *method):
    return Job(
        call,
        subject,
        {OURS: partial(made_by, Fastnn, *method), "PyTorch": partial(made_by, PyTorch, *method)},
        sizes,
    )


def _perceptron(library, call):
    import warnings

    from sklearn.neural_network import MLPClassifier

    if library == OURS:
        from fastnn import MLPClassifier

    warnings.simplefilter("ignore")
    model = MLPClassifier((300, 50), max_iter=2, alpha=0)
    if call == "fit":
        return lambda x: model.fit(x, _labels(x))
    method = getattr(model.fit(x := _rows(100, WIDTH), _labels(x)), call)
    return (lambda x: method(x, _labels(x))) if call == "score" else method


def jobs(_options):
    dense, rows = f"{WIDTH}, 500, {CLASSES}", batches((1, WIDTH), (100, WIDTH), (100_000, WIDTH))
    yield _job("nn.Sequential", dense, rows, "forward")
    yield _job("value_and_grad", f"{dense} and AdamW", rows, "step", "AdamW")
    for optimiser in ("SGD", "Adagrad"):
        yield _job("value_and_grad", f"{dense} and {optimiser}", batches((100, WIDTH)), "step", optimiser)
    yield _job("check_gradients", f"{WIDTH}, 4, {CLASSES}", batches((10, WIDTH)), "check")
    yield _job("diagnose", dense, rows, "diagnosis")
    sequences = batches((1, 20, WIDTH), (100, 20, WIDTH), (4, 512, WIDTH))
    yield _job("nn.attention", "one head", sequences, "attention")
    for name, sizes in (
        ("TransformerLayer", (WIDTH, HEADS)),
        ("LSTM", (WIDTH, 200)),
        ("LSTM", (WIDTH, 400, 80)),
    ):
        subject = ", ".join(map(str, sizes))
        yield _job(f"nn.{name}", subject, sequences, "layer", name, *sizes)
        yield _job(f"nn.{name}", f"{subject}, with gradients", sequences, "layer_gradients", name, *sizes)
    calls = {"fit": batches((100, WIDTH), (100_000, WIDTH)), "predict": rows}
    calls |= dict.fromkeys(("predict_proba", "predict_log_proba", "score"), batches((100, WIDTH)))
    for call, sizes in calls.items():
        builds = {name: partial(_perceptron, name, call) for name in (OURS, "scikit-learn")}
        yield Job(f"MLPClassifier.{call}", f"{WIDTH}, 300, 50, {CLASSES}", builds, sizes)
