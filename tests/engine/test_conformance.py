import numpy as np
import pytest

from stream_gnm import Cell, check_cell
from stream_gnm.cells import BUILT_IN
from stream_gnm.cells.refit import RefitCell
from stream_gnm.engine.conformance import ConformanceError

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_built_in_cell_conforms(name):
    check_cell(name)


class Sound(RefitCell):
    def forecast(self, model, history, horizon):
        return np.full(horizon, history[-3:].mean())


class Raises(RefitCell):
    def forecast(self, model, history, horizon):
        return 1 / 0


class Unseeded(RefitCell):
    def forecast(self, model, history, horizon):
        return history[-1] + np.random.default_rng().normal(size=horizon)


class Peeks(Cell):
    name = "peeks"

    def step(self, block, state, out):
        out[: len(block.rows)] = np.roll(block.rows["value"], -2)[:, None]


class NeedsItsBlock(Cell):
    name = "needs_its_block"

    def step(self, block, state, out):
        out[: len(block.rows)] = (
            block.rows["value"][:, None] + 1e-9 * np.arange(len(block.rows))[:, None]
        )


class Mixes(Cell):
    name, last = "mixes", 0.0

    def step(self, block, state, out):
        for index, row in enumerate(block.rows):
            out[index], self.last = self.last, row["value"]


class LearnsInForecast(RefitCell):
    def fit(self, history, season):
        return [history[-1]]

    def forecast(self, model, history, horizon):
        model[0] += 0.1 * (history[-1] - model[0])
        return np.full(horizon, model[0])


class HasAThreshold(RefitCell):
    def forecast(self, model, history, horizon):
        return np.full(horizon, max(history[-1], 1.0))


class ShrinksToZero(RefitCell):
    def forecast(self, model, history, horizon):
        return np.full(horizon, 0.99 * history[-1])


def test_a_sound_cell_passes():
    check_cell(Sound())


@pytest.mark.parametrize(
    ("cell", "fault"),
    [
        (Raises, "no finite forecast.*ZeroDivisionError"),
        (Unseeded, "run to run"),
        (Peeks, "later readings"),
        (NeedsItsBlock, "batched"),
        (Mixes, "one series affect another"),
        (LearnsInForecast, "saved and loaded"),
        (HasAThreshold, "rescaled"),
        (ShrinksToZero, "shifted"),
    ],
)
def test_a_broken_cell_fails_for_its_own_fault(cell, fault):
    with pytest.raises(ConformanceError, match=fault):
        check_cell(cell(), steps=150)
