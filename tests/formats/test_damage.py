"""Whatever a file holds, it is read, or refused in one line that names it."""

import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastnn
from fastnn.encoders.words import vector_files, word_questions
from fastnn.formats import conll, squad, tables
from fastnn.formats.text_blocks import corpus_blocks
from fastnn.support.textio import corpus_files
from fastnn.text.sentences import read_documents
from tests.formats.damage import WRONG_VALUES, edited, edits, places, read_or_refused, replaced

STORED = Path(__file__).parents[1] / "stored" / "1"
SQUAD = {"context": "a b", "qas": [{"question": "q", "answers": [{"text": "b", "answer_start": 2}]}]}
SAMPLES = {
    "labels.csv": (tables.read_labelled, 'text,label\n"a, b",1\n今,0\n'),
    "lists.tsv": (tables.read_labelled, "Title\nid\ttext\tlabel\n1\ta\t[1, 2]\n2\tb\t[]\n"),
    "labels.jsonl": (tables.read_labelled, '{"text": "a", "label": ["x"]}\n{"text": "b", "label": []}\n'),
    "pairs.csv": (tables.read_pairs, "text1;text2;score\na;b;1,5\nc;d;2\n"),
    "pairs.json": (tables.read_pairs, '[["a", "b", 1], ["c", "d", 0.5]]'),
    "tags.conll": (conll.read_tagged, "-DOCSTART- O\n\n今 B-X\nb O\n\nc I-X\n"),
    "tags.conllu": (conll.read_tagged, "# a = b\n1\ta\ta\tX\tY\t_\t0\troot\t_\t_\n"),
    "tags.jsonl": (conll.read_tagged, '{"tokens": ["a"], "tags": ["O"]}\n[["b"], ["O"]]\n'),
    "squad.json": (squad.read_questions, json.dumps({"data": [{"paragraphs": [SQUAD]}]})),
    "analogies.txt": (word_questions.read_analogies, ": kin\na b c d\n今 f g h\n"),
    "words.csv": (word_questions.read_pairs, 'w1,w2,score\n"a",b,1\nc,今,2\n'),
    "corpus.txt": (
        lambda path, **options: b"".join(corpus_blocks(corpus_files(path), **options)),
        "a b\n今 c\n",
    ),
    "documents.txt": (
        lambda path, **options: list(read_documents(path, **options)),
        "Dr. A ran. 今。\n\nb\n",
    ),
    "vectors.txt": (vector_files.read_vectors, "2 2\na 1 2.5\n今 3 1e-3\n"),
    "vectors.bin": (vector_files.read_vectors, "2 1\na \0\0\1?\nb \0\0\0@\n"),
}
TEXT_FILES = [name for name in SAMPLES if not name.endswith(".bin")]


@pytest.mark.parametrize("name", SAMPLES)
@given(changes=edits)
def test_data_files_with_changed_bytes(tmp_path, name, changes):
    read, text = SAMPLES[name]
    (tmp_path / name).write_bytes(edited(text.encode(), changes))
    with read_or_refused(tmp_path / name):
        read(tmp_path / name)


WORDS = st.text("a1今.#'\"-", min_size=1, max_size=4)


@given(
    sentences=st.lists(st.lists(WORDS, min_size=1, max_size=3), min_size=1, max_size=3),
    gap=st.sampled_from([" ", "\t", "   ", " \t"]),
    end=st.sampled_from(["\n", " \n", "\t\r\n"]),
    blank=st.sampled_from(["\n", "\n\n", " \t\n"]),
)
def test_spacing_changes_no_tagged_sentence(tmp_path, sentences, gap, end, blank):
    text = blank.join("".join(f"{word}{gap}B-X{end}" for word in words) for words in sentences)
    (tmp_path / "a.conll").write_bytes(text.encode())
    assert conll.read_tagged(tmp_path / "a.conll") == [(words, ["B-X"] * len(words)) for words in sentences]


@given(
    words=st.lists(WORDS, min_size=1, max_size=5, unique=True),
    gap=st.sampled_from([" ", "\t", "   "]),
    end=st.sampled_from(["\n", " \n", "\r\n", "\r", "\n\n"]),
    header=st.booleans(),
)
def test_spacing_changes_no_vector(tmp_path, words, gap, end, header):
    rows = [[len(words), 2]] * header + [[word, row, -0.5] for row, word in enumerate(words)]
    (tmp_path / "a.vec").write_bytes("".join(gap.join(map(str, row)) + end for row in rows).encode())
    found, matrix = vector_files.read_vectors(tmp_path / "a.vec")
    assert (found, matrix.tolist()) == (words, [[row, -0.5] for row in range(len(words))])


@pytest.mark.parametrize("name", TEXT_FILES)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "gbk", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends_change_nothing(tmp_path, name, encoding, end):
    (read, text), path = SAMPLES[name], tmp_path / name
    path.write_bytes(text.encode())
    clean = repr(read(path))
    path.write_bytes(text.replace("\n", end).encode(encoding))
    assert repr(read(path, encoding=encoding)) == clean


