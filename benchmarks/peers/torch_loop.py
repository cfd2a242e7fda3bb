"""fastnn's training recipe, in PyTorch."""

import random

import torch
from transformers import get_linear_schedule_with_warmup

from benchmarks.inputs import chunks


def shuffled_batches(examples, batch_size, epochs, seed):
    rng = random.Random(seed)
    return [batch for _ in range(epochs) for batch in chunks(rng.sample(examples, len(examples)), batch_size)]


def autocast(bf16):
    return torch.autocast("cpu", torch.bfloat16, enabled=bf16)


def pad(rows, value=0):
    return torch.nn.utils.rnn.pad_sequence(
        list(map(torch.tensor, rows)), batch_first=True, padding_value=value
    )


def padded_inputs(rows):
    """A model's arguments for lists of token ids."""
    return {"input_ids": pad(rows), "attention_mask": pad([[1] * len(row) for row in rows])}


def optimiser(model, learning_rate):
    """Fused AdamW, with no decay on biases and norms."""
    groups = [
        {"params": [p for p in model.parameters() if p.ndim > 1], "weight_decay": 0.01},
        {"params": [p for p in model.parameters() if p.ndim == 1], "weight_decay": 0.0},
    ]
    return torch.optim.AdamW(groups, lr=learning_rate, betas=(0.9, 0.999), eps=1e-8, fused=True)


def fit(model, loss, batches, adamw, bf16, keep_gradients=False):
    """One clipped step a batch; the rate warms up over a tenth of them, then falls to zero."""
    schedule = get_linear_schedule_with_warmup(adamw, round(len(batches) / 10), len(batches))
    model.train()
    for batch in batches:
        with autocast(bf16):
            value = loss(batch)
        value.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
        adamw.step()
        schedule.step()
        adamw.zero_grad(set_to_none=not keep_gradients)
    model.eval()
