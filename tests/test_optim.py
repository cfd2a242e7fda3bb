import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastnn import nn, optim, use_backend
from tests.numerics import normal


class Model(nn.Module):
    def __init__(self):
        self.matrix = nn.Parameter(normal(np.random.default_rng(0), 3, 5))
        self.vector = nn.Parameter([1, 2])
        self.number = nn.Parameter(3)


def random_gradients(model, rng):
    return {name: normal(rng, *parameter.shape) for name, parameter in model.parameters().items()}


@pytest.mark.peer
@pytest.mark.parametrize("backend", ["native", "reference"])
@pytest.mark.parametrize(
    ("name", "options"), [("SGD", {}), ("SGD", {"momentum": 0.9}), ("AdamW", {}), ("Adagrad", {})]
)
def test_steps_equal_pytorch(backend, name, options):
    torch = pytest.importorskip("torch")
    model, rng = Model(), np.random.default_rng(1)
    theirs = {key: torch.tensor(np.array(p)) for key, p in model.parameters().items()}
    matrix, *others = theirs.values()
    peer = getattr(torch.optim, name)(
        [{"params": [matrix]}, {"params": others, "weight_decay": 0}], lr=0.1, **options
    )
    optimizer = getattr(optim, name)(model, learning_rate=0.1, **options)
    for _ in range(5):
        gradients = random_gradients(model, rng)
        for key, gradient in gradients.items():
            theirs[key].grad = torch.tensor(gradient) / 2
        peer.step()
        with use_backend(backend):
            optimizer.step(gradients, scale=0.5)
    for key, parameter in model.parameters().items():
        assert_allclose(parameter, theirs[key], atol=1e-5)


@pytest.mark.parametrize("kind", [optim.SGD, optim.AdamW, optim.Adagrad])
def test_a_first_step_moves_by_the_learning_rate_and_only_where_there_is_a_gradient(kind):
    model = Model()
    kind(model, learning_rate=0.5).step({"vector": [1, -1], "number": 1.0})
    assert_allclose(model.vector, [0.5, 2.5], rtol=1e-5)
    assert_allclose(model.number, 2.5, rtol=1e-5)
    assert_array_equal(model.matrix, Model().matrix)


def test_a_refused_step_changes_nothing():
    model = Model()
    optimizer = optim.AdamW(model)
    with pytest.raises(KeyError, match="'other'"):
        optimizer.step({"vector": np.ones(2), "other": np.ones(2)})
    with pytest.raises(ValueError, match=r"matrix has shape \(3, 5\)"):
        optimizer.step({"vector": np.ones(2), "matrix": np.ones((5, 3))})
    assert_array_equal(model.vector, [1, 2])
    assert optimizer.steps == 0


@pytest.mark.parametrize("options", [{"learning_rate": -1}, {"learning_rate": np.nan}, {"betas": (0.9, 1)}])
def test_impossible_settings_are_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        optim.AdamW(Model(), **options)


def test_gradient_norm_covers_every_shape():
    gradients = random_gradients(Model(), np.random.default_rng(0))
    expected = np.linalg.norm(np.concatenate([gradient.ravel() for gradient in gradients.values()]))
    assert optim.gradient_norm(gradients) == pytest.approx(expected)
    assert optim.gradient_norm({}) == 0


def test_rows_of_a_table_that_never_occur_only_decay_and_the_others_go_on_moving():
    tables = [nn.Embedding(400, 16, rng=0) for _ in range(2)]
    for table, backend in zip(tables, ("native", "reference"), strict=True):
        optimizer = optim.AdamW(table, learning_rate=0.1, weight_decay=0.5)
        for row in (3, 7, 3):
            with use_backend(backend):
                optimizer.step({"weight": np.outer(np.arange(400) == row, np.arange(16)).astype(np.float32)})
    np.testing.assert_allclose(tables[0].weight.data, tables[1].weight.data, atol=1e-6)
    np.testing.assert_allclose(
        tables[0].weight.data[9], 0.95**3 * nn.Embedding(400, 16, rng=0).weight.data[9], 1e-6
    )
