"""An ELMo encoder with the softmax that predicts words, as pre-training builds it."""

from typing import Any

from fastnn.encoders.elmo.corpus import Text
from fastnn.encoders.elmo.encoder import ElmoEncoder
from fastnn.encoders.elmo.language_model import LanguageModelJob
from fastnn.encoders.elmo.softmax import Softmax
from fastnn.encoders.model import Model
from fastnn.text.id_corpus import Corpus


class WordPredictor(Model):
    """Published weights and saved tasks have no softmax."""

    encoder: ElmoEncoder

    def __init__(self, encoder: ElmoEncoder, softmax: Softmax | None = None, **reading: Any) -> None:
        super().__init__(encoder, **reading)
        self.softmax = softmax
        if softmax:  # the scores of rare words are too close together for int8
            softmax.set_precision("int16" if self.precision == "int8" else self.precision)

    def job_for(self, data: Corpus, encoding: str) -> LanguageModelJob:
        """Held-out text, in pieces of `max_length` words and a boundary."""
        if self.softmax is None:
            raise ValueError(
                "this ELMo has no softmax to predict words with: published weights and saved tasks leave it "
                "out. Use hidden_states or a task, or evaluate a model from Elmo.train"
            )
        text = Text.read(data, self.encoder.tokenizer.splitter, encoding, progress=False)
        room = self.windowing.room()
        if (longest := text.longest_sentence()) > room and self.windowing.cuts_short(longest):
            text = text.truncated(room)
        return LanguageModelJob(self.encoder, self.softmax, text, room + 1)
