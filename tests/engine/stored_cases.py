"""Engines whose stored state every later release must go on from.

To add the files of a release, run this with that release installed. No file ever changes.

    python tests/engine/stored_cases.py format-3 paper plain
"""

import sys
from pathlib import Path

import numpy as np

from stream_gnm import Cell, Engine
from stream_gnm.cells.arima import Arima
from stream_gnm.cells.refit import RefitCell

FOLDER = Path(__file__).with_name("saved") / "whole"
FIGURES = ("mean", "lower", "upper", "weights", "rmse", "cell_rmse", "anomaly_score", "seasons")
NEXT_STEPS, DAY = 8, 1440


class Drift(RefitCell):
    def forecast(self, model, history, horizon):
        return history[-1] + (history[-1] - history[0]) / len(history) * np.arange(1, horizon + 1)


class Mean(Cell):
    """Of every value so far, which no relearning could give back."""

    name = "mean"

    def layout(self, knots):
        return {"total": np.float64}

    def step(self, block, state, out):
        for i, row in enumerate(block.rows):
            state["total"][row["series"]] += row["value"]
            out[i] = state["total"][row["series"]] / row["seen"]


def own_cells():
    river = {"model": "river.linear_model.LinearRegression", "window": 40, "refit_every": 50}
    return ["level", Drift(window=30), Mean(), Arima([0.5], [], 0), river, "lstm"]


# The steps stored, and the settings.
CASES = {
    "weeks": (22 * DAY + 490, dict),
    "paper": (300, lambda: {"gate": "paper", "horizon": 3, "levels": [95, 80], "seasons": [60, 7]}),
    "game": (300, lambda: {"cells": ["game", "direct"], "horizon": 5, "rmse_window": 17}),
    "own": (300, lambda: {"cells": own_cells(), "horizon": 2}),
    # From format 2 on, a river model's fingerprint follows river's defaults, which may change.
    "plain": (300, lambda: {"cells": [c for c in own_cells() if type(c) is not dict]}),
}


def readings(first, stop):
    """Minutes in an office. A hash stands in for noise, as a generator's stream may change."""
    steps = np.arange(first, stop)
    is_open = (steps // DAY % 7 < 5) & (steps % DAY > 492) & (steps % DAY < 1080)
    noise = steps**3 % 1_000_003 * 2654435761 % 2**32 / 2**32
    values = 20 + 60 * is_open + steps % 7 + 4 * noise
    return "s", np.datetime64("2027-01-04T00:00") + steps, values


def go_on(engine, case):
    stored = CASES[case][0]
    return engine.update(*readings(stored, stored + NEXT_STEPS))


def save(case, label):
    stored, settings = CASES[case]
    engine = Engine(**settings())
    engine.update(*readings(0, stored))
    engine.save(FOLDER / f"{label}.{case}.gnm")
    out = go_on(engine, case)
    expected = {name: getattr(out, name).astype(np.float32) for name in FIGURES}
    np.savez_compressed(FOLDER / f"{label}.{case}.npz", **expected)


if __name__ == "__main__":
    for name in sys.argv[2:] or CASES:
        save(name, sys.argv[1])
