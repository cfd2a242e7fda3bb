"""Classifiers and taggers on word vectors and on ELMo, in PyTorch, in the shapes of fastnn's.

They borrow fastnn's tokenizers, pad nothing, and tag each word alone, with no search for a valid sequence.
"""

from itertools import chain

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from benchmarks.inputs import chunks
from benchmarks.peers import torch_loop
from benchmarks.peers.torch_elmo import TorchElmo
from fastnn import Elmo
from fastnn.encoders.words.features import FIRST_LETTER, VECTOR, WORD, WordFeatures
from fastnn.text.words import WordSplitter

HIDDEN, WINDOW, DROPOUT = 256, 5, 0.25


class Words(nn.Module):
    """A word's given vector plus a learnt one, beside the sum of its spelling's."""

    def __init__(self, vectors, items):
        super().__init__()
        self.tokenizer = WordFeatures(vectors)
        self.tokenizer.extend(items, True)
        self.words = nn.Embedding(len(self.tokenizer.words) + 1, vectors.vector_size if vectors else 100)
        self.spelling = nn.EmbeddingBag(len(self.tokenizer.features) + 1, 48, mode="sum")
        self.width = self.words.embedding_dim + self.spelling.embedding_dim

    def read(self, items):
        if isinstance(items[0], str):
            return [tokens.ids for tokens in self.tokenizer.tokenize(items)]
        return [tokens.ids for tokens, _ in self.tokenizer.tokenize_words(items)]

    def forward(self, rows):
        ids = np.concatenate(rows)
        word = self.words(torch.from_numpy(ids[:, WORD]))
        if self.tokenizer.vectors is not None:
            word = word + torch.from_numpy(self.tokenizer.vectors.matrix[ids[:, VECTOR] - 1])
        return torch.cat([word, self.spelling(torch.from_numpy(ids[:, FIRST_LETTER:]))], 1)


class FrozenElmo(nn.Module):
    def __init__(self, elmo):
        super().__init__()
        self.states, self.width = elmo.hidden_states, 2 * elmo.projection.out_features
        self.weights, self.gamma = nn.Parameter(torch.zeros(3)), nn.Parameter(torch.ones(1))

    def read(self, items):
        splitter = WordSplitter("words", lowercase=False)
        return [splitter.words(item) if isinstance(item, str) else item for item in items]

    def forward(self, sentences):
        layers = torch.from_numpy(np.concatenate(self.states(sentences), 1))
        return torch.tensordot(self.gamma * self.weights.softmax(0), layers, 1)


class Task(nn.Module):
    """A subclass gives `inputs`, its hidden layer's width in states, and `features` to fill them."""

    def __init__(self, base, rows, batch_size):
        super().__init__()
        items, targets = map(list, zip(*rows, strict=True))
        self.encoder = FrozenElmo(base) if isinstance(base, TorchElmo) else Words(base, items)
        self.labels = sorted(set(self.flat(targets)))
        self.head = nn.Sequential(
            nn.Dropout(DROPOUT),
            nn.Linear(self.inputs * self.encoder.width, HIDDEN),
            nn.ReLU(),
            nn.Dropout(DROPOUT),
            nn.Linear(HIDDEN, len(self.labels)),
        )
        numbers = {label: at for at, label in enumerate(self.labels)}

        def loss(batch):
            read, true = zip(*batch, strict=True)
            return functional.cross_entropy(self(read), torch.tensor([numbers[y] for y in self.flat(true)]))

        examples = list(zip(self.encoder.read(items), targets, strict=True))
        batches = torch_loop.shuffled_batches(examples, batch_size, epochs=1, seed=0)
        torch_loop.fit(self, loss, batches, torch_loop.optimiser(self, 2e-3), bf16=False)

    def forward(self, read):
        return self.head(self.features(self.encoder(read), torch.tensor(list(map(len, read)))))

    @torch.inference_mode()
    def best(self, items, batch_size):
        """The label and probability of each text or word, and the length of each item."""
        read, found = self.encoder.read(items), []
        for batch in chunks(read, batch_size):
            chances, best = self(batch).softmax(1).max(1)
            found += zip(map(self.labels.__getitem__, best.tolist()), chances.tolist(), strict=True)
        return found, map(len, read)


class Classifier(Task):
    inputs, flat = 2, list

    def features(self, states, lengths):
        return torch.cat([torch.segment_reduce(states, how, lengths=lengths) for how in ("mean", "max")], 1)

    def predict(self, texts, batch_size):
        return self.best(texts, batch_size)[0]


class Tagger(Task):
    inputs, flat = WINDOW, chain.from_iterable

    def features(self, states, lengths):
        reach, owners = WINDOW // 2, torch.repeat_interleave(lengths)
        places = torch.arange(len(states)) + reach * (owners + 1)
        spaced = states.new_zeros(len(states) + reach * (len(lengths) + 1), states.shape[1])
        spaced = spaced.index_copy(0, places, states)
        return functional.embedding(places[:, None] + torch.arange(-reach, reach + 1), spaced).flatten(1)

    def tag_sentences(self, sentences, batch_size):
        found, lengths = self.best(sentences, batch_size)
        tags = (tag for tag, _ in found)
        return [[next(tags) for _ in range(length)] for length in lengths]


def converted(base, bf16):
    return TorchElmo(base, bf16).eval() if isinstance(base, Elmo) else base
