"""The files of word vectors in a saved model's folder."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastnn.backend.word_kernels import Ids, Matrix
from fastnn.storage.hub import ModelFiles
from fastnn.storage.hub_names import is_hub_name, refuse_revision
from fastnn.storage.manifest import current_folder, read_manifest
from fastnn.storage.store import write_json
from fastnn.storage.tensors import TensorFile, write_tensors
from fastnn.support.errors import InputValueError
from fastnn.support.textio import PathLike, read_json

KIND = "word2vec"

_WORDS = "words.json"
_VECTORS = "word_vectors.safetensors"
_TRAINING = "word_training.safetensors"


def local_path(name_or_path: PathLike, revision: str | None, training: bool = False) -> Path:
    """The path itself, or for a hub name the folder that its vectors are downloaded to."""
    if "/" not in str(name_or_path) or not is_hub_name(name_or_path):
        refuse_revision(revision)
        return Path(name_or_path).expanduser()
    files = ModelFiles(name_or_path, revision)
    if files.manifest:
        fetch_vectors(files)
        if training:
            files.find(_TRAINING)
    return files.folder


def fetch_vectors(files: ModelFiles) -> None:
    """Brings the word vectors of a hub model into its folder, if it has any."""
    if files.commit and files.find(_WORDS):
        files.require(_VECTORS)


def write_word_folder(
    folder: Path, words: list[str], matrix: Matrix, splitter: dict[str, Any] | None
) -> None:
    write_json(folder / _WORDS, {"splitter": splitter, "words": words}, indent=None)  # indenting is slow
    write_tensors(folder / _VECTORS, {"vectors": matrix})


def read_word_folder(folder: Path) -> tuple[list[str], Matrix, dict[str, Any] | None]:
    read_manifest(folder)  # refuses a damaged one
    folder = current_folder(folder)
    if not (folder / _WORDS).is_file():
        raise FileNotFoundError(
            f"the folder {folder} holds no word vectors that fastnn saved (no {_WORDS}); name a vector file"
        )
    match read_json(folder / _WORDS):
        case {"words": list(words), "splitter": dict() | None as splitter}:
            file = TensorFile(folder / _VECTORS)
            if (shape := file.shapes.get("vectors", ()))[:-1] != (len(words),) or 0 in shape:
                raise file.damaged(f"it has no row for each of the {len(words):,} words in {_WORDS}")
            return words, file.read("vectors"), splitter
    raise InputValueError(f"{folder / _WORDS} is damaged; save the model again")


def write_training_state(folder: Path, counts: NDArray[np.int64], outputs: Matrix, tree: Ids) -> None:
    write_tensors(folder / _TRAINING, {"counts": counts, "outputs": outputs, "tree": tree})


def read_training_state(folder: Path, shape: tuple[int, ...]) -> tuple[NDArray[np.int64], Matrix, Ids]:
    """What `write_training_state` wrote, for vectors of this shape."""
    file = TensorFile(current_folder(folder) / _TRAINING)
    counts, outputs, tree = file.read_integers("counts"), file.read("outputs"), file.read_integers("tree")
    if counts.shape != shape[:1] or outputs.shape != shape or tree.shape not in ((0, 2), (shape[0], 2)):
        raise InputValueError(
            f"{folder / _TRAINING} does not belong to the vectors beside it; save the model again"
        )
    return counts, outputs, tree
