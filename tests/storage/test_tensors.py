import json
import os
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from safetensors.numpy import load_file

from fastnn.storage.hub import ModelFiles
from fastnn.storage.store import staged_folder, write_json
from fastnn.storage.tensors import WEIGHTS, TensorFiles, write_tensors

TABLE = np.arange(60, dtype=np.float32).reshape(6, 10)


def test_shards_of_any_float_type_and_layout_read_as_float32_from_threads(tmp_path):
    types = {"single": np.float32, "half": np.float16, "brain": ml_dtypes.bfloat16}
    for name, dtype in types.items():
        write_tensors(tmp_path / "dense" / name, {name: TABLE.astype(dtype).T})
    index = tmp_path / "dense" / f"{WEIGHTS}.index.json"
    write_json(index, {"weight_map": {name: name for name in types}})
    tensors = TensorFiles(ModelFiles(tmp_path), "dense")
    assert tensors.shapes == dict.fromkeys(types, (10, 6))
    with ThreadPoolExecutor(4) as pool:
        for tensor in pool.map(tensors.read, [*types] * 20):
            assert_array_equal(tensor, TABLE.T, strict=True)
    assert (tmp_path / "dense" / "half").stat().st_mode == index.stat().st_mode


def test_open_files_outlive_a_later_save_but_not_a_rewrite(tmp_path):
    def save(table):
        with staged_folder(tmp_path / "model", "test", {}) as folder:
            write_tensors(folder / WEIGHTS, {"table": table})
        return TensorFiles(ModelFiles(tmp_path / "model"))

    first, second = save(TABLE), save(-TABLE)
    assert_array_equal(first.read("table"), TABLE)
    os.truncate(tmp_path / "model" / WEIGHTS, 100)
    with pytest.raises(OSError, match="rewritten"):
        second.read("table")


def absurd(_):
    header = json.dumps({"a": {"dtype": "F32", "shape": [2**40], "data_offsets": [0, 2**42]}}).encode()
    return len(header).to_bytes(8, "little") + header


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda whole: b"", "is empty"),
        (lambda whole: whole[: len(whole) // 2], "is cut off"),
        (lambda whole: b"version https://git-lfs.github.com/spec/v1\n", "is a Git LFS pointer"),
        (lambda whole: b"<html>Sign in</html>", "is not a safetensors file"),
        (absurd, "is cut off or damaged"),
    ],
)
def test_unreadable_files_name_the_path_and_the_cause(tmp_path, damage, cause):
    path = tmp_path / WEIGHTS
    write_tensors(path, {"table": TABLE})
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match=f"{WEIGHTS} {cause}"):
        TensorFiles(ModelFiles(tmp_path))


def test_a_shard_outside_the_folder_is_refused(tmp_path):
    write_json(tmp_path / f"{WEIGHTS}.index.json", {"weight_map": {"table": "../other"}})
    with pytest.raises(ValueError, match="outside its folder"):
        TensorFiles(ModelFiles(tmp_path))


def test_a_huge_tensor_among_others_reads_as_the_library_reads_it(tmp_path):
    huge = np.arange(4100 * 1024, dtype=np.float32).reshape(4100, 1024)
    tensors = {"before": TABLE, "huge": huge, "counts": np.arange(3), "after": TABLE[:1]}
    write_tensors(tmp_path / WEIGHTS, tensors)
    ours = TensorFiles(ModelFiles(tmp_path))
    for name, values in load_file(tmp_path / WEIGHTS).items():
        np.testing.assert_array_equal(values, tensors[name])
    np.testing.assert_array_equal(ours.read("huge"), huge)
