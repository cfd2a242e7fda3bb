import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastnn.autograd import ops
from fastnn.autograd.tape import Tape, current_tape, is_followed
from fastnn.autograd.tensor import Tensor, record
from fastnn.parameter import Parameter


def test_gradients_add_up_over_every_use_and_are_none_without_one():
    x, unused = Tensor([[1, 2]]), Tensor(1)
    with Tape([x, unused]) as tape:
        shared = x * x
        record(0, (unused,), lambda dy: pytest.fail("this branch leads nowhere"))
        y = (shared + shared + x).sum()
    dx, nothing = tape.gradients(y)
    assert_array_equal(dx, [[5, 9]])
    assert nothing is None


def test_a_source_is_its_own_output_and_a_constant_has_no_gradient():
    x = Tensor([1, 2])
    assert_array_equal(Tape([x]).gradients(x, np.array([3.0, 4.0]))[0], [3, 4])
    assert Tape([x]).gradients(Tensor(1)) == [None]


def test_only_what_depends_on_a_source_is_followed():
    x, other = Tensor(1), Tensor(2)
    with Tape([x]):
        assert is_followed(other, x + other)
        assert not is_followed(other * other, None)
        with ThreadPoolExecutor(1) as pool:
            assert not pool.submit(is_followed, x).result()
    assert not is_followed(x)


def test_an_error_restores_the_outer_tape():
    with Tape() as outer:
        with pytest.raises(KeyError), Tape():
            raise KeyError
        assert current_tape() is outer
    assert current_tape() is None


def test_gradients_add_up_without_changing_what_they_were_given():
    x, upstream = Tensor([[1, 2]]), np.ones((1, 2), np.float32)
    with Tape([x]) as tape:
        y = x + x + x
    assert_array_equal(tape.gradients(y, upstream), [[[3, 3]]])
    assert_array_equal(upstream, [[1, 1]])


@pytest.mark.parametrize("tied", [False, True])
def test_a_table_has_a_sparse_gradient_unless_all_of_it_is_used(tied):
    table = Parameter(np.zeros((100_000, 2)))
    with Tape([table]) as tape:
        y = ops.gather_rows(table, np.array([7, 3, 7], np.int32)).sum()
        y += ops.gather_rows(table, np.array([[9, 7]], np.int32)).sum()
        y = y + table.sum() if tied else y
    [gradient] = tape.backward(y)
    assert tied or gradient.rows.tolist() == [3, 7, 9]
    counts = np.bincount([7, 3, 7, 9, 7], minlength=100_000) + tied
    assert_array_equal(np.asarray(gradient), np.c_[counts, counts])


def test_a_long_chain_needs_no_recursion_and_is_freed_by_the_backward_pass():
    x = y = Tensor([0.0])
    with Tape([x]) as tape:
        y = y + 1
        early = weakref.ref(y.data)
        for _ in range(3000):
            y = y + 1
    assert early() is not None
    assert tape.gradients(y) == [1]
    assert early() is None


@pytest.mark.parametrize(
    ("backward", "message"),
    [(lambda dy: (dy, dy), "2 gradients for 1 inputs"), (lambda dy: (dy[:1],), r"shape \(1,\).*\(3,\)")],
)
def test_a_backward_pass_of_the_wrong_form_is_named(backward, message):
    x = Tensor([1, 2, 3])
    with Tape([x]) as tape:
        y = record(x.data, (x,), backward)
    with pytest.raises(ValueError, match=message):
        tape.gradients(y)
