"""The shape of each season, learned one reading at a time.

A season has a fine table, with up to one node a step, and a coarse one that averages noise away.
The outlook uses the coarse shape and the fine detail each as far as it has predicted well.

Each table is an additive seasonal index under exponential smoothing, one for each season as in
Taylor (2003), "Short-term electricity demand forecasting using double seasonal exponential
smoothing", Journal of the Operational Research Society 54.
"""

import numpy as np

from stream_gnm.core.limits import MAX_SEASONS
from stream_gnm.core.rows import SEASONAL, SWING
from stream_gnm.core.types import Array, Record
from stream_gnm.jit import helper, lean_kernel
from stream_gnm.jit.maths import clip, fill, inverse, storable

SHAPE, DETAIL = range(2)
FINE_NODES = 672  # a week of quarter hours
COARSE_NODES = 84
SWING_NODES = 24
FINE_RATE, COARSE_RATE = 0.14, 0.07  # a table remembers about 1 / rate cycles
LEVEL_CYCLES, LEAST_LEVEL_STEPS = 0.7, 4.0  # what the level remembers
RECORD_CYCLES, LEAST_RECORD_STEPS = 4, 256.0  # and the record of how well the tables predicted
LEAST_MISS_STEPS = 64.0
NEW_PROFILE_CREDIT = 0.1  # a new profile is trusted until it has a record
LARGEST_ERROR = 2.5  # typical misses, besides the profile's own size
LEAST_SWING, LARGEST_SWING_RISE = 0.1, 4
EFFECT_AS_MISS = 0.1  # keeps the record finite for a season that never misses
PHASE_GRAIN = 2**20  # parts of a step; rounding to it keeps a whole period on its nodes for ever
_NUDGE = 1e-9  # of a node, against rounding at its edge


def _table(nodes: int) -> np.dtype:
    return np.dtype(
        [
            ("size", np.int64),
            # Lessons wait here until their node is behind us, or the outlook would chase noise.
            ("lesson", np.float64, (2,)),
            ("segment", np.int64),
            ("nodes", np.float32, (nodes + 1,)),  # the first is repeated at the end
        ],
        align=True,
    )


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
        ("swing", _table(SWING_NODES)),
        ("coarse", _table(COARSE_NODES)),
        ("fine", _table(FINE_NODES)),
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
def rescale(seasons: Array, factor: float) -> None:
    for s in range(count(seasons)):
        for nodes in (seasons[s].fine.nodes[:], seasons[s].coarse.nodes[:]):
            for i in range(len(nodes)):
                nodes[i] = storable(nodes[i] * factor)


@helper
def _add_path(nodes: Array, size: int, season: Record, factor: float, path: Array) -> float:
    """Add a table, from the present phase on, to a path. Returns the table's present value."""
    place, pace, present = season.phase * size, size / season.period, 0.0
    for h in range(len(path)):
        if place >= size:
            place -= size
        left = np.uint32(place)
        value = nodes[left] + (place - left) * (nodes[left + 1] - nodes[left])
        path[h] += factor * value
        present = value if h == 0 else present
        place += pace
    return present


@helper
def _trust(season: Record, part: int) -> float:
    credit = NEW_PROFILE_CREDIT / season.cycles**2
    return min(max((season.agreement[part] + credit) / (season.energy[part] + credit), 0.0), 1.0)


@helper
def look_ahead(seasons: Array, main: int, unit: float, outlook: Array) -> None:
    """Fill the seasonal paths of an outlook, from the present phase on."""
    seasonal, active = outlook[SEASONAL], count(seasons)
    fill(seasonal, 0.0)
    fill(outlook[SWING], 0.0 if active else 1.0)
    for s in range(active):
        season = seasons[s]
        # shape trust × coarse + detail trust × (fine - coarse)
        of_fine = unit * _trust(season, DETAIL)
        of_coarse = unit * _trust(season, SHAPE) - of_fine
        shape = _add_path(season.coarse.nodes[:], season.coarse.size, season, of_coarse, seasonal)
        whole = _add_path(season.fine.nodes[:], season.fine.size, season, of_fine, seasonal)
        season.effects[SHAPE], season.effects[DETAIL] = unit * shape, unit * (whole - shape)
        if s == main:
            _add_path(season.swing.nodes[:], season.swing.size, season, 1.0, outlook[SWING])


@lean_kernel
def rewind(seasons: Array, unit: float, steps: int, outlook: Array) -> float:
    """Turn the seasons back, and return their effect on the first step that is to come again."""
    turn(seasons, -steps)
    look_ahead(seasons, 0, unit, outlook)
    return outlook[SEASONAL, 1]


@helper
def _teach(table: Record, season: Record, error: float) -> None:
    place, pace = season.phase * table.size, table.size / season.period
    left = min(int(place + _NUDGE), table.size - 1)
    if left != table.segment:  # a gap passed over the nodes that were waiting
        table.lesson[0] = table.lesson[1] = 0.0
    table.lesson[0] += error * pace * (left + 1 - place)
    table.lesson[1] += error * pace * (place - left)
    table.segment = left
    if place + pace + _NUDGE >= left + 1:
        table.nodes[left] = storable(table.nodes[left] + table.lesson[0])
        table.nodes[table.size] = table.nodes[0]
        table.lesson[0], table.lesson[1] = table.lesson[1], 0.0
        table.segment = (left + 1) % table.size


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
    rate, coarse_rate = max(1 / season.cycles, FINE_RATE), max(1 / season.cycles, COARSE_RATE)
    _teach(season.fine, season, rate * clipped / unit)
    _teach(season.coarse, season, coarse_rate * clip(error + detail, limit + abs(detail)) / unit)
    actual_swing = min(abs(error) * inverse(season.miss), LARGEST_SWING_RISE * swing + 1)
    _teach(season.swing, season, rate * (actual_swing - expected_swing))
    _keep_record(season, clipped)
    miss = min(abs(error), 2 * abs(clipped))
    season.miss += (miss - season.miss) / max(season.period, LEAST_MISS_STEPS)


@helper
def learn(seasons: Array, value: float, unit: float, outlook: Array) -> None:
    """Move every profile towards a value, given the outlook that was made before it."""
    active, adjusted = count(seasons), value
    for s in range(active):
        adjusted -= seasons[s].effects[SHAPE] + seasons[s].effects[DETAIL]
    for s in range(active):
        _learn_season(seasons[s], adjusted - seasons[s].level, unit, outlook[SWING, 0])
