"""The stage before the cells: it turns samples into the rows of a block."""

import numpy as np

from stream_gnm.core.limits import MEMORY
from stream_gnm.core.rows import ECHO, FAST, GLACIAL, LEVELS, RECENT_MEDIAN, ROW, SEASONAL, SLOW
from stream_gnm.core.types import Array, Record
from stream_gnm.core.units import DAY_SECONDS
from stream_gnm.jit import helper, lean_kernel, prefetch
from stream_gnm.jit.maths import clip, inverse, scramble, storable
from stream_gnm.prepare import history as raw
from stream_gnm.prepare import past as cleaned
from stream_gnm.prepare import screening
from stream_gnm.seasons import profiles

MEAN_RATES = (1 / 3, 1 / 10, 1 / 40, 1 / 300)
MEDIAN_RATES = (1 / 6, 1 / 50)
SEED_READINGS = 16
LONGEST_BRIDGE = 512  # a longer gap is shortened by whole seasons, to keep real history in reach

INTAKE = np.dtype(
    [
        ("now", ROW),  # the newest row
        ("screen", screening.SCREEN),
        ("move", np.float64),  # typical size of the changes that are not 0
        ("deviations", np.float64, (2,)),  # median distance from each median
        ("unchanged", np.int64),  # readings in a row with the same value
        ("unbroken", np.int64),  # steps of the past that line up with the raw history
        ("shift", np.float64),  # by which the past was last restated
        ("review_at", np.int64),  # the position at which seasons are next looked for
    ],
    align=True,
)


@helper
def _track_scale(series: Record, change: float) -> None:
    now = series.now
    count = max(series.screen.believed - 1, 1)
    if series.unchanged == 0:
        moved = min(change, 8 * series.move) if series.move > 0 else change
        series.move += (moved - series.move) * (max(1 / count, 1 / 32) if series.move > 0 else 1)
    rate = max(1 / count, 1 / 64)
    now.scale += rate * (min(change, 8 * series.move) - now.scale)
    now.scale = max(now.scale, 0.05 * series.move)
    distance = min(abs(now.adjusted - now.levels[SLOW]), 8 * max(now.spread, now.scale))
    now.spread = max(now.spread + max(1 / count, 1 / 200) * (distance - now.spread), now.scale / 2)


@helper
def _track_levels(series: Record) -> None:
    now = series.now
    youth = 1 / max(series.screen.believed, 1)
    for i, rate in enumerate(MEAN_RATES):
        now.levels[FAST + i] += max(rate, youth) * (now.adjusted - now.levels[FAST + i])
    for i, rate in enumerate(MEDIAN_RATES):
        error, deviation = now.adjusted - now.levels[RECENT_MEDIAN + i], series.deviations[i]
        if youth > 1 / 8:
            deviation = max(now.scale, 0.0)
        deviation *= 1 + 2 * rate if abs(error) > deviation else 1 / (1 + 2 * rate)
        series.deviations[i] = deviation = max(deviation, 1e-3 * now.scale)
        now.levels[RECENT_MEDIAN + i] += min(2 * max(rate, youth), 1.0) * clip(error, deviation)


@helper
def _jump(series: Record, seasons: Array, size: float) -> None:
    """Carry every level across a change too large to be followed step by step."""
    for i in range(LEVELS):
        series.now.levels[i] += size
    series.now.adjusted += size
    for s in range(len(seasons)):
        seasons[s].level += size


