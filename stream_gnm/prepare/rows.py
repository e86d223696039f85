"""Making one sample into one row: it is archived, screened, adjusted and added to the history."""

from typing import NamedTuple

import numpy as np

from stream_gnm.core.limits import MEMORY
from stream_gnm.core.rows import ECHO, SEASONAL
from stream_gnm.core.types import Array, Record
from stream_gnm.core.units import DAY_SECONDS
from stream_gnm.jit import helper
from stream_gnm.jit.maths import inverse, longest_period, scramble
from stream_gnm.prepare import archive, disturbances, history, levels
from stream_gnm.prepare.disturbances import STUCK
from stream_gnm.seasons import profiles

LONGEST_BRIDGE = 512  # a longer gap is shortened by whole seasons, to keep real history in reach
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
    longest = longest_period(now)
    steps_a_day = DAY_SECONDS / step_seconds if step_seconds > 0 else 1.0
    return min(int(gap % (longest if longest > 0 else max(steps_a_day, 1.0)) + 0.5), MEMORY)


@helper
def _bridge(series: Series, steps: int, target: float, outlook: Array) -> None:
    """Fill the steps before the seasons' present phase along their shape, up to a target level.

    The profiles learn these too. They take up part of any trend, and a phase that is never seen
    would otherwise fall ever further behind the rest.
    """
    now, seasons = series.now, series.seasons
    slope = (target - now.adjusted) / (steps + 1)
    profiles.turn(seasons, -steps)
    for step in range(steps):
        profiles.look_ahead(seasons, now.main, now.unit, outlook)
        value = now.adjusted + slope * (step + 1) + outlook[SEASONAL, 0]
        history.append(series.history, now, value)
        profiles.carry(seasons, series.tracker.trend)
        profiles.learn(seasons, value, now.unit, outlook)
        profiles.turn(seasons, 1)


@helper
def _pass_time(series: Series, sample: Record) -> int:
    """Turn the seasons to a sample, and return the steps before it that the history lacks."""
    now, tracker = series.now, series.tracker
    gap = sample.advance - 1 + sample.clock_shift if now.number else 0
    if gap < 0:  # the clocks went back
        history.drop_newest(now, -gap)
    missing = max(gap, 0)
    if missing > LONGEST_BRIDGE:
        now.revision += 1
        missing = _shortened(now, gap, sample.step_seconds)
    tracker.unbroken = tracker.unbroken + sample.advance if missing == sample.advance - 1 else 1
    profiles.turn(series.seasons, gap + 1)
    return missing


@helper
def _cross_gap(series: Series, gap: int, missing: int, target: float, outlook: Array) -> None:
    """Fill the missing steps, and carry the levels towards a target as far as the trend goes."""
    now = series.now
    rise = series.tracker.trend * gap
    carried = min(max(target - now.adjusted, min(rise, 0.0)), max(rise, 0.0))
    left_out = carried * (gap - missing) / gap if gap > missing else 0.0
    now.anchor += left_out  # which moves the whole history
    _shift_levels(series, left_out)
    _bridge(series, missing, target, outlook)
    levels.shift(now, carried - left_out)
    profiles.look_ahead(series.seasons, now.main, now.unit, outlook)


@helper
def _carry_baseline(series: Series, steps: int) -> None:
    """While readings are held back, all that they would be compared with keeps to the trend."""
    screen, rise = series.screen, series.tracker.trend * steps
    _shift_levels(series, rise)
    screen.baseline += rise
    screen.low, screen.high = screen.low + min(rise, 0.0), screen.high + max(rise, 0.0)


@helper
def _is_newly_stuck(screen: Record) -> bool:
    return screen.kind == STUCK and screen.course.readings == 1


@helper
def _take_back_standstill(series: Series, missing: int) -> int:
    """Drop the steps that were believed before the sensor was seen to be stuck. Returns them."""
    now, known = series.now, series.now.known
    steps = min(series.archive.steps - series.screen.began, series.tracker.unbroken - 1)
    history.drop_newest(now, max(steps - missing, 0))
    return known - now.known


@helper
def _learn(series: Series, sample: Record, change: float, outlook: Array) -> None:
    now = series.now
    series.archive.been_negative |= now.value < 0
    levels.track(series.tracker, change, series.screen.believed)
    if now.number % history.TREND_EVERY == 0:
        series.tracker.trend = history.trend(series.history, now)
    profiles.carry(series.seasons, series.tracker.trend)
    if series.tracker.unchanged < disturbances.longest_outage(sample, True):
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
        followed = screen.course.level if screen.course.is_followed else now.value
        now.floor = min(0.0, now.ceiling, now.value, followed)


@helper
def observe(series: Series, sample: Record, outlook: Array) -> None:
    """Move `series.now` on to a sample that takes a step, and fill its outlook."""
    now, tracker, screen = series.now, series.tracker, series.screen
    archive.add_sample(series.archive, sample)
    missing = _pass_time(series, sample)
    profiles.look_ahead(series.seasons, now.main, now.unit, outlook)
    seasonal, step = outlook[SEASONAL, 0], series.archive.steps
    is_believed = not disturbances.is_held_back(screen, tracker, sample, seasonal, step)
    _keep_anchored(series, sample.value, is_believed)
    if _is_newly_stuck(screen):
        missing += _take_back_standstill(series, missing)
    if not is_believed:
        _carry_baseline(series, sample.advance)

    value = sample.value if is_believed else disturbances.expected(screen, now, seasonal)
    if missing or sample.advance > LONGEST_BRIDGE:
        _cross_gap(series, sample.advance - 1, missing, value - seasonal, outlook)
    if is_believed:
        profiles.recognise_day(series.seasons, value, now.unit, outlook)
    adjusted = value - outlook[SEASONAL, 0]
    history.append(series.history, now, value)
    archive.add_to_bin(series.archive, value)
    if not is_believed:
        disturbances.follow(screen, now, sample, value, step)
    change = abs(adjusted - now.adjusted)
    tracker.unchanged = tracker.unchanged + 1 if value == now.value else 0
    now.value, now.adjusted = value, adjusted
    if is_believed:
        _learn(series, sample, change, outlook)

    _count(series, sample, change)
    _set_bounds(series, sample)
    if screen.due:
        series.schedule.review_at = now.position
    now.lag = history.lag_in_reach(now)
    history.echo(series.history, now, outlook[ECHO])


@helper
def repair(series: Series, sample: Record) -> None:
    """Put a late value into a step that has passed."""
    back, steps = -sample.advance, series.archive.steps
    if back < min(steps, archive.RECENT):
        series.archive.recent[(steps - 1 - back) % archive.RECENT] = sample.value
        if back < series.tracker.unbroken and not disturbances.is_far(series.screen, sample.value):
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
        or _is_newly_stuck(series.screen)
        or (series.tracker.move == 0 and sample.value != now.value)
        or now.position >= series.schedule.review_at
        or history.is_adrift(now)
    )
