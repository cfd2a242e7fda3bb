"""Two ways in which a network stops learning: vanishing gradients and dead ReLUs.

Draws a picture of each. Run: python examples/failing_networks.py FOLDER
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import fastnn
from fastnn import nn, optim

WIDTH = 64
POINTS = np.random.default_rng(0).standard_normal((512, WIDTH))
LABELS = (POINTS[:, 0] * POINTS[:, 1] > 0).astype(int)


def network(activation, depth):
    rng = np.random.default_rng(1)
    hidden = [layer for _ in range(depth) for layer in (nn.Linear(WIDTH, WIDTH, rng=rng), activation())]
    return nn.Sequential(*hidden, nn.Linear(WIDTH, 2, rng=rng))


def loss(net):
    return nn.cross_entropy(net(POINTS), LABELS)


def vanishing_gradients(axes):
    for activation in (nn.Sigmoid, nn.Tanh, nn.ReLU):
        deltas = [layer["delta"] for layer in fastnn.diagnose(loss, network(activation, 10))[:-1]]
        print(f"{activation.__name__}: the first layer's delta is {deltas[0] / deltas[-1]:.1e} of the last's")
        axes.semilogy(range(1, 11), deltas, marker="o", label=activation.__name__)
    axes.set(title="Sigmoid shrinks the gradient at each layer", xlabel="hidden layer", ylabel="size of δ")


def dead_relus(axes):
    for rate in (0.003, 0.03, 0.5):
        net, dead = network(nn.ReLU, 3), []
        optimizer = optim.AdamW(net, learning_rate=rate)
        for _ in range(60):
            dead.append(100 * np.mean([layer["dead"] for layer in fastnn.diagnose(loss, net)[:-1]]))
            value, gradients = fastnn.value_and_grad(loss)(net)
            optimizer.step(gradients)
        print(f"learning rate {rate}: {dead[-1]:.0f}% of the units are dead, and the loss is {value:.2f}")
        axes.plot(dead, label=f"learning rate {rate}")
    axes.set(title="Large steps switch ReLUs off", xlabel="step", ylabel="dead units (%)")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the pictures go")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for draw in (vanishing_gradients, dead_relus):
        figure = Figure(figsize=(6, 4), layout="constrained")
        axes = figure.subplots()
        draw(axes)
        axes.legend()
        figure.savefig(folder / f"{draw.__name__}.png")


if __name__ == "__main__":
    main()
