"""The shape of each season, learned one reading at a time.

A season has a fine table, with up to one node a step, and a coarse one that averages noise away.
The outlook uses the coarse shape and the fine detail each as far as it has predicted well.
Its edges, which `edges.py` describes, are added in full.

Each table is an additive seasonal index under exponential smoothing, one for each season as in
Taylor (2003), "Short-term electricity demand forecasting using double seasonal exponential
smoothing", Journal of the Operational Research Society 54.
"""

import numpy as np

from stream_gnm.core.limits import MAX_SEASONS
from stream_gnm.core.rows import SEASONAL, SWING
from stream_gnm.core.types import Array, Record
from stream_gnm.core.units import DAYS_A_WEEK
from stream_gnm.jit import helper, lean_kernel, scratch
from stream_gnm.jit.maths import clip, fill, inverse, storable
from stream_gnm.seasons import days, tables
from stream_gnm.seasons.edges import EDGES, add_edges
from stream_gnm.seasons.tables import add_path, teach

SHAPE, DETAIL = range(2)
FINE_RATE, COARSE_RATE = 0.14, 0.07  # a table remembers about 1 / rate cycles
SHARED_DETAIL = 0.2  # of a fine lesson, which days of the same kind learn too
LEVEL_CYCLES, LEAST_LEVEL_STEPS = 0.7, 4.0  # what the level remembers
RECORD_CYCLES, LEAST_RECORD_STEPS = 4, 256.0  # and the record of how well the tables predicted
LEAST_MISS_STEPS = 64.0
NEW_PROFILE_CREDIT = 0.1  # until there is a record, the shape is trusted and the detail is not
LARGEST_ERROR = 2.5  # typical misses, besides the profile's own size
LEAST_SWING, LARGEST_SWING_RISE = 0.1, 4
EFFECT_AS_MISS = 0.1  # keeps the record finite for a season that never misses
PHASE_GRAIN = 2**20  # parts of a step; rounding to it keeps a whole period on its nodes for ever

SEASON = np.dtype(
    [
        ("period", np.float64),  # 0 for an empty place
        ("phase", np.float64),  # in cycles
        ("cycles", np.float64),
        ("level", np.float64),
        ("miss", np.float64),  # typical error of level + profiles
        ("effects", np.float64, (2,)),  # shape and detail at the present phase
        ("agreement", np.float64, (2,)),  # of shape and detail with what came
        ("energy", np.float64, (2,)),
        ("days", days.DAYS),
        ("edges", EDGES),
        ("swing", tables.layout(tables.SWING_NODES)),
        ("coarse", tables.layout(tables.COARSE_NODES)),
        ("fine", tables.layout(tables.FINE_NODES)),
    ],
    align=True,
)


@helper
def count(seasons: Array) -> int:
    active = 0
    while active < MAX_SEASONS and seasons[active].period > 0:
        active += 1
    return active


@helper
def turn(seasons: Array, steps: int) -> None:
    for s in range(count(seasons)):
        season = seasons[s]
        place = np.rint((season.phase * season.period + steps) * PHASE_GRAIN) / PHASE_GRAIN
        season.phase = place / season.period - np.floor(place / season.period)


@helper
def shift(seasons: Array, size: float) -> None:
    for s in range(len(seasons)):
        seasons[s].level += size


@helper
def carry(seasons: Array, rise: float) -> None:
    """Move the level along a trend. If it lagged, the tables would learn the lag as a shape."""
    for s in range(count(seasons)):
        seasons[s].level += rise


@helper
def rescale(seasons: Array, factor: float) -> None:
    for s in range(count(seasons)):
        season = seasons[s]
        for nodes in (season.fine.nodes[:], season.coarse.nodes[:], season.edges.sizes[:]):
            for i in range(len(nodes)):
                nodes[i] = storable(nodes[i] * factor)


@helper
def _trust(season: Record, part: int) -> float:
    credit = NEW_PROFILE_CREDIT / season.cycles**2
    agreement = season.agreement[part] + (credit if part == SHAPE else 0.0)
    return min(max(agreement / (season.energy[part] + credit), 0.0), 1.0)


@helper
def _add_season(
    season: Record, phase: float, unit: float, path: Array
) -> tuple[float, float, float]:
    """Add a season, from a phase on, to a path. Returns its shape, detail and edges there."""
    # shape trust × coarse + detail trust × (fine - coarse) + edges
    of_fine = unit * _trust(season, DETAIL)
    of_coarse = unit * _trust(season, SHAPE) - of_fine
    shape = add_path(season.coarse, season.period, phase, of_coarse, path)
    whole = add_path(season.fine, season.period, phase, of_fine, path)
    edges = add_edges(season.edges, season.period, phase, unit, path)
    return unit * shape, unit * (whole - shape), edges


@helper
def look_ahead(seasons: Array, main: int, unit: float, outlook: Array) -> None:
    """Fill the seasonal paths of an outlook, from the present phase on."""
    seasonal, active = outlook[SEASONAL], count(seasons)
    fill(seasonal, 0.0)
    fill(outlook[SWING], 0.0 if active else 1.0)
    for s in range(active):
        season = seasons[s]
        effects = _add_season(season, season.phase, unit, seasonal)
        season.effects[SHAPE], season.effects[DETAIL], season.edges.effect = effects
        if s == main:
            add_path(season.swing, season.period, season.phase, 1.0, outlook[SWING])


