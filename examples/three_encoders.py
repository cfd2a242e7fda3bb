"""One tagging task on word2vec, ELMo and BERT: only `base=` changes.

The encoders are small, and pre-trained here on the words of the training sentences. Without files, it tags
the parts of speech of made-up sentences. Run: python examples/three_encoders.py [TRAIN.conllu TEST.conllu]
"""

import argparse
import random
import time

import fastnn
from fastnn.formats.conll import read_tagged

# Many of these words are both nouns and verbs, and only their place tells which.
WORDS = {
    "DET": "the a this every",
    "ADJ": "old light fast quiet round",
    "NOUN": "duck watch book train fish park light round",
    "VERB": "duck watch book train fish park light fast",
    "PRON": "we they you",
    "ADP": "near round behind",
}
PHRASES = ["PRON", "DET NOUN", "DET ADJ NOUN", "DET NOUN ADP DET NOUN"]


def made_up(count, seed):
    choose = random.Random(seed).choice
    patterns = [f"{choose(PHRASES)} VERB {choose(PHRASES[1:])}".split() for _ in range(count)]
    return [([choose(WORDS[tag].split()) for tag in tags], tags) for tags in patterns]


def encoders(texts, bert):
    yield "word2vec", fastnn.Word2Vec.train(texts, vector_size=64, min_count=2, seed=0).vectors
    yield "ELMo", fastnn.Elmo.train(texts, cell_size=128, projection_size=32, epochs=2)
    sizes = {"layers": 2, "hidden_size": 64, "heads": 2}
    yield "BERT", bert or fastnn.Bert.train(texts, **sizes, next_sentence=False, epochs=2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", help="tagged sentences to train on, then to test on")
    parser.add_argument("--bert", help="a published BERT in place of the small one: a hub name or a folder")
    arguments = parser.parse_args()
    if len(arguments.files) not in (0, 2):
        parser.error("give two files, or none")
    train, test = list(map(read_tagged, arguments.files)) or (made_up(600, 0), made_up(300, 1))
    test_words = sum(len(words) for words, _ in test)

    print("encoder   accuracy  training (s)  words/s")
    for name, base in encoders([" ".join(words) for words, _ in train], arguments.bert):
        started = time.perf_counter()
        tagger = fastnn.Tagger.train(train, base=base)
        trained = time.perf_counter()
        accuracy = tagger.evaluate(test)["accuracy"]
        speed = test_words / (time.perf_counter() - trained)
        print(f"{name:8}  {accuracy:8.3f}  {trained - started:12.1f}  {speed:7,.0f}")


if __name__ == "__main__":
    main()
