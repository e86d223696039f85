"""An Elman network and an LSTM, with weights that torch trained and every series shares."""

import hashlib
from pathlib import Path

import numpy as np

from stream_gnm.cells.contract import (
    CONTEXT,
    HINTS,
    MAX_HORIZON,
    MAX_KNOTS,
    TERMS,
    Array,
    Block,
    Record,
)
from stream_gnm.cells.fingerprint import VersionedCell
from stream_gnm.cells.readout import FEATURES as HIDDEN
from stream_gnm.cells.readout import READOUT, correct, issue, revealed_error
from stream_gnm.cells.regression import AtKnots, Features, baseline, feature_arrays, forecast
from stream_gnm.core.arrays import linear_shares
from stream_gnm.core.weights import read_weights
from stream_gnm.jit import helper, lean_kernel, prefetch, scratch
from stream_gnm.jit.layers import STRIP, affine, in_strips, squash
from stream_gnm.jit.maths import clip, coming, f32, tanh

INPUTS = CONTEXT + HINTS
SOURCES = INPUTS + HIDDEN
# Where each of an LSTM's gates starts, in torch's order.
INPUT_GATE, FORGET_GATE, CELL_INPUT, OUTPUT_GATE, GATES = range(0, 5 * HIDDEN, HIDDEN)
HEAD_HORIZONS = (1, 4, 16, 64)
COEFFICIENTS = CONTEXT + TERMS
OUTPUTS = len(HEAD_HORIZONS) * COEFFICIENTS
READOUT_ERROR_LIMIT = 1.0  # in spreads

STATE = np.dtype([("hidden", np.float32, (HIDDEN,)), ("cell", np.float32, (HIDDEN,))])


def head_mix(horizons: Array) -> Array:
    """For each horizon, its share of each head: (horizons, heads)."""
    return linear_shares(np.log(horizons), np.log(HEAD_HORIZONS)).astype(np.float32)


HEAD_MIX = head_mix(np.arange(1, MAX_HORIZON + 1))


class Recurrent(VersionedCell):
    """A network that watches the features go by, and puts out coefficients for them.

    Those are the coefficients of `cells/regression.py`, from a head for each of four horizons. So
    the network can judge, say, that a spike will pass, while the size of the forecast stays exact.
    On top of that, each series learns its own read-out of the hidden state.

    Parameters
    ----------
    weights
        A file from `stream-gnm train`; the shipped weights by default.
    readout_rate
        The share of each error that a series' read-out corrects. 0 leaves the shared weights alone.

    Examples
    --------
    >>> from stream_gnm import Forecaster
    >>> model = Forecaster(cells=[Lstm(readout_rate=0.0)], seasons=[])
    >>> for y in np.random.default_rng(0).normal(20, 0.1, 200):
    ...     model.learn_one(y)
    >>> [round(y) for y in model.forecast(3)]
    [20, 20, 20]
    """

    gates: int
    for_any_horizon = ("memory",)
    by_knot = ("readouts",)
    _options = ("recurrence", "head")  # the weights themselves, wherever their file lies

    def __init__(self, weights: str | Path | None = None, readout_rate: float = 0.03) -> None:
        stored = read_weights(weights)
        recurrence = stored.matrix(f"{self.name}.recurrence", self.gates * HIDDEN, SOURCES + 1)
        head = stored.matrix(f"{self.name}.head", OUTPUTS, HIDDEN + 1)
        self.recurrence, self.head = in_strips(recurrence), in_strips(head)
        self.readout_rate = readout_rate

    def layout(self, knots: Array) -> dict[str, np.dtype]:
        return {"memory": STATE, "readouts": np.dtype((READOUT, (len(knots),)))}

    def step(self, block: Block, state: dict[str, Array], out: Array) -> None:
        network = self.recurrence, self.head, self.readout_rate
        _step(feature_arrays(block), network, state["memory"], state["readouts"], out)

    def _in_format_1(self) -> str:
        return self.name + hashlib.sha256(self.recurrence.data).hexdigest()


