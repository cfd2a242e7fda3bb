"""The tasks' losses, and the sigmoid that undoes the binary one."""

import numpy as np

from fastnn.autograd import ops
from fastnn.autograd.tensor import Tensor, record
from fastnn.backend import current_backend
from fastnn.backend.kernels import Array

COSINE_SCALE = 20


def sigmoid(logits: Array) -> Array:
    return current_backend().epilogue(logits, "sigmoid")


def binary_losses(logits: Tensor, targets: Array, positive_weights: Array | float = 1.0) -> Tensor:
    """The cross-entropy of each logit's sigmoid against a target from 0 to 1."""
    z, yes, no = logits.data, targets * positive_weights, 1 - targets
    losses = yes * np.logaddexp(0, -z) + no * np.logaddexp(0, z)
    return record(losses, (logits,), lambda dy: (dy * ((yes + no) * sigmoid(z) - yes),))


def margin_losses(scores: Tensor, labels: Array) -> Tensor:
    """For each row, max(0, 1 + the best wrong score - the right one)."""
    rows = np.arange(len(labels))
    wrong = scores.data.copy()
    wrong[rows, labels] = -np.inf
    shortfall = 1 + scores[rows, wrong.argmax(axis=1)] - scores[rows, labels]
    return shortfall * (shortfall.data > 0)


def in_batch_loss(queries: Tensor, documents: Tensor, also_right: Array) -> Tensor:
    """The mean loss of picking each query's document from all of them. The rows are unit vectors.

    `also_right` marks the other documents that suit a query, which are no negatives for it.
    """
    logits = queries @ documents.T * COSINE_SCALE + np.where(also_right, -np.inf, 0)
    return ops.cross_entropy(logits, np.arange(len(queries))).mean()


def cosent_loss(cosines: Tensor, scores: Array) -> Tensor:
    """CoSENT: log(1 + the sum of exp(lower pair's cosine - higher pair's)), over scaled cosines."""
    lower, higher = np.nonzero(scores[:, None] < scores)
    inversions = ops.concatenate([Tensor([0.0]), (cosines[lower] - cosines[higher]) * COSINE_SCALE])
    return ops.cross_entropy(inversions.reshape(1, -1), np.zeros(1, np.intp)).sum()
