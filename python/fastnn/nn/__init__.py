"""The layers and losses that the models are made of."""

from fastnn.autograd.tensor import Tensor
from fastnn.nn.activations import GELU, LeakyReLU, Maxout, ReLU, Sigmoid, Tanh
from fastnn.nn.custom import record
from fastnn.nn.dot_attention import attention
from fastnn.nn.dropout import Dropout
from fastnn.nn.layers import Embedding, LayerNorm, Linear
from fastnn.nn.losses import cross_entropy, max_margin, mean_squared_error
from fastnn.nn.lstm import LSTM
from fastnn.nn.module import Module
from fastnn.nn.scalar_mix import ScalarMix
from fastnn.nn.sequential import Sequential
from fastnn.nn.transformer import MultiHeadAttention, TransformerLayer, sinusoidal_positions
from fastnn.parameter import Parameter

__all__ = [
    "GELU",
    "LSTM",
    "Dropout",
    "Embedding",
    "LayerNorm",
    "LeakyReLU",
    "Linear",
    "Maxout",
    "Module",
    "MultiHeadAttention",
    "Parameter",
    "ReLU",
    "ScalarMix",
    "Sequential",
    "Sigmoid",
    "Tanh",
    "Tensor",
    "TransformerLayer",
    "attention",
    "cross_entropy",
    "max_margin",
    "mean_squared_error",
    "record",
    "sinusoidal_positions",
]
