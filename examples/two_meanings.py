"""One word with two meanings: word2vec gives "bank" one vector, and ELMo one for each sentence.

Both learn from the same made-up sentences. Run: python examples/two_meanings.py
"""

import itertools

import numpy as np

import fastnn

TOPICS = [
    (
        "clerk cashier lender customer",
        "paid lent saved owed",
        "money cash coins interest",
        "bank office counter",
    ),
    ("otter heron angler duck", "caught chased watched ate", "fish frogs eels reeds", "bank river shore"),
]
SENTENCES = [
    "the clerk near the bank saved money",
    "the lender near the bank owed cash",
    "the otter near the bank caught fish",
    "the heron near the bank watched frogs",
]


def corpus():
    for topic in TOPICS:
        for who, did, what, where in itertools.product(*map(str.split, topic)):
            yield f"the {who} near the {where} {did} {what}"


def print_cosines(title, vectors):
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    print(f'\n{title}: cosines between the vectors of "bank"')
    for sentence, row in zip(SENTENCES, unit @ unit.T, strict=True):
        print(*(f"{cosine:5.2f}" for cosine in row), "", sentence)


def main():
    words = fastnn.Word2Vec.train(corpus(), vector_size=16, epochs=30, sample=0, seed=0).vectors
    print_cosines("word2vec", np.array([words["bank"] for _ in SENTENCES]))

    elmo = fastnn.Elmo.train(corpus(), embeddings="words", cell_size=64, projection_size=16, epochs=30)
    states = elmo.hidden_states(SENTENCES)
    top = [layers[-1, text.split().index("bank")] for text, layers in zip(SENTENCES, states, strict=True)]
    print_cosines("ELMo's top layer", np.array(top))


if __name__ == "__main__":
    main()
