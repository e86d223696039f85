"""Each cell's record at one knot, and the traits that the gate's network reads from it.

The record includes two plain online blends, one for the mean and one for the median, which follow
the exponentiated gradient of Kivinen and Warmuth (1997). Traits are measured against those, and not
against the network's own blend, so that what the network is shown never depends on its weights.

Cells lie side by side in the lanes of a vector.
"""

import numpy as np

from stream_gnm.core.limits import MAX_CELLS
from stream_gnm.core.setup import Shared
from stream_gnm.core.types import Array, Record
from stream_gnm.gates import errors as error_records
from stream_gnm.gates.errors import LARGEST_SIZE, LASTING, NEWEST, RECENT, SPANS, USUAL
from stream_gnm.jit import helper
from stream_gnm.jit.layers import GREATEST_RATIO, LEAST_RATIO, log_ratio, squash
from stream_gnm.jit.maths import clip, exp2, f32, inverse
from stream_gnm.jit.vectors import Vector, load, store, total, where_known, zeros

MEAN, MEDIAN = range(2)
FEWEST_LANES = 16
# Absolute errors have every memory. Their squares have these.
LONG_MEMORIES = USUAL, LASTING
LOSSES = len(SPANS) + len(LONG_MEMORIES)
NEARER_MEMORIES = NEWEST, RECENT, LASTING  # of the knots before, whose errors are known sooner
# Where each sort of trait starts, after the losses.
CREDITS = LOSSES
NEARER = CREDITS + 2
LAST_ERROR, DEPARTURE, DISTANCE, BOLDNESS, SEASONALITY, TRAITS = (
    NEARER + len(NEARER_MEMORIES) + n for n in range(6)
)
CREDIT_RATE, CREDIT_KNOTS, LARGEST_PULL = 0.6, 5, 3.0
CALM = 6  # times below the lasting RMSE, or the newest error, that the unit of a loss may fall
LOSS_POWER = 3.0  # of each long memory's loss, in a weight of the online blends
LEAST_WEIGHT = 2**-11  # taken off every weight, so that a wild cell has none at all


def standing_dtype(cells: int) -> np.dtype:
    lanes = FEWEST_LANES if cells <= FEWEST_LANES else MAX_CELLS
    return np.dtype(
        [
            ("last", np.float32, (lanes,)),  # errors and losses are in the unit of their time
            ("losses", np.float32, (LOSSES, lanes)),
            ("credits", np.float32, (2, lanes)),  # for leaning the way that each blend was wrong
            ("biases", np.float32, (lanes,)),  # lasting, and in the series' unit
            ("weights", np.float32, (2, lanes)),  # in the online blends
        ]
    )


@helper
def softmax(merits: Vector, is_ready: Vector) -> Vector:
    """Weights from their logarithms to base 2."""
    shares = exp2(merits) * is_ready
    kept = max(shares - f32(LEAST_WEIGHT) * total(shares), 0)
    return kept * inverse(total(kept))


@helper
def _follow(means: Array, newest: Vector, pace: float) -> None:
    before = load(means, newest)
    store(means, before + pace * (newest - before))


@helper
def _learn_losses(standing: Record, errors: Record, knot: int, misses: Vector) -> None:
    last = load(standing.last, misses)
    for memory in range(len(SPANS)):
        _follow(standing.losses[memory], abs(last), error_records.rate(errors, memory, knot))
    for m, memory in enumerate(LONG_MEMORIES):
        pace = error_records.rate(errors, memory, knot)
        _follow(standing.losses[len(SPANS) + m], last * last, pace)
    _follow(standing.biases[:], misses, error_records.rate(errors, LASTING, knot))


@helper
def _learn_credits(standing: Record, knot: int, last: Vector) -> None:
    """The summed gradient of each blend's loss, which favours a cell that errs unlike the rest."""
    for blend in range(2):
        error = total(load(standing.weights[blend], last) * last)
        slope = clip(error, f32(LARGEST_PULL)) / 2 if blend == MEAN else np.sign(error)
        pull = CREDIT_RATE * slope / (CREDIT_KNOTS + knot) * clip(error - last, LARGEST_PULL)
        store(
            standing.credits[blend],
            (1 - 1 / SPANS[LASTING]) * load(standing.credits[blend], last) + pull,
        )


