"""`fastnn.load`: whichever model the files hold."""

from pathlib import Path
from typing import Any

import fastnn
from fastnn.formats.hub import ModelFiles
from fastnn.formats.textio import PathLike, is_path

_CLASSES = {
    "answerer": "Answerer",
    "bert": "Bert",
    "classifier": "Classifier",
    "elmo": "Elmo",
    "embedder": "Embedder",
    "reranker": "Reranker",
    "tagger": "Tagger",
}
_ELMO_OPTIONS = "options.json"


def load(name_or_path: PathLike, **options: Any) -> Any:
    """Opens a hub name, a folder or a file of word vectors, and passes `options` to its class's `load`."""
    if is_path(name_or_path) and Path(name_or_path).expanduser().is_file():
        name = "Elmo" if Path(name_or_path).name.endswith(_ELMO_OPTIONS) else "WordVectors"
    else:
        name = _class_name(ModelFiles(name_or_path))
    if name.startswith("Word") and (
        unknown := options.keys() - ({"limit"} if name == "WordVectors" else set())
    ):
        raise TypeError(f"{min(unknown)}= does not apply to the word vectors in {name_or_path}; leave it out")
    return getattr(fastnn, name).load(name_or_path, **options)


def _class_name(files: ModelFiles) -> str:
    manifest = files.manifest
    if manifest is None:
        return (
            "Elmo" if not files.find("config.json") and files.find(_ELMO_OPTIONS) else _published_class(files)
        )
    if manifest.kind == "word2vec":
        return "Word2Vec" if "training" in manifest.settings else "WordVectors"
    if manifest.kind not in _CLASSES:
        raise ValueError(
            f"{files.name} holds a {manifest.kind!r}, which this fastnn does not know; upgrade it"
        )
    return _CLASSES[manifest.kind]


def _published_class(files: ModelFiles) -> str:
    """By the heads that are there, since "architectures" often names another."""
    from fastnn.encoders.bert.encoder import BertEncoder

    encoder = BertEncoder.read(files)
    heads, config = encoder.heads, encoder.config
    if "sequence.weight" in heads:
        says_so = config.keys() & {"sentence_transformers", "sbert_ce_default_activation_function"}
        ranks = says_so or files.find("modules.json") or not config.get("problem_type")
        return "Reranker" if len(heads["sequence.weight"]) == 1 and ranks else "Classifier"
    if "token.weight" in heads:
        return "Tagger"
    if "span.weight" in heads:
        return "Answerer"
    return "Embedder" if files.find("modules.json") else "Bert"
