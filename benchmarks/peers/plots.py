"""fastnn's four pictures, as users draw them with matplotlib and the usual libraries."""

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure


def _figure(width, height, layout=None):
    """One call of `tight_layout` is quicker than a layout engine, but cannot place a shared colour bar."""
    figure = Figure((width, height), layout=layout)
    FigureCanvasAgg(figure)
    return figure


def history(_model):
    def draw(epochs):
        figure = _figure(10, 4)
        panels = {"loss": ["loss", "validation_loss"], "validation score": ["accuracy", "macro_f1"]}
        for axes, (title, names) in zip(figure.subplots(1, 2), panels.items(), strict=True):
            for name in names:
                axes.plot(range(1, len(epochs) + 1), [epoch[name] for epoch in epochs], "o-", label=name)
            axes.axvline(np.argmax([epoch["macro_f1"] for epoch in epochs]) + 1, linestyle="--", label="kept")
            axes.set(xlabel="epoch", ylabel=title)
            axes.grid()
            axes.legend()
        figure.tight_layout()
        return figure

    return draw


def words(path):
    """textalloc keeps the labels apart."""
    import textalloc
    from gensim.models import KeyedVectors
    from sklearn.decomposition import PCA

    vectors = KeyedVectors.load_word2vec_format(path, binary=True)

    def draw(shown):
        x, y = PCA(2).fit_transform([vectors.get_vector(word, norm=True) for word in shown]).T
        side = max(6.0, 0.9 * len(shown) ** 0.5)
        axes = _figure(1.3 * side, side).add_subplot(xticks=[], yticks=[], xlabel="first", ylabel="second")
        axes.scatter(x, y)
        axes.figure.tight_layout()
        textalloc.allocate(axes, x, y, shown, x_scatter=x, y_scatter=y)
        return axes.figure

    return draw


def attention(model):
    import torch
    from transformers import AutoModel, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(model)
    network = AutoModel.from_pretrained(model, attn_implementation="eager")

    @torch.inference_mode()
    def draw(texts):
        encoded = tokenizer(texts[0], return_tensors="pt")
        heads, tokens = network(**encoded, output_attentions=True).attentions[-1][0], encoded.tokens()
        figure = _figure(12.5, 9.5, "constrained")
        grid = figure.subplots(len(heads) // 4, 4, sharex=True, sharey=True)
        for number, (axes, weights) in enumerate(zip(grid.flat, heads, strict=True)):
            image = axes.imshow(weights, cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
            axes.set_title(f"head {number}")
            axes.set_xticks(range(len(tokens)), tokens, rotation=90)
            axes.set_yticks(range(len(tokens)), tokens)
        figure.colorbar(image, ax=grid)
        return figure

    return draw


def confusion(model):
    from sklearn.metrics import ConfusionMatrixDisplay

    from benchmarks.peers.pipelines import classification

    predict = classification(model)

    def draw(rows):
        texts, labels = map(list, zip(*rows, strict=True))
        axes = _figure(6.5, 5.5, "constrained").add_subplot()
        return ConfusionMatrixDisplay.from_predictions(labels, predict(texts, 32), ax=axes).figure_

    return draw