@helper
def judge(standing: Record, errors: Record, row: Record, knot: int, revealed: Vector) -> None:
    """Learn the errors that a row reveals. A cell that was not ready is charged the blend's."""
    weights = where_known(revealed, load(standing.weights[MEAN], revealed), 0)
    if total(weights) == 0:
        return
    parts = where_known(revealed, revealed * weights * (f32(1) / total(weights)), 0)
    error, size = total(parts), total(abs(parts))
    error_records.learn(errors, row, knot, np.float64(error))
    misses = where_known(revealed, revealed, np.copysign(size, error))
    # One huge error says no more than a few large ones do, and a calm stretch says little.
    unit = errors.unit + (size + np.sqrt(errors.square)) / CALM
    last = clip(misses * inverse(unit), LARGEST_SIZE)
    store(standing.last, last)
    _learn_losses(standing, errors, knot, clip(misses, error_records.largest_error(row)))
    _learn_credits(standing, knot, last)


@helper
def describe_record(standing: Record, is_nearest: bool, traits: Array) -> None:
    """Fill the traits that come from errors. Those of the knot before are still in place."""
    weights = load(standing.weights[MEAN], standing.last)
    for place, memory in enumerate(NEARER_MEMORIES):
        nearer = load(traits[NEARER + place], weights) + load(traits[memory], weights)
        store(traits[NEARER + place], zeros(weights) if is_nearest else nearer / 2)
    for loss in range(LOSSES):
        losses = load(standing.losses[loss], weights) + LEAST_RATIO**2
        store(
            traits[loss],
            log_ratio(losses * (f32(1) / max(total(weights * losses), f32(LEAST_RATIO**2)))),
        )
    for blend in range(2):
        store(traits[CREDITS + blend], squash(load(standing.credits[blend], weights) / 2))
    store(traits[LAST_ERROR], squash(load(standing.last, weights)))


@helper
def reweigh(standing: Record, traits: Array, is_ready: Vector) -> None:
    losses = load(traits[USUAL], is_ready) + load(traits[LASTING], is_ready)
    for blend in range(2):
        merits = load(standing.credits[blend], is_ready) - LOSS_POWER * losses
        store(standing.weights[blend], softmax(merits, is_ready))


@helper
def describe_moves(
    standing: Record, moves: Vector, change: float, per_unit: float, traits: Array
) -> tuple[float, float]:
    """Fill the traits of the forecasts, over which the seasons make a given change.

    Returns the online blend's move, and the cells' distance from it.
    """
    weights = load(standing.weights[MEAN], moves)
    centre = total(weights * moves)
    departures = (moves - centre) * per_unit
    store(traits[DEPARTURE], squash(departures))
    store(traits[DISTANCE], log_ratio(departures) / 2)
    store(traits[BOLDNESS], squash((abs(moves) - abs(centre)) * per_unit))
    store(traits[SEASONALITY], squash((abs(moves) - abs(moves - change)) * per_unit))
    return centre * per_unit, total(weights * min(abs(departures), GREATEST_RATIO))


def inherit(standings: Array, stored: Array, cells: Shared) -> None:
    """Kept cells keep their record. A new one stands to them as it did in relearning."""
    relearned = standings["losses"][..., cells.new].sum(axis=-1, keepdims=True)
    kept = stored["losses"][..., cells.old].sum(axis=-1, keepdims=True)
    standings["losses"] *= kept / np.where(relearned > 0, relearned, 1)
    lead = stored["credits"][..., cells.old] - standings["credits"][..., cells.new]
    standings["credits"] += lead.mean(axis=-1, keepdims=True)
    standings["weights"] = 0
    for field in standings.dtype.names or ():
        standings[field][..., cells.new] = stored[field][..., cells.old]
