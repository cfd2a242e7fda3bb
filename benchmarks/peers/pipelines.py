"""The counterparts of `benchmarks.ours` in transformers and sentence-transformers, in float32."""

import torch
from transformers import AutoModelForQuestionAnswering, AutoTokenizer, pipeline

from benchmarks.inputs import chunks

LONGEST_ANSWER = 30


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


def _pipeline(task, model, read, **settings):
    run = pipeline(task, model, device="cpu", dtype=torch.float32)

    @torch.inference_mode()
    def predict(texts, batch_size):
        if len(texts) == 1:
            return [read(run(texts[0], **settings))]
        return [read(result) for result in run(texts, batch_size=batch_size, **settings)]

    return _length_sorted(run.tokenizer, predict)


def embedding(model):
    from sentence_transformers import SentenceTransformer

    embedder = SentenceTransformer(model, device="cpu", model_kwargs={"dtype": torch.float32})
    return lambda texts, batch_size=32: embedder.encode(texts, batch_size=batch_size)


def classification(model):
    # With top_k given, one text and many give results of the same shape.
    return _pipeline("text-classification", model, lambda labels: labels[0]["label"], top_k=1)


def tagging(model):
    def spans(entities):
        return [(entity["entity_group"], entity["start"], entity["end"]) for entity in entities]

    return _pipeline("token-classification", model, spans, aggregation_strategy="first")


def answering(model):
    """transformers 5 has no pipeline for this; the items must fit one window."""
    tokenizer, network = (
        AutoTokenizer.from_pretrained(model),
        AutoModelForQuestionAnswering.from_pretrained(model),
    )

    @torch.inference_mode()
    def answer(pairs):
        encoded = tokenizer(pairs, padding=True, truncation="only_second", return_tensors="pt")
        output = network(**encoded)
        outside = torch.tensor([[part != 1 for part in each.sequence_ids] for each in encoded.encodings])
        starts, ends = (side.masked_fill(outside, -torch.inf).softmax(1) for side in output.to_tuple())
        spans = (starts[:, :, None] * ends[:, None, :]).triu().tril(LONGEST_ANSWER - 1)
        for (_, context), each, best in zip(
            pairs, encoded.encodings, spans.flatten(1).argmax(1), strict=True
        ):
            first, last = (each.token_to_word(token) for token in divmod(int(best), len(each)))
            yield context[each.word_to_chars(first, 1)[0] : each.word_to_chars(last, 1)[1]]

    return _length_sorted(
        tokenizer, lambda pairs, size: [a for batch in chunks(pairs, size) for a in answer(batch)]
    )


def reranking(model):
    from sentence_transformers import CrossEncoder

    reranker = CrossEncoder(model, device="cpu")
    return lambda pairs, batch_size=32: reranker.predict(pairs, batch_size=batch_size)


def fill_mask(model):
    return _pipeline("fill-mask", model, lambda candidates: candidates[0]["token_str"], top_k=5)
