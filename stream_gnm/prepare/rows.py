"""Making one sample into one row: it is archived, screened, adjusted and added to the history."""

from typing import NamedTuple

import numpy as np

from stream_gnm.core.limits import MEMORY
from stream_gnm.core.rows import ECHO, SEASONAL
from stream_gnm.core.types import Array, Record
from stream_gnm.core.units import DAY_SECONDS
from stream_gnm.jit import helper
from stream_gnm.jit.maths import inverse, scramble
from stream_gnm.prepare import archive, history, levels, outliers
from stream_gnm.seasons import profiles

LONGEST_BRIDGE = 512  # a longer gap is shortened by whole seasons, to keep real history in reach
STUCK_CYCLES = 0.75  # of the main season without a change, after which a sensor is stuck
SEED_ROWS = 16
SEED_OFFSET = 0.3  # keeps round changes away from where rounding would decide the seed


class Series(NamedTuple):
    """One series' entries in the arrays that rows are made from."""

    now: Record
    tracker: Record
    history: Array
    archive: Record
    screen: Record
    seasons: Array
    schedule: Record


@helper
def _shift_levels(series: Series, size: float) -> None:
    """Carry every level across a change too large to be followed step by step."""
    levels.shift(series.now, size)
    profiles.shift(series.seasons, size)


@helper
def _change_unit(series: Series, unit: float) -> None:
    profiles.rescale(series.seasons, series.now.unit / unit)
    history.re_anchor(series.history, series.now, series.now.value, unit)


@helper
def _keep_anchored(series: Series, value: float, is_believed: bool) -> None:
    now = series.now
    if series.screen.believed <= is_believed:  # nothing was believed before this value
        now.end = now.known = 0
        now.anchor, now.unit, now.value, now.revision = value, 1.0, value, now.number
        _shift_levels(series, value - now.adjusted)
    elif series.tracker.move == 0 and is_believed and value != now.value:
        _change_unit(series, abs(value - now.value))
    elif history.is_adrift(now):
        _change_unit(series, now.scale)


@helper
def _shortened(now: Record, gap: int, step_seconds: float) -> int:
    """A gap less whole cycles of the longest season, or whole days if there is none."""
    longest = max(now.periods[0], now.periods[1], now.periods[2])
    steps_a_day = DAY_SECONDS / step_seconds if step_seconds > 0 else 1.0
    return min(int(gap % (longest if longest > 0 else max(steps_a_day, 1.0)) + 0.5), MEMORY)


@helper
def _bridge(series: Series, steps: int, target: float, outlook: Array) -> None:
    """Fill the steps before the seasons' present phase along their shape, leading to `target`."""
    now, seasons = series.now, series.seasons
    profiles.look_ahead(seasons, now.main, now.unit, outlook)
    slope = (target - outlook[SEASONAL, 0] - now.adjusted) / (steps + 1)
    profiles.turn(seasons, -steps)
    for step in range(steps):
        ahead = step % outlook.shape[1]
        if ahead == 0:
            profiles.look_ahead(seasons, now.main, now.unit, outlook)
        value = now.adjusted + slope * (step + 1) + outlook[SEASONAL, ahead]
        history.append(series.history, now, value)
        profiles.turn(seasons, 1)


@helper
def _pass_time(series: Series, sample: Record, target: float, outlook: Array) -> None:
    """Bring the seasons, their outlook and the history up to a sample."""
    now, tracker = series.now, series.tracker
    gap = sample.advance - 1 + sample.clock_shift if now.number else 0
    if gap < 0:  # the clocks went back
        history.drop_newest(now, -gap)
    bridged = max(gap, 0)
    if bridged > LONGEST_BRIDGE:
        now.revision += 1
        bridged = _shortened(now, gap, sample.step_seconds)
    tracker.unbroken = tracker.unbroken + sample.advance if bridged == sample.advance - 1 else 1
    profiles.turn(series.seasons, gap + 1)
    if bridged:
        _bridge(series, bridged, target, outlook)
    profiles.look_ahead(series.seasons, now.main, now.unit, outlook)


