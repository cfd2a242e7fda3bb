import json

import numpy as np
import pytest

import fastnn
from fastnn.tasks import embedder_scores
from tests.tasks.samples import ANSWERER, CLASSIFIER, EMBEDDER, TAGGER, reviews, sentences, tagged, weights
from tests.tiny import tiny_bert


def pairs(words, tags):
    return words.split(), tags.split()


PEOPLE = [pairs("Ann saw Oslo", "B-PER O B-LOC"), pairs("in Oslo lives Ann", "O B-LOC O B-PER")]


@pytest.fixture(scope="module")
def tagger():
    return fastnn.Tagger.train(PEOPLE * 8, max_steps=60)


@pytest.fixture(scope="module")
def classifier():
    return fastnn.Classifier.train(reviews(), max_steps=100)


def test_a_share_is_held_out_by_the_seed(task, checkpoint):
    first, again, whole = (task.train(checkpoint, epochs=1, validation=v) for v in (0.25, 0.25, None))
    assert "validation_loss" in first.history[0]
    assert first.history == again.history
    assert weights(first) == weights(again) != weights(whole)
    with pytest.raises(ValueError, match="above 0 and below 1"):
        task.train(checkpoint, validation=10)


def test_a_share_takes_no_tag_away_from_training():
    rare = [pairs("Ann", f"B-TYPE{number}") for number in range(8)]
    model = fastnn.Tagger.train(PEOPLE * 8 + rare, validation=0.5, max_steps=1)
    assert len(model.labels) == 11


@pytest.mark.parametrize("documents", [1, 30])
@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("Bert", {"layers": 1, "hidden_size": 16, "heads": 1, "next_sentence": False}),
        ("Elmo", {"layers": 1, "cell_size": 8, "projection_size": 8, "embeddings": "words"}),
    ],
)
def test_pretraining_holds_out_a_share(family, options, documents, tmp_path):
    lines = sentences(60)
    path = tmp_path / "corpus.txt"
    path.write_text("\n\n".join("\n".join(lines[at::documents]) for at in range(documents)))
    model = getattr(fastnn, family).train(path, validation=0.2, max_steps=2, **options)
    assert model.history[-1]["validation_loss"] > 0


def test_each_entity_type_is_scored_and_f1_stays_last(tagger):
    scores = tagger.evaluate([PEOPLE[0], pairs("Ann saw Oslo", "B-PER O B-PER")])
    assert (scores["precision/LOC"], scores["recall/LOC"], scores["precision/PER"]) == (0.5, 1, 1)
    assert (scores["recall/PER"], scores["f1/PER"]) == pytest.approx((2 / 3, 0.8))
    assert list(scores.items())[-1] == ("f1", 0.75)


@pytest.mark.parametrize("tags", ["B-per O B-Loc", "PER O LOC", "per-B O loc-B", "S-PER O S-LOC"])
def test_other_spellings_of_the_types_are_matched(tagger, tags):
    assert tagger.evaluate([pairs("Ann saw Oslo", tags)]) == tagger.evaluate(PEOPLE[:1])


def test_other_types_are_named(tagger):
    with pytest.raises(ValueError, match="the data's tags are 'B-person', 'B-place'"):
        tagger.evaluate([pairs("Ann saw Oslo", "B-person O B-place")])
    with pytest.warns(UserWarning, match="lacks the entity types 'place'"):
        assert tagger.evaluate([pairs("Ann saw Oslo", "B-PER O B-place")])["f1"] == 0.5


def test_a_model_of_bare_tags_is_scored_on_prefixed_ones(tmp_path):
    config = {"id2label": dict(enumerate(["O", "LOC", "PER"]))}
    model = fastnn.Tagger.load(tiny_bert(tmp_path, heads={"token": 3}, config=config))
    words = " ".join(sentences(8)).split()
    tags = [tag if tag == "O" else f"B-{tag.lower()}" for tag in model.tag(words)]
    assert set(tags) != {"O"}
    assert model.evaluate([(words, tags)]) == {"accuracy": 1}


def test_a_missing_label_is_no_class(classifier):
    for marker in ("-1", "n/a"):
        with pytest.raises(ValueError, match="looks like a missing value"):
            classifier.evaluate([("good", "pos"), ("bad", marker)])
    assert classifier.evaluate([("good", "Pos"), ("good", "pos"), ("bad", "NEG")])["accuracy"] == 1


def test_an_answerer_that_always_answers_says_so(tmp_path):
    model = fastnn.Answerer.load(ANSWERER.checkpoint(tmp_path))
    with pytest.warns(UserWarning, match=r"without an answer \(1 of 1\)"):
        assert model.evaluate([("in", "park mat", None)])["f1"] == 0


