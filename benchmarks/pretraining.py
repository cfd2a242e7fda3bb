"""Whether pre-training on Wikipedia articles learns, with each kind of positions. Untimed."""

import tempfile
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

import fastnn
from benchmarks import inputs
from benchmarks.harness import print_table, print_target

RECIPE = {"layers": 2, "hidden_size": 128, "heads": 2, "vocab_size": 4000, "max_length": 64}
EPOCHS = 10
HELD_OUT = 24
MARGIN = 0.5


def unigram_entropy(bert, texts):
    """In nats: the least loss on these texts for a model that ignores context."""
    with tempfile.TemporaryDirectory() as folder:
        bert.save(Path(folder, "model"))
        tokenizer = Tokenizer.from_file(str(Path(folder, "model", "tokenizer.json")))
    tokenizer.no_truncation()
    tokenizer.no_padding()
    ids = [token for each in tokenizer.encode_batch(texts, add_special_tokens=False) for token in each.ids]
    shares = np.unique(ids, return_counts=True)[1] / len(ids)
    return -(shares * np.log(shares)).sum()


def run(options):
    documents = inputs.shuffled(["\n".join(sentences) for sentences in inputs.documents()])
    held_out, train = documents[:HELD_OUT], documents[HELD_OUT:]
    rows, margins = [], {}
    for positions in options.cases(["learned", "sinusoidal"]):
        bert = fastnn.Bert.train(train, **RECIPE, positions=positions, epochs=options.scaled(EPOCHS))
        found, entropy = bert.evaluate(held_out), unigram_entropy(bert, held_out)
        figures = {
            "masked-word loss": found["mlm_loss"],
            "unigram entropy": entropy,
            "masked-word accuracy": found["mlm_accuracy"],
            "next-sentence accuracy": found["nsp_accuracy"],
        }
        rows.append({"positions": positions} | {name: f"{value:.3f}" for name, value in figures.items()})
        margins[positions] = entropy - found["mlm_loss"]
    shape = "{layers} layers of width {hidden_size}".format(**RECIPE)
    print_table(
        f"Pre-training {shape} for {options.scaled(EPOCHS)} epochs: {HELD_OUT} held-out articles", rows
    )
    for positions, margin in margins.items():
        print_target(
            f"{positions}: the loss is {margin:.2f} nats below the entropy", MARGIN, margin >= MARGIN
        )
