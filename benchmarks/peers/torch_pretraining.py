"""From plain text to a pre-trained BERT, with tokenizers and transformers."""

from itertools import chain

import torch
from tokenizers import BertWordPieceTokenizer
from torch.nn import functional
from transformers import BertConfig, BertForMaskedLM

from benchmarks.inputs import chunks
from benchmarks.peers import torch_loop

MASK_RATE = 0.15


def pretraining(bf16, layers, hidden_size, heads, vocab_size, max_length, batch_size):
    """One epoch on full rows. Only the masked places go through the decoder, as in fastnn."""

    def train(lines):
        tokenizer = BertWordPieceTokenizer()
        tokenizer.train_from_iterator(lines, vocab_size, show_progress=False)
        ids = list(chain.from_iterable(line.ids for line in tokenizer.encode_batch(lines, False, False)))
        rows = torch.tensor(ids[: len(ids) // max_length * max_length]).view(-1, max_length)
        size, mask = tokenizer.get_vocab_size(), tokenizer.token_to_id("[MASK]")
        model = BertForMaskedLM(
            BertConfig(
                vocab_size=size,
                hidden_size=hidden_size,
                intermediate_size=4 * hidden_size,
                num_hidden_layers=layers,
                num_attention_heads=heads,
                max_position_embeddings=max_length,
            )
        )

        def loss(batch):
            hidden = torch.rand(batch.shape) < MASK_RATE
            states = model.bert(batch.masked_fill(hidden, mask)).last_hidden_state
            return functional.cross_entropy(model.cls(states[hidden]), batch[hidden])

        batches = chunks(rows[torch.randperm(len(rows))], batch_size)
        torch_loop.fit(model, loss, batches, torch_loop.optimiser(model, 1e-3), bf16)

    return train
