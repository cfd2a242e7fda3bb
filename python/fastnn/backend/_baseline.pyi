# A native module is a `Kernels`, which states each signature once.
from collections.abc import Callable, Sequence
from typing import Any

from fastnn.backend.kernels import Kernels
from fastnn.backend.word_kernels import TokenTable as TokenTable

class Packed:
    variant: str

def supported_instruction_sets() -> list[str]: ...
def set_threads(count: int, dynamic: bool, places: list[int], /) -> None: ...
def available_threads() -> int: ...
def enter_stream() -> None: ...
def leave_stream() -> None: ...
def gemm_variants() -> list[str]: ...
def use_gemm_variant(name: str, /) -> None: ...
def run_streams(calls: Sequence[Callable[[], object]], /) -> list[Any]: ...
def release_idle_memory() -> None: ...

_kernels: Kernels
adagrad = _kernels.adagrad
adamw = _kernels.adamw
attention = _kernels.attention
attention_backward = _kernels.attention_backward
buffer = _kernels.buffer
convolve = _kernels.convolve
convolve_backward = _kernels.convolve_backward
epilogue = _kernels.epilogue
epilogue_backward = _kernels.epilogue_backward
format_rows = _kernels.format_rows
gather_rows = _kernels.gather_rows
gather_runs = _kernels.gather_runs
layer_norm = _kernels.layer_norm
layer_norm_backward = _kernels.layer_norm_backward
linear = _kernels.linear
lstm = _kernels.lstm
lstm_backward = _kernels.lstm_backward
nearest = _kernels.nearest
pack = _kernels.pack
parse_binary_vectors = _kernels.parse_binary_vectors
parse_text_vectors = _kernels.parse_text_vectors
scatter_rows = _kernels.scatter_rows
segment_max = _kernels.segment_max
segment_max_backward = _kernels.segment_max_backward
sgd = _kernels.sgd
similarities = _kernels.similarities
softmax = _kernels.softmax
squared_norms = _kernels.squared_norms
stacked_products = _kernels.stacked_products
sum_of_squares = _kernels.sum_of_squares
token_table = _kernels.token_table
train_words = _kernels.train_words
