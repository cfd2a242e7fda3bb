import copy
import pickle
from unittest.mock import Mock

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastnn import use_backend
from fastnn.autograd import ops
from fastnn.autograd.tensor import Tensor
from fastnn.parameter import Parameter


def seen_by_a_product(parameter):
    return ops.linear(Tensor(np.eye(2)), parameter).data.T


def ones():
    return np.ones((2, 2), np.float32)


def test_values_are_a_read_only_copy():
    values = ones()
    parameter = Parameter(values)
    values[:] = 5
    assert_array_equal(parameter, 1)
    with pytest.raises(ValueError, match="read-only"):
        np.asarray(parameter)[0] = 2
    with pytest.raises(ValueError, match=r"\(3,\).*\(2, 2\)"):
        parameter.assign([1, 2, 3])


def test_every_change_drops_the_packed_copy():
    parameter = Parameter(ones())
    assert parameter.packed("float32") is parameter.packed("float32")
    parameter.assign(2 * ones())
    assert_array_equal(seen_by_a_product(parameter), 2)
    with pytest.raises(KeyError), parameter.updating() as values:
        values += 1
        raise KeyError
    assert_array_equal(seen_by_a_product(parameter), 3)
    assert not parameter.data.flags.writeable
    parameter.adopt(Parameter(4 * ones()))
    assert_array_equal(seen_by_a_product(parameter), 4)
    with use_backend("reference"):
        assert_array_equal(seen_by_a_product(parameter), 4)


def test_deferred_values_are_fetched_late_and_not_kept_for_a_product():
    source = Mock(side_effect=ones)
    parameter = Parameter.deferred((2, 2), source)
    twin = copy.deepcopy(parameter)
    assert (twin.shape, source.call_count) == ((2, 2), 0)
    for _ in range(2):
        assert_array_equal(seen_by_a_product(parameter), 1)
    assert source.call_count == 1
    assert parameter.data is parameter.data
    assert source.call_count == 2


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda p: pickle.loads(pickle.dumps(p))])
@pytest.mark.parametrize("deferred", [False, True])
def test_an_update_reaches_neither_copies_nor_the_source(duplicate, deferred):
    stored = ones()
    parameter = Parameter.deferred((2, 2), lambda: stored) if deferred else Parameter(stored)
    seen_by_a_product(parameter)
    twin = duplicate(parameter)
    with parameter.updating() as values:
        values += 1
    assert_array_equal(parameter, 2)
    for unchanged in (twin, seen_by_a_product(twin), stored):
        assert_array_equal(unchanged, 1)
