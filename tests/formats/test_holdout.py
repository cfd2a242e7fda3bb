from collections import Counter

import pytest

from fastnn.formats.conll import read_tagged
from fastnn.formats.holdout import split_validation
from fastnn.formats.squad import read_questions
from fastnn.formats.tables import read_labelled, read_pairs


def split(examples, share=0.2, seed=0):
    return split_validation(examples, share, seed, read_labelled)


def test_classes_keep_their_proportions_and_stay_in_training():
    rows = [(f"text {at}", "rare" if at == 0 else "few" if at < 21 else "many") for at in range(101)]
    train, held = split(read_labelled(rows))
    assert Counter(held.labels) == {"few": 4, "many": 16}
    both = [row for part in (train, held) for row in zip(part.texts, part.labels, strict=True)]
    assert sorted(both) == sorted(rows)
    assert held == split(read_labelled(rows))[1] != split(read_labelled(rows), seed=1)[1]


def test_a_query_or_a_context_stays_on_one_side():
    train, held = split(read_pairs([(f"query {at // 3}", f"text {at}", at) for at in range(30)]))
    assert len(held) == 6 and not {query for query, _ in train.texts} & {query for query, _ in held.texts}
    assert [f"text {score:g}" for score in held.scores] == [text for _, text in held.texts]
    train, held = split(read_questions([(f"{at}?", f"tea {at // 2}", "tea") for at in range(20)]))
    assert len(held) == 4 and not {row.context for row in train} & {row.context for row in held}


def test_sentences_are_split_whole():
    sentences = read_tagged([([f"w{at}", "x"], ["A", "B"]) for at in range(10)])
    train, held = split(sentences, 0.01)
    assert len(held) == 1 and sorted([*train, *held]) == list(sentences) and held[0].tags == ["A", "B"]


def test_other_values_of_validation():
    rows = read_labelled([("a", 0), ("b", 1)])
    assert split(rows, None) == (rows, None)
    assert split(rows, [("c", 1)])[1].texts == ["c"]
    for share, message in [(0, "above 0"), (10, "below 1"), (True, "below 1"), (0.5, "nothing to hold out")]:
        with pytest.raises(ValueError, match=message):
            split(rows, share)
