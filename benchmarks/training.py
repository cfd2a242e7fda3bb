"""Training speed against PyTorch: fine-tuning a classifier, and pre-training a small BERT."""

import gc
import time
from dataclasses import replace
from functools import partial
from unittest import mock

from benchmarks import inputs, machine
from benchmarks.harness import interleave, print_speedup, print_table, print_target, start
from benchmarks.worker import deferred

BATCH_SIZE = 32
SHAPE = {"layers": 4, "hidden_size": 256, "heads": 4, "vocab_size": 8000, "max_length": 128}
FINE_TUNING = {
    "minilm": (inputs.MINILM, 10),
    "bert-base": (inputs.BERT_BASE, 4),
}  # The base, and steps a round.
PRE_TRAINING_STEPS = 6
USUAL, BEST = "PyTorch as usually run", "PyTorch at its best"
MEMORY_LIMIT = 3000


def ours(model, data, steps, arguments):
    """Returns a function that gives the seconds for `steps` warm steps of a call to `train`.

    The call runs for twice as many, and the clock is read as each of its updates ends.
    """
    import fastnn

    update, ends = fastnn.optim.AdamW.step, []

    def timed_update(*update_arguments):
        update(*update_arguments)
        ends.append(time.perf_counter())

    def seconds():
        gc.collect()
        train = getattr(fastnn, model).train
        with mock.patch.object(fastnn.optim.AdamW, "step", timed_update):
            train(data, max_steps=2 * steps, batch_size=BATCH_SIZE, progress=False, **arguments)
        return ends[-1] - ends[-1 - steps]

    return seconds


def compete(builds, title, unit, amount, options):
    def own_timing(worker):
        measurement = worker.call()
        return replace(measurement, seconds=measurement.value)

    with start(builds, options) as workers:
        results = interleave(
            {name: partial(own_timing, each) for name, each in workers.items()}, options.repeats or 3
        )
    rows = [
        {"library": name, unit: f"{amount / result.seconds:,.1f}", "peak MB": f"{result.peak_megabytes:,.0f}"}
        for name, result in results.items()
    ]
    print_table(title, rows)
    return results


def typical_rows(base, steps):
    """Whole batches of the length-sorted data, evenly spaced: sorted again, they need next to no padding."""
    rows = inputs.labelled_texts("sentence-polarity/train.tsv")
    lengths = dict(zip(rows, inputs.token_counts(base, [text for text, _ in rows]), strict=True))
    batches = inputs.chunks(sorted(rows, key=lengths.get), BATCH_SIZE)
    return [row for step in range(steps) for row in batches[int((step + 0.5) * (len(batches) - 1) / steps)]]


def fine_tune(base, steps, options):
    rows, bf16 = typical_rows(base, steps), machine.has_bf16(options.isa)
    peer = partial(deferred, "peers.torch_speed:fine_tuning", base, rows, BATCH_SIZE)
    builds = {
        "fastnn": partial(ours, "Classifier", rows, steps, {"base": base}),
        USUAL: peer(grouped=False, bf16=False),
        BEST: peer(grouped=True, bf16=bf16),
    }
    title = f"Fine-tuning {base} on film reviews, batch {BATCH_SIZE}"
    results = compete(builds, title, "examples/s", len(rows), options)
    print_speedup(results, "fastnn", [USUAL], 3)
    print_speedup(results, "fastnn", [BEST], 1.5)
    if base == inputs.BERT_BASE and "fastnn" in results:
        peak = results["fastnn"].peak_megabytes
        print_target(f"fastnn peaks at {peak:,.0f} MB", f"under {MEMORY_LIMIT:,}", peak < MEMORY_LIMIT)


def long_documents():
    """Only a document's end can leave a window part empty, so these fill over 99% of theirs."""
    lines = [line for document in inputs.documents()[:100] for line in document]
    return inputs.chunks(lines, len(lines) // 4 + 1)


def pre_train(steps, options):
    peer = partial(deferred, "peers.torch_speed:pre_training", SHAPE, BATCH_SIZE, steps)
    peers = {"PyTorch float32": peer(bf16=False)}
    if machine.has_bf16(options.isa):
        peers["PyTorch bf16"] = peer(bf16=True)
    builds = {"fastnn": partial(ours, "Bert", long_documents(), steps, SHAPE)} | peers
    title = "Pre-training {layers} layers of width {hidden_size}, against BertForPreTraining".format(**SHAPE)
    results = compete(builds, title, "tokens/s", steps * BATCH_SIZE * SHAPE["max_length"], options)
    for name in peers:
        print_speedup(results, "fastnn", [name], 2)


def run(options):
    for case in options.cases([*FINE_TUNING, "pre-training"]):
        if case == "pre-training":
            pre_train(options.scaled(PRE_TRAINING_STEPS), options)
            continue
        usual_base, steps = FINE_TUNING[case]
        for base in options.model or [usual_base]:
            fine_tune(base, options.scaled(steps), options)
