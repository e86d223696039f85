"""Telling faults from behaviour, as a run of surprising readings unfolds.

A reading with no precedent opens a disturbance. While that is open, the models are given the
expected value in place of each reading. It ends in one of three ways:

- the readings come back, so it was an outlier or an outage, and nothing has been learned from it;
- it lasts, so it is a level shift or a change of unit, and its readings are believed;
- it is the third of its kind, so it is behaviour, and the two before it are believed as well.

The terms are those of Tsay (1988), "Outliers, level shifts, and variance changes in time series",
Journal of Forecasting 7. The tests are simpler ones, which need no later values.
"""

import numpy as np

from stream_gnm.core.limits import MEMORY
from stream_gnm.core.rows import RECENT_MEDIAN
from stream_gnm.core.sentinels import SENTINELS
from stream_gnm.core.setup import Setup
from stream_gnm.core.stage import Layout, Stage
from stream_gnm.core.types import Record
from stream_gnm.core.units import DAY_SECONDS
from stream_gnm.jit import helper
from stream_gnm.jit.maths import inverse
from stream_gnm.prepare.course import COURSE, FOLLOWED_FROM, fit
from stream_gnm.prepare.levels import CLEAR_MOVE

NONE, FAR, DROP, STUCK = range(4)  # what opened a disturbance
CHECK_UNIT, LASTED, RECURRED = range(1, 4)  # what is due

FAR_MARGIN = 10.0  # widths of the envelope
RECORD_MARGIN = 1.5  # times the largest jump, or the longest standstill, that was believed
YOUTH = 20  # readings at which the margins are still twice as wide
ENVELOPE_FADING = 1 / 4096  # the rate at which it closes in
REMEMBERED_SECONDS = 21 * DAY_SECONDS  # or the history's length, for records and precedents
NEGLIGIBLE = 1 / 4  # of a typical move, or of the envelope: as good as nothing

LASTING_MOVES = 12  # changes of the reading that show a series to be alive
OUTAGE_SECONDS, OUTAGE_STEPS = 2.5 * DAY_SECONDS, 256  # the longest; steps count while it is flat
OUTAGE_SHARE = 1 / 4  # of a series' life; a longer one may be its first night or weekend

PRECEDENT = np.dtype(
    [
        ("count", np.float64),  # of disturbances of one kind; it fades, as does the size
        ("size", np.float64),
        ("first", np.int64),  # the steps at which the oldest that still counts, and the newest,
        ("last", np.int64),  # began
        ("ended", np.int64),  # the newest step that was held back
    ]
)

SCREEN = np.dtype(
    [
        ("low", np.float64),  # the envelope of the believed values
        ("high", np.float64),
        ("believed", np.int64),
        ("judged", np.int64),  # readings that the two records rest on
        ("largest_jump", np.float64),
        ("longest_still", np.float64),
        ("still", np.int64),  # readings in a row that have stood still
        ("kind", np.int64),  # of the open disturbance
        # These two are of the newest move while none is open, since a standstill shows late.
        ("began", np.int64),  # a count of the archive's steps
        ("baseline", np.float64),  # the adjusted level before it
        ("moves", np.int64),  # changes of the reading since
        ("offset", np.float64),  # the mean of reading - expected value
        ("loss", np.float64),  # the share of the expected value that its first reading lacked
        ("due", np.int64),  # what `restating` has yet to do
        ("believed_from", np.int64),  # and from which step
        ("course", COURSE),
        ("precedents", PRECEDENT, (STUCK,)),
    ],
    align=True,
)


class Disturbances(Stage):
    name = "outliers"

    def layout(self, setup: Setup) -> Layout:
        return {"screen": SCREEN}


@helper
def is_sentinel(value: float) -> bool:
    for sentinel in SENTINELS:  # noqa: SIM110 (numba has no generator expressions)
        if value == sentinel:
            return True
    return False


@helper
def _is_absurd(screen: Record, value: float) -> bool:
    """A gauge may saturate at a code, but not at a negative one if it reads above zero."""
    return value < 0 < screen.high and is_sentinel(value)


