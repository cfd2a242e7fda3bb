"""The one runner: order, streams, many callers, and messages that name the item."""

import multiprocessing
import subprocess
import sys
import threading
import warnings

import numpy as np
import pytest

import fastnn
from fastnn.inference import inputs, streams
from fastnn.inference.naming import numbered
from fastnn.inference.runner import run_requests
from fastnn.text.tokens import Template
from fastnn.text.windows import Windowing
from tests.tasks.samples import CLASSIFIER, EMBEDDER, TASKS, sentences

RUSSIAN = "это русский текст"
each_task = pytest.mark.parametrize("task", TASKS, ids=lambda task: task.name)


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(inputs, "_CHUNK_CHARACTERS", 2000)
    monkeypatch.setenv("OMP_DYNAMIC", "false")  # or this machine's cores would cap the threads
    threads = fastnn.get_threads()
    yield
    monkeypatch.undo()
    fastnn.set_threads(threads)


@each_task
def test_results_are_the_same_bits_on_any_number_of_threads(task, tmp_path):
    model, texts = task.cls.load(task.checkpoint(tmp_path)), [*sentences(900), "", "a " * 3000]
    results = []
    for threads in (1, 2, 3, 64):
        fastnn.set_threads(threads)
        results.append(task.run(model, texts))
    assert all(result == results[0] for result in results)


@pytest.mark.parametrize(("count", "largest", "callers"), [(10, 10, 1), (200, 64, 1), (600, 1, 64)])
def test_64_threads_get_one_large_batch_or_a_stream_each(count, largest, callers):
    fastnn.set_threads(64)
    windows = Windowing(Template(), None).single(np.zeros(100, np.int32)) * count
    seen, everyone = set(), threading.Barrier(callers)

    def forward(batch):
        if threading.get_ident() not in seen:
            seen.add(threading.get_ident())
            everyone.wait(60)
        return len(batch)

    found = list(streams.compute_batches(forward, windows, streams.Batching(100, streams=True)))
    assert (sum(found), max(found), len(seen)) == (count, largest, callers)


def test_requests_of_many_callers_share_batches_and_keep_their_options(tmp_path):
    model = fastnn.Classifier.load(CLASSIFIER.checkpoint(tmp_path))
    asked = [(sentences(3, seed), threshold) for seed, threshold in enumerate([None, 1, None])]
    requests, batches = [], []
    for texts, threshold in asked:
        pipeline = model._pipeline(lambda logits, threshold=threshold: model._predictions(threshold, logits))
        requests.append((pipeline.prepare(texts), pipeline.decode))

    def forward(batch):
        batches.append(len(batch))
        return pipeline.forward(batch)

    answers = [results for _, results in run_requests(forward, pipeline.batching, requests)]
    assert answers == [model.predict(*request) for request in asked]
    assert batches == [9]


def test_a_stream_gives_all_that_came_before_a_bad_item(tmp_path):
    fastnn.set_threads(2)
    model, blocks = fastnn.Embedder.load(EMBEDDER.checkpoint(tmp_path)), []
    with pytest.raises(TypeError, match="item 2000 holds"):
        blocks.extend(model.encode_stream([*sentences(2000), None]))
    assert 1950 < sum(map(len, blocks)) <= 2000


@each_task
@pytest.mark.parametrize(("bad", "cause"), [("a " * 99, "too long"), ("a\ud800", "lone surrogate")])
def test_an_error_names_its_item(task, bad, cause, tmp_path):
    model = task.cls.load(task.checkpoint(tmp_path), long_text="error")
    with pytest.raises(ValueError, match=f"^item 150: .*{cause}"):
        task.run(model, [*sentences(150), bad, "a"])
    with numbered("line", range(11, 99)), pytest.raises(ValueError, match=r"^line 12: "):
        task.run(model, ["a", bad])


