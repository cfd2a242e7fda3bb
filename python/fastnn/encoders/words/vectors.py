"""Words with their vectors: look-up, neighbours, evaluation and files."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastnn.backend.word_kernels import Matrix
from fastnn.encoders.words.cosine_index import CosineIndex
from fastnn.encoders.words.evaluation import score_analogies, score_pairs
from fastnn.encoders.words.vector_files import SUFFIXES, read_vectors, write_vectors
from fastnn.encoders.words.word_folders import KIND, local_path, read_word_folder, write_word_folder
from fastnn.encoders.words.word_questions import Questions, read_analogies, read_pairs
from fastnn.inference.search import similarities, unit_rows
from fastnn.storage.manifest import read_manifest
from fastnn.storage.opening import opens_model
from fastnn.storage.store import staged_folder
from fastnn.support.arguments import check_count
from fastnn.support.textio import PathLike, format_suffix
from fastnn.text.tokens import Span
from fastnn.text.word_index import WordIndex
from fastnn.text.words import WordSplitter

Term = str | NDArray[np.floating]  # a word, or a vector
Query = Term | Iterable[Term]
Neighbours = list[tuple[str, float]]


class WordVectors:
    """Words, the most frequent first, and a float32 matrix with a row for each.

    `splitter` is how the corpus became words, where that is known. Queries then go the same way.
    """

    def __init__(self, words: Iterable[str], matrix: ArrayLike, splitter: WordSplitter | None = None) -> None:
        self.index = WordIndex(list(words), splitter)
        self._matrix = np.ascontiguousarray(matrix, np.float32).view()
        self._matrix.flags.writeable = False  # the search keeps what it derives from it
        self._search = CosineIndex(self._matrix)
        if self._matrix.ndim != 2 or len(self._matrix) != len(self.words) or not self._matrix.size:
            raise ValueError(
                f"{len(self.words)} words need a row each, but the shape is {self._matrix.shape}"
            )

    @classmethod
    @opens_model
    def load(
        cls, path: PathLike, limit: int | None = None, encoding: str = "utf-8", *, revision: str | None = None
    ) -> "WordVectors":
        """Reads word2vec text or binary, GloVe, fastText .vec or a saved folder, up to `limit` rows.

        A saved folder may be on the hub, where `revision` is a branch, a tag or a commit.
        """
        limit = None if limit is None else check_count("limit", limit)
        if not (local := local_path(path, revision)).is_dir():
            return cls(*read_vectors(path, limit, encoding))
        vectors = cls.read_from(local)
        if limit is None:
            return vectors
        return cls(vectors.words[:limit], vectors.matrix[:limit].copy(), vectors.splitter)

    def save(self, path: PathLike, dtype: str = "float32") -> None:
        """Writes .bin, .txt or .vec, which gensim opens, or for a name without a suffix a folder.

        In a folder, dtype="float16" halves the size of the vectors.
        """
        if Path(path).expanduser().is_dir() or not Path(path).suffix:
            if _holds_model(path):
                raise FileExistsError(
                    f"{path} holds a whole model, which its vectors alone would replace; "
                    f"name a file, such as {Path(path, 'vectors.bin')}"
                )
            with staged_folder(path, KIND, {}, dtype) as folder:
                self.write_into(folder)
        elif dtype != "float32":
            raise ValueError(f"dtype={dtype!r} is for a folder, and {path} is a file; leave out its suffix")
        elif format_suffix(path) in SUFFIXES:
            write_vectors(path, self.words, self.matrix)
        else:
            raise ValueError(
                f"cannot tell a format from {path}; end it in {', '.join(SUFFIXES)} or no suffix"
            )

    def write_into(self, folder: Path) -> None:
        """Adds these vectors to a model folder that is being saved."""
        splitter = None if self.splitter is None else self.splitter.settings()
        write_word_folder(folder, self.words, self.matrix, splitter)

    @classmethod
    def read_from(cls, folder: Path) -> "WordVectors":
        """Reads what `write_into` wrote."""
        words, matrix, splitter = read_word_folder(folder)
        return cls(words, matrix, None if splitter is None else WordSplitter.from_settings(splitter))

    @property
    def words(self) -> list[str]:
        """The vocabulary, in the order of the rows of `matrix`."""
        return self.index.words

    @property
    def key_to_index(self) -> Mapping[str, int]:
        """The row of each word, exactly as the vocabulary spells it. Read-only."""
        return self.index.rows

    @property
    def matrix(self) -> Matrix:
        """(words, vector_size), read-only."""
        return self._matrix

    @property
    def vector_size(self) -> int:
        """The length of a vector."""
        return int(self._matrix.shape[1])

    @property
    def splitter(self) -> WordSplitter | None:
        """The rules by which the corpus became words, or None where they are not known."""
        return self.index.splitter

    def find(self, word: str, or_lower: bool = False) -> int | None:
        """The row of a word as it is written, or else as the corpus would have spelt it.

        With `or_lower`, its lower-case form stands in for a word that a cased vocabulary lacks.
        """
        return self.index.find(word, or_lower)

    def split(self, text: str) -> list[Span]:
        """A text's words, known or not, normalised as the corpus was, with their start and end."""
        return self.index.split(text)

    def as_written(self, text: str) -> list[str]:
        """The words of `split`, in the text's own spelling."""
        return self.index.as_written(text)

    def __len__(self) -> int:
        return len(self.words)

    def __iter__(self) -> Iterator[str]:
        return iter(self.words)

    def __contains__(self, word: object) -> bool:
        return isinstance(word, str) and self.find(word) is not None

    def __getitem__(self, words: str | Iterable[str]) -> Matrix:
        """A copy of a word's vector, or a matrix for several words."""
        if isinstance(words, str) or not isinstance(words, Iterable):
            vector: Matrix = self._matrix[self.index.row(words)]
            return vector.copy()
        return self._matrix[[self.index.row(word) for word in words]]

    def __repr__(self) -> str:
        return f"WordVectors({len(self):,} words, vector_size={self.vector_size})"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.words, self.matrix, self.splitter)

    def similarity(self, first: str, second: str) -> float:
        """The cosine of two words."""
        return float(similarities(self[first], self[second], "cosine")[0, 0])

    def most_similar(
        self, positive: Query = (), negative: Query = (), topn: int = 10, restrict_vocab: int | None = None
    ) -> Neighbours:
        """The words nearest to the sum of `positive` less `negative`, with their cosines.

        The given words are left out. `restrict_vocab` searches only that many of the most frequent.
        """
        return self._most_similar([(positive, negative)], topn, restrict_vocab)[0]

    def most_similar_batch(
        self,
        positives: Iterable[Query],
        negatives: Iterable[Query] | None = None,
        topn: int = 10,
        restrict_vocab: int | None = None,
    ) -> list[Neighbours]:
        """`most_similar` for many queries, which share their passes over the matrix."""
        if isinstance(positives, str):
            raise TypeError("most_similar_batch takes a list of queries; for one, call most_similar")
        added = list(positives)
        subtracted = [()] * len(added) if negatives is None else list(negatives)
        if len(added) != len(subtracted):
            raise ValueError(f"there are {len(added)} positive queries, but {len(subtracted)} negative ones")
        return self._most_similar(list(zip(added, subtracted, strict=True)), topn, restrict_vocab)

    def most_similar_cosmul(
        self, positive: Query = (), negative: Query = (), topn: int = 10, restrict_vocab: int | None = None
    ) -> Neighbours:
        """As `most_similar`, by Levy and Goldberg's 3CosMul: cosines are multiplied and divided."""
        plus, minus, given = self._terms(positive, negative)

        def score(cosines: Matrix, slack: float) -> Matrix:
            near = (1 + cosines) / 2
            liked, disliked = near[: len(plus)] + slack / 2, np.maximum(near[len(plus) :] - slack / 2, 0)
            return np.asarray(np.maximum(liked, 0).prod(axis=0) / (disliked.prod(axis=0) + 1e-6))

        count, rows = check_count("topn", topn) + len(given), self._rows(restrict_vocab)
        return self._neighbours(*self._search.best(np.array(plus + minus), count, rows, score), given, topn)

    def doesnt_match(self, words: Iterable[str]) -> str:
        """The odd word out: the one farthest from the mean of them all."""
        given = [] if isinstance(words, str) else list(words)
        if len(given) < 2:
            raise ValueError("doesnt_match takes a list of at least two words")
        units = unit_rows(self[given])
        return given[int((units @ units.mean(axis=0)).argmin())]

    def evaluate_analogies(
        self,
        data: Questions,
        restrict_vocab: int | None = 300_000,
        case_insensitive: bool = True,
        encoding: str = "utf-8",
    ) -> dict[str, float]:
        """The "accuracy" on questions of known words, in all and by section, and their "coverage"."""
        return score_analogies(*self._first(restrict_vocab), read_analogies(data, encoding), case_insensitive)

    def evaluate_pairs(
        self,
        data: Questions,
        restrict_vocab: int | None = 300_000,
        case_insensitive: bool = True,
        encoding: str = "utf-8",
    ) -> dict[str, float]:
        """The "spearman" and "pearson" correlation of cosines with scores, and the pairs' "coverage"."""
        return score_pairs(*self._first(restrict_vocab), read_pairs(data, encoding), case_insensitive)

    def _first(self, restrict_vocab: int | None) -> tuple[list[str], Matrix]:
        rows = self._rows(restrict_vocab)
        return self.words[:rows], self._matrix[:rows]

    def _rows(self, restrict_vocab: int | None) -> int:
        return len(self._matrix) if restrict_vocab is None else check_count("restrict_vocab", restrict_vocab)

    def _most_similar(
        self, asked: list[tuple[Query, Query]], topn: int, restrict_vocab: int | None
    ) -> list[Neighbours]:
        queries, given = np.zeros((len(asked), self.vector_size), np.float32), []
        for number, pair in enumerate(asked):
            plus, minus, rows = self._terms(*pair)
            queries[number] = sum(plus) - sum(minus)
            given.append(rows)
        count = check_count("topn", topn) + max(map(len, given), default=0)
        found = self._search.nearest(queries, count, self._rows(restrict_vocab))
        return [self._neighbours(*ranked, rows, topn) for ranked, rows in zip(found, given, strict=True)]

    def _terms(self, positive: Query, negative: Query) -> tuple[list[Matrix], list[Matrix], set[int]]:
        """The vectors of each side, and the rows of the words among them. Vectors keep their length."""
        rows: set[int] = set()

        def vector(term: Any) -> Matrix:
            if not isinstance(term, np.ndarray):
                rows.add(row := self.index.row(term))
                return np.asarray(unit_rows(self._matrix[[row]])[0])
            if term.shape != (self.vector_size,) or not np.isfinite(term).all():
                raise ValueError(
                    f"a query vector is {self.vector_size} finite numbers; got shape {term.shape}"
                )
            return term.astype(np.float32)

        plus, minus = list(map(vector, _as_list(positive))), list(map(vector, _as_list(negative)))
        if not plus and not minus:
            raise ValueError("the query is empty; give at least one word")
        return plus, minus, rows

    def _neighbours(
        self, found: NDArray[Any], scores: NDArray[Any], given: set[int], topn: int
    ) -> Neighbours:
        ranked = zip(found.tolist(), scores.tolist(), strict=True)
        return [(self.words[row], score) for row, score in ranked if row not in given][:topn]


def _holds_model(folder: PathLike) -> bool:
    try:
        saved = read_manifest(folder)
    except (ValueError, OSError):  # saving again is the remedy for a damaged folder
        return False
    return saved is not None and (saved.kind != KIND or "training" in saved.settings)


def _as_list(query: Any) -> list[Any]:
    is_vector = isinstance(query, np.ndarray) and query.ndim == 1 and query.dtype.kind in "fiu"
    if isinstance(query, str) or is_vector or not isinstance(query, Iterable):
        return [] if query is None else [query]
    return list(query)