class Rnn(Recurrent):
    """h ← tanh(W [x, h] + b).

    References
    ----------
    Elman (1990). Finding structure in time. Cognitive Science 14(2).
    """

    name, gates = "rnn", 1


class Lstm(Recurrent):
    """c ← σ(f) c + σ(i) tanh(g) and h ← σ(o) tanh(c), where [i, f, g, o] = W [x, h] + b.

    References
    ----------
    Hochreiter and Schmidhuber (1997). Long short-term memory. Neural Computation.
    """

    name, gates = "lstm", 4


@lean_kernel
def _step(arrays: tuple, network: tuple, states: Array, readouts: Array, out: Array) -> None:
    features, (recurrence, head, readout_rate) = Features(*arrays), network
    rows, knots = features.rows, features.knots
    heads = scratch(OUTPUTS, np.float32)
    at_knots = AtKnots(scratch(MAX_KNOTS, np.float32), scratch((MAX_KNOTS, TERMS), np.float32))
    for i in range(len(rows)):
        row, state = rows[i], states[rows[i].series]
        prefetch(states, rows[coming(rows, i)].series)
        prefetch(readouts, row.series)  # they arrive while the network runs
        _update_state(state, features.context[i], recurrence)
        affine(head, state.hidden[:], heads)
        for k in range(len(knots)):
            readout = readouts[row.series, k]
            shared = _apply_heads(heads, features, i, at_knots, k)
            _learn(readout, row, readout_rate)
            at_knots.from_context[k] += issue(readout, row, knots[k], state.hidden, shared)
        forecast(features, i, at_knots, out[i])


@helper
def _update_state(state: Record, inputs: Array, recurrence: Array) -> None:
    sources, gates = scratch(SOURCES, np.float32), scratch(GATES, np.float32)
    for j in range(INPUTS):
        sources[j] = squash(inputs[j])
    for j in range(HIDDEN):
        sources[INPUTS + j] = state.hidden[j]
    affine(recurrence, sources, gates)
    if len(recurrence) * STRIP == GATES:
        _lstm_step(state, gates)
    else:
        _elman_step(state, gates)


@helper
def _elman_step(state: Record, sums: Array) -> None:
    for j in range(HIDDEN):
        state.hidden[j] = tanh(sums[j])


@helper
def _sigmoid(x: float) -> float:
    return f32(0.5) + f32(0.5) * tanh(f32(0.5) * x)


@helper
def _lstm_step(state: Record, gates: Array) -> None:
    for j in range(HIDDEN):
        admit, keep = _sigmoid(gates[INPUT_GATE + j]), _sigmoid(gates[FORGET_GATE + j])
        state.cell[j] = keep * state.cell[j] + admit * tanh(gates[CELL_INPUT + j])
        state.hidden[j] = _sigmoid(gates[OUTPUT_GATE + j]) * tanh(state.cell[j])


@helper
def _apply_heads(heads: Array, features: Features, i: int, at_knots: AtKnots, k: int) -> float:
    """Fill in the regression at knot k, and return its forecast there."""
    coefficients, knot = scratch(COEFFICIENTS, np.float32), features.knots[k]
    mix = HEAD_MIX[knot - 1]
    for j in range(COEFFICIENTS):
        coefficients[j] = 0.0
        for h in range(len(HEAD_HORIZONS)):
            coefficients[j] += mix[h] * heads[h * COEFFICIENTS + j]
    from_context = from_terms = f32(0)
    for j in range(CONTEXT):
        from_context += coefficients[j] * features.context[i, j]
    for j in range(TERMS):
        at_knots.of_terms[k, j] = coefficients[CONTEXT + j]
        from_terms += at_knots.of_terms[k, j] * features.terms[i, knot - 1, j]
    at_knots.from_context[k] = from_context
    return baseline(features, i, knot) + features.rows[i].spread * (from_context + from_terms)


@helper
def _learn(readout: Record, row: Record, rate: float) -> None:
    error = revealed_error(readout, row)
    if not np.isnan(error):
        correct(readout, rate * clip(error, READOUT_ERROR_LIMIT))
