"""From whatever a user names as a model or a base, to an encoder that the caller owns."""

import copy
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from fastnn.encoders.model import Model
from fastnn.encoders.protocol import Encoder
from fastnn.encoders.transformer.encoder import BertEncoder
from fastnn.storage.hub import ModelFiles
from fastnn.storage.hub_names import OWNERS, refuse_revision
from fastnn.storage.manifest import current_folder
from fastnn.support.textio import is_path

_ELMO_OPTIONS = "options.json"  # as published, with the model's name in front


def open_encoder(
    source: Any,
    lowercase: bool | None = None,
    training: bool = False,
    revision: str | None = None,
    owners: Sequence[str] = OWNERS,
) -> tuple[Encoder, ModelFiles | None]:
    """The encoder of a hub name, a folder, a vector file or a model, and its files if it has a folder.

    A model's encoder is copied, so the model never changes.
    """
    files, options_name = locate(source, revision, owners)
    encoder: Encoder
    if isinstance(source, Model):
        encoder = copy.deepcopy(source.encoder)
    elif files is not None and (options_name or holds_elmo(files)):
        from fastnn.encoders.elmo.encoder import ElmoEncoder

        encoder = ElmoEncoder.read(files, options_name)
    elif files is not None and (files.find("config.json") or files.manifest is None):
        encoder = BertEncoder.read(files)
    else:
        encoder = _word_encoder(source, files, training)
    if isinstance(encoder, BertEncoder):
        encoder.choose_case(lowercase, training)
    elif lowercase is not None:
        raise ValueError("lowercase= is for BERT; other encoders read text as their corpus was read")
    return encoder, files


def locate(
    source: Any, revision: str | None = None, owners: Sequence[str] = OWNERS
) -> tuple[ModelFiles | None, str | None]:
    """The files of a model that has a folder, and the name of ELMo's options where `source` is that file."""
    if isinstance(source, ModelFiles):
        return source, None
    if options_name := elmo_options_name(source):
        return ModelFiles(Path(source).expanduser().parent, revision), options_name
    if is_path(source) and not Path(source).expanduser().is_file():
        return ModelFiles(source, revision, owners), None
    refuse_revision(revision)
    if not is_path(source):
        return None, None
    path = Path(source).expanduser()
    if path.name == "config.json" or path.suffix == ".safetensors":
        raise NotADirectoryError(f"{source} is one file of a model; name the folder that holds it")
    return None, None


def elmo_options_name(source: object) -> str | None:
    """The file's name where `source` is the path of ELMo's options, which a save may be replacing."""
    if not is_path(source) or not (path := Path(source)).name.endswith(_ELMO_OPTIONS):
        return None
    return path.name if (current_folder(path.parent) / path.name).is_file() else None


def holds_elmo(files: ModelFiles) -> bool:
    if files.find("config.json"):
        return False
    return bool(
        files.find(_ELMO_OPTIONS) or (not files.manifest and any(files.folder.glob(f"*{_ELMO_OPTIONS}")))
    )


def _word_encoder(source: Any, files: ModelFiles | None, training: bool) -> Encoder:
    # Imported late, to keep them out of BERT's start-up.
    from fastnn.encoders.words.encoder import WordEncoder
    from fastnn.encoders.words.learnt import VOCABULARY, LearntWords
    from fastnn.encoders.words.vectors import WordVectors
    from fastnn.encoders.words.word_folders import fetch_vectors

    if source is None and training:
        return LearntWords(None)
    if files is not None:
        fetch_vectors(files)
        return LearntWords.read(files) if files.find(VOCABULARY) else WordEncoder.read(files)
    vectors = WordVectors.load(source) if is_path(source) else getattr(source, "vectors", source)
    if not isinstance(vectors, WordVectors):
        raise TypeError(f"expected a model, or the name or path of one, not a {type(source).__name__}")
    return WordEncoder(vectors)


def learning_words(
    encoder: Encoder, texts: Iterable[str | Sequence[str]], freeze: bool | None, seed: int
) -> Encoder:
    """Word vectors made ready to learn from these texts or lists of words. Other encoders stay."""
    if isinstance(encoder, BertEncoder):
        return encoder
    from fastnn.encoders.words.encoder import WordEncoder
    from fastnn.encoders.words.learnt import LearntWords

    if isinstance(encoder, WordEncoder):
        encoder = LearntWords(encoder.tokenizer.vectors)
    if isinstance(encoder, LearntWords):
        encoder.extend(texts, bool(freeze), seed)
    return encoder
