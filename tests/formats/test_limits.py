"""Files that promise absurd sizes, or point out of their folder, opened under a memory cap."""

import gzip
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fastnn
from fastnn.encoders.elmo import checkpoint
from fastnn.encoders.elmo.settings import Settings
from fastnn.storage.manifest import MAX_SETTINGS_BYTES
from fastnn.storage.store import write_json
from fastnn.support.textio import MAX_LINE_LENGTH
from tests.formats.damage import replaced
from tests.tiny import VOCABULARY, tiny_bert

STORED = Path(__file__).parents[1] / "stored" / "1"
CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (3 << 29, 3 << 29))
import fastnn
from fastnn.formats.tables import read_labelled

for path in sys.argv[1:]:
    try:
        print("opened", read_labelled(path) if ".csv" in path else fastnn.load(path))
    except (ValueError, OSError) as error:
        print(error)
"""


def assert_refused(causes):
    """`causes` maps each path to words of its message."""
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-c", CAPPED, *causes]
    done = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=120, check=False)
    assert done.returncode == 0, done.stderr
    for (path, cause), message in zip(causes.items(), done.stdout.splitlines(), strict=True):
        assert str(path) in message and cause in message


@pytest.fixture
def copied(tmp_path):
    def copied(model):
        return Path(shutil.copytree(STORED / model, tmp_path / str(len(list(tmp_path.iterdir())))))

    return copied


def changed(folder, name, place, value):
    write_json(folder / name, replaced(json.loads((folder / name).read_bytes()), place, value))
    return folder


def test_absurd_settings(copied):
    sizes = ("hidden_size", "intermediate_size", "vocab_size", "max_position_embeddings", "type_vocab_size")
    cases = [
        *(("bert", "config.json", [key], "config.json implies") for key in sizes),
        ("bert", "config.json", ["num_hidden_layers"], "cannot use"),
        ("bert", "fastnn.json", ["settings", "max_length"], "max_length"),
        ("answerer", "fastnn.json", ["settings", "longest_answer"], "longest_answer"),
        ("tagger-words", "fastnn.json", ["settings", "hidden_size"], "hidden_size"),
        ("word2vec", "fastnn.json", ["settings", "training", "vector_size"], "from 1 to"),
        ("elmo-words", "options.json", ["word_table", "count"], "another model"),
        *(
            ("elmo-words", "options.json", ["lstm", key], "from 1 to")
            for key in ("dim", "projection_dim", "n_layers")
        ),
        ("elmo-characters", "options.json", ["char_cnn", "filters", 0, 1], "from 1 to"),
    ]
    assert_refused({changed(copied(model), name, at, 2**30): cause for model, name, at, cause in cases})


def test_absurd_headers_and_settings_files(copied, tmp_path):
    header = json.dumps({"vectors": {"dtype": "F32", "shape": [2**40], "data_offsets": [0, 2**42]}}).encode()
    causes = {}
    for model, name in [("bert", "model.safetensors"), ("word2vec", "word_vectors.safetensors")]:
        for length in (len(header), 2**60):
            causes[folder := copied(model)] = "cut off or damaged"
            (folder / name).write_bytes(length.to_bytes(8, "little") + header)
    for name in ("fastnn.json", "config.json", "modules.json", "tokenizer.json"):
        causes[folder := copied("embedder-bert")] = "over the limit"
        os.truncate(folder / name, MAX_SETTINGS_BYTES + 1)
    (tmp_path / "huge.vec").write_text("900000000 300\na" + " 1" * 300)
    assert_refused(causes | {tmp_path / "huge.vec": "more than memory holds"})


def test_a_small_archive_of_one_endless_line(tmp_path):
    endless = gzip.compress(b"a" * 10**7) * (40 * MAX_LINE_LENGTH // 10**7)
    (tmp_path / "rows.csv.gz").write_bytes(endless)
    (tmp_path / "rows.vec.gz").write_bytes(gzip.compress(b"a 1 2\n") + endless)
    assert_refused(
        {tmp_path / "rows.csv.gz": "line 1: over the limit", tmp_path / "rows.vec.gz": "over 16 MB"}
    )


def test_a_module_outside_the_folder(copied):
    other = copied("embedder-bert") / "1_Pooling"
    for path in (str(other), f"../{other.parent.name}/1_Pooling"):
        with pytest.raises(ValueError, match="outside its folder"):
            fastnn.load(changed(copied("embedder-bert"), "modules.json", [1, "path"], path))


def published_elmo(folder, cell_size):
    """Options, and an HDF5 file that declares the tensors for them but holds no values."""
    options = json.loads((STORED / "elmo-characters" / "options.json").read_text())
    del options["tokenize"]
    options["lstm"] |= {"dim": cell_size, "projection_dim": cell_size}
    write_json(folder / "options.json", options)
    settings = Settings.from_options(options, "options")
    sources = [*checkpoint._token_sources(settings.tokens, cell_size), *checkpoint._lstm_sources(settings)]
    file = pytest.importorskip("h5py").File(folder / "weights.hdf5", "w")
    for name, shape in {source.dataset: source.shape for source in sources}.items():
        file.create_dataset(name, shape, np.float32)
    return file


def test_hdf5_that_declares_more_than_it_holds(tmp_path):
    published_elmo(tmp_path, 65_536).close()
    assert_refused({tmp_path: "too small to hold"})


@pytest.mark.parametrize("way", ["link", "storage", "virtual"])
def test_hdf5_never_reads_another_file(tmp_path, way):
    h5py, name, outside = (
        pytest.importorskip("h5py"),
        "CNN/b_cnn_0",
        str(tmp_path / "outside" / "weights.hdf5"),
    )
    published_elmo(tmp_path / "outside", 4).close()
    fastnn.load(tmp_path / "outside")
    with published_elmo(tmp_path / "model", 4) as file:
        shape = file[name].shape
        del file[name]
        if way == "link":
            file[name] = h5py.ExternalLink(outside, name)
        elif way == "storage":
            file.create_dataset(name, shape, np.float32, external=outside)
        else:
            layout = h5py.VirtualLayout(shape, np.float32)
            layout[:] = h5py.VirtualSource(outside, name, shape)
            file.create_virtual_dataset(name, layout)
    with pytest.raises(ValueError, match=f"has no {name}"):
        fastnn.load(tmp_path / "model")


def test_a_tokenizer_may_outgrow_the_embeddings_by_unused_special_tokens_alone(tmp_path):
    from tokenizers import Tokenizer

    for method in ("add_special_tokens", "add_tokens"):
        path = str(tiny_bert(tmp_path) / "tokenizer.json")
        tokenizer = Tokenizer.from_file(path)
        getattr(tokenizer, method)(["extra"])
        tokenizer.save(path)
        if method == "add_special_tokens":
            assert fastnn.Embedder.load(tmp_path).encode("the cat").shape == (32,)
    message = f"has {len(VOCABULARY) + 1} entries, but the weights have {len(VOCABULARY)}"
    with pytest.raises(ValueError, match=message):
        fastnn.load(tmp_path)
    (tmp_path / "tokenizer.json").unlink()
    (tmp_path / "vocab.txt").write_text("\n".join([*VOCABULARY, "extra"]), encoding="utf-8")
    with pytest.raises(ValueError, match=message):
        fastnn.load(tmp_path)
