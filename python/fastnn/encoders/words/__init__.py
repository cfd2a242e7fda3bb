"""Word vectors: word2vec, their look-up and evaluation, and their use under a task."""
