"""ELMo's weights in files: our own safetensors, or the HDF5 of AllenNLP and bilm-tf."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fastnn.backend.kernels import Array
from fastnn.encoders.elmo.network import ElmoNetwork
from fastnn.encoders.elmo.settings import Characters, Settings
from fastnn.encoders.elmo.tokenizer import ALPHABET
from fastnn.nn.module import Module
from fastnn.parameter import Parameter
from fastnn.storage.hdf5 import SUFFIXES, Hdf5File
from fastnn.storage.hub import ModelFiles
from fastnn.storage.tensors import TensorFile, write_tensors
from fastnn.support.errors import InputValueError

OPTIONS = "options.json"


def write_weights(path: Path, module: Module) -> None:
    write_tensors(path, {name: parameter.read() for name, parameter in module.parameters().items()})


def read_weights(path: Path, module: Module) -> None:
    """Checks the shapes. The values stay in the file until they are used."""
    file, parameters = TensorFile(path), module.parameters()
    _require_shapes(path, file.shapes, {name: parameter.shape for name, parameter in parameters.items()})
    for name, parameter in parameters.items():
        parameter.adopt(Parameter.deferred(parameter.shape, partial(file.read, name)))


def options_name(files: ModelFiles) -> str:
    """As published, the file has the model's name in front."""
    if files.find(OPTIONS):
        return OPTIONS
    names = sorted(path.name for path in files.folder.glob(f"[!.]*{OPTIONS}"))
    if len(names) > 1:
        raise InputValueError(f"{files.name} holds {' and '.join(names)}; pass the path of one of them")
    if not names:
        raise files.missing(OPTIONS)
    return names[0]


def read_published(files: ModelFiles, options: str, network: ElmoNetwork) -> None:
    """As `read_weights`, from the HDF5 file that lies beside the options."""
    file, parameters = _weights_file(files, options), network.parameters()
    sources = published_sources(network.settings)
    _require_shapes(file.path, file.shapes, {source.dataset: source.shape for source in sources})
    for source in sources:
        parameter = parameters[source.parameter]
        parameter.adopt(Parameter.deferred(parameter.shape, source.reader(file)))


def _weights_file(files: ModelFiles, options: str) -> Hdf5File:
    paths = [path for path in sorted(files.folder.glob("[!.]*")) if path.suffix.lower() in SUFFIXES]
    namesakes = [path for path in paths if path.stem == options.removesuffix(OPTIONS) + "weights"]
    # Such folders often hold computed vectors as well.
    found = [file for file in map(Hdf5File, namesakes or paths) if "char_embed" in file.shapes]
    if len(found) > 1:
        names = " and ".join(file.path.name for file in found)
        raise InputValueError(f"{files.name} holds the weights {names}; keep one beside {options}")
    if not found:
        raise files.missing("HDF5 file of ELMo weights")
    return found[0]


def _require_shapes(
    path: Path, found: dict[str, tuple[int, ...]], needed: dict[str, tuple[int, ...]]
) -> None:
    advice = "check that the options and the weights are of one model"
    for name, shape in needed.items():
        if found.get(name) != shape:
            held = f"holds {name} with shape {found[name]}" if name in found else f"has no {name}"
            raise InputValueError(f"{path} {held}, where its options need shape {shape}; {advice}")
    if spare := found.keys() - needed.keys():
        raise InputValueError(f"{path} holds {min(spare)}, for which its options have no place; {advice}")


class _Source(NamedTuple):
    """Where a parameter comes from. Their matrices are (inputs, outputs)."""

    parameter: str
    dataset: str
    shape: tuple[int, ...]
    convert: Callable[[Array], Array] = np.transpose
    rows: slice = slice(None)

    def reader(self, file: Hdf5File) -> Callable[[], Array]:
        read = file.reader(self.dataset, self.rows)
        return lambda: self.convert(read())


def published_sources(settings: Settings) -> list[_Source]:
    assert isinstance(settings.tokens, Characters)
    return [*_token_sources(settings.tokens, settings.projection_size), *_lstm_sources(settings)]


def _token_sources(s: Characters, width: int) -> Iterator[_Source]:
    features = sum(count for _, count in s.filters)
    yield _Source("tokens.characters", "char_embed", (ALPHABET, s.depth), np.asarray)
    for i, (span, count) in enumerate(s.filters):
        yield _Source(f"tokens.filters.{i}.weight", f"CNN/W_cnn_{i}", (1, span, s.depth, count), _filters)
        yield _Source(f"tokens.filters.{i}.bias", f"CNN/b_cnn_{i}", (count,))
    linear = [
        # Despite its name, their "carry" gate weights the transformed branch.
        (f"highways.{i}.{ours}", f"CNN_high_{i}", theirs, features)
        for i in range(s.highways)
        for ours, theirs in (("gate", "carry"), ("transform", "transform"))
    ]
    for name, group, role, outputs in linear + [("projection", "CNN_proj", "proj", width)] * (
        features != width
    ):
        yield _Source(f"tokens.{name}.weight", f"{group}/W_{role}", (features, outputs))
        yield _Source(f"tokens.{name}.bias", f"{group}/b_{role}", (outputs,))


def _lstm_sources(s: Settings) -> Iterator[_Source]:
    cells, width = s.cell_size, s.projection_size
    for direction, layer in np.ndindex(2, s.layers):
        name = f"directions.{direction}.layers.{layer}"
        group = f"RNN_{direction}/RNN/MultiRNNCell/Cell{layer}/LSTMCell"
        for part, rows in (("input_weight", slice(width)), ("recurrent_weight", slice(width, None))):
            yield _Source(f"{name}.{part}", f"{group}/W_0", (2 * width, 4 * cells), _gates, rows)
        yield _Source(f"{name}.bias", f"{group}/B", (4 * cells,), _gate_biases)
        if cells != width:
            yield _Source(f"{name}.projection", f"{group}/W_P_0", (cells, width))


def _filters(weights: Array) -> Array:
    return weights.reshape(-1, weights.shape[-1]).T


def _gates(weights: Array) -> Array:
    """Their blocks are input, candidate, forget and output."""
    i, g, f, o = np.split(weights, 4, axis=-1)
    return np.concatenate([i, f, g, o], axis=-1).T


def _gate_biases(bias: Array) -> Array:
    """TensorFlow adds 1 to the forget gate as it runs, so the file does not hold it."""
    return _gates(bias) + np.repeat(np.array([0, 1, 0, 0], np.float32), len(bias) // 4)
