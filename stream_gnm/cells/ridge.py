"""Ridge regression from a Gram matrix, Σ weight x xᵀ, of samples x that end with their target."""

from stream_gnm.cells.contract import Array
from stream_gnm.jit import helper
from stream_gnm.jit.maths import copy, dot, f32

ROUNDING_RIDGE = 1e-5  # of the diagonal, since float32 sums are only so exact


@helper
def add_sample(gram: Array, sample: Array, weight: float) -> None:
    for i in range(len(gram)):
        factor = f32(weight) * sample[i]
        for j in range(len(gram)):
            gram[i, j] += factor * sample[j]


@helper
def fade(gram: Array, factor: float) -> None:
    for i in range(len(gram)):
        for j in range(len(gram)):
            gram[i, j] *= f32(factor)


@helper
def solve_ridge(gram: Array, ridge: Array, work: Array, solution: Array) -> None:
    """Solve (XᵀX + diag(ridge)) solution = Xᵀy by Gaussian elimination, in `work`."""
    size = len(solution)
    for i in range(size):
        copy(work[i], gram[i])
        work[i, i] += ridge[i] + ROUNDING_RIDGE * gram[i, i]
    for i in range(size):
        reciprocal = f32(1) / work[i, i]
        for j in range(i + 1, size):
            factor = work[j, i] * reciprocal
            for column in range(work.shape[1]):
                work[j, column] -= factor * work[i, column]
    for i in range(size - 1, -1, -1):
        rest = dot(solution[i + 1 :], work[i, i + 1 :])
        solution[i] = (work[i, size] - rest) / work[i, i]
