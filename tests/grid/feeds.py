"""Stamps of series that close, made with pandas."""

import numpy as np
import pandas as pd

from tests.grid.timing import on_grid

EVERY_DAY, WEEKDAYS = range(7), range(5)


def in_utc(index):
    return (index.tz_convert(None) if index.tz else index).to_numpy().astype("M8[us]")


def open_days(weekmask, count=120, start="2026-01-04"):
    return in_utc(pd.bdate_range(start, periods=count, freq="C", weekmask=weekmask))


def open_hours(step, *spans, days=63, zone=None, start="2027-02-15"):
    """Each span is weekdays, and the local times of their first and last readings."""
    index = pd.date_range(start, pd.Timestamp(start) + pd.Timedelta(days=days), freq=step, tz=zone)
    is_open = np.zeros(len(index), bool)
    for weekdays, first, last in spans:
        within = index.indexer_between_time(first, last)
        is_open[within] |= index[within].day_of_week.isin(weekdays)
    return in_utc(index[is_open])


def assert_keeps_to(slots, stamps, after_days, **settings):
    """Each reading gives a row, and from so many days on all future times are the next slots."""
    out, horizon = on_grid(stamps, **settings), 12
    np.testing.assert_array_equal(out.stamps, stamps)
    following = np.searchsorted(slots, stamps, "right")
    judged = stamps >= stamps[0] + np.timedelta64(after_days, "D")
    judged &= following + horizon <= len(slots)
    assert judged.sum() > horizon
    expected = slots[following[judged, None] + np.arange(horizon)]
    np.testing.assert_array_equal(out.future(horizon)[judged], expected)
    return out
