import numpy as np
import pytest

from stream_gnm.jit import internals
from stream_gnm.jit.maths import exp2, log2
from stream_gnm.jit.vectors import load, store, total, where_known, zeros

WIDTH = 24  # wider than a register, and no multiple of one
A, B = np.random.default_rng(0).normal(size=(2, WIDTH)).astype(np.float32)


def arithmetic(a, b, out):
    x, y = load(a, WIDTH), load(b, WIDTH)
    sums = zeros(x)
    sums += 2 * x - y / 3
    store(out[0], sums * -y)
    store(out[1], min(x, y) + max(abs(x), 0.5))
    store(out[2], where_known(zeros(x) + np.nan, x, 7))
    store(out[3], where_known(x, y, 7))
    store(out[4], log2(abs(x)))
    store(out[5], exp2(10 * x))
    return total(x), log2(abs(a[0])), exp2(10 * a[0])


def test_vectors_agree_with_numpy_and_write_nothing_past_their_end():
    out = np.full((6, WIDTH + 1), 9, np.float32)
    summed, *of_a_number = internals.compiled(arithmetic, {})(A, B, out)
    exact = (2 * A - B / 3) * -B, np.minimum(A, B) + np.maximum(abs(A), 0.5), 7 + 0 * A, B
    np.testing.assert_allclose(out[:4, :-1], exact, rtol=1e-5)
    np.testing.assert_allclose(out[4, :-1], np.log2(abs(A)), atol=2e-3)
    np.testing.assert_allclose(out[5, :-1], np.exp2(10 * A), rtol=2e-4)
    assert summed == pytest.approx(A.sum(), rel=1e-5)
    assert of_a_number == pytest.approx(out[4:, 0].tolist(), rel=1e-5)
    assert (out[:, -1] == 9).all()
