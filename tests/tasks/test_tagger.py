import pytest

from fastnn import Tagger
from fastnn.text.tags import to_bio
from tests.tasks.samples import QUICK, TAGGER, labels_config, sentences, tagged
from tests.tiny import tiny_bert

CHINESE = [
    (["我", "住", "在", "北京", "。"], ["O", "O", "O", "S-LOC", "O"]),
    (["上海", "好", "。"], ["S-LOC", "O", "O"]),
    (["你", "在", "上海", "住"], ["O", "O", "S-LOC", "O"]),
]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    base = tiny_bert(tmp_path_factory.mktemp("base"))
    extra = [(["i", "live", "in", "berlin", "."] * 4, ["O", "O", "O", "B-LOC", "O"] * 4)]
    return Tagger.train(tagged() + (CHINESE + extra) * 8, base=base, epochs=12, max_length=22, **QUICK)


def test_every_entity_of_a_long_text_is_found_once(model):
    text = "I live in Berlin. " * 300
    found = [(entity.label, entity.start, entity.end, entity.text) for entity in model.predict(text)]
    assert found == [("LOC", 18 * at + 10, 18 * at + 16, "Berlin") for at in range(300)]


def test_chinese_is_tagged_by_character(model):
    (entity,) = model.predict("\t 我住在北京。")
    assert entity[:4] == ("LOC", 5, 7, "北京")
    assert 0.5 < entity.score <= 1
    assert model.tag(["我", "住", "在", "北京", "。"]) == ["O", "O", "O", "B-LOC", "O"]
    assert model.tag(list("我住在北京。")) == ["O", "O", "O", "B-LOC", "I-LOC", "O"]


@pytest.mark.parametrize("seed", range(4))
def test_entities_are_whole_words_and_tags_valid(seed, tmp_path):
    labels = ["O", "B-X", "I-X", "E-X", "S-X"]
    model = Tagger.load(tiny_bert(tmp_path, heads={"token": 5}, config=labels_config(labels), seed=seed))
    text = " ".join(f"{sentence} Zbigniewski" for sentence in sentences(30))
    entities = model.predict(text)
    assert entities
    for entity in entities:
        assert text[entity.start : entity.end] == entity.text
        assert f" {text} "[entity.start] == f" {text} "[entity.end + 1] == " "
    tags = model.tag(text.split())
    assert tags == to_bio(tags)
    assert tags.count("B-X") == len(entities)


def test_tag_gives_one_tag_for_each_item(model):
    assert len(model.tag(["", "new york", " ", "\u200b", "a.b", "z" * 500, *["a"] * 100])) == 106
    assert model.tag([]) == []
    assert Tagger.load(model, long_text="truncate").tag(["a"] * 40 + ["paris"]) == ["O"] * 41
    with pytest.raises(TypeError, match="list of words"):
        model.tag("in paris")


def test_evaluate_takes_any_scheme_but_not_other_kinds_of_tags(model):
    assert set(model.evaluate(CHINESE).values()) == {1}
    with pytest.raises(ValueError, match="tag_column="):
        model.evaluate([(["a", "cat"], ["DET", "NOUN"])])


@pytest.mark.parametrize("loss", ["cross-entropy", "max-margin"])
def test_plain_tags(loss, tmp_path):
    path = tmp_path / "train.conll"
    path.write_text("the DET\ncat NOUN\nsat VERB\n\na DET\ndog NOUN\n\n" * 16)
    model = Tagger.train(path, base=tiny_bert(tmp_path / "base"), loss=loss, epochs=10, **QUICK)
    assert model.evaluate(path) == {"accuracy": 1}
    assert [entity[:4] for entity in model.predict("a dog")] == [("DET", 0, 1, "a"), ("NOUN", 2, 5, "dog")]


def test_class_weights_count(tmp_path):
    data = [(["a"], ["X"])] * 3 + [(["a"], ["Y"])]
    options = {"base": tiny_bert(tmp_path), "epochs": 40, **QUICK}
    assert Tagger.train(data, **options).tag(["a"]) == ["X"]
    assert Tagger.train(data, class_weight={"Y": 20}, **options).tag(["a"]) == ["Y"]


def test_window_options_are_not_for_bert(tmp_path):
    with pytest.raises(ValueError, match="window_size= is for the window network"):
        TAGGER.train(tiny_bert(tmp_path), window_size=3)


def test_a_handle_outside_entities_teaches_nothing_about_the_name_in_it(tmp_path):
    rows = [(["@paris", "is", "good"], ["O", "O", "O"])] * 12 + [
        (["@", "paris", "is", "good"], ["O", "B-LOC", "O", "O"])
    ] * 4
    tagger = Tagger.train(rows, base=tiny_bert(tmp_path), epochs=40, learning_rate=3e-3)
    assert [tagger.tag(words) for words, _ in (rows[0], rows[-1])] == [rows[0][1], rows[-1][1]]


@pytest.mark.parametrize(("tags", "share"), [(("O", "B-X"), 0.25), (("A", "B"), 0.5)])
def test_balancing_raises_the_odds_of_entities_by_the_root_of_their_rarity(tags, share):
    data = [(["a"], [tags[0]])] * 45 + [(["a"], [tags[1]])] * 5
    options = {"batch_size": 50, "epochs": 150, "learning_rate": 3e-3, "dropout": False}
    model = Tagger.train(data, class_weight="balanced", **options)
    [(_, [score])] = model._tag_words([["a"]])
    assert score == pytest.approx(1 - share, abs=0.03)
