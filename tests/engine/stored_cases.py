"""Engines whose stored state every later release must go on from.

Beside each state file is a summary of what the release that wrote it did next. This writes both,
with the stream-gnm that is installed, for the cases named or else those that the label has already:

    python tests/engine/stored_cases.py format-2

The files of a label in `RELEASED` never change, but that release can add cases.
"""

import json
import sys
from pathlib import Path

import numpy as np

from stream_gnm import Cell, Engine
from stream_gnm.cells.arima import Arima
from stream_gnm.cells.refit import RefitCell

FOLDER = Path(__file__).with_name("saved") / "whole"
RELEASED = {"format-1"}
MONDAY, DAY = np.datetime64("2027-01-04T00:00"), 1440
FIRST_STEPS = 12  # scored apart, since a slow start would be lost among the rest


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


def noise(steps):
    """Nearly normal. A hash stands in for a generator, whose stream may change."""
    draws = (4 * steps[:, None] + np.arange(1000, 1004)) ** 3 % 1_000_003 * 2654435761 % 2**32
    return (draws / 2**32 - 0.5).sum(axis=1) * 3**0.5


def cycle(steps, period):
    return np.sin(2 * np.pi * steps / period)


# A feed gives the times and values of some steps.


def office(steps):
    is_open = (steps // DAY % 7 < 5) & (steps % DAY > 492) & (steps % DAY < 1080)
    jitter = steps**3 % 1_000_003 * 2654435761 % 2**32 / 2**32
    return MONDAY + steps, 20 + 60 * is_open + steps % 7 + 4 * jitter


def load(steps):
    values = 500 + 80 * cycle(steps, 24) - 120 * (steps // 24 % 7 > 4) + 10 * noise(steps)
    return MONDAY + 60 * steps, np.where(steps // 10 == 80, np.nan, values)


def sales(steps):
    values = (100 + steps) * (1 + 0.2 * cycle(steps, 12)) + 4 * noise(steps)
    return np.datetime64("2019-01") + steps, values


def price(steps):
    walk = noise(np.arange(steps[-1] + 1)).cumsum()
    return np.busday_offset("2026-01-05", steps), 100 + walk[steps]


def requests(steps):
    every = np.arange(steps[-1] + 1)
    return MONDAY + steps, np.rint(600 + 200 * cycle(every, 60) + 25 * noise(every)).cumsum()[steps]


def tank(steps):
    return MONDAY + 5 * steps, 40 + 0.05 * steps + 0.3 * noise(steps)


SHORT = {"s": (office, 300, 190)}
FULL = {"name": "full", "match": "tank", "above": 50}

# The settings, and each series' feed, its steps stored and its steps to come.
CASES = {
    # The office is about to open. On Monday, the history holds nothing but the weekend.
    "weeks": (dict, {"s": (office, 22 * DAY + 490, DAY)}),
    "monday": (dict, {"s": (office, 28 * DAY + 470, DAY)}),
    "fleet": (
        lambda: {"horizon": 12, "alerts": [FULL]},
        {
            'load{site="north"}': (load, 900, 336),
            "sales": (sales, 96, 72),
            "price": (price, 250, 250),
            "requests_total": (requests, 400, 300),
            "tank": (tank, 300, 300),
        },
    ),
    "paper": (
        lambda: {"gate": "paper", "horizon": 3, "levels": [95, 80], "seasons": [60, 7]},
        SHORT,
    ),
    "game": (lambda: {"cells": ["game", "direct"], "horizon": 5, "rmse_window": 17}, SHORT),
    "own": (lambda: {"cells": own_cells(), "horizon": 2}, SHORT),
    # From format 2 on, a river model's fingerprint follows river's defaults, which may change.
    "plain": (lambda: {"cells": [c for c in own_cells() if type(c) is not dict]}, SHORT),
}


def given_again(case):
    """The settings that a file cannot hold."""
    return {"cells": CASES[case][0]()["cells"]} if case in ("own", "plain") else {}


def go_on(engine, case):
    """Each series' forecasts. Its newest stored reading comes again, and must not count twice."""
    return {
        name: engine.update(name, *feed(np.arange(stored - 1, stored + to_come)))
        for name, (feed, stored, to_come) in CASES[case][1].items()
    }


def accuracy(out, origins=None):
    """Against the values that followed, at every horizon and at the first level."""
    actual = np.lib.stride_tricks.sliding_window_view(out.value[1:], out.mean.shape[1])[:origins]
    mean, lower, upper = (a[: len(actual)] for a in (out.mean, out.lower[:, 0], out.upper[:, 0]))
    outside = np.maximum(lower - actual, 0) + np.maximum(actual - upper, 0)
    return {
        "rmse": np.sqrt(np.mean((mean - actual) ** 2)),
        "coverage": np.mean(outside == 0),
        "interval_score": np.mean(upper - lower + 2 / (1 - out.levels[0] / 100) * outside),
    }


def summary(engine, out):
    return {
        "grid": {
            "rows": len(out),
            "origin": str(out.timestamp[0]),
            "last_time": str(engine.future_times(out)[0, -1]),
            "step_seconds": out.step_seconds[0],
            "is_rate": bool(out.is_rate[0]),
        },
        "labels": dict(out.info[0].labels),
        "seasons": out.seasons[0].tolist(),
        "scores": {name: getattr(out, name)[0] for name in ("value", "rmse", "naive_rmse")},
        "cell_rmse": dict(zip(out.cells, out.cell_rmse[0], strict=True)),
        "first": accuracy(out, FIRST_STEPS),
        "all": accuracy(out),
    }


def episodes(engine, forecasts):
    """The alerts of these forecasts, then the ends of those that are still firing."""
    alerts = [alert for out in forecasts.values() for alert in out.alerts]
    return [[a.series, a.rule, a.state, a.started] for a in alerts + engine.drop(engine.names())]


def write(label, case):
    state, record = (FOLDER / f"{label}.{case}.{ending}" for ending in ("gnm", "json"))
    if label not in RELEASED or not state.exists():
        engine = Engine(**CASES[case][0]())
        for name, (feed, stored, _) in CASES[case][1].items():
            engine.update(name, *feed(np.arange(stored)))
        engine.save(state)
    if label not in RELEASED or not record.exists():
        engine = Engine.load(state, **given_again(case))
        forecasts = go_on(engine, case)
        series = {name: summary(engine, out) for name, out in forecasts.items()}
        done = {"series": series, "episodes": episodes(engine, forecasts)}
        record.write_text(json.dumps(done, default=int) + "\n")


if __name__ == "__main__":
    label, *cases = sys.argv[1:]
    for case in cases or [path.suffixes[0][1:] for path in FOLDER.glob(f"{label}.*.gnm")]:
        write(label, case)
