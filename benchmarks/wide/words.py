"""The jobs of word vectors and word2vec, against gensim."""

import os
import tempfile
from collections import Counter
from functools import cache, partial
from types import MappingProxyType

import numpy as np

from benchmarks import inputs
from benchmarks.cache import made
from benchmarks.harness import data_path
from benchmarks.wide import texts
from benchmarks.wide.job import OURS, Job, into_scratch, made_by
from benchmarks.wide.texts import sized, take

WIDTH = 200


@cache
def vocabulary():
    """The words of English Wikipedia, the most frequent first."""

    def count(path):
        counts = Counter(inputs.read_text("corpus-en/enwiki-17m.txt.gz").split())
        path.write_text(" ".join(word for word, _ in counts.most_common(100_000)), encoding="utf-8")

    return made("words", "vocabulary", count).read_text(encoding="utf-8").split(" ")


def vector_file(rows, suffix="bin"):
    def write(folder):
        import fastnn

        folder.mkdir()
        matrix = np.random.default_rng(0).standard_normal((rows, WIDTH), np.float32)
        fastnn.WordVectors(vocabulary()[:rows], matrix).save(folder / f"vectors.{suffix}")

    return made("words", (rows, WIDTH, suffix), write) / f"vectors.{suffix}"


class Library:
    """The calls that both libraries spell alike. A method makes the function to be timed."""

    def each(self, rows, name):
        method = getattr(self.load(vector_file(rows)), name)
        return lambda queries: [method(*query) for query in queries]

    def lookup(self, rows):
        return self.load(vector_file(rows)).__getitem__

    def loading(self, rows, suffix):
        path = vector_file(rows, suffix)
        return lambda _: self.load(path)

    def saving(self, rows, suffix):
        return into_scratch(partial(self.save, self.load(vector_file(rows))), f"vectors.{suffix}")

    def training(self, architecture, phrases=False):
        return partial(self.train, architecture=architecture, phrases=phrases)

    def tree_training(self):
        return partial(self.train, **self.hierarchical)

    def updating(self):
        return partial(self.update, self.train(texts.sentences("English")[-5000:], architecture="cbow"))

    def model_saving(self):
        return into_scratch(
            partial(self.save_model, self.train(texts.sentences("English"), architecture="cbow")), "model"
        )

    def model_loading(self):
        self.folder = tempfile.TemporaryDirectory()
        self.save_model(
            self.train(texts.sentences("English"), architecture="cbow"), path := f"{self.folder.name}/model"
        )
        return lambda _: self.load_model(path)


class Fastnn(Library):
    hierarchical = MappingProxyType({"objective": "hierarchical"})

    def __init__(self):
        import fastnn

        self.fastnn, self.load, self.load_model = fastnn, fastnn.WordVectors.load, fastnn.Word2Vec.load

    def save(self, vectors, path):
        vectors.save(path)

    save_model = save

    def neighbours(self, rows):
        return self.load(vector_file(rows)).most_similar_batch

    def scoring(self, rows, kind):
        evaluate = getattr(self.load(vector_file(rows)), f"evaluate_{kind}")
        return lambda paths: evaluate(paths[0], restrict_vocab=10_000)

    def means(self, rows):
        return self.fastnn.Embedder.load(vector_file(rows)).encode

    def train(self, sentences, **options):
        return self.fastnn.Word2Vec.train(sentences, vector_size=WIDTH, progress=False, **options)

    def update(self, model, sentences):
        model.update(sentences, progress=False)

    def text_scoring(self):
        return self.train(texts.sentences("English")[-5000:], **self.hierarchical).evaluate


