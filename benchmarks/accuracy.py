"""What integer products cost in accuracy, and a published model's score. Untimed."""

import numpy as np

from benchmarks import inputs, scores
from benchmarks.harness import print_table, print_target, race, start
from benchmarks.worker import Worker, deferred

SQUAD_F1 = 0.81


def mixed_texts(options):
    """Film reviews, bank customers' questions, and Wikipedia's sentences and paragraphs: 1,000 in all."""
    questions = inputs.shuffled([text for text, _ in inputs.labelled_texts("banking77/test.tsv")])
    wikipedia = inputs.shuffled([sentence for document in inputs.documents() for sentence in document])
    shares = [(inputs.sentences(), 300), (questions, 300), (wikipedia, 300), (inputs.paragraphs(), 100)]
    return [text for texts, count in shares for text in texts[: options.scaled(count)]]


def embed(model, precision, texts):
    with Worker(deferred("ours:embedding", model, precision)) as worker:
        return worker.call(texts).value


def compare_precisions(model, texts):
    expected = embed(model, "float32", texts)
    found = {}
    for precision in ("int16", "int8"):
        cosines = scores.cosines(embed(model, precision, texts), expected)
        found[precision] = {
            "mean": cosines.mean(),
            "1st percentile": np.percentile(cosines, 1),
            "worst": cosines.min(),
        }
    rows = [{"precision": name} | {k: f"{v:.7f}" for k, v in each.items()} for name, each in found.items()]
    print_table(f"Cosine to float32 with {model}, on {len(texts):,} texts", rows)
    targets = {"int16": {"mean": 0.999998, "worst": 0.9999}, "int8": {"mean": 0.999, "1st percentile": 0.995}}
    for precision, floors in targets.items():
        for figure, floor in floors.items():
            value = found[precision][figure]
            print_target(f"{precision}, {figure}: {value:.7f}", floor, value >= floor)


def score_answers(options):
    questions = inputs.questions(inputs.articles("xquad-en/xquad.en.json"))
    questions = questions[: options.scaled(len(questions))]
    with start({"fastnn": deferred("ours:answering", inputs.SQUAD_MODEL)}, options) as workers:
        results = race(workers, [(each.text, each.context) for each in questions], repeats=1, warm_up=False)
    for name, result in results.items():
        f1 = scores.answer_f1(questions, result.value)
        title = f"{inputs.SQUAD_MODEL} on {len(questions):,} questions of XQuAD"
        print_table(title, [{"library": name, "F1": f"{f1:.4f}"}])
        print_target(f"F1 is {f1:.4f}", SQUAD_F1, f1 >= SQUAD_F1)


def run(options):
    cases = options.cases(["precision", "xquad-en"])
    if "precision" in cases:
        for model in options.model or [inputs.MINILM, inputs.BERT_BASE]:
            compare_precisions(model, mixed_texts(options))
    if "xquad-en" in cases:
        score_answers(options)
