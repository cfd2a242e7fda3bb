import numpy as np
import pytest
from safetensors.numpy import load_file

import fastnn
from tests.storage.test_overlap import MODELS, STORED, answer

pytestmark = pytest.mark.usefixtures("no_flushing")


@pytest.mark.parametrize("name", MODELS)
def test_every_float_is_halved_and_the_model_reloads(tmp_path, name):
    model = fastnn.load(STORED / "1" / name)
    model.save(tmp_path / "full")
    model.save(tmp_path / "half", dtype="float16")
    for path in (tmp_path / "full").rglob("*.safetensors"):
        halved = load_file(tmp_path / "half" / path.relative_to(tmp_path / "full"))
        for key, values in load_file(path).items():
            expected = values.astype(np.float16) if values.dtype == np.float32 else values
            np.testing.assert_array_equal(halved[key], expected, strict=True)
    np.testing.assert_allclose(answer(fastnn.load(tmp_path / "half"))[0], answer(model)[0], atol=0.01)


def test_a_value_beyond_float16_is_refused_and_the_old_model_stays(tmp_path):
    fastnn.WordVectors(["a"], [[1, 65504]]).save(tmp_path, dtype="float16")
    with pytest.raises(ValueError, match=r'vectors holds 70000.*dtype="float32"'):
        fastnn.WordVectors(["a"], [[1, -70000]]).save(tmp_path, dtype="float16")
    assert fastnn.load(tmp_path)["a"].tolist() == [1, 65504]
    assert not list(tmp_path.glob(".*"))


def test_other_types_are_refused(tmp_path):
    with pytest.raises(ValueError, match='dtype must be "float32" or "float16"'):
        fastnn.load(STORED / "1" / "bert").save(tmp_path, dtype="int8")


def test_a_halved_model_saves_as_float32_again(tmp_path):
    fastnn.load(STORED / "1" / "bert").save(tmp_path, dtype="float16")
    assert '"dtype": "float16"' in (tmp_path / "config.json").read_text()
    fastnn.load(tmp_path).save(tmp_path)
    assert '"dtype": "float32"' in (tmp_path / "config.json").read_text()