@helper
def _add_swap(week: Record, factor: float, path: Array) -> None:
    """Add how today's stand-in differs from today."""
    today = week.days.today
    other = week.phase + (np.int64(week.days.stand_in[today]) - today) / DAYS_A_WEEK
    for phase, sign in ((other - np.floor(other), 1.0), (week.phase, -1.0)):
        _add_season(week, phase, sign * factor, path)


@helper
def recognise_day(seasons: Array, value: float, unit: float, outlook: Array) -> None:
    """Turn the rest of today's outlook to the other kind of day, as far as the values say so."""
    difference = scratch(1, np.float64)
    for s in range(count(seasons)):
        week = seasons[s]
        if not week.days.are_known:
            continue
        place, day_steps = days.place_in_week(week.days, week.phase), week.period / DAYS_A_WEEK
        if int(place) != week.days.today:
            days.begin_day(week.days, int(place))
        difference[0] = 0.0
        _add_swap(week, unit, difference)
        days.weigh(week.days, value - outlook[SEASONAL, 0] - week.level, difference[0], day_steps)
        if week.days.swapped:
            left = int(np.ceil((int(place) + 1 - place) * day_steps))
            _add_swap(week, unit * week.days.swapped, outlook[SEASONAL, :left])


@helper
def carry_echo(seasons: Array, lag: float, unit: float, echo: Array) -> None:
    """Give an echo the edges and the kind of day that are to come, for those of a lag before."""
    for s in range(count(seasons)):
        season, period = seasons[s], seasons[s].period
        if period <= lag or not (season.edges.count or season.days.are_known):
            continue
        _add_season(season, season.phase, unit, echo)
        # After its first step, it repeats those since the lag, or with no lag that first one.
        first, last, phase = 0, 1, season.phase - lag / period
        while first < len(echo):
            later = (first > 0 and lag > 0) / period
            _add_season(season, (phase + later + 1) % 1, -unit, echo[first:last])
            first, last = last, last + max(int(lag), 1)


@lean_kernel
def rewind(seasons: Array, unit: float, steps: int, outlook: Array) -> float:
    """Turn the seasons back, and return their effect on the first step that is to come again."""
    turn(seasons, -steps)
    look_ahead(seasons, 0, unit, outlook)
    return outlook[SEASONAL, 1]


@helper
def _keep_record(season: Record, error: float) -> None:
    """Follow the regression of what came on the shape and on the detail, which is their trust."""
    shape, detail = season.effects[SHAPE], season.effects[DETAIL]
    fading = 1 / max(RECORD_CYCLES * season.period, LEAST_RECORD_STEPS)
    weight = inverse(season.miss + abs(shape + detail) * EFFECT_AS_MISS) ** 2
    for part, effect in enumerate((shape, detail)):
        agreement = weight * effect * (effect + error)
        season.agreement[part] += fading * (agreement - season.agreement[part])
        season.energy[part] += fading * (weight * effect * effect - season.energy[part])


@helper
def _learn_season(season: Record, error: float, unit: float, expected_swing: float) -> None:
    shape, detail = season.effects[SHAPE], season.effects[DETAIL]
    swing = max(expected_swing, LEAST_SWING)
    limit = LARGEST_ERROR * season.miss * swing + abs(shape + detail)
    clipped = clip(error, limit) if season.miss > 0 else error
    season.level += error / max(season.period * LEVEL_CYCLES, LEAST_LEVEL_STEPS)
    season.cycles += 1 / season.period
    rate = max(1 / season.cycles, FINE_RATE)
    coarse_rate = max(1 / (season.cycles * days.count_alike(season.days)), COARSE_RATE)
    coarse_error = clip(error + detail, limit + abs(detail))
    teach(season.fine, season, rate * clipped / unit, SHARED_DETAIL)
    teach(season.coarse, season, coarse_rate * coarse_error / unit, 1.0)
    actual_swing = min(abs(error) * inverse(season.miss), LARGEST_SWING_RISE * swing + 1)
    teach(season.swing, season, rate * (actual_swing - expected_swing), 0.0)
    _keep_record(season, clipped)
    miss = min(abs(error), 2 * abs(clipped))
    season.miss += (miss - season.miss) / max(season.period, LEAST_MISS_STEPS)


@helper
def learn(seasons: Array, value: float, unit: float, outlook: Array) -> None:
    """Move every profile towards a value, given the outlook that was made before it."""
    active, adjusted = count(seasons), value
    for s in range(active):
        season, kinds = seasons[s], seasons[s].days
        adjusted -= season.effects[SHAPE] + season.effects[DETAIL] + season.edges.effect
        # A holiday teaches nothing, but a weekday that is odd twice running may have changed.
        if kinds.are_known and not kinds.was_swapped[kinds.today]:
            if days.is_swapped(kinds):
                return
            adjusted -= kinds.effect
    for s in range(active):
        _learn_season(seasons[s], adjusted - seasons[s].level, unit, outlook[SWING, 0])