@helper
def _pass_time(
    series: Record, seasons: Array, past: Array, sample: Record, outlook: Array, target: float
) -> None:
    """Bring the seasons and the past up to a sample, filling any gap along the seasonal shape."""
    now = series.now
    missing = sample.advance - 1 + sample.clock_shift if now.number else 0
    if missing < 0:  # the clocks went back
        dropped = min(-missing, now.known - 1)
        now.end -= dropped
        now.known -= dropped
        now.revision += 1
    bridged = max(missing, 0)
    if bridged > LONGEST_BRIDGE:
        longest = max(now.periods[0], now.periods[1], now.periods[2])
        day = DAY_SECONDS / sample.step_seconds if sample.step_seconds > 0 else 1.0
        now.revision += 1
        bridged = min(int(missing % (longest if longest > 0 else max(day, 1.0)) + 0.5), MEMORY)
    series.unbroken = series.unbroken + sample.advance if bridged == sample.advance - 1 else 1
    if bridged:
        profiles.turn(seasons, missing + 1)
        profiles.look_ahead(seasons, now.main, now.unit, outlook)
        slope = (target - outlook[SEASONAL, 0] - now.adjusted) / (bridged + 1)
        profiles.turn(seasons, -bridged)
        for step in range(bridged):
            ahead = step % outlook.shape[1]
            if ahead == 0:
                profiles.look_ahead(seasons, now.main, now.unit, outlook)
            cleaned.append(past, now, now.adjusted + slope * (step + 1) + outlook[SEASONAL, ahead])
            profiles.turn(seasons, 1)
    else:
        profiles.turn(seasons, missing + 1)
    profiles.look_ahead(seasons, now.main, now.unit, outlook)


@helper
def _keep_precise(series: Record, seasons: Array, past: Array, unit: float) -> None:
    for s in range(profiles.count(seasons)):
        for nodes in (seasons[s].fine.nodes[:], seasons[s].coarse.nodes[:]):
            for i in range(len(nodes)):
                nodes[i] = storable(nodes[i] * (series.now.unit / unit))
    cleaned.re_anchor(past, series.now, series.now.value, unit)


@helper
def _observe(
    series: Record, seasons: Array, past: Array, history: Record, sample: Record, outlook: Array
) -> None:
    now, screen = series.now, series.screen
    raw.record(history, sample)
    run = abs(screen.run)
    verdict = screening.judge(screen, sample.value, history.steps)
    believed = verdict != screening.HELD_BACK
    if screen.believed <= believed:  # nothing has been believed before this reading
        now.end = now.known = 0
        now.anchor, now.unit, now.value, now.revision = sample.value, 1.0, sample.value, now.number
        _jump(series, seasons, sample.value - now.adjusted)
    elif series.move == 0 and believed and sample.value != now.value:
        _keep_precise(series, seasons, past, abs(sample.value - now.value))
    elif cleaned.is_adrift(now):
        _keep_precise(series, seasons, past, now.scale)
    _pass_time(series, seasons, past, sample, outlook, sample.value if believed else now.value)

    value = sample.value if believed else now.adjusted + outlook[SEASONAL, 0]
    adjusted = value - outlook[SEASONAL, 0]
    cleaned.append(past, now, value)
    if verdict == screening.SHIFTED:
        _jump(series, seasons, adjusted - now.adjusted)
        for back in range(1, min(run + 1, series.unbroken, screening.CONFIRMATIONS)):
            cleaned.rewrite(past, now, back, value)
    change = abs(adjusted - now.adjusted)
    series.unchanged = series.unchanged + 1 if value == now.value else 0
    now.value, now.adjusted = value, adjusted
    if believed:
        history.been_negative |= value < 0
        raw.add_to_bin(history, value)
        _track_scale(series, change)
        _track_levels(series)
        if series.unchanged < now.periods[now.main] * 0.75:  # else the sensor is stuck
            profiles.learn(seasons, value, now.unit, outlook)
    if now.number < SEED_READINGS:
        now.seed = scramble(now.seed + int(change * inverse(now.scale) * np.e + 0.3))

    now.series, now.reading, now.advance = sample.row, sample.value, sample.advance
    now.position, now.number, now.seen = history.steps - 1, now.number + 1, now.seen + 1
    now.time = sample.time
    now.clock = now.position + history.clock_shift
    now.low, now.high = min(screen.low, value), max(screen.high, value)
    now.floor, now.ceiling = sample.floor, sample.ceiling
    if now.floor == -np.inf and not history.been_negative and not _heading_below_zero(series):
        now.floor = min(0.0, now.ceiling, value)
    if screen.upheaval:
        series.review_at = now.position
    now.lag = _lag_in_reach(now)
    cleaned.echo(past, now, outlook[ECHO])


@helper
def _heading_below_zero(series: Record) -> bool:
    """Whether the series is breaking new lows on a steady way down."""
    now = series.now
    fall = now.levels[SLOW] - now.levels[FAST]
    at_new_low = 0 < now.value <= series.screen.low + 3 * now.scale
    return at_new_low and fall > 3 * now.scale and now.levels[GLACIAL] >= now.levels[SLOW]


