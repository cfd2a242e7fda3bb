"""The jobs of BERT and its tasks."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

from benchmarks import inputs, machine, tuning
from benchmarks.cache import exported
from benchmarks.recipe import Recipe
from benchmarks.wide import texts
from benchmarks.wide.job import OURS, Job
from benchmarks.wide.texts import sized
from benchmarks.worker import deferred

E5, MPNET = "intfloat/e5-small-v2", "sentence-transformers/all-mpnet-base-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# Random weights in published shapes: layers, width, heads, feed-forward width, and whose vocabulary.
# The tiny one leaves the kernels little to do, and so shows up all that surrounds them.
TINY = (2, 128, 2, 512, inputs.BERT_BASE)
ODD = (4, 312, 12, 1200, inputs.BERT_CHINESE)
WIDE = (2, 1024, 16, 4096, inputs.BERT_BASE)
# call: its function on both sides, the published model, transformers' class, and the input.
TASKS = {
    "Classifier.predict": (
        "classification",
        "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
        "ForSequenceClassification",
        texts.plain,
    ),
    "Tagger.predict": ("tagging", "dslim/bert-base-NER", "ForTokenClassification", texts.plain),
    "Answerer.answer": ("answering", inputs.SQUAD_MODEL, "ForQuestionAnswering", texts.questions),
    "Reranker.score": (
        "reranking",
        "cross-encoder/ms-marco-MiniLM-L6-v2",
        "ForSequenceClassification",
        texts.pairs,
    ),
    "Bert.fill_mask": ("fill_mask", inputs.BERT_BASE, "ForMaskedLM", texts.masked),
}
EVALUATED = {
    "Classifier": ("classification", texts.labelled_as_tags, "ForSequenceClassification"),
    "Tagger": ("tagging", texts.tagged, "ForTokenClassification"),
    "Answerer": ("answering", texts.answered, "ForQuestionAnswering"),
    "Reranker": ("reranking", texts.graded, "ForSequenceClassification"),
    "Embedder": ("embedding", texts.scored, "Model"),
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
NEW_BERT_NAME = "new, 3 x 192"
LABELS = {"reranking": 1, "answering": 2}


class Random(NamedTuple):
    shape: tuple
    architecture: str = "Model"
    labels: int = 9


def _name(model):
    return model.split("/")[-1] if isinstance(model, str) else "random, {} x {}".format(*model.shape)


def _build(function, model, *arguments):
    if isinstance(model, Random):
        model = str(exported("random_model", *model))
    return deferred(function, model, *arguments)()


def _task(call, function, model, sizes, engines=("PyTorch", "OpenVINO")):
    """The peer is the usual library, on its own PyTorch and with OpenVINO running the network."""
    peer = partial(_build, f"peers.pipelines:{function}", model)
    peers = {f"transformers on {engine}": partial(peer, engine) for engine in engines}
    ours = partial(_build, f"ours:{function}", model)
    return Job(call, _name(model), {OURS: ours} | peers, sizes, dict.fromkeys(peers, tuning.BATCH_SIZES))


def _embedding(model, sizes, options, call="encode", ours=("ours:embedding",)):
    runtime = partial(_build, "peers.runtimes:OpenVino", model)
    contenders = {
        OURS: partial(_build, ours[0], model, *ours[1:]),
        "transformers on PyTorch": partial(_build, "peers.pipelines:embedding", model),
        "OpenVINO": partial(runtime, machine.openvino_precision(options.isa), options.threads),
    }
    axes = {
        "transformers on PyTorch": tuning.BATCH_SIZES,
        "OpenVINO": {"streams": sorted({1, options.threads}), "token_budget": tuning.TOKEN_BUDGETS},
    }
    if not options.isa:
        onnx = ("peers.runtimes:OnnxRuntime", model, "float32", options.threads)
        contenders["ONNX Runtime"], axes["ONNX Runtime"] = partial(_build, *onnx), axes["OpenVINO"]
    return Job(f"Embedder.{call}", _name(model), contenders, sizes, axes)


def _prompted(build, prompt):
    encode = build()
    return lambda lines, **settings: encode([prompt + line for line in lines], **settings)


def _other_embeddings(options):
    sizes = sized(texts.plain, 100)
    for call, prompt in (("encode_query", "query: "), ("encode_document", "passage: ")):
        job = _embedding(E5, sizes, options, call, ("ours:prompted", call, prompt))
        peers = {name: partial(_prompted, build, prompt) for name, build in job.contenders.items()}
        yield replace(job, contenders=peers | {OURS: job.contenders[OURS]})
    yield _embedding(E5, sizes, options, "encode_stream", ("ours:streaming",))
    plain = _embedding(E5, sizes, options)
    builds = {name: deferred("peers.runtimes:ray_batch", build) for name, build in plain.contenders.items()}
    yield replace(plain, call="ray.Predict", contenders=builds | {OURS: deferred("ours:ray_batch", E5)})


def _classifier_scores():
    model = TASKS["Classifier.predict"][1]
    for name in ("probabilities", "logits"):
        job = _task(f"Classifier.{name}", "probabilities", model, sized(texts.plain, 1, 100))
        yield replace(job, contenders=job.contenders | {OURS: deferred("ours:method", model, name)})


def _usual(read, language="English", long=4):
    return sized(read, 1, 100, language=language) | sized(read, long, language=language, kind="long")


def _inference(options):
    yield _embedding(E5, _usual(texts.plain) | sized(texts.plain, 1, kind="long"), options)
    yield _embedding(MPNET, _usual(texts.plain, long=2), options)
    yield _embedding(MULTILINGUAL, _usual(texts.plain, "Chinese", 16), options)
    yield _embedding(Random(ODD), _usual(texts.plain, "Chinese"), options)
    yield _embedding(Random(WIDE), _usual(texts.plain), options)
    yield _embedding(Random(TINY), _usual(texts.plain, long=100) | sized(texts.plain, 100_000), options)
    yield _embedding(inputs.MINILM, sized(texts.plain, 100_000), options)
    for call, (function, model, architecture, read) in TASKS.items():
        odd, tiny = (Random(shape, architecture, LABELS.get(function, 9)) for shape in (ODD, TINY))
        yield _task(call, function, model, _usual(read, long=2))
        yield _task(call, function, odd, _usual(read, "Chinese"))
        many = 10_000 if function == "fill_mask" else 100_000  # the pipeline scores every word at every place
        yield _task(call, function, tiny, sized(read, 1, many))
    plain_torch = partial(_task, engines=["PyTorch"])
    yield plain_torch("Bert.hidden_states", "hidden_states", E5, sizes=_usual(texts.plain))
    yield plain_torch("Bert.attentions", "attentions", E5, sizes=_usual(texts.masked, long=1))
    yield plain_torch(
        "Bert.next_sentence", "next_sentence", inputs.BERT_BASE, sizes=sized(texts.pairs, 1, 100)
    )


def _around_inference():
    def job(call, subject, function, sizes, *arguments, axes=None):
        sides = {OURS: "ours", "transformers on PyTorch": "peers.pipelines"}
        builds = {name: deferred(f"{module}:{function}", *arguments) for name, module in sides.items()}
        return Job(call, subject, builds, sizes, {"transformers on PyTorch": axes or {}})

    for model in (E5, "FacebookAI/roberta-base"):
        yield job("Embedder.load", _name(model), "loading", sized(texts.plain, 1), model, "embedding")
        yield job("Embedder.save", _name(model), "saving", {"one folder": list}, model)
    any_model = job("load", _name(E5), "loading", sized(texts.plain, 1), E5, "embedding")
    yield replace(any_model, contenders=any_model.contenders | {OURS: deferred("ours:loading_any", E5)})
    for call, (function, model, architecture, read) in TASKS.items():
        task = call.split(".")[0]
        yield job(f"{task}.load", _name(model), "loading", sized(read, 1), model, function)
        yield job(f"{task}.save", _name(model), "saving", {"one folder": list}, model, architecture)
    yield job("Bert.tokens", _name(E5), "tokens", _usual(texts.plain), E5)
    for name in ("cosine", "euclidean", "manhattan"):
        for first, second in ((1, 1), (100, 100), (100, 100_000)):
            sizes = {f"{first} x {second:,}": partial(inputs.random_vectors, first)}
            yield job(
                "Embedder.similarity", f"{name}, width 384", "similarity", sizes, inputs.MINILM, name, second
            )
    for call, function, task, read in (
        ("Tagger.tag_sentences", "word_tagging", "Tagger.predict", texts.words),
        ("Reranker.rank", "ranking", "Reranker.score", texts.plain),
    ):
        model = TASKS[task][1]
        yield job(call, _name(model), function, sized(read, 1, 100), model, axes=tuning.BATCH_SIZES)
    model = TASKS["Tagger.predict"][1]
    one = job("Tagger.tag", _name(model), "word_tagging", sized(texts.words, 1), model)
    yield replace(one, contenders=one.contenders | {OURS: deferred("ours:sentence_tagging", model)})
    for metric in ("dot", "euclidean", "manhattan"):
        sizes = sized(texts.plain, 1)
        yield job(
            "Embedder.search", f"100,000 x 384, {metric}", "searching", sizes, inputs.MINILM, 100_000, metric
        )
    for rows in (1, 100, 100_000):
        sizes = sized(texts.plain, 1, 100)
        yield job("Embedder.search", f"{rows:,} x 384", "searching", sizes, inputs.MINILM, rows)
    for task, (function, read, architecture) in EVALUATED.items():
        model = Random(TINY, architecture, LABELS.get(function, 9))
        builds = {
            OURS: partial(_build, "ours:evaluation", model, task),
            "transformers on PyTorch": partial(_build, f"peers.evaluation:{function}", model),
        }
        yield Job(f"{task}.evaluate", _name(model), builds, sized(read, 100, 5000))


def _pretraining_scores():
    model = Random(TINY, "ForPreTraining")
    builds = {
        OURS: partial(_build, "ours:evaluation", model, "Bert"),
        "transformers on PyTorch": partial(_build, "peers.evaluation:pretraining", model),
    }
    return Job("Bert.evaluate", _name(model), builds, sized(texts.plain, 20, kind="long"))


def _training():
    """The whole call, from loading the base to the last step."""
    cases = [(task, E5, "English") for task in TRAINED] + [("Classifier", MULTILINGUAL, "Chinese")]
    for task, base, language in cases:
        (function, read), recipe = TRAINED[task], Recipe(base, epochs=1, learning_rate=1e-4)
        builds = {
            OURS: deferred("ours:training", task, recipe),
            "transformers on PyTorch": deferred("peers.torch_quality:training", function, recipe),
        }
        yield Job(f"{task}.train", _name(base), builds, sized(read, 100, language=language))


def pretrainers(options):
    """{peer: build}."""
    kinds = {"transformers on PyTorch": False} | (
        {"PyTorch bf16": True} if machine.has_bf16(options.isa) else {}
    )
    return {
        name: deferred("peers.torch_pretraining:pretraining", bf16, **NEW_BERT)
        for name, bf16 in kinds.items()
    }


def jobs(options):
    yield from _inference(options)
    yield from _other_embeddings(options)
    yield from _classifier_scores()
    yield from _around_inference()
    yield _pretraining_scores()
    yield from _training()
    builds = {OURS: deferred("ours:pretraining", **NEW_BERT)} | pretrainers(options)
    yield Job("Bert.train", NEW_BERT_NAME, builds, sized(texts.sentences, 400))
