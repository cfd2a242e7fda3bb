"""The one way from a caller's texts to results."""
