import json
import shutil

import pytest
from safetensors.numpy import load_file

import fastnn
from tests.support import data_path
from tests.tasks.samples import TASKS, sentences
from tests.tiny import tiny_bert


@pytest.mark.parametrize("task", TASKS, ids=lambda task: task.name)
def test_a_published_checkpoint_is_known_by_its_files(task, tmp_path):
    task.cls.load(task.checkpoint(tmp_path / "first")).save(tmp_path / "published")
    (tmp_path / "published" / "fastnn.json").unlink()
    model = fastnn.load(tmp_path / "published", precision="float32")
    assert (type(model), model.precision) == (task.cls, "float32")


@pytest.mark.parametrize(
    ("heads", "config", "name"),
    [
        ({"summary": 32}, {}, "Bert"),
        ({"summary": 32, "sequence": 1}, {}, "Reranker"),
        ({"summary": 32, "sequence": 1}, {"problem_type": "regression"}, "Classifier"),
    ],
)
def test_heads_decide_the_class(heads, config, name, tmp_path):
    assert type(fastnn.load(tiny_bert(tmp_path, heads=heads, config=config))).__name__ == name


def test_word_vectors(tmp_path):
    model = fastnn.Word2Vec.train(sentences(50), vector_size=4, epochs=1, seed=0)
    model.save(tmp_path / "model")
    assert type(fastnn.load(tmp_path / "model")) is fastnn.Word2Vec
    for name in ("vectors", "vectors.bin", "vectors.txt.gz"):
        model.vectors.save(tmp_path / name)
        assert fastnn.load(tmp_path / name, limit=3).words == model.vectors.words[:3]
    with pytest.raises(TypeError, match="precision= does not apply"):
        fastnn.load(tmp_path / "vectors.bin", precision="int8")


def test_published_elmo_by_folder_or_by_its_options(tmp_path):
    pytest.importorskip("h5py")
    folder = data_path("elmo/allennlp")
    shutil.copy(folder / "options.json", tmp_path / "small_options.json")
    shutil.copy(folder / "lm_weights.hdf5", tmp_path / "small_weights.hdf5")
    for source in (folder, folder / "options.json", tmp_path, tmp_path / "small_options.json"):
        assert type(fastnn.load(source)) is fastnn.Elmo
        assert fastnn.Classifier.train([("a", 0), ("b", 1)], base=source, max_steps=1).labels == [0, 1]


def test_what_holds_no_model_is_refused(tmp_path):
    with pytest.raises(FileNotFoundError, match="does not exist"):
        fastnn.load(tmp_path / "nothing")
    with pytest.raises(FileNotFoundError, match=r"no config\.json"):
        fastnn.load(tmp_path)
    (tmp_path / "fastnn.json").write_text(json.dumps({"version": 1, "kind": "parser", "settings": {}}))
    with pytest.raises(ValueError, match="holds a 'parser'"):
        fastnn.load(tmp_path)


@pytest.mark.parametrize("name", ["config.json", "model.safetensors"])
def test_a_file_of_a_checkpoint_is_not_taken_for_word_vectors(name, tmp_path):
    for load in (fastnn.load, fastnn.Bert.load, fastnn.Embedder.load):
        with pytest.raises(NotADirectoryError, match="name the folder"):
            load(tiny_bert(tmp_path) / name)


def test_a_model_says_what_it_is(tmp_path):
    config = {"id2label": {"0": "bad", "1": "good"}}
    model = fastnn.load(
        tiny_bert(tmp_path, "distilbert", {"summary": 32, "sequence": 2}, config), precision="float32"
    )
    count = sum(values.size for values in load_file(tmp_path / "model.safetensors").values())
    assert repr(model) == (
        "Classifier(problem='single', labels=['bad', 'good'], family='distilbert', width=32, "
        f"parameters={count}, max_length=64, precision='float32')"
    )
