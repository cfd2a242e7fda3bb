"""ELMo in PyTorch, on fastnn's weights.

It is quicker than AllenNLP's: it runs `nn.LSTM`, which cannot clip, in place of a loop in Python, encodes
a repeated word once and convolves no more filler than the longest word needs.
"""

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils.rnn import PackedSequence, pack_sequence

from fastnn.encoders.elmo.network import DROPOUT
from fastnn.encoders.elmo.vocabulary import BEGIN, END


def parameter(ours):
    return nn.Parameter(torch.tensor(ours.read()))


def lstm_like(ours):
    gates, inputs = ours.input_weight.shape
    layer = nn.LSTM(inputs, gates // 4, proj_size=0 if ours.projection is None else len(ours.projection))
    names = {"input_weight": "weight_ih", "recurrent_weight": "weight_hh", "bias": "bias_ih"}
    for name, value in ours.parameters().items():
        getattr(layer, f"{names.get(name, 'weight_hr')}_l0").data.copy_(torch.tensor(value.read()))
    layer.bias_hh_l0.requires_grad_(False).zero_()
    return layer


def linear_like(ours):
    layer = nn.Linear(*ours.weight.shape[::-1])
    layer.weight, layer.bias = parameter(ours.weight), parameter(ours.bias)
    return layer


def layer_step(ours, x, bf16):
    """A forward and backward pass, as a function that returns the gradient of x."""
    layer, x = lstm_like(ours), torch.tensor(x.swapaxes(0, 1).copy(), requires_grad=True)

    def step():
        with torch.autocast("cpu", torch.bfloat16, enabled=bf16):
            y = layer(x)[0]
        wanted = [x, *(value for value in layer.parameters() if value.requires_grad)]
        return torch.autograd.grad(y.sum(), wanted)[0].numpy().swapaxes(0, 1)

    return step


class TorchElmo(nn.Module):
    def __init__(self, elmo, bf16=False):
        super().__init__()
        network, self.tokenizer, self.bf16 = elmo.encoder.network, elmo.encoder.tokenizer, bf16
        tokens = network.tokens
        self.characters = parameter(tokens.characters)
        self.filters = nn.ModuleList(map(linear_like, tokens.filters))
        self.gates = nn.ModuleList(linear_like(highway.gate) for highway in tokens.highways)
        self.transforms = nn.ModuleList(linear_like(highway.transform) for highway in tokens.highways)
        self.projection = linear_like(tokens.projection)
        self.directions = nn.ModuleList(nn.ModuleList(map(lstm_like, d.layers)) for d in network.directions)
        self.softmax = elmo.softmax and linear_like(elmo.softmax)

    def encode(self, ids):
        ids = torch.from_numpy(ids)
        depth, longest = self.characters.shape[1], int((ids != ids[0, -1]).sum(1).max())
        x = functional.embedding(ids[:, : longest + self.filters[-1].in_features // depth], self.characters)
        x = x.transpose(1, 2)
        weights = (f.weight.view(f.out_features, -1, depth).transpose(1, 2) for f in self.filters)
        responses = [functional.conv1d(x, w, f.bias) for w, f in zip(weights, self.filters, strict=True)]
        x = torch.cat([response.max(2).values for response in responses], 1).relu()
        for gate, transform in zip(self.gates, self.transforms, strict=True):
            x = torch.lerp(x, transform(x).relu(), gate(x).sigmoid())
        return self.projection(x)

    def vectors(self, words):
        ids = np.concatenate([self.tokenizer.boundaries, self.tokenizer.ids(words)])
        return torch.cat([self.encode(ids[start : start + 256]) for start in range(0, len(ids), 256)])

    def read(self, direction, vectors, rows):
        """Each layer's states for packed rows of `vectors`."""
        layers = [vectors[rows.data]]
        for index, layer in enumerate(self.directions[direction]):
            x = functional.dropout(layers[-1], DROPOUT, self.training)
            y = layer(PackedSequence(x, rows.batch_sizes))[0].data
            layers.append(y + layers[-1] if index else y)
        return layers

    @torch.inference_mode()
    def hidden_states(self, sentences, batch_size=64):
        rows = {word: row for row, word in enumerate(dict.fromkeys(w for s in sentences for w in s), 2)}
        order = sorted(range(len(sentences)), key=lambda index: -len(sentences[index]))
        results = [None] * len(sentences)
        with torch.autocast("cpu", torch.bfloat16, enabled=self.bf16):
            vectors = self.vectors(list(rows))
            for start in range(0, len(order), batch_size):
                batch, sides = order[start : start + batch_size], []
                for direction, way in enumerate((1, -1)):
                    packed = pack([[direction, *map(rows.get, sentences[i][::way])] for i in batch])
                    layers = torch.stack(self.read(direction, vectors, packed), 1).float()
                    sides.append(nn.utils.rnn.unpack_sequence(PackedSequence(layers, packed.batch_sizes)))
                for index, forwards, backwards in zip(batch, *sides, strict=True):
                    results[index] = (
                        torch.cat([forwards[1:], backwards[1:].flip(0)], 2).transpose(0, 1).numpy()
                    )
        return results

    def predict(self, job, pieces):
        """The top states and their targets, for each direction."""
        pieces = sorted(pieces, key=len, reverse=True)
        numbers = np.unique(np.concatenate([[0], *pieces]))
        vectors = self.vectors([job.text.words[number] for number in numbers[1:]])
        for direction, (way, last) in enumerate(((1, END), (-1, BEGIN))):
            read, next_ = (
                pack([piece[::way][cut] for piece in pieces]) for cut in (slice(-1), slice(1, None))
            )
            places = torch.from_numpy(np.searchsorted(numbers, read.data))
            rows = PackedSequence(torch.where(places > 0, places + 1, direction), read.batch_sizes)
            top = functional.dropout(self.read(direction, vectors, rows)[-1], DROPOUT, self.training)
            yield top, torch.where(next_.data > 0, torch.from_numpy(job.rows)[next_.data], last).long()

    def fit(self, job, recipe):
        """The batches, samples, schedule and clipping of fastnn's loop, for part of one epoch."""
        trained = [value for value in self.parameters() if value.requires_grad]
        groups = [
            {
                "params": [p for p in trained if (p.ndim > 1) == decays],
                "weight_decay": recipe.weight_decay * decays,
            }
            for decays in (True, False)
        ]
        optimizer = torch.optim.AdamW(groups, fused=True)
        order = np.random.default_rng([recipe.seed, 0, 0]).permutation(len(job))
        torch.manual_seed(recipe.seed)
        for step in range(recipe.max_steps):
            indices = order[step * recipe.batch_size : (step + 1) * recipe.batch_size]
            pieces = job.draw(indices, np.random.default_rng([recipe.seed, 1, step]))
            rows, log_chances = map(torch.from_numpy, pieces[0].sample)
            with torch.autocast("cpu", torch.bfloat16, enabled=self.bf16):
                states, targets = map(
                    torch.cat, zip(*self.predict(job, [p.ids for p in pieces]), strict=True)
                )
                bias = self.softmax.bias[rows] - log_chances.float()
                scores = functional.linear(states, functional.embedding(rows, self.softmax.weight), bias)
                loss = functional.cross_entropy(scores, torch.searchsorted(rows, targets))
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(trained, recipe.max_gradient_norm)
            for group in optimizer.param_groups:
                group["lr"] = recipe.rate(step, recipe.max_steps)
            optimizer.step()

    @torch.inference_mode()
    def perplexity(self, job):
        self.eval()
        totals = np.zeros(2)
        for start in range(0, len(job), 16):
            pieces = job.draw(range(start, min(start + 16, len(job))), np.random.default_rng(0))
            for direction, (states, targets) in enumerate(self.predict(job, [piece.ids for piece in pieces])):
                totals[direction] += functional.cross_entropy(
                    self.softmax(states), targets, reduction="sum"
                ).item()
        return float(np.exp(totals / (len(job.text.ids) - 1)).mean())


def pack(sequences):
    return pack_sequence([torch.tensor(np.array(sequence, np.int64)) for sequence in sequences])
