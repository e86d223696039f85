"""Kinds of day: which days of a week are alike, and whether today is what its weekday suggests.

A weekly season's days fall into working days and days off, whichever weekdays those are. Days of a
kind share what they learn. A day that turns out to be of the other kind, such as a holiday, is
forecast as its *stand-in*: the most typical day of that kind.
"""

from typing import NamedTuple

import numpy as np

from stream_gnm.core.types import Array, Record
from stream_gnm.core.units import DAYS_A_WEEK
from stream_gnm.jit import helper
from stream_gnm.jit.maths import TINY

CLEAR_SHARE = 0.65  # of the variance between days, which two kinds must explain
QUIET_SHARE = 0.2  # of a day: the stretch in whose middle one day ends and the next begins
SURE = 7.0  # log odds: against a holiday as a day begins, and the most that are kept for one
LOOKS_A_DAY = 72  # the independent readings that a day's evidence is worth
ANOMALY_DAYS = 1 / 3  # what an anomaly remembers, so that a merely low day is no holiday
LEEWAY = 3  # typical misses within which an error says little
NUDGE = 1e-9  # against rounding at the edge of a day or a node

DAYS = np.dtype(
    [
        ("start", np.float64),  # the phase at which day 0 begins
        ("odds", np.float64),  # log odds that today is of the other kind
        ("swapped", np.float64),  # the same as a probability
        ("effect", np.float64),  # of that, at the present step
        ("anomalies", np.float64, (2,)),  # moving errors of today's own kind and of the other
        ("miss", np.float64),  # typical error beyond the anomaly
        ("today", np.int8),
        ("are_known", np.bool_),
        ("is_off", np.uint8, (DAYS_A_WEEK,)),
        ("stand_in", np.uint8, (DAYS_A_WEEK,)),
        ("was_swapped", np.uint8, (DAYS_A_WEEK,)),  # when it last came round
    ],
    align=True,
)

# Each way to choose the days off, which are the fewer.
_CHOICES = np.arange(1, 2**DAYS_A_WEEK)[:, None] >> np.arange(DAYS_A_WEEK) & 1
_CHOICES = _CHOICES[2 * _CHOICES.sum(axis=1) < DAYS_A_WEEK].astype(np.float64)


class Split(NamedTuple):
    """The days of a weekly profile, in two kinds."""

    start: float
    is_off: Array
    stand_in: Array
    is_clear: bool
    is_unmistakable: bool  # one odd day or a level shift would not look like this


def split(week: Array) -> Split:
    """The two kinds that explain the most of a profile, by trying every split."""
    variance = week.reshape(DAYS_A_WEEK, -1).var(axis=0)
    window = np.hanning(2 * int(len(variance) * QUIET_SHARE / 2) + 3)
    first = int(np.convolve(np.tile(variance, 3), window, "same").reshape(3, -1)[1].argmin())
    days = np.roll(week, -first).reshape(DAYS_A_WEEK, -1)
    days = days - days.mean(axis=0)
    shares = _shares(days)
    best = shares.argmax()
    is_off, is_clear = _CHOICES[best] > 0, shares[best] > CLEAR_SHARE
    distances = np.square(days[:, None] - days).sum(axis=2)
    typical = [np.flatnonzero(k)[distances[k][:, k].sum(1).argmin()] for k in (is_off, ~is_off)]
    differ_in_shape = _shares(days - days.mean(axis=1, keepdims=True))[best] > CLEAR_SHARE
    is_unmistakable = is_clear and differ_in_shape and is_off.sum() > 1
    return Split(first / len(week), is_off, np.take(typical, is_off), is_clear, is_unmistakable)


def _shares(days: Array) -> Array:
    """For each choice of days off, the share of the variance that lies between the two kinds."""
    sizes, products = _CHOICES.sum(axis=1), np.einsum("it,jt->ij", days, days)
    between = np.einsum("ci,ij,cj->c", _CHOICES, products, _CHOICES)
    return between * DAYS_A_WEEK / (sizes * (DAYS_A_WEEK - sizes)) / (products.trace() + TINY)


def pool(nodes: Array, days: Record) -> None:
    """Give each day of a weekly table the mean of its kind."""
    first = int(np.ceil((days["start"] - NUDGE) * (len(nodes) - 1)))
    by_day = np.roll(nodes[:-1], -first).reshape(DAYS_A_WEEK, -1)
    for kind in (days["is_off"] == 0, days["is_off"] == 1):
        by_day[kind] = by_day[kind].mean(axis=0)
    nodes[:-1] = np.roll(by_day.ravel(), first)
    nodes[-1] = nodes[0]


@helper
def place_in_week(days: Record, phase: float) -> float:
    """Days since day 0 began."""
    place = phase - days.start + NUDGE
    return (place - np.floor(place)) * DAYS_A_WEEK


@helper
def count_alike(days: Record) -> int:
    """The days of the week that are of today's kind, or 1 where there are no kinds."""
    alike = 0
    for day in range(DAYS_A_WEEK):
        alike += days.is_off[day] == days.is_off[days.today]
    return alike if days.are_known else 1


@helper
def is_swapped(days: Record) -> bool:
    return days.odds > 0


@helper
def begin_day(days: Record, day: int) -> None:
    """The one place that says which kind a day is expected to be: that of its weekday."""
    days.was_swapped[days.today] = is_swapped(days)
    days.anomalies[0] = days.anomalies[1] = days.anomalies[int(is_swapped(days))]
    days.today, days.odds = day, -SURE


@helper
def weigh(days: Record, error: float, difference: float, day_steps: float) -> None:
    """Add a reading's likelihood ratio, under errors with heavy tails.

    `error` is that of today's own kind, and the other kind lies `difference` higher.
    """
    own, other = error - days.anomalies[0], error - difference - days.anomalies[1]
    rate = min(1 / (ANOMALY_DAYS * day_steps), 1.0)
    days.anomalies[0] += rate * own
    days.anomalies[1] += rate * other
    leeway = (LEEWAY * days.miss) ** 2 + (NUDGE * difference) ** 2 + TINY
    evidence = np.log((leeway + own**2) / (leeway + other**2)) * LOOKS_A_DAY / day_steps
    days.odds = min(max(days.odds + evidence, -2 * SURE), SURE)
    days.miss += (abs(other if is_swapped(days) else own) - days.miss) / (DAYS_A_WEEK * day_steps)
    days.swapped = 1 / (1 + np.exp(-days.odds)) if days.odds > -SURE / 2 else 0.0
    days.effect = days.swapped * difference
