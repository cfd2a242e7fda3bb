"""ELMo: two LSTM language models, one in each direction."""
