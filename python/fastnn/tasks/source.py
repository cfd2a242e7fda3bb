"""What a task starts from: an encoder, and whatever was stored with it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from fastnn.backend import choose_precision
from fastnn.encoders.loading import open_encoder
from fastnn.encoders.model import Model, ReadingOptions, TrainingOptions, check_options, reading_options
from fastnn.encoders.protocol import Encoder
from fastnn.storage.hub import ModelFiles
from fastnn.storage.hub_names import OWNERS
from fastnn.storage.opening import opens_model
from fastnn.support.textio import is_path

# Where a bare hub name is looked for. A cross-encoder would open as an embedder, with useless vectors.
_OWNERS = {"embedder": ("sentence-transformers",), "reranker": ("cross-encoder", "sentence-transformers")}


@dataclass(slots=True)
class Source:
    """A saved model and a loaded one look alike through this."""

    given: Any  # what the caller named
    encoder: Encoder
    files: ModelFiles | None
    options: ReadingOptions
    saved: Mapping[str, Any]  # the settings of an earlier task of the same kind

    @classmethod
    @opens_model
    def open(cls, given: Any, kind: str, options: ReadingOptions, training: bool = False) -> "Source":
        check_options(options, TrainingOptions if training else ReadingOptions)
        options = options.copy()
        options["precision"] = choose_precision(options.get("precision") or "auto", training)
        encoder, files = open_encoder(
            given, options.get("lowercase"), training, options.get("revision"), _OWNERS.get(kind, OWNERS)
        )
        saved: Mapping[str, Any] = {}
        if isinstance(given, Model) and given.kind == kind:
            saved = {"history": [dict(epoch) for epoch in given.history], **given._settings()}
        elif files and files.manifest and files.manifest.kind == kind:
            saved = files.manifest.settings
        return cls(given, encoder, files, options, saved)

    @property
    def name(self) -> str:
        return str(self.given) if is_path(self.given) else f"this {type(self.given).__name__}"

    def reading(self, max_length: int | None) -> dict[str, Any]:
        """The arguments of `Model`. `max_length` is the window where nobody has chosen one."""
        limit = self.encoder.length_limit
        origin = self.given if isinstance(self.given, Model) else self.files
        return reading_options(origin, self.options, max_length and min(max_length, limit or max_length))
