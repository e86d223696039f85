"""Runs the time grid of one series alone, without the models."""

from collections import Counter
from types import SimpleNamespace

import numpy as np

from stream_gnm.core.types import SeriesInfo
from stream_gnm.engine.settings import engine_settings
from stream_gnm.grid.records import GRID
from stream_gnm.grid.timekeeper import Timekeeper

START = np.datetime64("2027-01-04T00:00:00", "us")
DAY, YEAR = 86_400, 365 * 86_400


def at(seconds):
    return START + np.round(np.asarray(seconds, float) * 1e6).astype("timedelta64[us]")


def on_grid(times, values=None, *, name="s", info=None, flush=False, cuts=(), **settings):
    """`times` are datetime64, or seconds after START. Values are seeded noise by default."""
    times = np.asarray(times)
    micros = (times if times.dtype.kind == "M" else at(times)).astype("M8[us]").view(np.int64)
    values = np.random.default_rng(0).normal(size=len(micros)) if values is None else values
    set_aside, grids = Counter(), np.zeros(1, GRID)
    keeper = Timekeeper(engine_settings(**settings), set_aside)
    keeper.configure(grids[0], name, info or SeriesInfo())
    parts = [
        keeper.place(grids, np.zeros(len(t), np.int64), t, v)
        for t, v in zip(
            np.split(micros, cuts), np.split(np.array(values, float), cuts), strict=True
        )
    ]
    if flush:
        parts.append(keeper.close(grids))
    samples, steps = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    recalled = np.isnan(samples["value"])
    relayings, samples = int(samples["restart"][recalled].sum()), samples[~recalled]
    stamps = steps["timestamp"].astype("M8[us]")
    return SimpleNamespace(
        samples=samples,
        steps=steps,
        stamps=stamps,
        seconds=((stamps - START) / np.timedelta64(1, "s")).tolist(),
        values=steps["value"].tolist(),
        sources=steps["source"].tolist(),
        step=steps["step_seconds"][-1] if len(steps) else None,
        repairs=samples[samples["advance"] <= 0][["advance", "value"]].tolist(),
        restarts=int(samples["restart"].sum()),
        relayings=relayings,
        set_aside=dict(set_aside),
        future=lambda horizon: keeper.future_times(steps["calendar"], horizon),
    )