@helper
def _accept_shift(series: Series, held_back: int, value: float, adjusted: float) -> None:
    """Move the levels to a confirmed shift, and the steps that were held back with them."""
    _shift_levels(series, adjusted - series.now.adjusted)
    for back in range(1, min(held_back + 1, series.tracker.unbroken, outliers.CONFIRMATIONS)):
        history.rewrite(series.history, series.now, back, value)


@helper
def _learn(series: Series, change: float, outlook: Array) -> None:
    now = series.now
    series.archive.been_negative |= now.value < 0
    archive.add_to_bin(series.archive, now.value)
    levels.track(series.tracker, change, series.screen.believed)
    if series.tracker.unchanged < now.periods[now.main] * STUCK_CYCLES:
        profiles.learn(series.seasons, now.value, now.unit, outlook)


@helper
def _count(series: Series, sample: Record, change: float) -> None:
    now = series.now
    if now.number < SEED_ROWS:
        now.seed = scramble(now.seed + int(change * inverse(now.scale) * np.e + SEED_OFFSET))
    now.series, now.time, now.kind = sample.row, sample.time, sample.kind
    now.reading, now.advance = sample.value, sample.advance
    now.position, now.number, now.seen = series.archive.steps - 1, now.number + 1, now.seen + 1
    now.clock = now.position + series.archive.clock_shift


@helper
def _set_bounds(series: Series, sample: Record) -> None:
    now, screen = series.now, series.screen
    now.low, now.high = min(screen.low, now.value), max(screen.high, now.value)
    now.floor, now.ceiling = sample.floor, sample.ceiling
    may_rest_on_zero = now.floor == -np.inf and not series.archive.been_negative
    if may_rest_on_zero and not levels.is_heading_below_zero(now, screen.low):
        now.floor = min(0.0, now.ceiling, now.value)


@helper
def observe(series: Series, sample: Record, outlook: Array) -> None:
    """Move `series.now` on to a sample that takes a step, and fill its outlook."""
    now, tracker, screen = series.now, series.tracker, series.screen
    archive.add_sample(series.archive, sample)
    held_back = abs(screen.run)
    verdict = outliers.judge(screen, sample.value, series.archive.steps)
    is_believed = verdict != outliers.HELD_BACK
    _keep_anchored(series, sample.value, is_believed)
    _pass_time(series, sample, sample.value if is_believed else now.value, outlook)
    if is_believed:
        profiles.recognise_day(series.seasons, sample.value, now.unit, outlook)

    value = sample.value if is_believed else now.adjusted + outlook[SEASONAL, 0]
    adjusted = value - outlook[SEASONAL, 0]
    history.append(series.history, now, value)
    if verdict == outliers.SHIFTED:
        _accept_shift(series, held_back, value, adjusted)
    change = abs(adjusted - now.adjusted)
    tracker.unchanged = tracker.unchanged + 1 if value == now.value else 0
    now.value, now.adjusted = value, adjusted
    if is_believed:
        _learn(series, change, outlook)

    _count(series, sample, change)
    _set_bounds(series, sample)
    if screen.since_shift:
        series.schedule.review_at = now.position
    now.lag = history.lag_in_reach(now)
    history.echo(series.history, now, outlook[ECHO])


@helper
def repair(series: Series, sample: Record) -> None:
    """Put a late value into a step that has passed."""
    back, steps = -sample.advance, series.archive.steps
    if back < min(steps, archive.RECENT):
        series.archive.recent[(steps - 1 - back) % archive.RECENT] = sample.value
        if back < series.tracker.unbroken and not outliers.is_outlier(series.screen, sample.value):
            history.rewrite(series.history, series.now, back, sample.value)


@helper
def may_rewrite_history(series: Series, sample: Record) -> bool:
    """Whether a sample may move or change what the series' earlier rows point into."""
    now = series.now
    return (
        sample.advance <= 0
        or sample.clock_shift != 0
        or sample.advance > len(series.history) - now.end
        or sample.advance > LONGEST_BRIDGE
        or series.screen.run != 0
        or (series.tracker.move == 0 and sample.value != now.value)
        or now.position >= series.schedule.review_at
        or history.is_adrift(now)
    )