@each_task
def test_a_warning_names_its_items_and_points_at_the_caller(task, tmp_path):
    texts = sentences(300)
    texts[140] = texts[141] = texts[299] = RUSSIAN
    with pytest.warns(fastnn.UnreadableTextWarning) as caught:
        task.run(task.cls.load(task.checkpoint(tmp_path)), texts)
    assert ["items 140, 141," in str(caught[0].message), "item 299," in str(caught[1].message)] == [
        True,
        True,
    ]
    assert {each.filename for each in caught} == {task.run.__code__.co_filename}


def test_a_single_text_needs_no_index(tmp_path):
    model = fastnn.Classifier.load(CLASSIFIER.checkpoint(tmp_path), long_text="error")
    with pytest.raises(ValueError, match=r"^a text of"):
        model.predict("a " * 99)


@each_task
def test_training_stops_where_a_tenth_of_the_rows_are_unreadable(task, tmp_path):
    def with_foreign(count):
        rows = task.data(200)
        for at in range(200 - count, 200):
            first, *rest = rows[at]
            rows[at] = (["русский"] * len(first) if isinstance(first, list) else RUSSIAN * 9, *rest)
        return rows

    base = task.checkpoint(tmp_path)
    with pytest.raises(ValueError, match=r"cannot read 10% of the examples.*items 180, 181"):
        task.train(base, with_foreign(20), max_steps=1)
    with pytest.raises(ValueError, match="validation items 180, 181"):
        task.train(base, validation=with_foreign(20), max_steps=1)
    with pytest.warns(fastnn.UnreadableTextWarning, match="items 181, 182"):
        task.train(base, with_foreign(19), max_steps=1)


def test_every_batch_call_shows_progress_when_asked(tmp_path, capsys):
    texts = ["a [MASK] sat", "a [MASK]"]
    classifier, tagger, answerer, reranker, embedder = (
        task.cls.load(task.checkpoint(tmp_path / task.name)) for task in TASKS
    )
    bert = fastnn.Bert.train(["a cat. a dog.", "a mat. it sat."], base=classifier, max_steps=1)
    elmo = fastnn.Elmo.train(texts * 9, cell_size=8, projection_size=4, max_steps=1)
    calls = [
        *((call, texts) for call in (classifier.predict, classifier.probabilities, classifier.logits)),
        *((call, texts) for call in (embedder.encode, embedder.encode_query, embedder.encode_document)),
        *((call, texts) for call in (bert.hidden_states, bert.attentions, bert.fill_mask)),
        (elmo.hidden_states, texts),
        (tagger.predict, texts),
        (tagger.tag_sentences, [["a"], ["cat"]]),
        (answerer.answer, "in", texts),
        (reranker.rank, "in", texts),
        (reranker.score, [("a", "cat")]),
        (bert.next_sentence, texts, texts),
        (embedder.search, texts, embedder.encode(texts)),
    ]
    for call, *arguments in calls:
        call(*arguments)
        assert capsys.readouterr().err == ""
        call(*arguments, progress=True)
        assert "100%" in capsys.readouterr().err, call


def test_a_forked_child_gets_streams_of_its_own(tmp_path):
    fastnn.set_threads(2)
    model, texts = fastnn.Embedder.load(EMBEDDER.checkpoint(tmp_path)), sentences(900)
    vectors = model.encode(texts)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(not np.array_equal(model.encode(texts), vectors))
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # of forking beside threads
        child.start()
    child.join(60)
    assert child.exitcode == 0


def test_a_thread_that_outlives_the_main_one_is_served(tmp_path):
    program = f"""
import threading, fastnn
fastnn.set_threads(2)
model = fastnn.Embedder.load({str(EMBEDDER.checkpoint(tmp_path))!r})
model.encode(["a cat sat"] * 2000)
def late():
    threading.main_thread().join()
    print(len(model.encode(["a cat sat"] * 2000)))
threading.Thread(target=late).start()
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=120)
    assert (done.stdout, done.stderr) == ("2000\n", "")
