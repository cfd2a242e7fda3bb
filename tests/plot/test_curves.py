import pytest

import fastnn


def curves(axes):
    return {line.get_label(): line.get_xydata().tolist() for line in axes.lines}


def test_losses_and_rates_have_their_own_panels_and_the_kept_epoch_is_marked():
    epochs = [
        {"loss": 3 - at, "validation_loss": 4 - at, "f1/spam": 0.1, "accuracy": rate}
        for at, rate in enumerate([0.5, 0.9, 0.7])
    ]
    losses, rates = map(curves, fastnn.plot.history(epochs).axes)
    assert losses["loss"] == [[1, 3], [2, 2], [3, 1]]
    assert losses["validation_loss"] == [[1, 4], [2, 3], [3, 2]]
    assert rates == {"accuracy": [[1, 0.5], [2, 0.9], [3, 0.7]], "kept: epoch 2": [[2, 0], [2, 1]]}


def test_perplexity_stands_apart_and_is_better_when_lower():
    epochs = [{"loss": 1, "validation_loss": 1, "unknown_rate": 0.1, "perplexity": p} for p in (90, 50, 70)]
    figure = fastnn.plot.history(epochs)
    assert list(curves(figure.axes[2])) == ["perplexity", "kept: epoch 2"]


def test_without_validation_there_is_one_curve():
    model = fastnn.Word2Vec.train(["the cat sat"] * 50, epochs=2, seed=0)
    [axes] = fastnn.plot.history(model).axes
    assert curves(axes) == {"loss": [[at, epoch["loss"]] for at, epoch in enumerate(model.history, 1)]}


def test_a_model_without_a_history_is_refused(bert):
    with pytest.raises(ValueError, match="history is empty"):
        fastnn.plot.history(bert)
    with pytest.raises(TypeError, match="str has no history"):
        fastnn.plot.history("folder")


def test_the_labels_stay_inside_a_picture_that_is_made_smaller():
    picture = fastnn.plot.history([{"loss": 1000 / at, "accuracy": at / 9} for at in range(1, 9)])
    picture.set_size_inches(5, 2)
    left, bottom, right, top = picture.get_tightbbox().extents
    assert min(left, bottom, 5 - right, 2 - top) >= 0
