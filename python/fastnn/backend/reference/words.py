"""word2vec's kernels in plain NumPy."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from fastnn.backend.hashing import mix32
from fastnn.backend.word_kernels import JOB_SIZE, NO_ROW, SENTENCE_END, Ids, Matrix, WordTraining

__all__ = [
    "format_rows",
    "gather_runs",
    "parse_binary_vectors",
    "parse_text_vectors",
    "token_table",
    "train_words",
]

_LARGEST_SCORE = 30
_CBOW_NOISE_SHARING = 4  # neighbouring positions that draw the same noise words
_WORD = 2**32


class _TokenTable:
    def __init__(self) -> None:
        self._numbers = {"": SENTENCE_END}

    def __len__(self) -> int:
        return len(self._numbers)

    def scan(self, text: bytes) -> Ids:
        return self.scan_sentences([[t.decode() for t in line.split()] for line in text.split(b"\n")])[:-1]

    def scan_sentences(self, sentences: Sequence[Sequence[str]]) -> Ids:
        if not all(isinstance(token, str) for sentence in sentences for token in sentence):
            raise TypeError("a token list holds a value of another type; tokens must be strings")
        tokens = (token for sentence in sentences for token in [*filter(None, sentence), ""])
        return np.array([self._numbers.setdefault(str(token), len(self)) for token in tokens], np.int32)

    def tokens(self, start: int) -> list[str]:
        return list(self._numbers)[start:]


def token_table() -> _TokenTable:
    return _TokenTable()


def gather_runs(keys: Ids, starts: Ids, values: Ids) -> Ids:
    return np.array([value for key in keys for value in values[starts[key] : starts[key + 1]]], np.int32)


def train_words(
    model: WordTraining, rows: Ids, first_rate: float, last_rate: float, seed: int, hogwild: bool
) -> tuple[float, int]:
    loss, predictions = 0.0, 0
    for sentence in _sentences(model, rows, seed):
        words = rows[sentence]
        for i, position in enumerate(sentence):
            reach = 1 + _mix(_mix(seed + position) + 1) * model.window // _WORD
            context = np.concatenate([words[max(i - reach, 0) : i], words[i + 1 : i + 1 + reach]])
            drawn_at = position - position % _CBOW_NOISE_SHARING if model.cbow else position
            decisions = np.array(list(_decisions(model, int(words[i]), _mix(seed + drawn_at) + 2)), int)
            rate = first_rate + (last_rate - first_rate) * position / len(rows)
            size = JOB_SIZE if model.cbow else model.group
            for group in (context[at : at + size] for at in range(0, len(context), size)):
                inputs = (
                    model.inputs[group].mean(axis=0, keepdims=True) if model.cbow else model.inputs[group]
                )
                part, errors = _decide(model.outputs, inputs, decisions, rate)
                np.add.at(model.inputs, group, errors * (group >= model.frozen)[:, None])
                loss, predictions = loss + part, predictions + len(inputs)
    return loss, predictions


def _mix(counter: int) -> int:
    return int(mix32(np.array([counter % _WORD], np.uint32))[0])


def _sentences(model: WordTraining, rows: Ids, seed: int) -> Iterator[list[int]]:
    """The positions that subsampling keeps, cut at sentence ends and between jobs."""
    kept: list[int] = []
    for position, row in enumerate(rows):
        if row == NO_ROW or position % JOB_SIZE == 0:
            yield kept
            kept = []
        if row != NO_ROW and _mix(seed + position) <= model.keep[row]:
            kept.append(position)
    yield kept


def _decisions(model: WordTraining, word: int, key: int) -> Iterator[int]:
    if model.negative:
        yield 2 * word + 1
        for k in range(model.negative):
            row, fraction = divmod(_mix(key + k) * len(model.table), _WORD)
            noise = row if fraction // 2 < model.table[row, 0] else model.table[row, 1]
            if noise != word:
                yield 2 * noise
    else:
        decision = model.table[word, 0]
        while decision != NO_ROW:
            yield decision
            decision = model.table[decision // 2, 1]


def _decide(outputs: Matrix, inputs: Matrix, decisions: Ids, rate: float) -> tuple[float, Matrix]:
    """One step of logistic regression. Updates `outputs`; returns the loss and the step of `inputs`."""
    rows, answers = np.divmod(decisions, 2)
    signs = (2 * answers - 1).astype(inputs.dtype)
    margins = np.clip(signs * (inputs @ outputs[rows].T), -_LARGEST_SCORE, _LARGEST_SCORE)
    steps = rate * signs / (1 + np.exp(margins))
    errors = steps @ outputs[rows]
    np.add.at(outputs, rows, steps.T @ inputs)
    return float(np.log1p(np.exp(-margins)).sum()), errors


def parse_text_vectors(data: bytes, out: Matrix) -> tuple[bytes, int, int]:
    words: list[bytes] = []
    used = 0
    for line in data.split(b"\n")[:-1]:
        if len(words) == len(out):
            break
        if fields := list(re.finditer(rb"[^ \t\r]+", line)):
            word, numbers = fields[: -out.shape[1]], [_number(f[0]) for f in fields[-out.shape[1] :]]
            if not word or not np.isfinite(numbers).all():
                break
            out[len(words)] = numbers
            words.append(line[word[0].start() : word[-1].end()] + b"\n")
        used += len(line) + 1
    return b"".join(words), len(words), used


def _number(field: bytes) -> np.float32:
    is_decimal = re.fullmatch(rb"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", field)
    with np.errstate(over="ignore"):
        return np.float32(float(field) if is_decimal else np.nan)


def parse_binary_vectors(data: bytes, out: Matrix) -> tuple[bytes, int, int]:
    words: list[bytes] = []
    used = 0
    for row in out:
        start = data.find(b" ", used) + 1
        if not start or start + row.nbytes > len(data):
            break
        words.append(data[used : start - 1].replace(b"\n", b"") + b"\n")
        row[:] = np.frombuffer(data, "<f4", len(row), start)
        used = start + row.nbytes
    return b"".join(words), len(words), used


def format_rows(matrix: Matrix) -> bytes:
    return "".join(" ".join(map(str, row)) + "\n" for row in matrix).encode()
