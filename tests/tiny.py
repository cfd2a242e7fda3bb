"""Tiny random BERT checkpoints, made with no download and no other library."""

import string

import numpy as np

from fastnn.encoders.transformer.encoder import BertEncoder
from fastnn.encoders.transformer.families import FAMILIES
from fastnn.encoders.transformer.network import BertNetwork
from fastnn.encoders.transformer.settings import read_settings
from fastnn.parameter import Parameter
from fastnn.text.subword import SubwordTokenizer

WORDS = "the a cat dog sat ran on in mat park good bad film is i live paris berlin museums are amazing query"
CHARACTERS = string.ascii_lowercase + string.digits
VOCABULARY = list(
    dict.fromkeys(
        [
            *("[UNK]", "[PAD]", "[CLS]", "[SEP]", "[MASK]"),
            *WORDS.split(),
            *CHARACTERS,
            *string.punctuation,
            *"我你在北京上海住好的电影。",
            *(f"##{character}" for character in CHARACTERS),
        ]
    )
)


def tiny_bert(folder, family="bert", heads=None, config=None, seed=0, width=32, positions=64):
    """Saves a two-layer checkpoint. `heads` maps roles such as "summary" or "token" to their outputs."""
    sizes = {
        "vocab_size": len(VOCABULARY),
        "width": width,
        "layers": 2,
        "heads": 4,
        "intermediate_size": 2 * width,
        "position_rows": positions,
        "padding_id": 1,
        "initializer_range": 0.1,
    }
    keys = FAMILIES[family].settings
    config = {"model_type": family, **{keys[name]: size for name, size in sizes.items()}, **(config or {})}
    rng = np.random.default_rng(seed)
    network = BertNetwork(read_settings(config, "tiny"), rng)
    for parameter in network.parameters().values():  # so that no bias is 0 and no gain is 1
        parameter.assign(parameter.data + 0.02 * rng.standard_normal(parameter.shape))
    stored = {
        f"{role}.{leaf}": Parameter(0.3 * rng.standard_normal(shape))
        for role, outputs in (heads or {}).items()
        for leaf, shape in (("weight", (outputs, width)), ("bias", (outputs,)))
    }
    tokenizer = SubwordTokenizer.from_vocabulary(VOCABULARY, lowercase=True)
    encoder = BertEncoder(network, tokenizer, FAMILIES[family], config, stored)
    encoder.write(folder, stored, config, encoder.length_limit)
    return folder
