"""Options, by the names of the library's arguments. None has a default: those live in the library."""

import json
import os
from argparse import ArgumentTypeError, BooleanOptionalAction
from typing import Any

from fastnn.training.options import OPTIONS, kind_of

Option = dict[str, Any]  # the keywords of argparse's add_argument
Options = dict[str, Option]


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def text(metavar: str, help: str, **more: Any) -> Option:
    return {"metavar": metavar, "help": help, **more}


def whole(help: str) -> Option:
    return text("N", help, type=int)


def count(help: str) -> Option:
    return text("N", help, type=_at_least_one)


def number(help: str) -> Option:
    return text("X", help, type=float)


def choice(choices: str, help: str) -> Option:
    return {"choices": choices.split(), "help": help}


def switch(help: str) -> Option:
    """An option that has an opposite, --no-NAME."""
    return {"action": BooleanOptionalAction, "help": help}


def mode(help: str) -> Option:
    return {"action": "store_true", "help": help}


def part(help: str) -> Option:
    """One of several by its number, or their mean, or all of them."""
    return text("N", f"{help}: a number from 0, mean, or all", type=_part)


def _part(value: str) -> int | str:
    if value not in ("mean", "all") and not value.removeprefix("-").isdecimal():
        raise ArgumentTypeError(f"{value!r} is not a number, mean or all")
    return value if value.isalpha() else int(value)


def _at_least_one(value: str) -> int:
    if not value.isdecimal() or int(value) < 1:
        raise ArgumentTypeError(f"{value!r} is not a whole number from 1 up")
    return int(value)


def filled(value: str) -> str:
    """An unset shell variable is the usual source of an empty query."""
    if not value.strip():
        raise ArgumentTypeError("it is empty")
    return value


def _share_or_path(value: str) -> float | str:
    """A file that is named like a number is still a file."""
    try:
        return value if os.path.exists(value) else float(value)  # noqa: PTH110
    except ValueError:
        return value


def _class_weight(value: str) -> Any:
    try:
        return value if value == "balanced" else dict(json.loads(value))
    except (ValueError, TypeError):
        raise ArgumentTypeError('write balanced, or JSON such as {"spam": 5, "ham": 1}') from None


def _of_loop(name: str) -> Option:
    """An option of the training loop, as the library states it."""
    option, kind = OPTIONS[name], kind_of(name)
    help = option.meaning if option.default is None else f"{option.meaning} (default: {option.default})"
    if option.choices:
        return choice(" ".join(option.choices), help)
    if kind is str:
        return text("FOLDER", help)
    return {int: count if option.least else whole, float: number, bool: switch}[kind](help)


GENERAL: Options = {
    "threads": count("threads to compute on (default: OMP_NUM_THREADS, or all usable cores)"),
    "json": mode("print JSON Lines on a terminal too"),
    "progress": switch("draw a progress bar (default: on a terminal)"),
}
ENCODING: Options = {"encoding": text("NAME", "of the input, such as gbk or utf-16 (default: utf-8)")}
REVISION: Options = {"revision": text("NAME", "of a hub model: a branch, a tag or a commit (default: main)")}

READING: Options = REVISION | {
    "precision": choice("auto float32 int16 int8", "of the matrix products; int8 does not train"),
    "long_text": choice("windows truncate error", "what to do past --max-length (default: windows)"),
    "max_length": count("tokens in a window"),
    "lowercase": switch("lower-case the text (default: as the model says)"),
}
PROMPTS: Options = {
    "query_prompt": text("TEXT", 'goes before a query, such as "query: " for e5'),
    "document_prompt": text("TEXT", 'goes before each text, such as "passage: "'),
}
COLUMNS: Options = {
    "text_column": text("NAME", "the column of the texts; repeat for pairs or triplets", action="append"),
    "label_column": text(
        "NAME", "the column of the labels or scores; repeat for 0/1 columns", action="append"
    ),
}
TEXT_COLUMN: Options = {
    "text_column": text("NAME", "reads FILE as a table with its texts in this column", action="append")
}
TABLE_OUT: Options = {
    "output": text("OUT", "a .csv, .tsv, .jsonl, .parquet or .xlsx file (default: print the results)")
}
TAG_COLUMN: Options = {"tag_column": text("COLUMN", "of the tags: a number from 0, or a name such as upos")}
_TASKS = ["classifier", "tagger", "answerer", "embedder", "reranker", "word2vec", "elmo", "bert"]
TASK: Options = {"task": text("TASK", f"what to train: {', '.join(_TASKS)}", choices=_TASKS, required=True)}
DATA = ENCODING | COLUMNS | TAG_COLUMN