@helper
def _is_outside(screen: Record, value: float, widths: float) -> bool:
    return max(value - screen.high, screen.low - value) > widths * (screen.high - screen.low)


@helper
def is_far(screen: Record, value: float) -> bool:
    if screen.believed == 0 or not _is_outside(screen, value, 1.0):
        return False
    margin = FAR_MARGIN * (1 + YOUTH / screen.believed)
    has_envelope = screen.believed >= FOLLOWED_FROM
    return is_sentinel(value) or (has_envelope and _is_outside(screen, value, margin))


@helper
def _loss(reading: float, expected: float) -> float:
    return 1 - abs(reading) / abs(expected) if expected else 0.0


@helper
def _fading(sample: Record) -> float:
    """The share of a record or a precedent that is forgotten in a step."""
    share = sample.step_seconds / REMEMBERED_SECONDS
    return share if 0 < share < 1 / MEMORY else 1 / MEMORY


@helper
def longest_outage(sample: Record, is_flat: bool) -> float:
    """In steps."""
    return max(OUTAGE_SECONDS * inverse(sample.step_seconds), OUTAGE_STEPS if is_flat else 0)


@helper
def _is_record(screen: Record, size: float, record: float) -> bool:
    return size * screen.judged > RECORD_MARGIN * (screen.judged + YOUTH) * record


@helper
def _is_stuck(screen: Record, now: Record, sample: Record, seasonal: float) -> bool:
    """Whether the reading has stood still for a record time, while its season has moved on."""
    if sample.held or not _is_record(screen, screen.still, screen.longest_still + 1):
        return False
    has_moved_on = abs(screen.baseline + seasonal - sample.value) > CLEAR_MOVE * now.scale
    has_shrunk = sample.value != now.reading  # to next to nothing, as in a much larger unit
    return (has_moved_on and now.periods[0] > 0) or has_shrunk


@helper
def expected(screen: Record, now: Record, seasonal: float) -> float:
    """The last value carried on, or once a disturbance is no mere outlier, the level before it."""
    is_outage = screen.kind == STUCK or (screen.kind != NONE and screen.course.is_followed)
    level = screen.baseline if is_outage else now.adjusted
    return min(max(level + seasonal, screen.low), screen.high)


@helper
def _goes_on(screen: Record, reading: float, usual: float) -> bool:
    if _is_outside(screen, reading, 1.0):
        return True
    if screen.kind == DROP and _loss(reading, usual) > screen.loss / 2:
        return True
    return screen.still > 0 and screen.kind != FAR


@helper
def _has_lasted(screen: Record, now: Record, sample: Record, steps: int) -> bool:
    is_flat = screen.moves < LASTING_MOVES
    if is_sentinel(sample.value):
        return False  # a forecast can follow it exactly, and no model gains by it
    # Without a season an outage has no way back, and the models are better off following it.
    if not is_flat and (screen.kind == FAR or now.periods[0] == 0):
        return True
    is_unknown = screen.low == screen.high or steps > OUTAGE_SHARE * screen.believed
    is_confirmed = screen.course.readings >= FOLLOWED_FROM
    return is_confirmed and (is_unknown or steps > longest_outage(sample, is_flat))


@helper
def _recurs(screen: Record, sample: Record, size: float) -> bool:
    """Count a disturbance that opens, and say whether more than one like it came lately."""
    precedent = screen.precedents[screen.kind - 1]
    if screen.began - precedent.ended - 1 <= precedent.ended - precedent.last > 0:
        return False  # it goes on, after a break that was shorter than itself
    left = np.exp((precedent.last - screen.began) * _fading(sample))
    recurs = precedent.count * left > 1 and size <= FAR_MARGIN * precedent.size * left
    if precedent.count * left < 1 / FAR_MARGIN:
        precedent.first = screen.began
    if recurs:
        screen.due, screen.believed_from, precedent.first = RECURRED, precedent.first, screen.began
        screen.longest_still = max(screen.longest_still, screen.still)
    precedent.count = precedent.count * left + 1
    precedent.size, precedent.last = max(precedent.size * left, size), screen.began
    return recurs


