"""What a backend must provide."""

from typing import Protocol

from fastnn.backend.word_kernels import WordKernels


class Kernels(WordKernels, Protocol):
    pass
