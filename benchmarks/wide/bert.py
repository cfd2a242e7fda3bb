"""The jobs of BERT and its tasks."""

from benchmarks import inputs, machine, tuning
from benchmarks.recipe import Recipe
from benchmarks.wide import texts
from benchmarks.wide.job import OURS, Job
from benchmarks.wide.texts import sized
from benchmarks.worker import deferred

E5, MPNET = "intfloat/e5-small-v2", "sentence-transformers/all-mpnet-base-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# call: its function on both sides, the published model, and the input.
TASKS = {
    "Classifier.predict": ("classification", inputs.SENTIMENT_MODEL, texts.plain),
    "Tagger.predict": ("tagging", "dslim/bert-base-NER", texts.plain),
    "Answerer.answer": ("answering", inputs.SQUAD_MODEL, texts.questions),
    "Reranker.score": ("reranking", "cross-encoder/ms-marco-MiniLM-L6-v2", texts.pairs),
    "Bert.fill_mask": ("fill_mask", inputs.BERT_BASE, texts.masked),
}
TRAINED = {
    "Classifier": ("classify", texts.labelled),
    "Tagger": ("tag", texts.tagged),
    "Answerer": ("answer", texts.answered),
    "Embedder": ("compare", texts.scored),
    "Reranker": ("rerank", texts.graded),
}
NEW_BERT = {
    "layers": 3,
    "hidden_size": 192,
    "heads": 3,
    "vocab_size": 3000,
    "max_length": 96,
    "batch_size": 16,
}
ON_PYTORCH, ON_OPENVINO = "transformers on PyTorch", "transformers on OpenVINO"


def short_name(model):
    return model.split("/")[-1]


def runtimes(model, options):
    """{peer: build} for embedding. ONNX Runtime cannot be capped at an instruction set."""
    precision = machine.openvino_precision(options.isa)
    builds = {"OpenVINO": deferred("peers.runtimes:OpenVino", model, precision, options.threads)}
    if not options.isa:
        builds["ONNX Runtime"] = deferred("peers.runtimes:OnnxRuntime", model, "float32", options.threads)
    return builds


def _usual(read, long, language="English"):
    return sized(read, 1, 100, language=language) | sized(read, long, language=language, kind="long")


def _inference(options):
    axes = {"streams": sorted({1, options.threads}), "token_budget": tuning.TOKEN_BUDGETS}
    for model, sizes in (
        (E5, _usual(texts.plain, 4) | sized(texts.plain, 1000)),
        (MPNET, _usual(texts.plain, 2)),
        (MULTILINGUAL, _usual(texts.plain, 16, "Chinese")),
    ):
        peers = runtimes(model, options)
        builds = {OURS: deferred("ours:embedding", model)} | peers
        yield Job("Embedder.encode", short_name(model), builds, sizes, dict.fromkeys(peers, axes))
    for call, (function, model, read) in TASKS.items():
        builds = {
            OURS: deferred(f"ours:{function}", model),
            ON_OPENVINO: deferred(f"peers.pipelines:{function}", model, "OpenVINO"),
        }
        yield Job(call, short_name(model), builds, _usual(read, 2), {ON_OPENVINO: tuning.BATCH_SIZES})


def _around_embedding():
    def job(call, subject, sizes, function, *arguments):
        sides = {OURS: "ours", "sentence-transformers": "peers.pipelines"}
        builds = {name: deferred(f"{module}:{function}", *arguments) for name, module in sides.items()}
        return Job(f"Embedder.{call}", subject, builds, sizes)

    yield job("load", short_name(E5), sized(texts.plain, 1), "loading", E5)
    yield job("save", short_name(E5), {"one folder": list}, "saving", E5)
    yield job("search", "100,000 x 384", sized(texts.plain, 1, 100), "searching", inputs.MINILM, 100_000)


def _training(options):
    """The whole call, from loading the base to the last step."""
    recipe = Recipe(E5, epochs=1, learning_rate=1e-4)
    for task, (function, read) in TRAINED.items():
        builds = {
            OURS: deferred("ours:training", task, recipe),
            ON_PYTORCH: deferred("peers.torch_quality:training", function, recipe),
        }
        yield Job(f"{task}.train", short_name(E5), builds, sized(read, 100))
    bf16 = machine.has_bf16(options.isa)
    builds = {
        OURS: deferred("ours:pretraining", **NEW_BERT),
        ON_PYTORCH: deferred("peers.torch_pretraining:pretraining", bf16, **NEW_BERT),
    }
    yield Job("Bert.train", "new, 3 x 192", builds, sized(texts.sentences, 400), scales=False)


def jobs(options):
    return [*_inference(options), *_around_embedding(), *_training(options)]
