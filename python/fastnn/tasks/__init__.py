"""Heads on an encoder."""
