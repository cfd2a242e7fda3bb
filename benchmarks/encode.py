"""Strings to vectors: fastnn at each precision against sentence-transformers and three runtimes."""

from functools import partial

import numpy as np
from transformers import AutoConfig

from benchmarks import inputs, machine, scores, tuning
from benchmarks.harness import interleave, print_speedup, print_table, print_target, start
from benchmarks.worker import deferred

REFERENCE = "sentence-transformers"
DEFAULT, FLOAT32, INT8, BF16 = "fastnn default", "fastnn float32", "fastnn int8", "OpenVINO bf16"
# Over half of its products go through the MLAS library, which obeys no cap on the instruction set.
UNCAPPED = "OpenVINO float32"
RUNTIMES = {
    "ONNX Runtime": ("OnnxRuntime", "float32", "int8"),
    "OpenVINO": ("OpenVino", "float32", "bf16", "int8"),
    "CTranslate2": ("CTranslate2", "float32", "int8"),
}
# Texts of like length: on a short input, peers then pad as little as on a long, sorted one.
WORKLOADS = {
    "sentences": (inputs.sentences, range(20, 29)),
    "paragraphs": (inputs.paragraphs, range(135, 166)),
}
# Tokens x layers x width squared, so that every model takes about as long.
WORK = 1.8e10
QUERIES_A_ROUND = 15


def contenders(model, options):
    precisions = {FLOAT32: "float32", DEFAULT: "auto", INT8: "int8"}
    builds = {name: deferred("ours:embedding", model, precision) for name, precision in precisions.items()}
    builds[REFERENCE] = deferred("peers.pipelines:embedding", model)
    for library, (runtime, *precisions) in RUNTIMES.items():
        for precision in precisions:
            builds[f"{library} {precision}"] = deferred(
                f"peers.runtimes:{runtime}", model, precision, options.threads
            )
    if not machine.has_bf16(options.isa):
        del builds[BF16]
    if options.isa:
        print("\nONNX Runtime is left out: its instruction set cannot be capped.")
        return {name: build for name, build in builds.items() if not name.startswith("ONNX Runtime")}
    return builds


def workload(case, model, options):
    """The texts of a case, and how many tokens they hold."""
    read, band = WORKLOADS[case]
    config, pool = AutoConfig.from_pretrained(model), read()
    wanted = options.scaled(WORK / config.num_hidden_layers / config.hidden_size**2)
    texts, tokens = [], 0
    for text, count in zip(pool, inputs.token_counts(model, pool), strict=True):
        if count in band and tokens < wanted:
            texts.append(text)
            tokens += count
    return texts, tokens


def axes(name, case, options):
    """The settings that a contender is tuned over."""
    graphs = {"graph": ("plain", "fused")} if name.startswith("ONNX Runtime") else {}
    if case == "query" or name.startswith("fastnn"):
        return graphs
    if name == REFERENCE:
        return tuning.BATCH_SIZES
    return {"streams": sorted({1, options.threads}), "token_budget": tuning.TOKEN_BUDGETS} | graphs


def measure(workers, case, model, options):
    texts, tokens = ([inputs.QUERY], None) if case == "query" else workload(case, model, options)
    times = QUERIES_A_ROUND if case == "query" else 1
    calls, rows = {}, {}
    for name, worker in workers.items():
        setting = tuning.best_setting(
            worker, texts, axes(name, case, options), (name, model, case), options, times
        )
        calls[name] = partial(worker.call, texts, times=times, **setting)
        rows[name] = {"library": name, "setting": tuning.describe(setting)}
    interleave(calls, 1)
    results = interleave(calls, options.repeats or 3)
    for name, result in results.items():
        rows[name] |= (
            {"tokens/s": f"{tokens / result.seconds:,.0f}"}
            if tokens
            else {"ms": f"{1000 * result.seconds:.2f}"}
        )
    size = f"{len(texts)} {case}, {tokens:,} tokens" if tokens else "one query"
    report(f"Encoding with {model}: {size}", results, rows, case, options)


def compare_vectors(results):
    """{name: (mean cosine, worst cosine, largest difference)} against the reference, if that ran."""
    if REFERENCE not in results:
        return {}
    expected = results[REFERENCE].value
    cosines = {name: scores.cosines(result.value, expected) for name, result in results.items()}
    return {
        name: (c.mean(), c.min(), np.abs(results[name].value - expected).max()) for name, c in cosines.items()
    }


def judge_speed(results, errors, case, options):
    features = machine.features(options.isa)
    peers = [name for name in results if not name.startswith("fastnn")]
    float32 = [name for name in peers if name == REFERENCE or name.endswith("float32")]
    target = 1.5 if machine.only_avx2(options.isa) else 1.7 if case == "query" else 2
    if options.isa and "avx512f" in machine.features() and UNCAPPED in float32:
        float32.remove(UNCAPPED)
        print_speedup(results, DEFAULT, [UNCAPPED], None, case="AVX2, where it still runs partly on AVX-512")
    print_speedup(results, DEFAULT, float32, target, "the fastest float32 peer")
    print_speedup(results, FLOAT32, float32, None, "the fastest float32 peer")
    print_speedup(results, DEFAULT, [BF16], None if "amx_bf16" in features else 1)
    vnni = "avx512_vnni" in features
    int8 = [name for name in peers if name.endswith("int8")]
    print_speedup(results, INT8, int8, 1 if vnni else None, "the fastest int8 peer")
    if INT8 in errors:
        as_accurate = [name for name in peers if errors[name][0] >= errors[INT8][0]]
        print_speedup(
            results, INT8, as_accurate, 1.6 if vnni else None, "the fastest peer that is as accurate"
        )


def judge_accuracy(errors):
    if FLOAT32 in errors:
        difference = errors[FLOAT32][2]
        print_target(f"{FLOAT32} differs by at most {difference:.1e}", "1e-4", difference <= 1e-4)
    if DEFAULT in errors:
        mean, worst, _ = errors[DEFAULT]
        claim = f"{DEFAULT} has mean cosine {mean:.7f} and worst {worst:.7f}"
        print_target(claim, "0.999998 and 0.9999", mean >= 0.999998 and worst >= 0.9999)


def report(title, results, rows, case, options):
    errors = compare_vectors(results)
    for name, (mean, worst, difference) in errors.items():
        rows[name] |= {"mean cosine": f"{mean:.7f}", "worst cosine": f"{worst:.7f}"}
        rows[name]["largest difference"] = f"{difference:.1e}"
    print_table(title, list(rows.values()))
    judge_speed(results, errors, case, options)
    judge_accuracy(errors)


def run(options):
    cases = options.cases([*WORKLOADS, "query"])
    for model in options.model or [inputs.MINILM, inputs.BERT_BASE]:
        with start(contenders(model, options), options) as workers:
            for case in cases:
                measure(workers, case, model, options)