SCHEDULE: Options = {name: _of_loop(name) for name in ("epochs", "learning_rate", "seed")}
LOOP: Options = {name: _of_loop(name) for name in OPTIONS if name not in GENERAL} | {
    "validation": text(
        "DATA", "held-out data, or a share such as 0.1; the best epoch is kept", type=_share_or_path
    ),
}
VOCABULARY: Options = {
    "tokenize": choice("words whitespace characters", "how text is split (default: words)"),
    "min_count": whole("rarer words are left out (default: 5, in at least three lines)"),
    "max_vocab_size": count("keep only this many of the most frequent words"),
}
BASE: Options = {
    "base": text("MODEL", "the model to start from: a hub name, a folder or a vector file"),
    "freeze": switch("keep the weights of the base as they are"),
}
BERT_BASE = BASE | {"base": text("MODEL", "the model to start from: a hub name or a folder", required=True)}

WORD2VEC: Options = {
    "architecture": choice("skipgram cbow", "what predicts what (default: skipgram)"),
    "objective": choice("negative hierarchical", "negative sampling (default) or hierarchical softmax"),
    "vector_size": count("numbers in a vector (default: 100)"),
    "window": count("context words on each side (default: 5)"),
    "negative": whole("noise words for each prediction (default: 5)"),
    "noise_exponent": number("noise words are drawn by their count to this power"),
    "sample": number("words with a larger share of the corpus are thinned out; 0 keeps all"),
    "lowercase": switch("lower-case the text (default: unless --tokenize whitespace)"),
    "phrases": switch('merge pairs such as "new york" into new_york'),
    "phrase_threshold": number("from 0 to 1; higher merges fewer"),
}
ELMO: Options = {
    "layers": count("LSTM layers in each direction (default: 2)"),
    "cell_size": count("the width of an LSTM's cell (default: 1024)"),
    "projection_size": count("the width of its output (default: 128)"),
    "embeddings": text("KIND", "characters (default), words, or the path of word vectors"),
    "highways": whole("on characters: highway layers after the convolutions (default: 2)"),
    "samples": count("the draws that stand for the vocabulary in a step (default: 2048)"),
    "sequence_length": count("longer lines are learnt in even parts (default: 48)"),
    **{name: READING[name] for name in ("precision", "long_text", "max_length")},
}
BERT: Options = {
    "base": text("MODEL", "go on pre-training this model"),
    "layers": count("transformer layers (default: 4)"),
    "hidden_size": count("the width of a token's vector (default: 256)"),
    "heads": count("attention heads (default: 4)"),
    "vocab_size": count("word pieces to learn (default: 8000)"),
    "positions": choice("learned sinusoidal", "position vectors (default: learned)"),
    "activation": choice("gelu relu", "of the feed-forward layers (default: gelu)"),
    "mask_rate": number("the share of tokens to predict (default: 0.15)"),
    "next_sentence": switch("also learn whether one sentence follows another; needs two documents"),
}
CLASSIFIER: Options = {
    "problem": choice("single multi regression", "where the labels do not settle it"),
}
CLASS_WEIGHT: Options = {
    "class_weight": text("WEIGHTS", 'balanced, or JSON such as {"spam": 5, "ham": 1}', type=_class_weight),
}
TAGGER: Options = {
    "window_size": count("on word vectors: the words that the network sees at once (default: 5)"),
    "hidden_size": count("on word vectors: the width of its hidden layer (default: 256)"),
    "activation": text("NAME", "on word vectors: of that layer, such as tanh (default: relu)"),
    "loss": choice("cross-entropy max-margin", "what training lowers (default: cross-entropy)"),
}
