"""The smallest window tagger: does the middle one of five words name a place?

Five words of four dimensions feed eight hidden units and one score. Run: python examples/max_margin.py
"""

import numpy as np

import fastnn
from fastnn import nn, optim

TRUE, CORRUPT = "Museums in Paris are amazing", "Not all museums in Paris"


def loss(net, true, corrupt):
    return nn.max_margin(net(true), net(corrupt), margin=1.0)


def main():
    words = sorted(set(f"{TRUE} {CORRUPT}".lower().split()))
    true, corrupt = ([[words.index(word) for word in text.lower().split()]] for text in (TRUE, CORRUPT))
    rng = np.random.default_rng(0)
    net = nn.Sequential(
        nn.Embedding(len(words), 4, rng=rng, deviation=0.3),
        lambda vectors: vectors.reshape(-1, 20),
        nn.Linear(20, 8, rng=rng),
        nn.Sigmoid(),
        nn.Linear(8, 1, bias=False, rng=rng),
    )
    print(f"gradient check: relative error {fastnn.check_gradients(loss, net, true, corrupt):.1e}")

    optimizer = optim.SGD(net, learning_rate=0.1)
    for step in range(100):
        value, gradients = fastnn.value_and_grad(loss)(net, true, corrupt)
        print(f"step {step:2}: loss {value:.3f}")
        if value == 0:
            break
        optimizer.step(gradients)
    for text, window in ((TRUE, true), (CORRUPT, corrupt)):
        print(f"score {float(net(window)):+.2f}  {text}")


if __name__ == "__main__":
    main()
