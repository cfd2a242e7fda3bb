"""word2vec against gensim: training speed, quality, and loading and evaluating vector files."""

import gzip
import os
import statistics
import tempfile
import zlib
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks import cache, machine
from benchmarks.harness import data_path, interleave, print_speedup, print_table, print_target, race, start

TRAINERS = [f"{a}-{o}" for a, o in product(["skipgram", "cbow"], ["negative", "hierarchical"])]
SPEEDUPS = dict(zip(TRAINERS, [12, 5, 5, 3], strict=True))
QUALITY_EPOCHS = {"english": 1, "twentieth": 5, "chinese": 2}
QUESTIONS = {
    "en": (["questions-words.txt"], {"WordSim-353": "wordsim353.tsv", "SimLex-999": "simlex999.txt"}),
    "zh": (["analogy-cwe.txt", "ca8-morphological.txt", "ca8-semantic.txt"], {"COS960": "cos960.tsv"}),
}
ENGLISH = "corpus-en/enwiki-17m.txt.gz"


def write_corpus(name, folder):
    """A plain file of words between spaces, which both libraries read alike."""
    source = data_path("corpus-zh/zhwiki.txt.gz" if name == "chinese" else ENGLISH)
    with gzip.open(source, "rt", encoding="utf-8") as file:
        lines = list(file)
    if name == "chinese":
        from rjieba import cut

        lines = [" ".join(filter(str.strip, cut(line.lower()))) + "\n" for line in lines if line.strip()]
    path = folder / f"{name}.txt"
    path.write_text("".join(lines[: len(lines) // 20] if name == "twentieth" else lines), encoding="utf-8")
    return path


def read_corpus(path, as_lists):
    return [line.split() for line in path.read_text(encoding="utf-8").splitlines()] if as_lists else path


class Contender:
    """Keeps the last vectors that it trained, so that scoring stays out of the timing."""

    def __init__(self, path, as_lists=False, **options):
        self.corpus, self.options = read_corpus(path, as_lists), options
        self.model_class = self.load_library()

    def scores(self, language):
        from fastnn.encoders.words.word_questions import read_analogies

        vectors, (analogy_files, pair_files) = self.vectors(), QUESTIONS[language]
        folder = data_path(f"word-eval-{language}")
        analogies = [words for name in analogy_files for _, words in read_analogies(folder / name)]
        scores = {
            name: vectors.evaluate_pairs(folder / file)["spearman"] for name, file in pair_files.items()
        }
        return {"analogy": vectors.evaluate_analogies(analogies, restrict_vocab=30_000)["accuracy"], **scores}


class Fastnn(Contender):
    def load_library(self):
        from fastnn.encoders.words.word2vec import Word2Vec

        return Word2Vec

    def __call__(self, trainer, size, epochs, run=0):
        self.model = None
        options = dict(zip(["architecture", "objective"], trainer.split("-"), strict=True))
        options |= {"tokenize": "whitespace", "progress": False} | self.options
        self.model = self.model_class.train(self.corpus, vector_size=size, epochs=epochs, **options)

    def vectors(self):
        return self.model.vectors


class Gensim(Contender):
    def load_library(self):
        from gensim.models import Word2Vec

        return Word2Vec

    def __call__(self, trainer, size, epochs, run=0):
        self.model = None
        options = (
            {"sentences": self.corpus} if isinstance(self.corpus, list) else {"corpus_file": str(self.corpus)}
        )
        options |= {"hs": 1, "negative": 0} if trainer.endswith("hierarchical") else {}
        skipgram = trainer.startswith("skipgram")
        self.model = self.model_class(
            sg=skipgram, vector_size=size, epochs=epochs, seed=run, **options, **self.options
        )

    def vectors(self):
        from fastnn.encoders.words.vectors import WordVectors

        return WordVectors(self.model.wv.index_to_key, self.model.wv.vectors)


def crowded(path):
    from fastnn.backend import set_threads

    os.environ["OMP_DYNAMIC"] = "false"  # or there would be no more threads than cores
    set_threads(16)
    return Fastnn(path)


def speed(source, trainer, size, options, folder):
    """gensim takes up to minutes, so it runs in the first of three rounds only."""
    path, size, as_lists = write_corpus("english", folder), int(size), source == "lists"
    headline = (source, trainer, size) == ("file", TRAINERS[0], 100)
    epochs = 3 if headline or (source == "file" and trainer.startswith("cbow") and size == 100) else 1
    contenders = {
        "fastnn": partial(Fastnn, path, as_lists),
        **({"fastnn, seeded": partial(Fastnn, path, seed=0)} if headline else {}),
        "gensim": partial(Gensim, path, as_lists, workers=options.threads),
    }
    with start(contenders, options) as workers:
        rounds = [race(workers, trainer, size, epochs, repeats=1, warm_up=False)]
        ours = {name: worker for name, worker in workers.items() if name != "gensim"}
        rounds += [race(ours, trainer, size, epochs, repeats=1, warm_up=False) for _ in range(2)]
        results = {
            name: sorted((r[name] for r in rounds if name in r), key=lambda m: m.seconds) for name in workers
        }
        results = {name: found[len(found) // 2] for name, found in results.items()}
        scores = {name: worker.call("en", method="scores").value for name, worker in workers.items()}
    rows = [
        {
            "library": name,
            "seconds": f"{r.seconds:.2f}",
            "peak MB": f"{r.peak_megabytes:.0f}",
            **cells(scores[name]),
        }
        for name, r in results.items()
    ]
    print_table(f"{trainer} from {source}, {size} dimensions, epochs={epochs}", rows)
    print_speedup(
        results, "fastnn", ["gensim"], 8 if (trainer, size) == (TRAINERS[0], 300) else SPEEDUPS[trainer]
    )
    print_speedup(results, "fastnn, seeded", ["gensim"], 6)


def tokenizing(trainer, options, folder):
    contenders = {
        "fastnn, plain file and whitespace": partial(Fastnn, write_corpus("english", folder)),
        "fastnn, gzip and words": partial(Fastnn, data_path(ENGLISH), tokenize="words"),
    }
    with start(contenders, options) as workers:
        results = race(workers, trainer, 100, 5, repeats=options.repeats or 3, warm_up=False)
    print_seconds(f"{trainer}, 5 epochs", results)
    if len(results) == 2:
        plain, default = (result.seconds for result in results.values())
        print_target(
            f"gzip and default tokenising add {default / plain - 1:.0%}", "under 25%", default < 1.25 * plain
        )


def quality(corpus, options, folder):
    """Means of several runs. gensim's scores are cached, since they take minutes."""
    path, language = write_corpus(corpus, folder), "zh" if corpus == "chinese" else "en"
    contenders = {
        "fastnn": partial(Fastnn, path),
        "fastnn, 16 threads": partial(crowded, path),
        "gensim": partial(Gensim, path, workers=options.threads),
    }
    epochs, rows, gaps = QUALITY_EPOCHS[corpus], [], []
    with start(contenders, options) as workers:

        def scores(name, trainer, run):
            key = (machine.version("gensim"), corpus, trainer, epochs, run)
            if name == "gensim" and not options.fresh and (cached := cache.recall("word2vec", key)):
                return cached
            workers[name].call(trainer, 100, epochs, run)
            found = workers[name].call(language, method="scores").value
            if name == "gensim":
                cache.remember("word2vec", key, found)
            return found

        for trainer in TRAINERS:
            means = {}
            for name in workers:
                runs = [scores(name, trainer, run) for run in range(options.repeats or 3)]
                means[name] = {test: statistics.mean(run[test] for run in runs) for test in runs[0]}
                rows.append({"trainer": trainer, "library": name, **cells(means[name])})
            theirs = means.pop("gensim", {})
            gaps += [ours[test] - score for ours in means.values() for test, score in theirs.items()]
    print_table(f"quality on {corpus}, epochs={epochs}", rows)
    if gaps:
        print_target(
            f"the worst score is {min(gaps):+.3f} from gensim's", "-0.01 or more", min(gaps) >= -0.01
        )


class Files:
    def __init__(self, library):
        from gensim.models import KeyedVectors

        from fastnn.encoders.words.vectors import WordVectors

        self.ours = library == "fastnn"
        self.load = WordVectors.load if self.ours else KeyedVectors.load_word2vec_format

    def __call__(self, path):
        self.vectors = None
        self.vectors = self.load(path) if self.ours else self.load(path, binary=path.suffix == ".bin")

    def digest(self):
        v = self.vectors
        words, matrix = (v.words, v.matrix) if self.ours else (v.index_to_key, v.vectors)
        self.vectors = None
        return zlib.crc32(matrix, zlib.crc32(" ".join(words).encode()))

    def analogies(self, path):
        if self.ours:
            return self.vectors.evaluate_analogies(path, restrict_vocab=30_000)["accuracy"]
        return self.vectors.evaluate_word_analogies(path, restrict_vocab=30_000)[0]


FILE_READERS = {library: partial(Files, library) for library in ("fastnn", "gensim")}


def call_all(workers, method, *arguments, repeats=1):
    calls = {name: partial(worker.call, *arguments, method=method) for name, worker in workers.items()}
    return interleave(calls, repeats)


def loading(suffix, options, folder):
    from fastnn.encoders.words.vectors import WordVectors

    rows, path = options.scaled(400_000), folder / f"vectors.{suffix}"
    matrix = np.random.default_rng(0).standard_normal((rows, 300), np.float32).round(5)  # as in GloVe's files
    WordVectors([f"word{row}" for row in range(rows)], matrix).save(path)
    quick = suffix == "bin"
    with start(FILE_READERS, options) as workers:
        results = race(workers, path, repeats=options.repeats or (5 if quick else 1), warm_up=quick)
        digests = call_all(workers, "digest")
    print_seconds(f"loading {rows:,} x 300 from .{suffix}", results)
    print_speedup(results, "fastnn", ["gensim"], 3)
    print_agreement(digests, "words and vectors")


def analogies(options, folder):
    trained = Fastnn(write_corpus("english", folder))
    trained(TRAINERS[0], 100, 1)
    trained.vectors().save(folder / "vectors.bin")
    with start(FILE_READERS, options) as workers:
        call_all(workers, "__call__", folder / "vectors.bin")
        questions = data_path("word-eval-en/questions-words.txt")
        results = call_all(workers, "analogies", questions, repeats=options.repeats or 3)
    print_seconds("English analogies on 30,000 x 100", results)
    print_speedup(results, "fastnn", ["gensim"], 5)
    print_agreement(results, "accuracies")


def cells(scores):
    return {name: f"{score:.3f}" for name, score in scores.items()}


def print_seconds(title, results):
    print_table(title, [{"library": name, "seconds": f"{r.seconds:.2f}"} for name, r in results.items()])


def print_agreement(results, what):
    values = {result.value for result in results.values()}
    if len(results) > 1:
        print_target(
            f"the {what} {'are equal' if len(values) == 1 else f'differ: {values}'}",
            "equal",
            len(values) == 1,
        )


CASES = {
    **{
        "-".join(case): partial(speed, *case) for case in product(["file", "lists"], TRAINERS, ["100", "300"])
    },
    **{f"tokenizing-{trainer}": partial(tokenizing, trainer) for trainer in TRAINERS[::2]},
    **{f"quality-{corpus}": partial(quality, corpus) for corpus in QUALITY_EPOCHS},
    **{f"loading-{suffix}": partial(loading, suffix) for suffix in ("bin", "txt")},
    "analogies": analogies,
}


def run(options):
    for name in options.cases(list(CASES)):
        with tempfile.TemporaryDirectory() as folder:
            CASES[name](options, Path(folder))