@pytest.mark.parametrize("name", [name for name in TEXT_FILES if name != "vectors.txt"])
@pytest.mark.parametrize("encoding", ["gbk", "utf-16-le"])
def test_the_wrong_encoding_names_the_file_the_line_and_the_option(tmp_path, name, encoding):
    read, text = SAMPLES[name]
    (tmp_path / name).write_bytes(f"今天{text}".encode(encoding))
    with pytest.raises(ValueError, match=f"{name}, line 1: .*encoding="):
        read(tmp_path / name)


@pytest.mark.parametrize("name", ["labels.jsonl", "pairs.json", "tags.jsonl", "squad.json"])
def test_json_data_with_wrong_values(tmp_path, name):
    (read, text), path = SAMPLES[name], tmp_path / name
    value = json.loads(text.splitlines()[0])
    for place in places(value):
        for wrong in [*map(json.dumps, WRONG_VALUES), "[" * 700 + "]" * 700]:
            path.write_text(json.dumps(replaced(value, place, "@")).replace('"@"', wrong))
            with read_or_refused(path):
                read(path)


@pytest.fixture(params=sorted(path.name for path in STORED.iterdir()))
def model(request, tmp_path):
    return Path(shutil.copytree(STORED / request.param, tmp_path / "model"))


def load_with(model, path, content):
    whole = path.read_bytes()
    path.write_bytes(content)
    try:
        with read_or_refused(model):
            fastnn.load(model)
    finally:
        path.write_bytes(whole)


@settings(max_examples=20)
@given(data=st.data())
def test_saved_models_with_wrong_settings(model, data):
    path = data.draw(st.sampled_from(sorted(model.rglob("*.json"))))
    value = json.loads(path.read_bytes())
    place, wrong = data.draw(st.sampled_from(list(places(value)))), data.draw(st.sampled_from(WRONG_VALUES))
    load_with(model, path, json.dumps(replaced(value, place, wrong)).encode())


@settings(max_examples=20)
@given(data=st.data(), changes=edits)
def test_saved_models_with_changed_bytes(model, data, changes):
    path = data.draw(st.sampled_from(sorted(model.rglob("*.*"))))
    load_with(model, path, edited(path.read_bytes(), changes))


def test_a_saved_model_that_has_lost_a_file_of_settings_names_it(model):
    for name in json.loads((model / "fastnn.json").read_text())["files"]:
        if name.endswith(".json"):
            (model / name).rename(model / "aside")
            with pytest.raises(FileNotFoundError, match=Path(name).name):
                fastnn.load(model)
            (model / "aside").rename(model / name)


@pytest.mark.parametrize(
    "bug", [Exception, TypeError, ValueError, OverflowError, KeyError, FileNotFoundError]
)
@pytest.mark.parametrize(
    ("name", "place"),
    [
        ("classifier-bert", "fastnn.encoders.transformer.checkpoint.CheckpointReader.fill"),
        ("bert", "fastnn.text.subword_setup.configure"),
        ("bert", "fastnn.text.subword_setup.lowercases"),
        ("tagger-words", "fastnn.parameter.Parameter.adopt"),
        ("elmo-words", "fastnn.encoders.elmo.settings.Words.__post_init__"),
        ("word2vec", "fastnn.encoders.words.settings.check_count"),
    ],
)
def test_a_bug_of_ours_does_not_pass_for_damage(monkeypatch, name, place, bug):
    def fail(*_):
        raise bug("planted")

    monkeypatch.setattr(place, fail)
    with pytest.raises((AssertionError, bug), match="planted"), read_or_refused(STORED / name):
        fastnn.load(STORED / name)


def test_a_setting_of_several_lines_is_refused_in_one(tmp_path):
    model = shutil.copytree(STORED / "bert", tmp_path / "model")
    (model / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": "a\nb"}))
    with pytest.raises(ValueError, match="tokenizer_class a b"):
        fastnn.load(model)


def test_a_refused_setting_names_the_model_and_keeps_its_type(tmp_path):
    model = shutil.copytree(STORED / "word2vec", tmp_path / "model")
    manifest = json.loads((model / "fastnn.json").read_text())
    for wrong, kind in [(-1, ValueError), ("wide", TypeError)]:
        changed = replaced(manifest, ("settings", "training", "window"), wrong)
        (model / "fastnn.json").write_text(json.dumps(changed))
        with pytest.raises(kind, match=f"^cannot load {model}: window must be"):
            fastnn.load(model)


@pytest.mark.parametrize(
    ("task", "examples"),
    [
        ("Classifier", [("a", 0), ("b", 1)]),
        ("Tagger", [(["a", "b"], ["O", "B-X"])]),
        ("Answerer", [("a", "a cat", "cat")]),
        ("Embedder", [("a", "b"), ("c", "d")]),
        ("Reranker", [("a", "b", 1), ("a", "c", 0)]),
        ("Bert", ["A cat sat. The dog ran.", "The cat ran. A dog sat."]),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_a_fault_in_validation_data_is_not_blamed_on_the_training_data(task, examples):
    with pytest.raises(TypeError, match=f"^validation, item {len(examples)}:"):
        getattr(fastnn, task).train(examples, base=STORED / "bert", validation=[*examples, 5])


def test_nor_on_the_corpus_of_an_elmo():
    with pytest.raises(TypeError, match=r"^validation: item 1"):
        fastnn.Elmo.train(["a cat sat"] * 5, validation=["a cat", 5])
