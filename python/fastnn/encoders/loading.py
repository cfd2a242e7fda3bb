"""From whatever a user names as a model or a base, to an encoder that the caller owns."""

import copy
from pathlib import Path
from typing import Any

from fastnn.encoders.bert.encoder import BertEncoder
from fastnn.encoders.model import Model
from fastnn.encoders.protocol import Encoder
from fastnn.formats.hub import ModelFiles
from fastnn.formats.textio import is_path


def open_encoder(
    source: Any, lowercase: bool | None = None, training: bool = False
) -> tuple[Encoder, ModelFiles | None]:
    """The encoder of a hub name, a folder, a vector file or a model, and its files if it has a folder.

    A model's encoder is copied, so the model never changes.
    """
    files = ModelFiles(source) if is_path(source) and not Path(source).expanduser().is_file() else None
    encoder: Encoder
    if isinstance(source, Model):
        encoder = copy.deepcopy(source.encoder)
    elif files is not None and (files.find("config.json") or files.manifest is None):
        encoder = BertEncoder.read(files)
    else:
        encoder = _word_encoder(source, files)
    if isinstance(encoder, BertEncoder):
        encoder.choose_case(lowercase, training)
    elif lowercase is not None:
        raise ValueError("lowercase= is for BERT; word vectors read text as their corpus was read")
    return encoder, files


def _word_encoder(source: Any, files: ModelFiles | None) -> Encoder:
    # Imported late, to keep it out of BERT's start-up.
    from fastnn.encoders.word_encoder import WordEncoder
    from fastnn.encoders.word_vectors import WordVectors

    if files is not None:
        return WordEncoder.read(files)
    vectors = WordVectors.load(source) if is_path(source) else getattr(source, "vectors", source)
    if not isinstance(vectors, WordVectors):
        raise TypeError(f"expected a model, or the name or path of one, not a {type(source).__name__}")
    return WordEncoder(vectors)
