"""The word2vec kernels in NumPy."""

__all__: list[str] = []
