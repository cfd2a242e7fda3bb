from collections import Counter
from itertools import pairwise

import pytest

import fastnn


def cells(figure):
    """The count that is written for each (true, predicted) pair of names."""
    axes = figure.axes[0]
    rows, columns = ([t.get_text() for t in a.get_ticklabels()] for a in (axes.yaxis, axes.xaxis))
    places = {text.get_position(): int(text.get_text()) for text in axes.texts}
    return {(rows[y], columns[x]): count for (x, y), count in places.items()}


def test_a_classifier_is_counted_by_text_and_coloured_by_row():
    model = fastnn.Classifier.train([("cat", "pet"), ("paris", "city")] * 8)
    data = [("cat", "PET")] * 3 + [("paris", "pet"), ("paris", "city"), ("cat", "tiger")]
    with pytest.warns(UserWarning, match="tiger"):
        figure = fastnn.plot.confusion(model, data)
    assert cells(figure) == {("pet", "pet"): 3, ("pet", "city"): 1, ("city", "city"): 1, ("tiger", "pet"): 1}
    assert figure.axes[0].images[0].get_array().tolist() == [[1, 0, 0], [0.25, 0.75, 0], [0, 1, 0]]
    assert figure.axes[0].get_title() == "accuracy 66.7% on 6 texts"


def test_a_tagger_is_counted_by_word_in_bio():
    words = ["in", "new", "york", "or", "paris"]
    model = fastnn.Tagger.train([(words, ["O", "B-LOC", "I-LOC", "O", "B-LOC"])] * 8)
    figure = fastnn.plot.confusion(model, [(words, ["O", "B-LOC", "E-LOC", "S-LOC", "O"])])
    assert cells(figure) == Counter(zip(["O", "B-LOC", "I-LOC", "B-LOC", "O"], model.tag(words), strict=True))
    with pytest.raises(ValueError, match="NOUN"):
        fastnn.plot.confusion(model, [(["in", "paris"], ["ADP", "NOUN"])])


def test_of_very_many_labels_the_most_mistaken_are_shown_legibly():
    labels = [f"the_label_{number:03}" for number in range(120)]
    figure = fastnn.plot.confusion_matrix._draw(labels, labels, [*labels[:-1], labels[-2]], "texts")
    assert cells(figure)[labels[-1], labels[-2]] == 1
    axes = figure.axes[0]
    assert "100 of 120" in axes.get_title()
    figure.draw_without_rendering()
    for axis in (axes.xaxis, axes.yaxis):
        boxes = [text.get_window_extent() for text in axis.get_ticklabels()]
        assert len(boxes) == 100 and not any(a.overlaps(b) for a, b in pairwise(boxes))
        assert all(figure.bbox.contains(*box.min) for box in boxes)


def test_other_models_are_refused(bert):
    with pytest.raises(TypeError, match="not a Bert"):
        fastnn.plot.confusion(bert, [])
    rows = [("cat", ["pet"]), ("paris", ["city", "big"])]
    with pytest.raises(ValueError, match="one of several"):
        fastnn.plot.confusion(fastnn.Classifier.train(rows, epochs=1), rows)
