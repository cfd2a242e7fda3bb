"""What stands between Python's arrays and the kernels' pointers."""

import inspect
import re

import numpy as np
import pytest

from fastnn.backend import reference
from fastnn.backend.kernels import Kernels


def ones(*shape):
    return np.ones(shape, np.float32)


def ids(*values):
    return np.array(values, np.int32)


def keys(count):
    return np.zeros(count, np.uint32)


def read_only(array):
    array.flags.writeable = False
    return array


def unaligned(array):
    return np.frombuffer(bytearray(b"\0" + array.tobytes()), array.dtype, offset=1).reshape(array.shape)


def valid_arguments(kernels):
    x = ones(4, 6)
    attention = {"qkv": x, "offsets": ids(0, 1, 4), "heads": 2, "rows": None, "bias": None, "dropout": None}
    lstm = {"gates": ones(3, 8), "sizes": ids(2, 1), "projection": None, "cell_clip": 1, "projection_clip": 1}
    states = {"dy": ones(3, 2), "cells": ones(3, 2), "out": ones(3, 2)}
    letters, filters = {"characters": ids(0, 3, 1)[None], "table": x}, ones(2, 12)
    return {
        "lstm": lstm | {"recurrent": kernels.pack(ones(8, 2), "int16"), "keep": True},
        "lstm_backward": lstm | states | {"recurrent": kernels.pack(ones(2, 8), "int16")},
        "convolve": letters | {"weights": kernels.pack(filters, "int16"), "bias": ones(2)},
        "convolve_backward": letters | {"weights": filters, "dy": ones(1, 2), "winners": ids(0, 1)[None]},
        "gather_runs": {"keys": ids(1, 0), "starts": ids(0, 1, 3), "values": ids(7, 8, 9)},
        "parse_text_vectors": {"data": b"a 1 2\n", "out": ones(1, 2)},
        "parse_binary_vectors": {"data": b"a 12345678", "out": ones(1, 2)},
        "format_rows": {"matrix": x},
        "stacked_products": {"left": ones(2, 4, 6), "right": ones(2, 3, 6)},
        "nearest": {"queries": ones(3, 6), "vectors": x, "count": 2, "metric": "euclidean"},
        "similarities": {"queries": ones(3, 6), "vectors": x, "metric": "manhattan"},
        "pack": {"matrix": x, "precision": "int16"},
        "linear": {"x": x, "weights": kernels.pack(ones(3, 6), "int16")},
        "epilogue": {"x": x},
        "epilogue_backward": {"dy": x, "pre_activation": x, "activation": "relu", "dropout": None},
        "layer_norm": {"x": x, "gain": ones(6), "bias": ones(6), "epsilon": 1},
        "layer_norm_backward": {"dy": x, "x": x, "gain": ones(6), "statistics": ones(4, 2)},
        "gather_rows": {"table": x, "ids": ids(0, 3)},
        "scatter_rows": {"rows": x, "ids": ids(0, 1, 1, 0), "count": 2},
        "segment_max": {"rows": x, "offsets": ids(0, 1, 4)},
        "segment_max_backward": {"dy": ones(2, 6), "rows": x, "offsets": ids(0, 1, 4), "maxima": ones(2, 6)},
        "squared_norms": {"rows": x},
        "softmax": {"x": x},
        "attention": attention,
        "attention_backward": attention | {"dout": ones(4, 2)},
    }


WRONG_VALUES = {
    "lstm": {
        "gates": [ones(3, 9), ones(2, 8), read_only(ones(3, 8))],
        "sizes": [ids(1, 2), ids(3, 0), ids(4, -1), ids(2, 1)[None]],
        "cell_clip": [0, np.nan],
        "projection_clip": [-1],
    },
    "lstm_backward": {"dy": [ones(2, 2)], "cells": [ones(3, 1)], "out": [ones(3, 3)]},
    "convolve": {"characters": [ids(0, 4)[None], ids(0)[None]], "table": [ones(4, 5)], "bias": [ones(3)]},
    "convolve_backward": {"winners": [ids(0, 2)[None], ids(-1, 0)[None]], "dy": [ones(1, 3)]},
    "gather_runs": {"keys": [ids(2), ids(0)[None]], "starts": [ids(), ids(0, 3, 1), ids(0, 1, 4)]},
    "parse_text_vectors": {"out": [ones(2), ones(1, 0), read_only(ones(1, 2))]},
    "parse_binary_vectors": {"out": [ones(2), ones(1, 0), read_only(ones(1, 2))]},
    "format_rows": {"matrix": [ones(2)]},
    "stacked_products": {"left": [ones(4, 6)]},
    "nearest": {"queries": [ones(6)], "vectors": [ones(6), ones(0, 6)], "count": [-1, 2**62]},
    "similarities": {"queries": [ones(6)], "vectors": [ones(6), ones(4, 5)], "metric": ["l1"]},
    "pack": {"matrix": [ones(3), ones(1, 2, 3), ones(0, 2**60), ones(2**60, 0)], "precision": ["int4"]},
    "linear": {
        "x": [ones(4, 5), ones(6)],
        "bias": [ones(4), ones(1, 3)],
        "activation": ["swish"],
        "dropout": [(0.5, keys(3)), (1.0, keys(4)), (-0.1, keys(4)), (np.nan, keys(4))],
        "residual": [ones(3, 4)],
    },
    "epilogue": {"x": [ones(4)], "residual": [ones(4, 5)], "dropout": [(0.5, keys(5))]},
    "epilogue_backward": {"dy": [ones(3, 6)], "pre_activation": [None, ones(4, 5)]},
    "layer_norm": {"x": [ones(6)], "gain": [ones(5)], "bias": [ones(7)], "epsilon": [-1, np.nan]},
    "layer_norm_backward": {"dy": [ones(3, 6)], "gain": [ones(5)], "statistics": [ones(3, 2), ones(4, 1)]},
    "gather_rows": {
        "ids": [ids(4), ids(-1), ids(0, 4)[None], ids()[None], ids(0)[None, None]],
        "base": [ones(3, 6)],
        "table": [ones(0, 6)],
    },
    "scatter_rows": {
        "ids": [ids(0, 1, 2, 0), ids(0, -1, 0, 0), ids(0), ids(0, 1, 1, 0)[None]],
        "count": [0, -1, 2**59, 2**62],
    },
    "segment_max": {
        "rows": [ones(4), ones(3, 6)],
        "offsets": [ids(), ids(1, 4), ids(0, 5, 4), ids(0, -1, 4)],
    },
    "segment_max_backward": {
        "dy": [ones(3, 6)],
        "offsets": [ids(0, 4), ids(0, 1, 5)],
        "maxima": [ones(2, 5)],
    },
    "squared_norms": {"rows": [ones(3)]},
    "softmax": {"x": [ones(3), ones(3, 0)]},
    "attention": {
        "qkv": [ones(4, 7), ones(4, 0), ones(5, 6)],
        "offsets": [ids(), ids(1, 4), ids(0, 3), ids(0, 5, 4), ids(0, -1, 4)],
        "heads": [0, -1, 3],
        "rows": [ids(4), ids(-1), ids(1, 1), ids(2, 1), ids(0, 1)[None]],
        "bias": [ones(2, 3), ones(2, 6), ones(1, 5)],
        "dropout": [(0.5, keys(3))],
        "keep": [True],
    },
    "attention_backward": {"dout": [ones(3, 2), ones(4, 6)], "rows": [ids(0)]},
}


