"""Tensors, the tape and the operations that it follows."""
