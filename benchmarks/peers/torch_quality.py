"""Fine-tunes with PyTorch and predicts, for the quality and wide suites.

These runs take every short cut that leaves the mathematics alone.
"""

import numpy as np
import torch
from torch.nn import functional
from transformers import (
    AutoModel,
    AutoModelForQuestionAnswering,
    AutoModelForSequenceClassification,
    AutoModelForTokenClassification,
    AutoTokenizer,
)

from benchmarks import machine
from benchmarks.inputs import chunks
from benchmarks.peers import torch_loop
from benchmarks.peers.torch_loop import padded_inputs

COSENT_SCALE = 20


def _load(architecture, recipe, seed, **settings):
    torch.manual_seed(seed)
    return AutoTokenizer.from_pretrained(recipe.base), architecture.from_pretrained(recipe.base, **settings)


def _train(model, loss, examples, recipe, seed):
    # Adding rows into one standing gradient saves clearing a whole table for each forward pass.
    table = model.get_input_embeddings()
    table.sparse, table.weight.grad = True, torch.zeros_like(table.weight)
    batches = torch_loop.shuffled_batches(examples, recipe.batch_size, recipe.epochs, seed)
    adamw = torch_loop.optimiser(model, recipe.learning_rate)
    torch_loop.fit(model, loss, batches, adamw, machine.has_bf16(machine.cap()), keep_gradients=True)


def _by_length(forward, rows, size):
    """`forward`'s output for each list of ids, computed on groups of like length to save padding."""
    order = sorted(range(len(rows)), key=lambda index: len(rows[index]))
    outputs = {}
    for group in chunks(order, size):
        outputs.update(zip(group, forward(padded_inputs([rows[index] for index in group])), strict=True))
    return [outputs[index].float() for index in range(len(rows))]


def _logits(model, rows, size=11):
    return _by_length(lambda inputs: model(**inputs).logits, rows, size)


def classify(train, texts, recipe, seed):
    labels = sorted({label for _, label in train})
    tokenizer, model = _load(AutoModelForSequenceClassification, recipe, seed, num_labels=len(labels))

    def loss(batch):
        rows, targets = zip(*batch, strict=True)
        return functional.cross_entropy(torch.stack(_logits(model, rows)), torch.tensor(targets))

    _train(
        model, loss, [(tokenizer(text).input_ids, labels.index(label)) for text, label in train], recipe, seed
    )
    with torch.inference_mode():
        return [labels[row.argmax()] for row in _logits(model, tokenizer(texts).input_ids, 32)]


def _first_pieces(tokenizer, words):
    """Token ids, and the position at which each word starts. An unreadable word is one unknown token."""
    ids, starts = [tokenizer.cls_token_id], []
    for pieces in tokenizer(words, add_special_tokens=False).input_ids:
        starts.append(len(ids))
        ids += pieces or [tokenizer.unk_token_id]
    return [*ids, tokenizer.sep_token_id], starts


def _best_valid_tags(scores, labels):
    """The likeliest well-formed BIO sequence, which is what fastnn decodes."""
    inside = np.array([label.startswith("I-") for label in labels])
    kinds = np.array([label[2:] for label in labels])
    penalty = np.where(inside & (kinds[:, None] != kinds), -np.inf, 0)
    totals, steps = np.where(inside, -np.inf, scores[0]), []
    for row in scores[1:]:
        candidates = totals[:, None] + penalty
        steps.append(candidates.argmax(axis=0))
        totals = candidates.max(axis=0) + row
    path = [totals.argmax()]
    for previous in reversed(steps):
        path.append(previous[path[-1]])
    return [labels[index] for index in reversed(path)]


def tag(train, sentences, recipe, seed):
    labels = sorted({label for _, tags in train for label in tags})
    tokenizer, model = _load(AutoModelForTokenClassification, recipe, seed, num_labels=len(labels))

    def word_logits(encoded, **grouping):
        rows, starts = zip(*encoded, strict=True)
        return [logits[at] for logits, at in zip(_logits(model, rows, **grouping), starts, strict=True)]

    def loss(batch):
        targets = [labels.index(label) for _, tags in batch for label in tags]
        logits = word_logits([encoded for encoded, _ in batch])
        return functional.cross_entropy(torch.cat(logits), torch.tensor(targets))

    _train(model, loss, [(_first_pieces(tokenizer, words), tags) for words, tags in train], recipe, seed)
    with torch.inference_mode():
        scores = word_logits([_first_pieces(tokenizer, words) for words in sentences], size=32)
    return [_best_valid_tags(each.numpy(), labels) for each in scores]


def compare(train, pairs, recipe, seed):
    """Trains on scored pairs with CoSENT, and returns the cosine of each of `pairs`."""
    tokenizer, model = _load(AutoModel, recipe, seed)

    def summed_states(inputs):  # A cosine cannot tell the sum from the mean.
        return (model(**inputs).last_hidden_state * inputs["attention_mask"][..., None]).sum(dim=1)

    def cosines(rows):
        ids = tokenizer([text for row in rows for text in row[:2]]).input_ids
        vectors = torch.stack(_by_length(summed_states, ids, 32))
        return functional.cosine_similarity(vectors[::2], vectors[1::2])

    def loss(batch):
        similarity, gold = COSENT_SCALE * cosines(batch), torch.tensor([score for *_, score in batch])
        inversions = (similarity[:, None] - similarity)[gold[:, None] < gold]
        return torch.logsumexp(functional.pad(inversions, (1, 0)), dim=0)

    _train(model, loss, train, recipe, seed)
    with torch.inference_mode():
        return cosines(pairs).tolist()


def rerank(train, pairs, recipe, seed):
    """Trains on (query, text, relevance) rows, and returns the logit of each of `pairs`."""
    tokenizer, model = _load(AutoModelForSequenceClassification, recipe, seed, num_labels=1)

    def logits(rows):
        return torch.cat(_logits(model, tokenizer([row[:2] for row in rows]).input_ids))

    def loss(batch):
        return functional.binary_cross_entropy_with_logits(
            logits(batch), torch.tensor([y for *_, y in batch])
        )

    _train(model, loss, train, recipe, seed)
    with torch.inference_mode():
        return logits(pairs).tolist()


def answer(train, questions, recipe, seed):
    """Trains on questions that fit one window, and returns the likeliest first token of each answer."""
    tokenizer, model = _load(AutoModelForQuestionAnswering, recipe, seed)

    def example(question):
        encoded, first = (
            tokenizer(question.text, question.context),
            question.context.find(question.answers[0]),
        )
        ends = (first, first + len(question.answers[0]) - 1)
        return encoded.input_ids, [encoded.char_to_token(at, sequence_index=1) or 0 for at in ends]

    def logits(rows):
        return _by_length(lambda inputs: torch.stack(model(**inputs).to_tuple(), 1), rows, 11)

    def loss(batch):
        rows, ends = zip(*batch, strict=True)
        parts = zip(logits(rows), rows, torch.tensor(ends), strict=True)
        return sum(functional.cross_entropy(x[:, : len(row)], y) for x, row, y in parts) / len(batch)

    _train(model, loss, list(map(example, train)), recipe, seed)
    with torch.inference_mode():
        return [int(x[0].argmax()) for x in logits([example(question)[0] for question in questions])]


def training(function, recipe):
    """One of the functions above, as a function of its training data alone."""
    unlabelled = {"classify": lambda row: row[0], "tag": lambda row: row[0]}.get(function, lambda row: row)
    return lambda rows: globals()[function](rows, [unlabelled(rows[0])], recipe, 0)