@pytest.mark.parametrize("kernel", WRONG_VALUES)
def test_wrong_shapes_and_ids_are_refused(native, kernel):
    function, valid = getattr(native, kernel), valid_arguments(native)[kernel]
    function(**valid)
    for name, values in WRONG_VALUES[kernel].items():
        for value in values:
            with pytest.raises(ValueError):
                function(**valid | {name: value})


@pytest.mark.parametrize("kernel", WRONG_VALUES)
def test_arrays_are_never_narrowed(native, kernel):
    valid = valid_arguments(native)[kernel]
    for name, value in valid.items():
        if isinstance(value, np.ndarray):
            with pytest.raises(TypeError):
                getattr(native, kernel)(**valid | {name: value.astype(f"{value.dtype.kind}8")})


@pytest.mark.parametrize("kernel", WRONG_VALUES)
def test_an_unaligned_array_is_copied_for_reading_and_refused_for_writing(native, kernel):
    function = getattr(native, kernel)
    for name, value in valid_arguments(native)[kernel].items():
        if not isinstance(value, np.ndarray):
            continue
        moved = valid_arguments(native)[kernel] | {name: unaligned(value)}
        if name == "gates" or kernel.startswith("parse"):
            with pytest.raises(ValueError, match="not aligned"):
                function(**moved)
        elif kernel != "pack":  # its results do not compare
            np.testing.assert_equal(function(**moved), function(**valid_arguments(native)[kernel]))


@pytest.mark.parametrize(
    ("kernel", "written", "other"),
    [
        ("lstm", "gates", "sizes"),
        ("lstm_backward", "gates", "cells"),
    ],
)
def test_an_array_that_is_written_overlaps_no_other(native, kernel, written, other):
    arguments, memory = valid_arguments(native)[kernel], bytearray(200)
    for name, offset in ((written, 0), (other, 4)):
        value = arguments[name]
        arguments[name] = np.ndarray(value.shape, value.dtype, memory, offset)
        arguments[name][:] = value
    with pytest.raises(ValueError, match=r"shares memory|overlaps"):
        getattr(native, kernel)(**arguments)


@pytest.mark.parametrize("kernel", WRONG_VALUES)
def test_an_empty_axis_is_computed_or_refused(native, kernel):
    """Empties each length in all the arrays that have it. The sanitizers judge what is computed."""
    valid = valid_arguments(native)[kernel]
    arrays = {name: value for name, value in valid.items() if isinstance(value, np.ndarray)}
    for length in {length for array in arrays.values() for length in array.shape}:
        emptied = {
            name: array[tuple(slice(0 if n == length else n) for n in array.shape)].copy()
            for name, array in arrays.items()
        }
        try:
            getattr(native, kernel)(**valid | emptied)
        except ValueError as refusal:
            assert re.search("shape|must|needs|outside|fit", str(refusal))


def test_a_refusal_names_the_argument_and_both_shapes(native):
    with pytest.raises(ValueError, match=re.escape("gain has shape (5,), but (6) is needed")):
        native.layer_norm(ones(4, 6), ones(5), ones(6), 1)


def python_signature(function):
    parameters = inspect.signature(function).parameters.values()
    return [(p.name, "" if p.default is p.empty else repr(p.default)) for p in parameters if p.name != "self"]


def native_signature(function):
    """pybind11 gives the signature only as the docstring's first line."""
    line = function.__doc__.split(") -> ")[0]
    while (simpler := re.sub(r"\[[^][]*\]", "", line)) != line:
        line = simpler
    return re.findall(r"(\w+): [^,=]+(?:= ([^,]+))?", line)


@pytest.mark.parametrize("kernel", [name for name in dir(Kernels) if not name.startswith("_")])
def test_the_backends_signatures_agree(native, kernel):
    declared = python_signature(getattr(Kernels, kernel))
    assert python_signature(getattr(reference, kernel)) == declared
    assert native_signature(getattr(native, kernel)) == declared
