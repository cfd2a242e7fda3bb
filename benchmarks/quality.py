"""Fine-tuning quality: one recipe in fastnn and in PyTorch, scored by the same code. Untimed."""

import json
import statistics
import sys
import tempfile
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from benchmarks import cache, inputs, machine, scores
from benchmarks.harness import print_table, print_target
from benchmarks.inputs import BERT_CHINESE, MINILM
from benchmarks.recipe import Recipe
from benchmarks.worker import Worker

LIBRARIES = {"fastnn": "fastnn-cpu", "PyTorch": "torch"}
TOLERANCE = 0.01


class Fastnn:
    """The counterpart of `peers.torch_quality`."""

    def __init__(self):
        import fastnn

        self.fastnn = fastnn

    def classify(self, train, texts, recipe, seed):
        model = self.fastnn.Classifier.train(train, **asdict(recipe), seed=seed)
        return [prediction.label for prediction in model.predict(texts)]

    def tag(self, train, sentences, recipe, seed):
        model = self.fastnn.Tagger.train(train, **asdict(recipe), seed=seed)
        return [model.tag(words) for words in sentences]

    def compare(self, train, pairs, recipe, seed):
        model = self.fastnn.Embedder.train(train, **asdict(recipe), seed=seed)
        return scores.cosines(*(model.encode(side) for side in zip(*pairs, strict=True)))

    def answer(self, train, test, arguments):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "train.json")
            path.write_text(json.dumps({"data": train}))
            model = self.fastnn.Answerer.train(path, **arguments, seed=0)
        answers = [model.answer(question.text, question.context) for question in test]
        return [answer.text if answer else "" for answer in answers]


def pytorch():
    from benchmarks.peers import torch_quality

    return torch_quality


def chinese_texts(name):
    return [(text.lower(), label) for text, label in inputs.labelled_texts(name)]


def chinese_characters(name):
    """Tagged sentences with each word's tag spread over its characters."""
    return [
        (
            [character.lower() for word in words for character in word],
            [
                tag.replace("B-", "I-") if position else tag
                for word, tag in zip(words, tags, strict=True)
                for position in range(len(word))
            ],
        )
        for words, tags in inputs.tagged_sentences(name)
    ]


def similar_pairs(name):
    return [((first, second), score) for first, second, score in inputs.scored_pairs(name)]


@dataclass(frozen=True)
class Case:
    """`task` names the method that trains and predicts; `read` gives a file's (input, answer) rows."""

    task: str
    read: Callable
    suffix: str
    recipe: Recipe
    seeds: int = 3
    examples: int | None = None
    # No choice is made on the dev split, so it joins the test split to lessen noise.
    held_out: tuple[str, ...] = ("dev", "test")


METRICS = {
    "classify": ("accuracy", scores.accuracy),
    "tag": ("entity F1", scores.entity_f1),
    "compare": ("Spearman", scores.spearman),
}
CASES = {
    "banking77": Case("classify", inputs.labelled_texts, "tsv", Recipe(MINILM, 2, 5e-4), held_out=("test",)),
    "sentence-polarity": Case("classify", inputs.labelled_texts, "tsv", Recipe(MINILM, 1, 1e-4)),
    "wnut17": Case("tag", inputs.tagged_sentences, "conll", Recipe(MINILM, 2, 4e-4)),
    "stsb-en-open": Case("compare", similar_pairs, "tsv", Recipe(MINILM, 1, 5e-5)),
    "kdconv-topic-zh": Case("classify", chinese_texts, "tsv", Recipe(BERT_CHINESE, 1, 5e-5), 1, 1600),
    "uner-zh": Case("tag", chinese_characters, "conll", Recipe(BERT_CHINESE, 1, 1e-4, 16), 1, 1600),
}


def measure(library, name, seed):
    case = CASES[name]
    train = inputs.shuffled(case.read(f"{name}/train.{case.suffix}"))[: case.examples]
    if case.task == "compare":
        train = [(*pair, score) for pair, score in train]
    test = [row for split in case.held_out for row in case.read(f"{name}/{split}.{case.suffix}")]
    items, expected = map(list, zip(*test, strict=True))
    with Worker(Fastnn if library == "fastnn" else pytorch) as worker:
        result = worker.call(train, items, case.recipe, seed, method=case.task)
    score = METRICS[case.task][1](expected, result.value)
    print(f"{name}, {library}, seed {seed}: {score:.4f} after {result.seconds:.0f} s", file=sys.stderr)
    return score


def seed_scores(library, name, options):
    """A score for each seed. A library that `--library` leaves out gives what it has in the cache."""
    case, found = CASES[name], []
    for seed in range(options.repeats or case.seeds):
        key = (library, machine.version(LIBRARIES[library]), name, case.recipe, case.examples, seed)
        if options.includes(library) and (options.fresh or cache.recall("quality", key) is None):
            cache.remember("quality", key, measure(library, name, seed))
        found.append(cache.recall("quality", key))
    return [] if None in found else found


def compare_libraries(names, options):
    rows, gaps = [], {}
    for name in names:
        case = CASES[name]
        results = {library: seed_scores(library, name, options) for library in LIBRARIES}
        means = {library: statistics.mean(each) for library, each in results.items() if each}
        row = {"data": name, "base": case.recipe.base, "metric": METRICS[case.task][0]}
        row["epochs, rate, batch"] = "{epochs}, {learning_rate:g}, {batch_size}".format(**asdict(case.recipe))
        for library, mean in means.items():
            row[library] = f"{mean:.4f} ({', '.join(f'{score:.3f}' for score in results[library])})"
        rows.append(row)
        if len(means) == len(LIBRARIES):
            gaps[name] = means["fastnn"] - means["PyTorch"]
    print_table("Fine-tuning quality: mean (each seed)", rows)
    for name, gap in gaps.items():
        print_target(
            f"{name}: fastnn is {100 * gap:+.2f} points from PyTorch", "-1 or above", gap >= -TOLERANCE
        )


def answerable(article):
    paragraphs = [
        paragraph | {"qas": [entry for entry in paragraph["qas"] if entry["answers"]]}
        for paragraph in article["paragraphs"]
    ]
    return article | {"paragraphs": [paragraph for paragraph in paragraphs if paragraph["qas"]]}


def learn_to_answer():
    """F1 on held-out articles after one step, which leaves the new head untuned, and after an epoch."""
    articles = [answerable(article) for article in inputs.articles("squad2/dev-part.json.gz")]
    train, test = articles[:-3], inputs.questions(articles[-3:])
    recipe = asdict(Recipe(MINILM, 1, 2e-4, 16))
    runs = {"one step": recipe | {"max_steps": 1, "learning_rate": 1e-9}, "one epoch": recipe}
    with Worker(Fastnn) as worker:
        answer = partial(worker.call, train, test, method="answer")
        f1 = {name: scores.answer_f1(test, answer(arguments).value) for name, arguments in runs.items()}
    title = f"Question answering from {MINILM}, on {len(test)} questions of held-out articles"
    print_table(title, [{"trained for": name, "F1": f"{value:.3f}"} for name, value in f1.items()])
    gain = f1["one epoch"] - f1["one step"]
    print_target(f"training moves F1 by {gain:+.3f}", "a rise", gain > 0)


def run(options):
    names = options.cases([*CASES, "squad2"])
    if compared := [name for name in names if name in CASES]:
        compare_libraries(compared, options)
    if "squad2" in names and options.includes("fastnn"):
        learn_to_answer()
