"""MLPClassifier against scikit-learn's and PyTorch: the same network, batches, Adam and epochs.

Reads scikit-learn's own digits, and banking77/train.tsv and test.tsv.
"""

import csv
import warnings
from functools import partial
from itertools import pairwise

import numpy as np

from benchmarks.harness import data_path, print_speedup, print_table, race, start

HIDDEN = (256, 256)
BATCH = 200


def digits():
    from sklearn.datasets import load_digits
    from sklearn.model_selection import train_test_split

    images, labels = load_digits(return_X_y=True)
    return train_test_split((images / 16).astype(np.float32), labels, random_state=0)


def banking77():
    from sklearn.feature_extraction.text import TfidfVectorizer

    def read(name):
        with data_path(f"banking77/{name}.tsv").open(encoding="utf-8", newline="") as file:
            rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
        return [row["sentence"] for row in rows], [row["label"] for row in rows]

    texts, labels = zip(read("train"), read("test"), strict=True)
    features = TfidfVectorizer(max_features=1000, dtype=np.float32).fit(texts[0])
    return [
        *(features.transform(part).toarray() for part in texts),
        *(np.searchsorted(np.unique(labels[0]), part) for part in labels),
    ]


CASES = {"digits": (digits, 50), "banking77": (banking77, 10)}


def estimator(kind, epochs):
    return kind(HIDDEN, batch_size=BATCH, max_iter=epochs, n_iter_no_change=epochs, alpha=0, random_state=0)


def fit_ours(features, labels, epochs):
    from fastnn import MLPClassifier

    return estimator(MLPClassifier, epochs).fit(features, labels).predict


def fit_sklearn(features, labels, epochs):
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    warnings.simplefilter("ignore", ConvergenceWarning)
    return estimator(MLPClassifier, epochs).fit(features, labels).predict


def fit_torch(features, labels, epochs):
    import torch

    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    sizes = (features.shape[1], *HIDDEN, labels.max() + 1)
    layers = [layer for pair in pairwise(sizes) for layer in (torch.nn.Linear(*pair), torch.nn.ReLU(True))]
    net = torch.nn.Sequential(*layers[:-1])
    optimizer = torch.optim.Adam(net.parameters(), fused=True)
    x, y = torch.from_numpy(features), torch.from_numpy(labels)
    for _ in range(epochs):
        for rows in torch.randperm(len(x)).split(BATCH):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(net(x.index_select(0, rows)), y[rows]).backward()
            optimizer.step()
    return lambda test: net(torch.from_numpy(test)).argmax(1).numpy()


class Contender:
    def __init__(self, fit, data):
        self.fit = fit
        self.train, self.test, self.train_labels, self.test_labels = data

    def __call__(self, epochs):
        self.predict = self.fit(self.train, self.train_labels, epochs)

    def accuracy(self):
        return np.mean(self.predict(self.test) == self.test_labels)


def run(options):
    fits = {"fastnn": fit_ours, "scikit-learn": fit_sklearn, "PyTorch": fit_torch}
    for case in options.cases(CASES):
        load, epochs = CASES[case]
        data, epochs = load(), options.scaled(epochs)
        with start({name: partial(Contender, fit, data) for name, fit in fits.items()}, options) as workers:
            race(workers, 1, repeats=1, warm_up=False)
            results = race(workers, epochs, repeats=options.repeats or 3, warm_up=False)
            rows = [
                {
                    "library": name,
                    "seconds": f"{result.seconds:.3f}",
                    "test accuracy": f"{workers[name].call(method='accuracy').value:.3f}",
                }
                for name, result in results.items()
            ]
        print_table(f"MLP on {case}: {data[0].shape[0]:,} x {data[0].shape[1]:,}, {epochs} epochs", rows)
        for peer in ("scikit-learn", "PyTorch"):
            print_speedup(results, "fastnn", [peer], target=2)
