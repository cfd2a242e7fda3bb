import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastnn
from fastnn.autograd.tape import Tape
from fastnn.autograd.tensor import Tensor
from fastnn.nn.lstm import LSTM, Steps


def draw(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def outputs_and_gradients(layer, x, upstream):
    x = Tensor(x)
    with Tape([x, *layer.parameters().values()]) as tape:
        y = layer(x)
    return [y.data, *tape.gradients(y, upstream)]


@pytest.mark.peer
@pytest.mark.filterwarnings("ignore:LSTM with projections")
@pytest.mark.parametrize(("projection", "steps"), [(None, 9), (11, 9), (11, 1)])
@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-5), ("int16", 2e-3)])
def test_outputs_and_gradients_equal_pytorch(projection, steps, precision, tolerance):
    torch = pytest.importorskip("torch")
    layer = LSTM(7, 37, projection, rng=0)
    layer.set_precision(precision)
    peer = torch.nn.LSTM(7, 37, batch_first=True, proj_size=projection or 0)
    theirs = [value for name, value in peer.named_parameters() if name != "bias_hh_l0"]
    peer.bias_hh_l0.data.zero_()
    for value, parameter in zip(theirs, layer.parameters().values(), strict=True):
        value.data.copy_(torch.tensor(parameter.data))
    x, upstream = draw(35, steps, 7), draw(35, steps, projection or 37, seed=1)
    inputs = torch.tensor(x, requires_grad=True)
    y = peer(inputs)[0]
    expected = [y.detach(), *torch.autograd.grad(y, [inputs, *theirs], torch.tensor(upstream))]
    for found, wanted in zip(outputs_and_gradients(layer, x, upstream), expected, strict=True):
        assert_allclose(found, wanted, atol=tolerance * float(wanted.abs().max()))


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("precision", ["float32", "int16", "int8"])
def test_a_sequence_gives_the_same_bits_alone_and_among_others(reverse, precision):
    layer = LSTM(5, 20, 6, rng=0)
    layer.set_precision(precision)
    lengths = [3, 0, 8, 1, 8, 5] * 7
    x, cuts, way = draw(sum(lengths), 5), np.cumsum(lengths)[:-1], -1 if reverse else 1
    together = layer.unpadded(Tensor(x), Steps(lengths, reverse)).data
    for sequence, found in zip(np.split(x, cuts), np.split(together, cuts), strict=True):
        assert_array_equal(found, layer(sequence[None, ::way]).data[0, ::way])


def test_gradients_are_the_same_bits_on_any_thread_count():
    layer, before, results = LSTM(16, 200, 24, rng=0), fastnn.get_threads(), []
    try:
        for threads in (1, 2, 3):
            fastnn.set_threads(threads)
            results.append(outputs_and_gradients(layer, draw(33, 3, 16), draw(33, 3, 24)))
    finally:
        fastnn.set_threads(before)
    np.testing.assert_equal(results[1:], results[:1] * 2)


def test_clips_bound_the_outputs_and_keep_nan():
    layer, x = LSTM(4, 8, 3, cell_clip=0.5, projection_clip=0.125, rng=0), 5 * draw(2, 6, 4)
    assert np.abs(layer(x).data).max() == 0.125
    x[0, 2, 0] = np.nan
    assert np.isnan(layer(x).data).all(axis=2).tolist() == [[False] * 2 + [True] * 4, [False] * 6]


def test_empty_input_keeps_its_shape():
    assert LSTM(4, 8)(np.zeros((0, 5, 4))).shape == (0, 5, 8)
    assert LSTM(4, 8, 3)(np.zeros((2, 0, 4))).shape == (2, 0, 3)


def test_mistakes_are_named():
    with pytest.raises(ValueError, match=r"\(batch, steps, 4\)"):
        LSTM(4, 8)(np.zeros((5, 4)))
    with pytest.raises(ValueError, match="add up to 4"):
        LSTM(4, 8).unpadded(Tensor(np.zeros((5, 4))), Steps([2, 2]))
    with pytest.raises(ValueError, match="above 0"):
        LSTM(4, 8, cell_clip=0)
    with pytest.raises(ValueError, match="projection_size"):
        LSTM(4, 8, projection_clip=3)


@pytest.mark.parametrize("options", [{}, {"projection_size": 3, "cell_clip": 0.7, "projection_clip": 0.3}])
def test_it_passes_the_gradient_check(options):
    steps, x, weights = Steps([4, 1, 3], reverse=True), 2 * draw(8, 2), draw(8, 3 if options else 4, seed=1)
    layer = LSTM(2, 4, **options, rng=0)
    assert fastnn.check_gradients(lambda net: (net.unpadded(Tensor(x), steps) * weights).sum(), layer) < 1e-6
