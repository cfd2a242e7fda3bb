"""What a process may ask of each kind of model: copies, threads, Ctrl-C and no network."""

import copy
import multiprocessing
import os
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import fastnn
from tests.tiny import WORDS

STORED = Path(__file__).parent / "stored" / "1"
FOLDERS = sorted(STORED.iterdir())
TEXTS = ["the cat sat in paris", "a dog ran in berlin"]
# Expressions, since a spawned process cannot import this module.
CALLS = {
    "word2vec": "model.vectors.most_similar('cat')",
    "elmo": "model.hidden_states(text).tolist()",
    "bert": "model.fill_mask(text + ' [MASK]')",
    "classifier": "model.probabilities(text).tolist()",
    "tagger": "model.predict(text)",
    "answerer": "model.answer('a cat', text, top_k=2)",
    "embedder": "model.encode(text).tolist()",
    "reranker": "model.score([('a cat', text)]).tolist()",
}
DATA = {
    "Classifier": list(zip(TEXTS, "ab", strict=True)),
    "Tagger": [(text.split(), ["O"] * 4 + ["B-X"]) for text in TEXTS],
    "Answerer": [("a cat", text, text.split()[-1]) for text in TEXTS],
    "Embedder": [(text[:5], text) for text in TEXTS],
    "Reranker": [("a cat", text, score) for score, text in enumerate(TEXTS)],
    "Bert": TEXTS,
}
pytestmark = pytest.mark.filterwarnings("ignore::fastnn.UnreadableTextWarning")


def call(model, text):
    """The arguments of `eval` for the model's main call."""
    return CALLS[type(model).__name__.lower()], {"model": model, "text": text}


def python(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_copies_give_the_same_results_here_and_in_a_spawned_process():
    unsaved = [
        getattr(fastnn, kind).train(rows, base=STORED / "bert", epochs=1) for kind, rows in DATA.items()
    ]
    unsaved.append(fastnn.Word2Vec.train(TEXTS * 5, vector_size=8))
    unsaved.append(fastnn.Elmo.train(TEXTS * 5, layers=1, cell_size=8, projection_size=4, epochs=1))
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        for model in [*map(fastnn.load, FOLDERS), *unsaved]:
            elsewhere = pool.apply(eval, call(model, TEXTS[0]))
            for twin in (model, copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
                assert eval(*call(twin, TEXTS[0])) == elsewhere, model


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_eight_threads_share_a_model_from_its_first_call(folder):
    model, rng = fastnn.load(folder), np.random.default_rng(0)
    texts = [" ".join(rng.choice(WORDS.split(), rng.integers(1, 100))) for _ in range(32)]
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(lambda text: eval(*call(model, text)), texts))
    serial = fastnn.load(folder)
    assert together == [eval(*call(serial, text)) for text in texts]


def test_folders_and_cached_names_open_no_connection_and_an_uncached_name_is_refused(tmp_path):
    cached, commit = tmp_path / "models--team--model", "0" * 40
    shutil.copytree(STORED / "embedder-bert", cached / "snapshots" / commit)
    (cached / "refs").mkdir()
    (cached / "refs" / "main").write_text(commit)
    guard = """
import os, sys, fastnn
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and os._exit(3))
"""
    folders = f"""
for folder in {list(map(str, FOLDERS))}:
    model, text = fastnn.load(folder), "a cat"
    eval({CALLS}[type(model).__name__.lower()])
"""
    names = f"""
own = fastnn.load({str(STORED / "embedder-bert")!r})
assert (fastnn.load("team/model").encode("a cat") == own.encode("a cat")).all()
try:
    fastnn.load("team/other")
except OSError as error:
    print(error)
"""
    python(guard + folders, HF_HUB_OFFLINE="0")
    assert "team/other" in python(guard + names, HF_HUB_OFFLINE="1", HF_HUB_CACHE=str(tmp_path))


@pytest.mark.parametrize(
    "work",
    [
        "fastnn.Word2Vec.train(itertools.cycle(lines))",
        "fastnn.Word2Vec.train(lines, epochs=10**6, sample=0, window=20, vector_size=300)",
        "fastnn.Elmo.train(itertools.cycle(lines))",
        "fastnn.Elmo.train(lines, max_steps=10**9, cell_size=256, embeddings='words')",
        "fastnn.Bert.train(itertools.cycle(lines))",
        "fastnn.Classifier.train(zip(lines[10:], itertools.cycle('ab')), base=model, max_steps=10**9)",
        "model.encode(' '.join(lines * 3000))",
    ],
)
def test_an_interrupt_is_raised_within_two_seconds_of_work(work):
    """Both the signal and the delay go by the process's own clock, which a busy machine does not stretch."""
    code = f"""
import itertools, signal, time, fastnn
model = fastnn.Embedder.load({str(STORED / "embedder-bert")!r})
lines, expected = [{WORDS!r} + " cat" * number for number in range(50)], model.encode("a cat").tolist()
signal.signal(signal.SIGPROF, signal.default_int_handler)
sent = time.process_time() + 0.5
signal.setitimer(signal.ITIMER_PROF, 0.5)
try:
    {work}
except KeyboardInterrupt:
    print(time.process_time() - sent)
assert model.encode("a cat").tolist() == expected
"""
    assert float(python(code, OMP_NUM_THREADS="1")) < 2