def test_a_classifiers_mistakes_come_surest_first(tmp_path):
    model, rows = fastnn.Classifier.load(CLASSIFIER.checkpoint(tmp_path)), reviews()
    found = model.predict([text for text, _ in rows])
    wrong = [
        fastnn.Mistake(*row, *best) for row, best in zip(rows, found, strict=True) if row[1] != best.label
    ]
    assert len(wrong) > 2
    assert model.mistakes(rows) == sorted(wrong, key=lambda mistake: -mistake.score)


def test_mistakes_of_several_labels_and_of_numbers():
    rows = [{"text": text, "a": int(label == "pos"), "b": int(label == "neg")} for text, label in reviews()]
    model = fastnn.Classifier.train(rows, label_column=["a", "b"], validation=0.2, max_steps=100)
    [mistake] = model.mistakes([("good", ["a"]), ("good", ["a", "b"])])
    assert mistake == ("good", ["a", "b"], ["a"], pytest.approx(1 - model.probabilities("good")[1]))
    model = fastnn.Classifier.train(rows, label_column="a", problem="regression", max_steps=100)
    worst, _ = model.mistakes([("bad", 0), ("good", 9)])
    assert worst == ("good", 9, model.predict("good"), 9 - model.predict("good"))


def test_a_taggers_mistakes_are_its_wrong_sentences(tagger):
    [mistake] = tagger.mistakes([*PEOPLE, pairs("Ann saw Oslo", "B-PER O O")])
    surest = tagger.predict("Ann saw Oslo")[1].score
    assert mistake == ("Ann saw Oslo", ["B-PER", "O", "O"], ["B-PER", "O", "B-LOC"], surest)


def test_a_beir_folder_is_searched_whole_and_by_its_grades(tmp_path, monkeypatch):
    monkeypatch.setattr(embedder_scores, "_ROWS_AT_ONCE", 1)
    monkeypatch.setattr("fastnn.inference.inputs._CHUNK_CHARACTERS", 200)
    model = fastnn.Embedder.load(EMBEDDER.checkpoint(tmp_path / "model"))
    documents = sorted(set(sentences(30)))
    order = [hit.index for hit in model.search("the cat", model.encode_document(documents), None)]
    for name, texts in (("corpus", documents), ("queries", ["the cat"])):
        lines = (json.dumps({"_id": f"n{at}", "text": text}) for at, text in enumerate(texts))
        (tmp_path / f"{name}.jsonl").write_text("\n".join(lines))
    grades = "".join(f"n0\tn{order[rank]}\t{grade}\n" for rank, grade in [(0, 0), (2, 1), (20, 2)])
    (tmp_path / "qrels").mkdir()
    (tmp_path / "qrels" / "test.tsv").write_text("query-id\tcorpus-id\tscore\n" + grades)
    scores = model.evaluate(tmp_path)
    assert scores == pytest.approx({"recall": 0.5, "mrr": 1 / 3, "ndcg": 0.5 / (2 + 1 / np.log2(3))})
    assert list(scores)[-1] == "ndcg"


@pytest.mark.parametrize("base", [None, "bert", "roberta"])
@pytest.mark.parametrize(
    ("words", "tags", "text"),
    [
        ("the cat do n't sat-on paris .", "D N V R V N P", "the cat don't  sat-on paris."),
        ("我 在 北京", "R V N", "我在北京"),
        ("我 在 c a t 1 2", "R V N N N D D", "我在cat12"),
    ],
)
def test_predict_gives_the_words_of_the_training_data(base, words, tags, text, tmp_path):
    if base == "roberta" and not text.isascii():
        pytest.skip("the tiny RoBERTa reads no Chinese")
    base = base and TAGGER.checkpoint(tmp_path / "base", base)
    fastnn.Tagger.train([pairs(words, tags)] * 4, base=base, max_steps=2).save(tmp_path / "model")
    model = fastnn.load(tmp_path / "model")
    found = [(entity.text, entity.label) for entity in model.predict(text)]
    assert found == list(zip(words.split(), model.tag(words.split()), strict=True))
    assert model.predict(["", " "]) == [[], []]


def test_entities_of_a_very_long_text_keep_their_places(tmp_path):
    model = TAGGER.train(TAGGER.checkpoint(tmp_path), tagged(), epochs=10)
    text = "the  film, in paris. " * 2000
    assert [entity.start for entity in model.predict(text) if entity.text == "paris"][-1] == len(text) - 7
