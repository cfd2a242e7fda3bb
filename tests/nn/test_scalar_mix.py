import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastnn import check_gradients, nn
from fastnn.nn.scalar_mix import ScalarMix

LAYERS = np.random.default_rng(0).standard_normal((3, 4, 5), np.float32)


def test_it_starts_as_the_mean():
    assert_allclose(ScalarMix(3)(LAYERS), LAYERS.mean(axis=0), atol=1e-6)


def test_weights_go_through_a_softmax_and_gamma_scales():
    mix = ScalarMix(3)
    mix.weights.assign(np.log([1, 2, 5]) + 100)
    mix.gamma.assign([4])
    assert_allclose(mix(list(LAYERS)), (LAYERS[0] + 2 * LAYERS[1] + 5 * LAYERS[2]) / 2, atol=1e-4)


@pytest.mark.parametrize("layers", [LAYERS[:2], [LAYERS[0], LAYERS[1], LAYERS[2, :1]]])
def test_other_layers_are_refused(layers):
    with pytest.raises(ValueError, match="3 layers of one shape"):
        ScalarMix(3)(layers)


def test_it_passes_the_gradient_check():
    model = nn.Module()
    model.mix, model.layers = ScalarMix(3), nn.Parameter(LAYERS)
    model.mix.weights.assign([0.5, -1, 0])
    model.mix.gamma.assign([1.5])
    assert check_gradients(lambda m: (m.mix(m.layers) ** 2).sum(), model) < 1e-6
