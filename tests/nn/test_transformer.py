import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastnn import check_gradients, nn, value_and_grad
from tests.numerics import assert_gradients, normal

X = normal(np.random.default_rng(0), 2, 5, 8)
PADDING = np.arange(5) < np.array([[5], [3]])
CAUSAL = np.tri(5, dtype=bool)[None]
layers = pytest.mark.parametrize("kind", [nn.MultiHeadAttention, nn.TransformerLayer])


def test_attention_follows_its_formula():
    rng = np.random.default_rng(0)
    q, k, v = normal(rng, 2, 3, 4), normal(rng, 2, 5, 4), normal(rng, 2, 5, 6)
    expected = np.exp(q @ k.mT / 2)
    expected /= expected.sum(axis=-1, keepdims=True)
    output, weights = nn.attention(q, k, v)
    assert_allclose(weights, expected, atol=1e-6)
    assert_allclose(output, expected @ v, atol=1e-6)


def test_a_masked_key_weighs_exactly_zero_however_the_others_score():
    q, k, v = np.ones((2, 1)), [[-1e10], [1e10], [-1e10]], [[1], [100], [3]]
    output, weights = nn.attention(q, k, v, mask=[[1, 0, 1], [0, 0, 0]])
    assert_array_equal(weights, [[0.5, 0, 0.5], [0, 0, 0]])
    assert_array_equal(output, [[2], [0]])


@pytest.mark.parametrize("output", [0, 1])
def test_gradients_of_attention_and_of_its_weights(output):
    mask = np.tri(3, 4, -1, dtype=bool)  # the first query has no key
    assert_gradients(lambda q, k: nn.attention(q, k, k * k, mask)[output], (2, 3, 2), (4, 2))


@layers
def test_padding_changes_nothing_and_the_future_stays_hidden(kind):
    layer = kind(8, 2, rng=0)
    assert_allclose(layer(X, PADDING)[0], layer(X)[0], atol=1e-5)
    assert_allclose(layer(X, PADDING)[1, :3], layer(X[1:, :3])[0], atol=1e-5)
    assert_allclose(layer(X, CAUSAL)[:, :2], layer(X[:, :2], CAUSAL[:, :2, :2]), atol=1e-5)


@layers
@pytest.mark.parametrize("mask", [None, PADDING])
def test_dropout_needs_rng(kind, mask):
    layer = kind(8, 2, dropout=0.5, rng=0)
    assert_array_equal(layer(X, mask), kind(8, 2, rng=0)(X, mask))
    assert not np.allclose(layer(X, mask, rng=0), layer(X, mask))


def test_gradients_with_a_mask_and_dropout():
    layer = nn.TransformerLayer(4, 2, 3, dropout=0.2, attention_dropout=0.2, rng=0)
    x, target = np.split(X, 2, axis=2)
    assert check_gradients(lambda net: nn.mean_squared_error(net(x, PADDING, rng=1), target), layer) < 1e-7


@pytest.mark.peer
@pytest.mark.parametrize("mask", [None, PADDING])
def test_outputs_and_gradients_equal_pytorch(mask):
    torch = pytest.importorskip("torch")
    layer = nn.TransformerLayer(8, 2, rng=0)
    peer = torch.nn.TransformerEncoderLayer(8, 2, 32, 0.0, "gelu", batch_first=True)
    order = ("attention.", "up.", "down.", "attention_norm.", "output_norm.")
    names = [name for prefix in order for name in layer.parameters() if name.startswith(prefix)]
    theirs = dict(zip(names, peer.parameters(), strict=True))
    layer.adopt({name: nn.Parameter(value.detach().numpy()) for name, value in theirs.items()})
    output = peer(torch.tensor(X), src_key_padding_mask=None if mask is None else torch.tensor(~mask))
    (output * torch.tensor(X)).sum().backward()
    assert_allclose(layer(X, mask), output.detach(), atol=1e-5)
    for name, gradient in value_and_grad(lambda net: (net(X, mask) * X).sum())(layer)[1].items():
        assert_allclose(gradient, theirs[name].grad, atol=1e-4)


def test_sine_and_cosine_share_their_angle():
    angles = 7 / 10000 ** (np.array([0, 2, 4]) / 5)
    assert_allclose(nn.sinusoidal_positions(8, 5)[7, 0::2], np.sin(angles), rtol=1e-6)
    assert_allclose(nn.sinusoidal_positions(8, 5)[7, 1::2], np.cos(angles[:2]), rtol=1e-6)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: nn.MultiHeadAttention(8, 3), "must divide"),
        (lambda: nn.TransformerLayer(8, 2)(X[0]), r"\(batch, steps, 8\)"),
        (lambda: nn.TransformerLayer(8, 2)(X, PADDING[0]), r"\(batch, keys\)"),
        (lambda: nn.TransformerLayer(8, 2)(X, PADDING[:, :4]), "does not broadcast"),
        (lambda: nn.attention(X, X, X, np.where(CAUSAL, 0, -np.inf)), "True or 1"),
        (lambda: nn.attention(X, X[..., :3], X), "keys, size"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(ValueError, match=message):
        mistake()
