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


def valid_arguments(kernels):
    x, table = ones(4, 6), {"gradient": ones(4, 6), "values": ones(4, 6), "scale": 1, "rate": 1}
    attention = {"qkv": x, "offsets": ids(0, 1, 4), "heads": 2, "rows": None, "bias": None, "dropout": None}
    adam = {"mean": ones(4, 6), "square": ones(4, 6), "beta1": 0.9, "beta2": 0.9, "epsilon": 1, "decay": 0}
    return {
        "pack": {"matrix": x, "precision": "int16"},
        "linear": {"x": x, "weights": kernels.pack(ones(3, 6), "int16")},
        "epilogue": {"x": x},
        "epilogue_backward": {"dy": x, "pre_activation": x, "activation": "relu", "dropout": None},
        "layer_norm": {"x": x, "gain": ones(6), "bias": ones(6), "epsilon": 1},
        "layer_norm_backward": {"dy": x, "x": x, "gain": ones(6), "statistics": ones(4, 2)},
        "gather_rows": {"table": x, "ids": ids(0, 3)},
        "scatter_rows": {"rows": x, "ids": ids(0, 1, 1, 0), "count": 2},
        "squared_norms": {"rows": x},
        "softmax": {"x": x},
        "attention": attention,
        "attention_backward": attention | {"dout": ones(4, 2)},
        "adamw": table | adam | {"step": 1},
        "sgd": table | {"velocity": ones(4, 6), "momentum": 0.9},
        "adagrad": table | {"square": ones(4, 6), "epsilon": 1},
    }


WRONG_VALUES = {
    "pack": {"matrix": [ones(3), ones(1, 2, 3)], "precision": ["int4"]},
    "linear": {
        "x": [ones(4, 5), ones(6)],
        "bias": [ones(4), ones(1, 3)],
        "activation": ["swish"],
        "dropout": [(0.5, keys(3)), (1.0, keys(4)), (-0.1, keys(4)), (np.nan, keys(4))],
        "residual": [ones(3, 4)],
    },
    "epilogue": {"x": [ones(4)], "residual": [ones(4, 5)], "dropout": [(0.5, keys(5))]},
    "epilogue_backward": {"dy": [ones(3, 6)], "pre_activation": [None, ones(4, 5)]},
    "layer_norm": {"x": [ones(6)], "gain": [ones(5)], "bias": [ones(7)]},
    "layer_norm_backward": {"dy": [ones(3, 6)], "gain": [ones(5)], "statistics": [ones(3, 2), ones(4, 1)]},
    "gather_rows": {"ids": [ids(4), ids(-1), ids(0)[None]], "base": [ones(3, 6)], "table": [ones(0, 6)]},
    "scatter_rows": {"ids": [ids(0, 1, 2, 0), ids(0, -1, 0, 0), ids(0)], "count": [0, -1, 2**62]},
    "squared_norms": {"rows": [ones(3)]},
    "softmax": {"x": [ones(3), ones(3, 0)]},
    "attention": {
        "qkv": [ones(4, 7), ones(4, 0), ones(5, 6)],
        "offsets": [ids(), ids(1, 4), ids(0, 3), ids(0, 5, 4), ids(0, -1, 4)],
        "heads": [0, -1, 3],
        "rows": [ids(4), ids(-1), ids(1, 1), ids(2, 1)],
        "bias": [ones(2, 3), ones(2, 6), ones(1, 5)],
        "dropout": [(0.5, keys(3))],
        "keep": [True],
    },
    "attention_backward": {"dout": [ones(3, 2), ones(4, 6)], "rows": [ids(0)]},
    "adamw": {"mean": [ones(4)], "square": [ones(6, 4)], "step": [0], "values": [read_only(ones(4, 6))]},
    "sgd": {"velocity": [ones(4)], "gradient": [ones(4, 7)]},
    "adagrad": {"square": [ones(4)], "values": [ones(4)]},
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


@pytest.mark.parametrize(
    ("kernel", "name"), [("adamw", "values"), ("adamw", "mean"), ("sgd", "velocity"), ("adagrad", "square")]
)
def test_an_update_never_lands_in_a_converted_copy(native, kernel, name):
    for array in (ones(6, 4).T, ones(4, 6).astype(np.float16)):
        with pytest.raises(TypeError):
            getattr(native, kernel)(**valid_arguments(native)[kernel] | {name: array})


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
