import numpy as np
import pytest

from stream_gnm.jit import maths
from stream_gnm.jit.internals import compiled


def applied(function, inputs):
    return np.array(list(map(compiled(lambda x: function(x), {}), inputs.astype(np.float32))))


@pytest.mark.parametrize(
    ("name", "inputs", "tolerance"),
    [
        ("tanh", np.linspace(-9, 9, 2001), {"atol": 1e-4}),
        ("log2", np.geomspace(1e-30, 1e30, 2001), {"atol": 2e-3}),
        ("exp2", np.linspace(-99, 99, 2001), {"rtol": 2e-4}),
    ],
)
def test_approximations_are_as_near_numpy_as_they_say(name, inputs, tolerance):
    found = applied(getattr(maths, name), inputs)
    np.testing.assert_allclose(found, getattr(np, name)(inputs), **tolerance)
