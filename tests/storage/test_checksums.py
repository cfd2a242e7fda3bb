"""Weights that wait in a file outlive anything that keeps its bytes, and are never read wrongly."""

import os
import shutil

import numpy as np
import pytest

import fastnn
from fastnn.storage.hdf5 import Hdf5File
from fastnn.storage.opening import opening
from tests.storage.test_overlap import STORED, answer

pytestmark = pytest.mark.usefixtures("no_flushing")
HARMLESS = {
    "touch": lambda path: os.utime(path, (1, 1)),
    "copy over": lambda path: path.write_bytes(path.read_bytes()),
    "replace": lambda path: path.unlink() or path.write_bytes(b"other"),
    "move": lambda path: path.rename(path.with_name("moved")),
    "delete": lambda path: path.unlink(),
}


def frozen_on(base):
    return fastnn.Classifier.train([("a cat", 0), ("a dog", 1)], base=base, freeze=True, max_steps=1)


def change_in_secret(path, old, new):
    """Keeps the size and the time stamp, as `cp -p` can."""
    before, content = path.stat(), path.read_bytes()
    assert old in content
    path.write_bytes(content.replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("name", ["bert", "elmo-characters"])
@pytest.mark.parametrize("make", [frozen_on, fastnn.load])
@pytest.mark.parametrize("change", HARMLESS)
def test_a_model_outlives_changes_to_the_file_of_its_base(tmp_path, name, make, change):
    base = shutil.copytree(STORED / "1" / name, tmp_path / "base")
    model, expected = make(base), answer(make(base))
    for path in list(base.glob("*.safetensors")):
        HARMLESS[change](path)
    model.save(tmp_path / "out")
    assert answer(model) == answer(fastnn.load(tmp_path / "out")) == expected


@pytest.mark.parametrize("name", ["bert", "elmo-characters"])
def test_other_bytes_are_refused_until_the_old_ones_are_back(tmp_path, name):
    path = shutil.copytree(STORED / "1" / name, tmp_path / "base") / "model.safetensors"
    model, whole = fastnn.load(path.parent), path.read_bytes()
    values = whole[8 + int.from_bytes(whole[:8], "little") :]
    change_in_secret(path, values, bytes(len(values)))
    with pytest.raises(OSError, match=r"model\.safetensors was rewritten"):
        model.save(tmp_path / "out")
    path.write_bytes(whole)
    model.save(tmp_path / "out")
    assert answer(fastnn.load(tmp_path / "out")) == answer(model)


def test_the_same_holds_for_hdf5(tmp_path):
    h5py = pytest.importorskip("h5py")
    path, table = tmp_path / "weights.hdf5", np.arange(60, dtype=np.float32).reshape(6, 10)
    with h5py.File(path, "w") as file:
        file["table"] = table
    with opening(tmp_path):
        read = Hdf5File(path).reader("table", slice(2, None))
    HARMLESS["touch"](path)
    np.testing.assert_array_equal(read(), table[2:])
    change_in_secret(path, table.tobytes(), (-table).tobytes())
    with pytest.raises(OSError, match="was rewritten"):
        read()
