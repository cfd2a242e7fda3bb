"""The kernels behind word2vec."""

from typing import Protocol


class WordKernels(Protocol):
    pass
