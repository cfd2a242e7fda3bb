"""The one training loop, for every model but word2vec."""
