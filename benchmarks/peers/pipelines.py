"""The counterparts of `benchmarks.ours` in transformers and sentence-transformers.

The network runs in float32 on PyTorch, or with `engine="OpenVINO"` at that runtime's default precision.
"""

import os
from pathlib import Path

import torch
import transformers
from transformers import AutoTokenizer, modeling_outputs, pipeline

from benchmarks import machine
from benchmarks.cache import exported
from benchmarks.inputs import chunks, random_vectors
from benchmarks.wide.job import into_scratch

LONGEST_ANSWER = 30


def _run_on(engine, network, model):
    """Swaps the network's forward pass for a compiled one, as Optimum does."""
    if engine == "PyTorch":
        return network
    import openvino

    config = {"INFERENCE_NUM_THREADS": int(os.environ["OMP_NUM_THREADS"])}
    config["INFERENCE_PRECISION_HINT"] = "bf16" if machine.has_bf16(machine.cap()) else "f32"
    path = exported("onnx_with_head", type(network).__name__, model)
    request = openvino.Core().compile_model(path, "CPU", config).create_infer_request()
    names = [port.get_any_name() for port in request.model_inputs]
    two_outputs = len(request.model_outputs) == 2

    def forward(input_ids, attention_mask, token_type_ids=None, **_):
        given = {"input_ids": input_ids, "attention_mask": attention_mask, "token_type_ids": token_type_ids}
        found = request.infer({name: given[name].numpy() for name in names}, share_inputs=True)
        first, *others = map(torch.from_numpy, found.to_tuple())
        if two_outputs:
            return modeling_outputs.QuestionAnsweringModelOutput(start_logits=first, end_logits=others[0])
        return modeling_outputs.SequenceClassifierOutput(logits=first)

    network.forward = forward
    return network


def _length_sorted(tokenizer, predict):
    """Runs `predict(items, batch_size)` on the items in order of length, and restores their order."""

    def run(items, batch_size=1):
        if batch_size == 1:
            return predict(items, 1)
        lengths = [len(ids) for ids in tokenizer(items).input_ids]
        order = sorted(range(len(items)), key=lengths.__getitem__)
        results = dict(zip(order, predict([items[index] for index in order], batch_size), strict=True))
        return [results[index] for index in range(len(items))]

    return run


def _pipeline(task, model, engine, read, **settings):
    run = pipeline(task, model, device="cpu", dtype=torch.float32)
    _run_on(engine, run.model, model)

    @torch.inference_mode()
    def predict(texts, batch_size):
        if len(texts) == 1:
            return [read(run(texts[0], **settings))]
        return [read(result) for result in run(texts, batch_size=batch_size, **settings)]

    return _length_sorted(run.tokenizer, predict)


def _in_batches(model, network, read):
    """For a network with no pipeline: `read(items, their encoding, its output)` gives a batch's results."""
    tokenizer = AutoTokenizer.from_pretrained(model)

    @torch.inference_mode()
    def predict(items, batch_size):
        results = []
        for batch in chunks(items, batch_size):
            encoded = tokenizer(batch, padding=True, truncation=True, return_tensors="pt")
            results += read(batch, encoded, network(**encoded))
        return results

    return _length_sorted(tokenizer, predict)


def _sentence_model(model):
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(model, device="cpu", model_kwargs={"dtype": torch.float32})


def embedding(model):
    embedder = _sentence_model(model)
    return lambda texts, batch_size=32: embedder.encode(texts, batch_size=batch_size)


def classification(model, engine="PyTorch"):
    # With top_k given, one text and many give results of the same shape.
    return _pipeline(
        "text-classification", model, engine, lambda labels: labels[0]["label"], top_k=1, truncation=True
    )


def tagging(model, engine="PyTorch"):
    def spans(entities):
        return [(entity["entity_group"], entity["start"], entity["end"]) for entity in entities]

    return _pipeline("token-classification", model, engine, spans, aggregation_strategy="first")


def answering(model, engine="PyTorch"):
    """transformers 5 has no pipeline for this; the items must fit one window."""

    def answers(pairs, encoded, output):
        outside = torch.tensor([[part != 1 for part in each.sequence_ids] for each in encoded.encodings])
        starts, ends = (side.masked_fill(outside, -torch.inf).softmax(1) for side in output.to_tuple())
        spans = (starts[:, :, None] * ends[:, None, :]).triu().tril(LONGEST_ANSWER - 1)
        for (_, context), each, best in zip(
            pairs, encoded.encodings, spans.flatten(1).argmax(1), strict=True
        ):
            first, last = (each.token_to_word(token) for token in divmod(int(best), len(each)))
            yield context[each.word_to_chars(first, 1)[0] : each.word_to_chars(last, 1)[1]]

    network = transformers.AutoModelForQuestionAnswering.from_pretrained(model)
    return _in_batches(model, _run_on(engine, network, model), answers)


def reranking(model, engine="PyTorch"):
    if engine != "PyTorch":
        network = _run_on(
            engine, transformers.AutoModelForSequenceClassification.from_pretrained(model), model
        )
        return _in_batches(model, network, lambda _, __, output: output.logits[:, 0].tolist())
    from sentence_transformers import CrossEncoder

    reranker = CrossEncoder(model, device="cpu")
    return lambda pairs, batch_size=32: reranker.predict(pairs, batch_size=batch_size)


def fill_mask(model, engine="PyTorch"):
    return _pipeline("fill-mask", model, engine, lambda candidates: candidates[0]["token_str"], top_k=5)


def loading(model):
    """Up to the first result, since the weights are mapped and not read until then."""
    from huggingface_hub import hf_hub_download

    embedding(model)
    folder = str(Path(hf_hub_download(model, "config.json")).parent)  # spares the visits to the hub
    return lambda texts: embedding(folder)(texts)


def saving(model):
    embedder = _sentence_model(model)

    def save(folder):
        embedder.save(str(folder), create_model_card=False)
        os.sync()  # fastnn returns only once the model is on the disk

    return into_scratch(save, "model")


def searching(model, rows):
    from sentence_transformers.util import semantic_search

    embedder, vectors = _sentence_model(model), torch.from_numpy(random_vectors(rows))
    return lambda queries: semantic_search(embedder.encode(queries, convert_to_tensor=True), vectors)
