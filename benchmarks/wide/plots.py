"""The jobs of the plots, from a loaded model to the bytes of a PNG file."""

import io
import pkgutil
from functools import partial

from benchmarks import inputs
from benchmarks.cache import made
from benchmarks.wide import texts, words
from benchmarks.wide.bert import E5, TASKS
from benchmarks.wide.job import OURS, Job

DOTS_PER_INCH, EPOCHS = 150, 10
CLASSIFIER = TASKS["Classifier.predict"][1]
PEERS = {
    "history": "matplotlib",
    "words": "gensim and textalloc",
    "attention": "transformers on PyTorch",
    "confusion": "transformers on PyTorch",
}


def trained_folder():
    def train(folder):
        import fastnn

        rows = texts.labelled("English")
        fastnn.Classifier.train(rows[:500], validation=rows[500:700], epochs=EPOCHS).save(folder)

    return made("plots", EPOCHS, train)


def epochs():
    import fastnn

    return fastnn.load(trained_folder()).history


def frequent_words(count):
    return words.vocabulary()[100 : 100 + count]


def reviews():
    return [(text, ("NEGATIVE", "POSITIVE")[len(text) % 2]) for text in inputs.sentences()[:100]]


def _ours(name, model):
    import fastnn.plot

    if name == "history":
        return fastnn.plot.history
    loaded = (fastnn.Bert if name == "attention" else fastnn).load(model)
    draw = partial(getattr(fastnn.plot, name), loaded)
    return (lambda texts: draw(*texts)) if name == "attention" else draw


def drawing(library, name):
    model = {"words": words.vector_file(100_000), "attention": E5, "confusion": CLASSIFIER}.get(name)
    draw = (
        partial(_ours, name) if library == OURS else pkgutil.resolve_name(f"benchmarks.peers.plots:{name}")
    )(model)
    return lambda items: draw(items).savefig(io.BytesIO(), format="png", dpi=DOTS_PER_INCH)


def jobs(_options):
    cases = {
        "history": ("a classifier's", {f"{EPOCHS} epochs": epochs}),
        "words": (f"100,000 x {words.WIDTH}", {f"{n} words": partial(frequent_words, n) for n in (10, 100)}),
        "attention": ("e5-small-v2", {"1 short": [inputs.QUERY].copy}),
        "confusion": (CLASSIFIER.split("/")[-1], {"100 short": reviews}),
    }
    for name, (subject, sizes) in cases.items():
        builds = {library: partial(drawing, library, name) for library in (OURS, PEERS[name])}
        yield Job(f"plot.{name}", subject, builds, sizes)
