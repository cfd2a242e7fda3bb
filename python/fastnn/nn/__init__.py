"""The layers that the models are made of."""

from fastnn.nn.layers import Embedding, LayerNorm, Linear
from fastnn.nn.module import Module
from fastnn.nn.transformer import MultiHeadAttention, TransformerLayer, sinusoidal_positions
from fastnn.parameter import Parameter
from fastnn.tensor import Tensor, record

__all__ = [
    "Embedding",
    "LayerNorm",
    "Linear",
    "Module",
    "MultiHeadAttention",
    "Parameter",
    "Tensor",
    "TransformerLayer",
    "record",
    "sinusoidal_positions",
]