@helper
def _lag_in_reach(now: Record) -> float:
    for s in range(now.main, -1, -1):
        if now.periods[s] <= now.known - 2:
            return now.periods[s]
    return 0.0


@helper
def _repair(series: Record, past: Array, history: Record, sample: Record) -> None:
    back = -sample.advance
    if back < min(history.steps, raw.RECENT):
        history.recent[(history.steps - 1 - back) % raw.RECENT] = sample.value
        if back < series.unbroken and not screening.is_wild(series.screen, sample.value):
            cleaned.rewrite(past, series.now, back, sample.value)


@helper
def _disturbs_earlier_rows(series: Record, sample: Record) -> bool:
    """Whether a sample may move or rewrite the past, which rows already in the block point into."""
    now = series.now
    return (
        sample.advance <= 0
        or sample.clock_shift != 0
        or sample.advance > MEMORY + cleaned.SLACK - now.end
        or sample.advance > LONGEST_BRIDGE
        or series.screen.run != 0
        or (series.move == 0 and sample.value != now.value)
        or now.position >= series.review_at
        or cleaned.is_adrift(now)
    )


@helper
def _find_places(now: Record, issued: Array, knots: Array, places: Array, matured: Array) -> None:
    """`issued` is a ring, a power of two long, of whether each recent step gave a row."""
    mask, first_place = len(issued) - 1, 0
    for back in range(1, min(now.advance, len(issued))):
        issued[(now.position - back) & mask] = False
    issued[now.position & mask] = True
    for k in range(len(knots)):
        places[k] = first_place + now.position % knots[k]
        matured[k] = issued[(now.position - knots[k]) & mask]
        first_place += knots[k]


@helper
def _fetch(series: Record, seasons: Array, past: Array, history: Record) -> None:
    """Start on the scattered reads that a series' next sample will need."""
    prefetch(past, series.now.end)
    prefetch(past, series.now.end - int(series.now.lag))
    prefetch(past, series.now.end - int(series.now.lag) + 16)
    prefetch(history.recent[:], (series.now.position + 1) % raw.RECENT)
    prefetch(history.bins[:], history.bin_number % raw.BINS)
    for s in range(profiles.count(seasons)):
        season = seasons[s]
        prefetch(season.coarse.nodes[:], int(season.phase * season.coarse.size))
        prefetch(season.fine.nodes[:], int(season.phase * season.fine.size))
        prefetch(season.fine.nodes[:], int(season.phase * season.fine.size) + 16)


@lean_kernel
def fill_block(
    samples: Array,
    start: int,
    intake: Array,
    seasons: Array,
    past: Array,
    history: Array,
    issued: Array,
    knots: Array,
    rows: Array,
    outlook: Array,
    places: Array,
    matured: Array,
) -> tuple[int, int, bool, int]:
    """Take samples until the block must end.

    Returns the next sample, the number of rows made, whether any of their series is due a review
    of its seasons, and a series to clear before going on, or -1.
    """
    made, review_due = 0, False
    for t in range(start, len(samples)):
        sample = samples[t]
        series = intake[sample.row]
        soon, later = (
            samples[min(t + 1, len(samples) - 1)].row,
            samples[min(t + 2, len(samples) - 1)].row,
        )
        if soon != sample.row:
            prefetch(intake, later)
            prefetch(issued, later)
            _fetch(intake[soon], seasons[soon], past[soon], history[soon])
        if made == len(rows):
            return t, made, review_due, -1
        if sample.restart and series.now.number > 0:
            return t, made, review_due, sample.row
        if np.isnan(sample.value):
            sample.value = series.now.reading
        if _disturbs_earlier_rows(series, sample):
            for i in range(made):
                if rows[i].series == sample.row:
                    return t, made, review_due, -1
        if sample.advance <= 0:
            _repair(series, past[sample.row], history[sample.row], sample)
            continue
        _observe(
            series,
            seasons[sample.row],
            past[sample.row],
            history[sample.row],
            sample,
            outlook[made],
        )
        rows[made] = series.now
        review_due |= series.now.position >= series.review_at

        _find_places(series.now, issued[sample.row], knots, places[made], matured[made])
        made += 1
    return len(samples), made, review_due, -1
