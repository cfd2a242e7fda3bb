"""Models in and out: the hub, tensors, settings and the one writer."""
