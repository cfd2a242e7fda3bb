"""`fastnn.ray.Predict`: on batches in this process, and on one real local Ray."""

import contextlib
import ipaddress
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fastnn
from benchmarks.local_ray import local_ray
from fastnn.ray import Predict
from tests.tiny import WORDS, tiny_bert

pytest.importorskip("ray")
pa, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")

STORED = Path(__file__).parent / "stored" / "1"
TEXTS = ["the cat sat in paris", "", "a dog ran in the park " * 20, "我住在北京"]
PAIRS = [("a cat", text) for text in TEXTS]
MASKED = ["the [MASK] sat", "[MASK] dog [MASK]"]


def plain(value):
    """A model's results as Arrow gives them back."""
    if hasattr(value, "_asdict"):
        return value._asdict()
    return list(map(plain, value)) if isinstance(value, list | np.ndarray) else value


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    """For each: the model, the options, the input columns, and the results of the model's own call."""
    base = tiny_bert(tmp_path_factory.mktemp("base"))

    def classifier(texts, labels, **options):
        return fastnn.Classifier.train(zip(texts, labels, strict=True), base=base, epochs=1, **options)

    single, pairs = classifier(TEXTS, [3, 7, 3, 7]), classifier(PAIRS, "abab")
    multi = classifier(TEXTS, [["a"], ["a", "b"], ["c"], ["b"]])
    numbers = classifier(TEXTS, [0.5, 1, 2, 3], problem="regression")
    tagger, answerer, embedder, reranker, bert, words, elmo = (
        fastnn.load(STORED / name)
        for name in ("tagger-bert", "answerer", "embedder-bert", "reranker", "bert", "word2vec", "elmo-words")
    )
    text, cats = {"text": TEXTS}, ["a cat"] * len(TEXTS)
    return {
        "single": (single, {}, text, single.predict(TEXTS)),
        "pairs": (pairs, {}, {"text_pair": TEXTS, "text": cats}, pairs.predict(PAIRS)),
        "multi": (multi, {"threshold": 0.1}, text, multi.predict(TEXTS, 0.1)),
        "no labels": (multi, {"threshold": 1}, text, [[]] * len(TEXTS)),
        "regression": (numbers, {}, text, numbers.predict(TEXTS)),
        "tagger": (tagger, {}, text, tagger.predict(TEXTS)),
        "answer": (answerer, {}, {"question": cats, "context": TEXTS}, answerer.answer("a cat", TEXTS)),
        "answers": (
            answerer,
            {"question": "a cat", "top_k": 2, "text_column": "text"},
            text,
            answerer.answer("a cat", TEXTS, 2),
        ),
        "embedder": (
            STORED / "embedder-bert",
            {"prompt": "query ", "normalize": True},
            text,
            embedder.encode(TEXTS, True, "query "),
        ),
        "load options": (
            str(STORED / "embedder-bert"),
            {"long_text": "truncate", "max_length": 8},
            text,
            fastnn.load(STORED / "embedder-bert", long_text="truncate", max_length=8).encode(TEXTS),
        ),
        "reranker": (
            reranker,
            {"text_column": ["q", "d"], "activation": "identity"},
            {"d": TEXTS, "q": cats},
            reranker.score(PAIRS, "identity"),
        ),
        "masks": (bert, {"top_k": 2}, {"text": [*MASKED, "a cat"]}, [*bert.fill_mask(MASKED, 2), []]),
        "words": (STORED / "word2vec", {}, text, fastnn.Embedder.load(words.vectors).encode(TEXTS)),
        "elmo": (elmo, {}, text, fastnn.Embedder.load(elmo).encode(TEXTS)),
    }


pytestmark = pytest.mark.filterwarnings("ignore::fastnn.UnreadableTextWarning")


def test_every_task_gives_its_own_results_in_one_schema_that_parquet_stores(cases, tmp_path):
    for name, (model, options, columns, expected) in cases.items():
        predict = Predict(model, **options)
        rows = pa.table({key: [None, *texts] for key, texts in columns.items()})
        rows = rows.append_column("label", pa.array(range(len(rows))))
        whole = predict(rows)
        assert whole.select(rows.column_names) == rows and whole.num_columns == rows.num_columns + 1, name
        assert whole.columns[-1].to_pylist() == [None, *plain(expected)], name
        parts = [predict(rows[:0]), *(predict(rows[at : at + 1]) for at in range(len(rows)))]
        assert pa.concat_tables(parts) == whole, name
        parquet.write_table(whole, tmp_path / "results.parquet")
        assert parquet.read_table(tmp_path / "results.parquet").to_pylist() == whole.to_pylist(), name


@pytest.mark.parametrize("name", ["classifier-bert", "bert"])
def test_an_error_counts_the_rows_that_are_passed_over(name):
    predict = Predict(STORED / name, max_length=8, long_text="error")
    with pytest.raises(ValueError, match=r"^item 3: a text of"):
        predict(pa.table({"text": [None, "the cat", None, "the [MASK] " * 9]}))


