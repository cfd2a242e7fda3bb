"""The layers that the models are made of."""

from fastnn.nn.activations import GELU, LeakyReLU, Maxout, ReLU, Sigmoid, Tanh
from fastnn.nn.layers import Embedding, LayerNorm, Linear
from fastnn.nn.module import Module
from fastnn.nn.transformer import MultiHeadAttention, TransformerLayer, sinusoidal_positions
from fastnn.parameter import Parameter
from fastnn.tensor import Tensor, record

__all__ = [
    "GELU",
    "Embedding",
    "LayerNorm",
    "LeakyReLU",
    "Linear",
    "Maxout",
    "Module",
    "MultiHeadAttention",
    "Parameter",
    "ReLU",
    "Sigmoid",
    "Tanh",
    "Tensor",
    "TransformerLayer",
    "record",
    "sinusoidal_positions",
]
