"""What Bert and every task share: an encoder, a rule for long text, a precision and a history."""

import math
import reprlib
from collections.abc import Iterable, Mapping
from inspect import cleandoc
from pathlib import Path
from typing import Any, ClassVar, TypedDict, TypeVar

from fastnn.backend import choose_precision
from fastnn.encoders.protocol import Encoder
from fastnn.parameter import Parameter
from fastnn.storage.hub import ModelFiles
from fastnn.storage.hub_names import refuse_revision
from fastnn.storage.store import staged_folder
from fastnn.support.errors import InputValueError
from fastnn.support.textio import PathLike
from fastnn.text.windows import Windowing
from fastnn.training.options import RecipeOptions, described
from fastnn.training.process_group import is_follower
from fastnn.training.start import starts_run

M = TypeVar("M", bound="Model")


class ReadingOptions(TypedDict, total=False):
    """Options on how the model reads and computes:

    precision="auto": or "float32", "int16" or, for inference only, "int8".
    long_text="windows": reads all of a text. "truncate" reads its start, and "error" refuses it.
    max_length: the window, in tokens with the special ones. By default the model's own.
    lowercase: for BERT, overrides the checkpoint's rule.
    revision="main": the branch, tag or commit of a hub model, or in training of the base.
    """

    precision: str
    long_text: str | None
    max_length: int | None
    lowercase: bool | None
    revision: str | None


class TrainingOptions(ReadingOptions, RecipeOptions, total=False):
    """Options on the data:

    validation: held-out data, or a share of the data such as 0.1. The epoch that scores best on it is kept.
    encoding="utf-8": that of the data files.
    """

    validation: Any
    encoding: str


def check_options(options: Mapping[str, Any], allowed: type) -> None:
    """Python checks nothing that goes to **options."""
    known = allowed.__annotations__.keys()
    if unknown := options.keys() - known:
        raise TypeError(f"unexpected argument {min(unknown)!r}; the options are {', '.join(sorted(known))}")


class Model:
    kind: ClassVar[str]  # names the class in a saved folder

    def __init_subclass__(cls) -> None:
        """Gives `load` and `train` the shared options: their lines in `help`, and the start of a run."""
        if not cls.__module__.startswith("fastnn."):  # a user's subclass reaches them through super()
            return
        reading, data = (cleandoc(group.__doc__ or "") for group in (ReadingOptions, TrainingOptions))
        for name, texts in (("load", [reading]), ("train", [reading, data, described()])):
            if isinstance(vars(cls).get(name), classmethod):
                method = vars(cls)[name].__func__
                method.__doc__ = "\n\n".join([cleandoc(method.__doc__ or ""), *texts])
                if name == "train":
                    setattr(cls, name, classmethod(starts_run(method)))

    def __init__(
        self,
        encoder: Encoder,
        precision: str = "auto",
        long_text: str | None = None,
        max_length: int | None = None,
    ) -> None:
        """The model owns `encoder`, and sets its precision."""
        self.encoder = encoder
        self.windowing = _windowing(encoder, max_length, "windows" if long_text is None else long_text)
        self.precision = choose_precision(precision)
        self.history: list[dict[str, float]] = []
        encoder.network.set_precision(self.precision)

    @property
    def max_length(self) -> int | None:
        """The window, in tokens with the special ones. None where the encoder needs none."""
        return self.windowing.max_length

    def save(self, folder: PathLike, dtype: str = "float32") -> None:
        """Writes the whole model. Other files in the folder are kept.

        dtype="float16" halves the size of the weights. After distributed training, only rank 0 writes.
        """
        if is_follower(self.encoder.network):
            return
        settings = {**self._reading(), "history": self.history, **self._settings()}
        with staged_folder(folder, self.kind, settings, dtype) as staged:
            self._write(staged)

    def _reading(self) -> dict[str, Any]:
        """The rule for long text, which passes on to whatever starts from this model."""
        return {"long_text": self.windowing.long_text, "max_length": self.max_length}

    def _settings(self) -> dict[str, Any]:
        """What the manifest must hold because the ecosystem's files cannot."""
        return {}

    def _write(self, folder: Path) -> None:
        raise NotImplementedError

    def _loaded(self: M, files: ModelFiles | None) -> M:
        """The last step of `load`."""
        if files and files.manifest and files.manifest.kind == self.kind:
            self.history = list(files.manifest.settings.get("history", []))
        self.encoder.network.prepare()
        return self

    def _parameters(self) -> Iterable[Parameter]:
        return self.encoder.network.parameters().values()

    def _facts(self) -> dict[str, Any]:
        """What the model is, for its repr and for `fastnn info`."""
        return {
            "family": self.encoder.family_name,
            "width": self.encoder.width,
            "parameters": sum(math.prod(parameter.shape) for parameter in self._parameters()),
            "max_length": self.max_length,
            "precision": self.precision,
        }

    def __repr__(self) -> str:
        facts = (f"{name}={reprlib.repr(value)}" for name, value in self._facts().items())
        return f"{type(self).__name__}({', '.join(facts)})"


def reading_options(
    origin: Model | ModelFiles | None, options: ReadingOptions, max_length: int | None = None
) -> dict[str, Any]:
    """The constructor's arguments: the caller's choices, else those of `origin`, else `max_length`."""
    earlier: Mapping[str, Any] = {}
    if origin is None:
        refuse_revision(options.get("revision"))
    if isinstance(origin, Model):
        earlier = origin._reading()
    elif origin and origin.manifest:
        earlier = origin.manifest.settings
    chosen = {"long_text": earlier.get("long_text"), "max_length": earlier.get("max_length", max_length)}
    given = {key: options.get(key) for key in ("precision", "long_text", "max_length")}
    return chosen | {key: value for key, value in given.items() if value is not None}


def _windowing(encoder: Encoder, max_length: int | None, long_text: str) -> Windowing:
    windowing = Windowing(
        encoder.tokenizer.template, encoder.max_length if max_length is None else max_length, long_text
    )
    if max_length is not None and encoder.length_limit is not None and max_length > encoder.length_limit:
        raise InputValueError(
            f"max_length is {max_length}, but this model has positions for {encoder.length_limit} tokens; "
            "longer text is read in windows"
        )
    return windowing