@helper
def _believe(screen: Record, sample: Record, jump: float) -> None:
    value, kept = sample.value, 1 - _fading(sample)
    if screen.believed == 0:
        screen.low, screen.high, jump = value, value, 0.0
    screen.believed += 1
    screen.judged += 1
    screen.low = min(value, screen.low + (value - screen.low) * ENVELOPE_FADING)
    screen.high = max(value, screen.high + (value - screen.high) * ENVELOPE_FADING)
    screen.kind, screen.course.is_followed = NONE, False
    screen.largest_jump = max(screen.largest_jump * kept, jump)
    screen.longest_still *= kept


@helper
def _watch_stillness(screen: Record, tracker: Record, reading: float) -> None:
    previous, negligible = tracker.now.reading, NEGLIGIBLE * tracker.move
    if screen.believed and (reading == previous or max(abs(reading), abs(previous)) < negligible):
        screen.still += 1
        return
    if screen.kind == NONE:
        screen.longest_still = max(screen.longest_still, screen.still)
    screen.still = 0


@helper
def _opens(screen: Record, now: Record, sample: Record, seasonal: float, step: int) -> bool:
    reading, usual = sample.value, expected(screen, now, seasonal)
    # A season that fails to come, as on a holiday, is no jump.
    jump, loss = min(abs(reading - usual), abs(reading - now.value)), _loss(reading, usual)
    drop = jump * np.sqrt(max(loss, 0.0))  # the less that is lost, the more it must stand out
    spans_zero = min(-screen.low, screen.high) > screen.largest_jump
    if screen.judged > YOUTH and not spans_zero and _is_record(screen, drop, screen.largest_jump):
        screen.kind = DROP
    elif is_far(screen, reading):
        screen.kind = FAR
    else:
        screen.kind = STUCK if _is_stuck(screen, now, sample, seasonal) else NONE
    if not screen.still or screen.kind == DROP or screen.kind == FAR:
        screen.began, screen.baseline = step, now.levels[RECENT_MEDIAN]
    size = 0.0 if screen.kind == STUCK else jump
    if screen.kind == NONE or (not is_sentinel(reading) and _recurs(screen, sample, size)):
        _believe(screen, sample, jump)
        return False
    screen.loss, screen.moves, screen.course.readings = loss, 0, 0
    screen.course.is_followed = False
    return True


@helper
def is_held_back(
    screen: Record, tracker: Record, sample: Record, seasonal: float, step: int
) -> bool:
    """Judge the reading at a step, given the seasons' effect there."""
    now, reading = tracker.now, sample.value
    _watch_stillness(screen, tracker, reading)
    goes_on = screen.kind != NONE and _goes_on(screen, reading, expected(screen, now, seasonal))
    return goes_on or _opens(screen, now, sample, seasonal, step)


@helper
def follow(screen: Record, now: Record, sample: Record, value: float, step: int) -> None:
    """Take a reading that is held back, and the value that replaces it."""
    course, has_moved = screen.course, sample.value != now.reading
    fit(course, now, sample.value, value)
    is_plausible = screen.kind == STUCK or not _is_outside(screen, sample.value, NEGLIGIBLE)
    is_confirmed = is_plausible or course.is_followed or course.readings >= FOLLOWED_FROM
    course.is_followed = is_confirmed and not _is_absurd(screen, sample.value)
    screen.moves += has_moved
    screen.precedents[screen.kind - 1].ended = step
    screen.offset += (sample.value - value - screen.offset) / max(course.readings - 1, 1)
    if _has_lasted(screen, now, sample, step + 1 - screen.began):
        screen.due, screen.believed_from = LASTED, screen.began
    elif has_moved and screen.moves == LASTING_MOVES:
        screen.due, screen.believed_from = CHECK_UNIT, screen.began
