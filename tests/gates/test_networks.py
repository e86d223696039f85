"""The kernels against torch, on the very examples that torch is trained on."""

import numpy as np
import pytest

from stream_gnm.cells import DEFAULT
from stream_gnm.core.types import Readings
from stream_gnm.core.units import HOUR
from stream_gnm.core.weights import read_weights
from stream_gnm.engine.settings import EngineSettings
from stream_gnm.gates import conformal
from tests.engine.runs import noise, run, sine

pytestmark = pytest.mark.slow

VALUES = sine(250) + noise(250).cumsum() - 100  # unskewed, so that no shortfall is added


def watched(cells):
    from stream_gnm.training import gate_examples
    from stream_gnm.training.fitting import as_tensors

    recorder = gate_examples.Recorder(EngineSettings(cells=cells, step="1h", seasons=()), DEFAULT)
    series = Readings(["s"] * len(VALUES), (500_000 + np.arange(len(VALUES))) * HOUR, VALUES)
    examples = gate_examples.join(list(recorder.examples(series, np.random.default_rng(0))))
    return as_tensors(examples, slice(None))


@pytest.mark.parametrize("cells", [DEFAULT, ("arima", "game", "level"), ("level",)])
def test_the_gates_kernel_agrees_with_torch(cells):
    from stream_gnm.training.gate_networks import GateNetwork

    network, batch = GateNetwork(DEFAULT).eval(), watched(cells)
    network.start_from(read_weights(None))
    np.testing.assert_allclose(network(batch).detach(), batch.blends, rtol=0.01, atol=0.02)


def test_the_quantiles_kernel_agrees_with_torch_until_it_is_calibrated():
    from stream_gnm.training.gate_examples import HORIZONS
    from stream_gnm.training.gate_networks import QuantileNetwork

    network, batch = QuantileNetwork(), watched(DEFAULT)
    network.start_from(read_weights(None))
    widths = network(batch).detach().numpy()
    far = HORIZONS >= 16  # no error has yet been seen there
    for anchor, level in enumerate(conformal.ANCHOR_LEVELS[1:], 1):
        out = run(VALUES[:16], horizon=48, levels=[level], seasons=[])
        edges = np.stack([out.lower[:, 0], out.upper[:, 0]], axis=-1) - out.median[..., None]
        # Examples are in another unit, and do not say which row they are.
        ratios = np.abs(edges[2:, HORIZONS[far] - 1]) / widths[0, far, :, anchor]
        assert (ratios.std(axis=(1, 2)) / ratios.mean(axis=(1, 2))).min() < 0.01
