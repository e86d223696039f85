"""Noise-free weeks, which begin on a Monday."""

import numpy as np

from tests.engine.runs import ahead, run

FEW_CELLS = ["level", "echo"]


def clock(days, step_seconds):
    """The day and the minute of each step."""
    day, second = np.divmod(np.arange(0, days * 86400, step_seconds), 86400)
    return day, second / 60


def office(days, step_seconds, off=(5, 6), holidays=()):
    day, minute = clock(days, step_seconds)
    is_open = ~np.isin(day % 7, off) & ~np.isin(day, holidays)
    return 20 + 60.0 * (is_open & (minute > 492) & (minute < 1080))


def errors_by_day(values, truth, step_seconds, horizon=20, **settings):
    """Errors of the furthest forecast from the truth, by the day and step that it was for."""
    out = run(values, step_seconds, horizon=horizon, **settings)
    errors = np.roll(out.mean[:, -1] - ahead(truth, horizon)[:, -1], horizon)
    return errors.reshape(-1, 86400 // step_seconds)
