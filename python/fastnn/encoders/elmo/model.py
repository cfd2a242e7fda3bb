"""ELMo as users call it."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from typing_extensions import Unpack

from fastnn.backend import get_threads
from fastnn.backend.kernels import Array
from fastnn.encoders.elmo.checkpoint import OPTIONS
from fastnn.encoders.elmo.encoder import ElmoEncoder
from fastnn.encoders.elmo.predictor import WordPredictor
from fastnn.encoders.elmo.softmax import Softmax
from fastnn.encoders.loading import elmo_options_name
from fastnn.encoders.model import ReadingOptions, check_options, reading_options
from fastnn.inference.inputs import as_batch
from fastnn.inference.preparing import Prepared, find_unreadable
from fastnn.inference.runner import Pipeline, run_each
from fastnn.inference.stitching import join_each
from fastnn.inference.streams import Batching
from fastnn.storage.hub import ModelFiles
from fastnn.storage.opening import opens_model
from fastnn.support.textio import PathLike
from fastnn.text.batch import Batch, in_groups, split_like
from fastnn.text.id_corpus import Corpus

if TYPE_CHECKING:
    from fastnn.encoders.elmo.pretraining import ElmoOptions

_BATCHING = Batching(16_384)  # a batch computes each different word's vector once, so large ones pay
_LSTM_TOKENS = 1024  # at once, for each thread


class Elmo(WordPredictor):
    """Two LSTM language models, one in each direction. A sentence's vectors depend on it alone."""

    kind = "elmo"

    @classmethod
    @opens_model
    def load(cls, name_or_path: PathLike, **options: Unpack[ReadingOptions]) -> "Elmo":
        """Opens a saved folder, or options.json (or its folder) beside AllenNLP or bilm-tf weights."""
        check_options(options, ReadingOptions)
        _refuse_lowercase(options)
        named = elmo_options_name(name_or_path)
        files = ModelFiles(Path(name_or_path).parent if named else name_or_path, options.get("revision"))
        encoder = ElmoEncoder.read(files, named)
        is_ours = files.manifest and named in (None, OPTIONS)
        softmax = Softmax.read(files, encoder.width // 2) if is_ours else None
        return cls(encoder, softmax, **reading_options(files, options))._loaded(files)

    @classmethod
    def train(cls, corpus: Corpus, **options: Unpack["ElmoOptions"]) -> "Elmo":
        """Pre-trains on a file, a folder, or items that are strings or token lists. A line is a sentence.

        layers=2, cell_size=1024, projection_size=128: the LSTMs of each direction.
        embeddings="characters": or "words", or word vectors (or their path), which stay fixed.
        filters, highways=2: for characters, (width, count) pairs and the layers after them.
        tokenize="words": or "whitespace" or "characters". Case is kept.
        min_count, max_vocab_size=100_000: rarer words are predicted as one unknown word. By default a word
        must occur five times, in at least three lines.
        samples=2048: the draws that stand for the vocabulary in a step.
        sequence_length=48: longer lines are learnt in even parts.
        """
        from fastnn.encoders.elmo.pretraining import pretrain

        _refuse_lowercase(options)
        return pretrain(cls, corpus, options)

    def evaluate(self, data: Corpus, encoding: str = "utf-8") -> dict[str, float]:
        """The exact "perplexity", as the mean of both directions, and the "unknown_rate" of the words."""
        return self.job_for(data, encoding).scores()

    def tokens(self, text: str) -> list[str]:
        """The words that the rows of `hidden_states` stand for."""
        words = self.encoder.tokenizer.splitter.words(text)
        return words[: self.max_length] if self.windowing.long_text == "truncate" else words

    @overload
    def hidden_states(self, text: str, *, progress: bool = False) -> Array: ...  # type: ignore[overload-overlap]

    @overload
    def hidden_states(
        self, text: Iterable[str | Sequence[str]], *, progress: bool = False
    ) -> list[Array]: ...

    def hidden_states(self, text: str | Iterable[str | Sequence[str]], *, progress: bool = False) -> Any:
        """(layers + 1, words, 2 * projection_size) for a string, or for each string or list of words.

        Layer 0 is the word's own vector twice; the others are forwards, then backwards. In a text past
        `max_length`, each word's states come from the window that gives it the most context.
        """
        pipeline = Pipeline(self._prepare, self._forward, join_each, _BATCHING, compound=True)
        results = run_each(pipeline, as_batch(text), progress)
        return results[0] if isinstance(text, str) else results

    def _prepare(self, items: Sequence[Any]) -> Prepared:
        tokenizer, overlap = self.encoder.tokenizer, self.windowing.room() // 4
        texts = iter(tokenizer.tokenize([item for item in items if isinstance(item, str)]))
        lists = iter(tokenizer.tokenize_words([item for item in items if not isinstance(item, str)]))
        tokens = [next(texts) if isinstance(item, str) else next(lists)[0] for item in items]
        windows = [self.windowing.single(row.ids, overlap) for row in tokens]
        return Prepared(items, windows, find_unreadable(tokenizer, list(map("".join, items)), tokens))

    def _forward(self, batch: Batch) -> list[Array]:
        """(layers + 1, words, width) for each window."""
        network = self.encoder.network
        vectors, rows = self.encoder.vectors([batch.ids])
        words, depth = split_like(rows, batch.windows), len(network.mix.weights)
        results = [np.empty((depth, len(own), self.encoder.width), np.float32) for own in words]
        # Each step reads all the weights, so it pays when sequences end together.
        order = batch.lengths.argsort(kind="stable").tolist()
        for group in in_groups(order, lambda at: len(words[at]) + 1, _LSTM_TOKENS * max(get_threads(), 2)):
            own = [words[at] for at in group]
            for index, layer in enumerate(network.layers(vectors, np.concatenate(own), batch.lengths[group])):
                for at, states in zip(group, split_like(layer.data, own), strict=True):
                    results[at][index] = states
        return results

    def _write(self, folder: Path) -> None:
        self.encoder.write(folder, {}, {}, self.max_length)
        if self.softmax:
            self.softmax.write(folder)


def _refuse_lowercase(options: Mapping[str, Any]) -> None:
    if options.get("lowercase"):
        raise ValueError("ELMo keeps the case of its text; leave lowercase= out, and lower-case the text")