class Gensim(Library):
    hierarchical = MappingProxyType({"hs": 1, "negative": 0})

    def __init__(self):
        import gensim

        self.models, self.load_model = gensim.models, gensim.models.Word2Vec.load
        self.english = gensim.utils.simple_preprocess

    def load(self, path):
        return self.models.KeyedVectors.load_word2vec_format(path, binary=path.suffix == ".bin")

    def save(self, vectors, path):
        vectors.save_word2vec_format(path, binary=path.suffix == ".bin")
        os.sync()  # fastnn returns only once the file is on the disk

    def save_model(self, model, path):
        model.save(str(path))
        os.sync()

    def neighbours(self, rows):
        vectors = self.load(vector_file(rows))
        return lambda words: list(map(vectors.most_similar, words))

    def scoring(self, rows, kind):
        evaluate = getattr(self.load(vector_file(rows)), f"evaluate_word_{kind}")
        return lambda paths: evaluate(paths[0], restrict_vocab=10_000)

    def means(self, rows):
        mean = partial(self.load(vector_file(rows)).get_mean_vector, pre_normalize=False)
        return lambda lines: np.array([mean(words or [""]) for words in self.split(lines)])

    def split(self, lines):
        from rjieba import cut

        chinese = any("\u4e00" <= character <= "\u9fff" for character in lines[0])
        return list(map(cut if chinese else self.english, lines))

    def train(self, sentences, architecture="skipgram", phrases=False, **options):
        words, workers = self.split(sentences), int(os.environ["OMP_NUM_THREADS"])
        if phrases:
            words = list(self.models.Phrases(words, threshold=0.5, scoring="npmi").freeze()[words])
        skipgram = architecture == "skipgram"
        return self.models.Word2Vec(words, sg=skipgram, vector_size=WIDTH, workers=workers, **options)

    def update(self, model, sentences):
        model.build_vocab(words := self.split(sentences), update=True)
        model.train(words, total_examples=len(words), epochs=5)

    def text_scoring(self):
        """gensim scores text only with hierarchical softmax."""
        model = self.train(texts.sentences("English")[-5000:], **self.hierarchical)
        model.window = 3  # it scores whole windows, and fastnn those of training, from 1 to 5 words
        return lambda sentences: model.score(self.split(sentences), len(sentences)).sum()


def builds(method, *arguments):
    return {
        OURS: partial(made_by, Fastnn, method, *arguments),
        "gensim": partial(made_by, Gensim, method, *arguments),
    }


def _queries(rows, make, *counts):
    def read(count):
        words = take(4 * count, inputs.shuffled(vocabulary()[:rows]))
        return [make(*four) for four in inputs.chunks(words, 4)]

    return {f"{count:,}": partial(read, count) for count in counts}


def _vectors():
    def job(call, rows, sizes, method, *arguments):
        return Job(f"WordVectors.{call}", f"{rows:,} x {WIDTH}", builds(method, rows, *arguments), sizes)

    def each(call, rows, make, *counts):
        return job(call, rows, _queries(rows, make, *counts), "each", call)

    for rows in (100, 100_000):
        for suffix in ("bin", "txt"):
            yield job("load", rows, {f".{suffix}": list}, "loading", suffix)
            yield job("save", rows, {f".{suffix}": list}, "saving", suffix)
        yield each("most_similar", rows, lambda a, *_: (a,), 1)
        yield each("most_similar_cosmul", rows, lambda a, b, c, _: ([a, b], [c]), 1)
        yield job("most_similar_batch", rows, _queries(rows, lambda a, *_: a, 100), "neighbours")
    rows = 100_000
    yield each("__getitem__", rows, lambda a, *_: (a,), 100)
    yield job("__getitem__", rows, _queries(rows, lambda a, *_: a, 1, 100_000), "lookup")
    yield each("similarity", rows, lambda a, b, *_: (a, b), 100)
    yield each("doesnt_match", rows, lambda *four: (list(four),), 100)
    for kind, name in (("pairs", "simlex999.txt"), ("analogies", "questions-words.txt")):
        paths = [str(data_path(f"word-eval-en/{name}"))]
        yield job(f"evaluate_{kind}", rows, {name: paths.copy}, "scoring", kind)
    yield Job(
        "Embedder.encode on word vectors",
        f"{rows:,} x {WIDTH}",
        builds("means", rows),
        sized(texts.plain, 1, 100, 100_000),
    )


def _models():
    few, subject = sized(texts.sentences, 100), f"{WIDTH} dimensions"
    chinese = sized(texts.sentences, 100, 100_000, language="Chinese")
    yield Job(
        "Word2Vec.train",
        f"skip-gram, {subject}",
        builds("training", "skipgram"),
        few | sized(texts.sentences, 20_000),
    )
    yield Job(
        "Word2Vec.train",
        f"CBOW, {subject}",
        builds("training", "cbow"),
        sized(texts.sentences, 100_000) | chinese,
    )
    yield Job(
        "Word2Vec.train", "CBOW, phrases", builds("training", "cbow", True), sized(texts.sentences, 20_000)
    )
    yield Job(
        "Word2Vec.train", "skip-gram, hierarchical", builds("tree_training"), sized(texts.sentences, 10_000)
    )
    yield Job("Word2Vec.update", subject, builds("updating"), few | sized(texts.sentences, 5000))
    yield Job("Word2Vec.evaluate", subject, builds("text_scoring"), sized(texts.sentences, 1, 100, 20_000))
    yield Job("Word2Vec.save", subject, builds("model_saving"), {"one model": list})
    yield Job("Word2Vec.load", subject, builds("model_loading"), {"one model": list})


def jobs(_options):
    return [*_vectors(), *_models()]
