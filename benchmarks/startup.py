"""What a short job pays: the time to the first vector, and peak memory."""

import os
import subprocess
import sys
import time
from functools import partial

from benchmarks import inputs
from benchmarks.cache import exported
from benchmarks.harness import interleave, print_speedup, print_table, print_target, race, start
from benchmarks.worker import Measurement, deferred

PEER, RUNTIME = "sentence-transformers", "ONNX Runtime"
# Each program leaves the vector of `text` in `vector`.
PROGRAMS = {
    "fastnn": "import fastnn; vector = fastnn.Embedder.load(model).encode(text)",
    PEER: """from sentence_transformers import SentenceTransformer
vector = SentenceTransformer(model, device="cpu").encode(text)""",
    RUNTIME: """import json, os, numpy as np, onnxruntime, tokenizers
fields = json.load(open(description))
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = int(os.environ["OMP_NUM_THREADS"])
session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
ids = np.array([tokenizers.Tokenizer.from_str(fields["tokenizer"]).encode(text).ids])
states = session.run(None, {"input_ids": ids, "attention_mask": np.ones_like(ids)})[0][0]
vector = states[0] if fields["pooling"] == "cls" else states.mean(axis=0)
vector /= np.linalg.norm(vector) if fields["unit"] else 1""",
}
MEMORY_LIMIT = 600


def program(library, model):
    """ONNX Runtime gets a model that is already exported."""
    names = {"model": model, "text": inputs.QUERY}
    if library == RUNTIME:
        names |= {"graph": str(exported("onnx", model)), "description": str(exported("description", model))}
    assignments = [f"{name} = {value!r}" for name, value in names.items()]
    return "\n".join([*assignments, PROGRAMS[library], "print(len(vector), flush=True)"])


def first_vector(library, model, offline):
    """Times a new interpreter until it has printed a vector's width; its exit is not counted."""
    code = program(library, model)
    environment = os.environ | ({"HF_HUB_OFFLINE": "1"} if offline else {})
    began = time.perf_counter()
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, env=environment) as process:
        width = process.stdout.readline()
        seconds = time.perf_counter() - began
    if process.returncode:
        raise RuntimeError(f"{library} failed to embed with {model}")
    return Measurement(seconds, int(width), float("nan"))


def time_start(model, options):
    libraries = [library for library in PROGRAMS if options.includes(library)]
    for library in libraries:
        first_vector(library, model, offline=False)
    # Offline, the peer is spared its visits to the hub. fastnn runs as it would for anybody.
    calls = {library: partial(first_vector, library, model, offline=library == PEER) for library in libraries}
    results = interleave(calls, options.repeats or 5)
    rows = [{"library": name, "seconds": f"{result.seconds:.3f}"} for name, result in results.items()]
    print_table(f"Process start to the first vector of {model}", rows)
    print_speedup(results, "fastnn", [PEER], 10)
    print_speedup(results, "fastnn", [RUNTIME], None)


def measure_memory(model, options):
    texts = inputs.sentences()[: options.scaled(300)] + inputs.paragraphs()[: options.scaled(50)]
    builds = {"fastnn": deferred("ours:embedding", model), PEER: deferred("peers.pipelines:embedding", model)}
    with start(builds, options) as workers:
        results = race(workers, texts, repeats=1, warm_up=False)
    rows = [{"library": name, "peak MB": f"{result.peak_megabytes:.0f}"} for name, result in results.items()]
    print_table(f"Memory to load {model} and embed {len(texts)} sentences and paragraphs", rows)
    if "fastnn" in results:
        peak = results["fastnn"].peak_megabytes
        print_target(f"fastnn peaks at {peak:.0f} MB", f"under {MEMORY_LIMIT}", peak < MEMORY_LIMIT)


def run(options):
    cases = {"time": (time_start, inputs.MINILM), "memory": (measure_memory, inputs.BERT_BASE)}
    for case in options.cases(cases):
        measure, usual_model = cases[case]
        for model in options.model or [usual_model]:
            measure(model, options)
