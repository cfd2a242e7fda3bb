"""The heads that pre-training adds: masked words and next sentence."""

from collections.abc import Mapping

from fastnn.autograd import ops
from fastnn.autograd.tensor import Tensor
from fastnn.backend.kernels import Indices
from fastnn.encoders.transformer.network import BertNetwork
from fastnn.nn.initial import Seed, constant, generator
from fastnn.nn.layers import LayerNorm, Linear
from fastnn.nn.module import Module
from fastnn.parameter import Parameter


class MaskedWordHead(Module):
    """Scores every word of the vocabulary. Its parameters are those of the role "masked"."""

    def __init__(self, network: BertNetwork, tied: bool, rng: Seed = None) -> None:
        s, rng = network.settings, generator(rng)
        self.dense = Linear(s.width, s.width, rng=rng, deviation=s.initializer_range)
        self.norm = LayerNorm(s.width, s.epsilon)
        self.decoder = Linear(s.width, s.vocab_size, bias=False, rng=rng, deviation=s.initializer_range)
        self.bias = constant((s.vocab_size,), 0)
        self.activation = s.masked_activation or s.activation
        if tied:
            self.decoder.weight = network.tokens.weight

    def _features(self, states: Tensor) -> Tensor:
        return self.norm(self.dense(states, activation=self.activation))

    def logits(self, states: Tensor) -> Tensor:
        return ops.linear(self._features(states), self.decoder.weight, self.bias, self.decoder.precision)

    def losses(self, states: Tensor, labels: Indices) -> Tensor:
        return ops.vocabulary_loss(
            self._features(states), self.decoder.weight, self.bias, labels, self.decoder.precision
        )


class NextSentenceHead(Module):
    """Two logits from [CLS]: the second text follows the first, or it does not."""

    def __init__(self, network: BertNetwork, rng: Seed = None) -> None:
        s, rng = network.settings, generator(rng)
        self.summary = Linear(s.width, s.width, rng=rng, deviation=s.initializer_range)
        self.next_sentence = Linear(s.width, 2, rng=rng, deviation=s.initializer_range)

    def logits(self, states: Tensor) -> Tensor:
        return self.next_sentence(self.summary(states, activation="tanh"))


class PretrainingHeads:
    """Both heads, filled from stored parameters. A head that is not stored whole starts from `rng`."""

    def __init__(
        self, network: BertNetwork, stored: Mapping[str, Parameter], tied: bool, rng: Seed = None
    ) -> None:
        rng, self._tied = generator(rng), tied
        self.masked, self.next = MaskedWordHead(network, tied, rng), NextSentenceHead(network, rng)
        missing = self.masked.adopt({name.removeprefix("masked."): value for name, value in stored.items()})
        self.has_masked = not set(missing) - ({"decoder.weight"} if tied else set())
        self.has_next = not self.next.adopt(stored)

    def stored(self, with_next: bool) -> dict[str, Parameter]:
        """The parameters under the names of their roles."""
        parameters = {f"masked.{name}": value for name, value in self.masked.parameters().items()}
        if self._tied:
            del parameters["masked.decoder.weight"]
        return parameters | (self.next.parameters() if with_next else {})