def test_string_views_are_texts():
    predict = Predict(STORED / "tagger-bert")
    views, strings = (pa.table({"text": pa.array([*TEXTS, None], kind)}) for kind in (pa.string_view(), None))
    assert predict(views).to_pylist() == predict(strings).to_pylist()


@pytest.mark.parametrize("texts", [["a cat", None], [None], [], [float("nan")]], ids=str)
def test_numpy_and_pandas_batches_give_the_same_types(texts):
    predict, frame = Predict(STORED / "tagger-bert"), pytest.importorskip("pandas").DataFrame
    expected = predict(pa.table({"text": pa.array(texts, pa.string(), from_pandas=True)}))
    assert predict({"text": np.array(texts, object)}) == expected
    assert predict(frame({"text": texts}))["prediction"] == expected["prediction"]


def test_a_lone_column_needs_no_name_and_others_are_kept():
    predict = Predict(STORED / "embedder-bert", output_column="vector")
    assert predict({"item": np.array(["a cat"])}).column_names == ["item", "vector"]
    assert predict({"text": np.array(["a"]), "image": np.ones((1, 2, 3))})["image"].type.shape == (2, 3)


@pytest.mark.parametrize(
    ("model", "options", "columns", "message"),
    [
        ("tagger-bert", {}, {"body": ["a"], "id": [1]}, "no column 'text'; its columns are 'body', 'id'"),
        ("tagger-bert", {"text_column": "title"}, {"body": ["a"]}, "no column 'title'"),
        ("tagger-bert", {}, {"text": [1]}, "'text' holds int64, not text"),
        ("tagger-bert", {}, {"text": ["a"], "prediction": [1]}, "choose another output_column="),
        ("tagger-bert", {"top_k": 2}, {}, "top_k= does not apply to this Tagger"),
        ("tagger-bert", {"precison": "int8"}, {}, "unexpected argument 'precison'"),
        ("reranker", {"text_column": "text"}, {}, "reads 2, such as 'query', 'text'"),
        ("embedder-bert", {"document_prompt": "passage: "}, {}, "pass prompt="),
    ],
)
def test_mistakes_are_named(model, options, columns, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Predict(STORED / model, **options)(pa.table(columns))


def test_a_loaded_model_takes_no_load_options_and_other_objects_are_refused():
    with pytest.raises(TypeError, match="precision= does not apply to a model that is loaded"):
        Predict(fastnn.load(STORED / "reranker"), precision="int8")
    with pytest.raises(TypeError, match="not a dict"):
        Predict({})


def test_the_module_imports_neither_ray_nor_arrow():
    code = "import sys, fastnn.ray; assert not {'ray', 'pyarrow', 'tokenizers'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.fixture(scope="module")
def ray():
    with local_ray(cpus=3) as started:
        yield started


def test_on_ray_a_model_object_gives_the_same_results_on_the_threads_assigned(ray, cases, tmp_path):
    class Counting(Predict):
        def __call__(self, batch):
            table = super().__call__(batch)
            return table.append_column("threads", pa.array([fastnn.get_threads()] * len(table)))

    model, _, _, expected = cases["single"]
    rows = ray.data.from_arrow(pa.table({"id": range(5), "text": [*TEXTS, None]}))
    rows.map_batches(
        Counting,
        fn_constructor_args=(model,),
        batch_size=2,
        num_cpus=2,
        compute=ray.data.ActorPoolStrategy(size=1),
        runtime_env={"env_vars": {"OMP_NUM_THREADS": "7"}},
    ).write_parquet(tmp_path)
    found = parquet.read_table(tmp_path).sort_by("id")
    assert found["prediction"].to_pylist() == [*plain(expected), None]
    assert set(found["threads"].to_pylist()) == {2}


def test_on_ray_a_killed_worker_loses_and_repeats_no_row(ray, tmp_path):
    killed = tmp_path / "killed"

    class Doomed(Predict):
        def __call__(self, batch):
            table = super().__call__(batch)
            if 50 in batch["id"] and not killed.exists():
                killed.write_text(str(os.getpid()))
                os.kill(os.getpid(), signal.SIGKILL)
            return table.append_column("worker", pa.array([os.getpid()] * len(table)))

    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(WORDS.split(), rng.integers(40))) for _ in range(100)]
    rows = pa.table({"id": range(100), "text": texts})
    results = ray.data.from_arrow([rows[at : at + 20] for at in range(0, 100, 20)]).map_batches(
        Doomed,
        fn_constructor_args=(str(STORED / "embedder-bert"),),
        batch_size=5,
        compute=ray.data.ActorPoolStrategy(size=2),
    )
    found = sorted(results.take_all(), key=lambda row: row["id"])
    assert [row["text"] for row in found] == texts
    assert found[50]["worker"] != int(killed.read_text())
    assert np.array_equal(
        [row["embedding"] for row in found], fastnn.load(STORED / "embedder-bert").encode(texts)
    )


def test_that_ray_stays_on_loopback(ray):
    psutil, hosts = pytest.importorskip("psutil"), set()
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            hosts |= {end.ip for link in process.net_connections() for end in (link.laddr, link.raddr) if end}
    assert hosts and all(ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback for host in hosts)
