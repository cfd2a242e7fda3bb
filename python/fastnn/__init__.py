"""Train and run word2vec and BERT on a CPU."""
