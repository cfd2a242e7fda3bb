"""The jobs of word vectors and word2vec, against gensim."""

import os
from collections import Counter
from functools import cache, partial

import numpy as np

from benchmarks import inputs
from benchmarks.cache import made
from benchmarks.harness import data_path
from benchmarks.wide import texts
from benchmarks.wide.job import OURS, Job, into_scratch, made_by
from benchmarks.wide.texts import sized

ROWS, WIDTH = 100_000, 200


@cache
def vocabulary():
    """The words of English Wikipedia, the most frequent first."""

    def count(path):
        counts = Counter(inputs.read_text("corpus-en/enwiki-17m.txt.gz").split())
        path.write_text(" ".join(word for word, _ in counts.most_common(ROWS)), encoding="utf-8")

    return made("words", "vocabulary", count).read_text(encoding="utf-8").split(" ")


def vector_file(suffix="bin"):
    def write(folder):
        import fastnn

        folder.mkdir()
        matrix = np.random.default_rng(0).standard_normal((ROWS, WIDTH), np.float32)
        fastnn.WordVectors(vocabulary(), matrix).save(folder / f"vectors.{suffix}")

    return made("words", (ROWS, WIDTH, suffix), write) / f"vectors.{suffix}"


class Library:
    """The calls that both libraries spell alike. A method makes the function to be timed."""

    def loading(self, suffix):
        path = vector_file(suffix)
        return lambda _: self.load(path)

    def saving(self):
        return into_scratch(partial(self.save, self.load(vector_file())), "vectors.bin")

    def one_by_one(self):
        most_similar = self.load(vector_file()).most_similar
        return lambda words: list(map(most_similar, words))

    def analogies(self):
        evaluate = getattr(self.load(vector_file()), self.evaluate_analogies)
        return lambda _: evaluate(str(data_path("word-eval-en/questions-words.txt")), restrict_vocab=10_000)

    def training(self, architecture, phrases=False):
        return partial(self.train, architecture=architecture, phrases=phrases)


class Fastnn(Library):
    evaluate_analogies = "evaluate_analogies"

    def __init__(self):
        import fastnn

        self.fastnn, self.load, self.save = fastnn, fastnn.WordVectors.load, fastnn.WordVectors.save

    def in_a_batch(self):
        return self.load(vector_file()).most_similar_batch

    def means(self):
        return self.fastnn.Embedder.load(vector_file()).encode

    def train(self, sentences, **options):
        return self.fastnn.Word2Vec.train(sentences, vector_size=WIDTH, progress=False, **options)


class Gensim(Library):
    evaluate_analogies = "evaluate_word_analogies"
    in_a_batch = Library.one_by_one

    def __init__(self):
        import gensim

        self.models, self.english = gensim.models, gensim.utils.simple_preprocess

    def load(self, path):
        return self.models.KeyedVectors.load_word2vec_format(path, binary=path.suffix == ".bin")

    def save(self, vectors, path):
        vectors.save_word2vec_format(path, binary=True)
        os.sync()  # fastnn returns only once the file is on the disk

    def means(self):
        mean = partial(self.load(vector_file()).get_mean_vector, pre_normalize=False)
        return lambda lines: np.array([mean(words or [""]) for words in self.split(lines)])

    def split(self, lines):
        from rjieba import cut

        chinese = any("\u4e00" <= character <= "\u9fff" for character in lines[0])
        return list(map(cut if chinese else self.english, lines))

    def train(self, sentences, architecture, phrases):
        words, workers = self.split(sentences), int(os.environ["OMP_NUM_THREADS"])
        if phrases:
            words = list(self.models.Phrases(words, threshold=0.5, scoring="npmi").freeze()[words])
        return self.models.Word2Vec(words, sg=architecture == "skipgram", vector_size=WIDTH, workers=workers)


def _job(call, subject, sizes, *method):
    builds = {OURS: partial(made_by, Fastnn, *method), "gensim": partial(made_by, Gensim, *method)}
    return Job(call, subject, builds, sizes)


def _words(count):
    return {f"{count:,}": lambda: inputs.shuffled(vocabulary())[:count]}


def jobs(_options):
    shape = f"{ROWS:,} x {WIDTH}"
    for suffix in ("bin", "txt"):
        yield _job("WordVectors.load", shape, {f".{suffix}": list}, "loading", suffix)
    yield _job("WordVectors.save", shape, {".bin": list}, "saving")
    yield _job("WordVectors.most_similar", shape, _words(1), "one_by_one")
    yield _job("WordVectors.most_similar_batch", shape, _words(100), "in_a_batch")
    yield _job("WordVectors.evaluate_analogies", shape, {"questions-words.txt": list}, "analogies")
    yield _job("Embedder.encode on word vectors", shape, sized(texts.plain, 10_000), "means")
    english, chinese = (sized(texts.sentences, 20_000, language=name) for name in ("English", "Chinese"))
    yield _job("Word2Vec.train", f"skip-gram, {WIDTH} dimensions", english, "training", "skipgram")
    yield _job("Word2Vec.train", f"CBOW, {WIDTH} dimensions", chinese, "training", "cbow")
    yield _job("Word2Vec.train", "CBOW, phrases", english, "training", "cbow", True)
