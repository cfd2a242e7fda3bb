"""PyTorch's side of the training suite. Each function returns one that trains and gives its seconds.

Batches are tokenised, masked and padded beforehand, off the clock.
"""

import time

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer, BertConfig, BertForPreTraining

from benchmarks.inputs import chunks, shuffled
from benchmarks.peers import torch_loop

IGNORED = -100


def _timed(model, batches, bf16):
    adamw = torch_loop.optimiser(model, 2e-5)

    def train(batches=batches):
        began = time.perf_counter()
        torch_loop.fit(model, lambda batch: model(**batch).loss, batches, adamw, bf16)
        return time.perf_counter() - began

    train(batches[:2])
    return train


def fine_tuning(base, rows, batch_size, grouped, bf16):
    labels = sorted({label for _, label in rows})
    tokenizer = AutoTokenizer.from_pretrained(base)
    examples = [(tokenizer(text).input_ids, labels.index(label)) for text, label in shuffled(rows)]
    if grouped:
        examples.sort(key=lambda example: len(example[0]))
    batches = [
        torch_loop.padded_inputs([ids for ids, _ in batch]) | {"labels": torch.tensor([y for _, y in batch])}
        for batch in shuffled(chunks(examples, batch_size))
    ]
    model = AutoModelForSequenceClassification.from_pretrained(base, num_labels=len(labels))
    return _timed(model, batches, bf16)


def pre_training(shape, batch_size, steps, bf16):
    """Full rows of random ids: the work does not depend on the words, and nothing is padded."""
    config = BertConfig(
        vocab_size=shape["vocab_size"],
        hidden_size=shape["hidden_size"],
        intermediate_size=4 * shape["hidden_size"],
        num_hidden_layers=shape["layers"],
        num_attention_heads=shape["heads"],
        max_position_embeddings=shape["max_length"],
    )
    batches = [
        {
            "input_ids": ids,
            "labels": ids.masked_fill(torch.rand(ids.shape) >= 0.15, IGNORED),
            "next_sentence_label": torch.randint(2, (batch_size,)),
        }
        for ids in torch.randint(config.vocab_size, (steps, batch_size, shape["max_length"]))
    ]
    return _timed(BertForPreTraining(config), batches, bf16)
