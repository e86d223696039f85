"""Which logged jumps recur at one time of day, and on which days of the week."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stream_gnm.core.types import Array, Record
from stream_gnm.core.units import DAYS_A_WEEK
from stream_gnm.seasons.edges import MAX_EDGES
from stream_gnm.seasons.jumps import JUMP, logged
from stream_gnm.seasons.tables import FINE_NODES

JITTER = 1 / 720  # of a day, by which two sightings of an edge may differ
CHANCE = 0.1  # coincidences that may be expected in a log
SAME_SIZE = 0.4  # the share by which a weekday's edge must differ to have a size of its own
MOSTLY = 0.75  # the share of days that a daily edge must have shown on
HABIT = 3  # sightings that make a habit of a time of day, and misses in a row that end it


class Timetable(NamedTuple):
    day: float  # in steps
    edges: dict[float, Array]  # by period; each is a jump at one of its times
    sightings: Array  # the jumps that the edges stand for, or once did


NO_TIMETABLE = Timetable(np.inf, {}, np.empty(0, JUMP))


def draw_up(log: Record, day: int, has_week: bool, span: float) -> Timetable:
    """The edges of the day and, if the series may have one, of the week."""
    edges: dict[float, Array] = {}
    sightings = [NO_TIMETABLE.sightings]
    groups = sorted(_recurring(logged(log), day), key=lambda group: -abs(group["size"].sum()))
    for group in groups:
        period, new = _edges_of(group, int(log["last"]), day, has_week)
        if period <= FINE_NODES or _middle(group["width"]) > max(period / FINE_NODES - 1, 1):
            # Its table is sharp enough.
            continue
        if len(joined := np.append(edges.get(period, new[:0]), new)) <= MAX_EDGES:
            edges[period] = joined
            sightings += [group] if len(new) or _has_ended(group, log, day) else []
    edges = {period: own for period, own in edges.items() if len(own)}
    for period, own in edges.items():  # before the log began, the edges must be assumed
        earlier = np.tile(own, (int(span / period) + 1, 1))
        earlier["start"] -= int(period) * np.arange(1, len(earlier) + 1)[:, None]
        is_assumed = (earlier["start"] < log["first"]) & (earlier["start"] > log["last"] - span)
        sightings.append(earlier[is_assumed & (earlier["start"] >= 0)])
    return Timetable(day, edges, np.concatenate(sightings))


def _has_ended(group: Array, log: Record, day: int) -> bool:
    """Whether a habit has stopped, so that the tables should not learn it either."""
    return len(group) > HABIT and log["last"] - group["start"].max() > HABIT * day


def tolerance(day: float) -> float:
    return max(JITTER * day, 1.0)


def _recurring(jumps: Array, day: int) -> Iterator[Array]:
    """Groups of jumps in one direction at one time of day, too many to be a coincidence."""
    for alike in (jumps[jumps["size"] > 0], jumps[jumps["size"] < 0]):
        if len(alike) < 2:
            continue
        alike = alike[np.argsort(alike["start"] % day, kind="stable")]
        gaps = np.diff(alike["start"] % day, append=alike["start"][0] % day + day)
        alike, gaps = (np.roll(each, -gaps.argmax() - 1) for each in (alike, gaps))
        ends = np.flatnonzero(gaps > tolerance(day)) + 1
        counts = np.diff(ends, prepend=0)
        for end, count in zip(ends[counts > 1].tolist(), counts[counts > 1].tolist(), strict=True):
            rivals = counts[counts <= count].sum()
            crowding = rivals * (gaps[end - count : end - 1].sum() + 1) / day
            group = alike[end - count : end]
            days = len(set(((group["start"] - group["start"][0] + day // 2) // day).tolist()))
            if math.log(rivals / CHANCE) + (days - 1) * math.log(crowding) < math.lgamma(days):
                yield group


def _edges_of(group: Array, until: int, day: int, has_week: bool) -> tuple[float, Array]:
    """A group's period and edges: one for the day, or one for each weekday that mostly has it."""
    first = group["start"].min()
    days, late = np.divmod(group["start"] - first + day // 2, day)
    sizes = np.bincount(
        days, group["size"], max((until - first - int(tolerance(day)) - 1) // day + 1, 0)
    )
    is_seen, weekdays = sizes != 0, np.arange(len(sizes)) % (DAYS_A_WEEK if has_week else 1)
    seen, chances = np.bincount(weekdays, is_seen), np.bincount(weekdays)
    usual, own = sizes[is_seen].mean(), np.bincount(weekdays, sizes) / np.maximum(seen, 1)
    is_usual = np.abs(own - usual) <= SAME_SIZE * abs(usual)
    is_due = 2 * seen >= chances
    is_slip = chances[~is_due].sum() <= 1  # one miss does not make a day off
    if is_daily := is_slip and is_usual[is_due].all() and is_seen.mean() > MOSTLY:
        due = np.zeros(1, np.int64)
    elif _is_working_week(is_due) and is_usual[is_due].all():
        due = np.flatnonzero(is_due)
    else:
        is_due &= (seen > 1) & has_week
        due = np.flatnonzero(is_due & (seen[is_due].sum() > MOSTLY * seen.sum()))
        usual = own[due]
    if not is_seen[seen[weekdays] > 0][-HABIT:].any():
        due, usual = due[:0], 0.0
    edges = np.empty(len(due), JUMP)
    edges["start"] = first + _middle(late) - day // 2 + day * due
    edges["width"], edges["size"] = _middle(group["width"]), usual
    return float(day if is_daily else day * DAYS_A_WEEK), edges


def _is_working_week(is_due: Array) -> bool:
    """Whether days come in one run, long enough to vouch for each other before any comes again."""
    return is_due.sum() > HABIT and np.sum(is_due != np.roll(is_due, 1)) == 2


def _middle(values: Array) -> int:
    return int(np.sort(values)[len(values) // 2])
