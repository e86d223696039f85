"""An Elman network and an LSTM, with weights that torch trained and every series shares.

A network does not put out a forecast. It watches the features go by and puts out the
coefficients of a regression on them, at a few horizons between which they are interpolated. So
it can judge, say, that a spike will pass, while the size of the forecast stays exact. On top of
that, each series learns its own read-out of the hidden state.
"""

import hashlib
import zipfile
from functools import cache
from pathlib import Path

import numpy as np

from stream_gnm.cells.contract import (
    CONTEXT,
    FAST,
    HINTS,
    MAX_KNOTS,
    SEASONAL,
    TERMS,
    Array,
    Block,
    Record,
)
from stream_gnm.cells.fingerprint import VersionedCell
from stream_gnm.cells.readout import FEATURES as HIDDEN
from stream_gnm.cells.readout import READOUT, correct, issue, revealed_error
from stream_gnm.core.errors import UserError
from stream_gnm.jit import helper, lean_kernel, prefetch, scratch
from stream_gnm.jit.maths import clip, coming, f32, forecast_from_features, tanh

SHIPPED_WEIGHTS = Path(__file__).with_name("recurrent.npz")
WEIGHTS_FORMAT = 1

INPUTS = CONTEXT + HINTS
SOURCES = INPUTS + HIDDEN
GATES = 4 * HIDDEN
HEAD_HORIZONS = (1, 4, 16, 64)
COEFFICIENTS = CONTEXT + TERMS
OUTPUTS = len(HEAD_HORIZONS) * COEFFICIENTS
STRIP = 32  # outputs summed at once, which fit in a processor's vector registers

MEMORY = np.dtype([("hidden", np.float32, (HIDDEN,)), ("cell", np.float32, (HIDDEN,))])


def head_mix(horizons: Array) -> Array:
    """For each horizon, its share of each head: (horizons, heads)."""
    heads = np.log(HEAD_HORIZONS)
    shares = [np.interp(np.log(horizons), heads, one) for one in np.eye(len(heads))]
    return np.stack(shares, axis=1).astype(np.float32)


@helper
def _affine(strips: Array, sources: Array, result: Array) -> None:
    """A matrix, stored as `_in_strips` does, times a vector."""
    sums = scratch(STRIP, np.float32)
    for strip in range(len(strips)):
        weights = strips[strip]
        for j in range(STRIP):
            sums[j] = weights[len(sources), j]
        for i in range(0, len(sources), 4):
            a, b, c, d = sources[i], sources[i + 1], sources[i + 2], sources[i + 3]
            four = weights[i : i + 4]
            for j in range(STRIP):
                sums[j] += a * four[0, j] + b * four[1, j] + c * four[2, j] + d * four[3, j]
        for j in range(STRIP):
            result[strip * STRIP + j] = sums[j]


@helper
def _sigmoid(x: float) -> float:
    return f32(0.5) + f32(0.5) * tanh(f32(0.5) * x)


@helper
def _remember(memory: Record, inputs: Array, recurrence: Array) -> None:
    sources, gates = scratch(SOURCES, np.float32), scratch(GATES, np.float32)
    for j in range(INPUTS):
        sources[j] = inputs[j] / (f32(1) + f32(0.25) * abs(inputs[j]))
    for j in range(HIDDEN):
        sources[INPUTS + j] = memory.hidden[j]
    _affine(recurrence, sources, gates)
    if len(recurrence) * STRIP == HIDDEN:
        for j in range(HIDDEN):
            memory.hidden[j] = tanh(gates[j])
        return
    for j in range(HIDDEN):  # the gates are in torch's order
        admit, keep = _sigmoid(gates[j]), _sigmoid(gates[HIDDEN + j])
        memory.cell[j] = keep * memory.cell[j] + admit * tanh(gates[2 * HIDDEN + j])
        memory.hidden[j] = _sigmoid(gates[3 * HIDDEN + j]) * tanh(memory.cell[j])


@lean_kernel
def _step(
    rows: Array,
    outlook: Array,
    context: Array,
    terms: Array,
    knots: Array,
    mix: Array,
    recurrence: Array,
    head: Array,
    rate: float,
    memories: Array,
    readouts: Array,
    out: Array,
) -> None:
    heads, coefficients = scratch(OUTPUTS, np.float32), scratch(COEFFICIENTS, np.float32)
    from_context = scratch(MAX_KNOTS, np.float32)
    of_terms = scratch((MAX_KNOTS, TERMS), np.float32)
    for i in range(len(rows)):
        row, memory = rows[i], memories[rows[i].series]
        prefetch(memories, rows[coming(rows, i)].series)
        prefetch(readouts, row.series)  # they arrive while the network runs
        _remember(memory, context[i], recurrence)
        _affine(head, memory.hidden[:], heads)
        for k in range(len(knots)):
            for j in range(COEFFICIENTS):
                coefficients[j] = 0.0
                for h in range(len(HEAD_HORIZONS)):
                    coefficients[j] += mix[k, h] * heads[h * COEFFICIENTS + j]
            total = of_all_terms = f32(0)
            for j in range(CONTEXT):
                total += coefficients[j] * context[i, j]
            for j in range(TERMS):
                of_terms[k, j] = coefficients[CONTEXT + j]
                of_all_terms += of_terms[k, j] * terms[i, knots[k] - 1, j]

            readout = readouts[row.series, k]
            error = revealed_error(readout, row)
            if error == error:
                correct(readout, rate * clip(error, 1.0))
            shared = row.levels[FAST] + outlook[i, SEASONAL, knots[k]]
            shared += row.spread * (total + of_all_terms)
            from_context[k] = total + issue(
                readout, row, knots[k], memory.hidden, shared, row.spread
            )
        forecast_from_features(row, outlook[i], terms[i], knots, from_context, of_terms, out[i])


def _in_strips(matrix: Array) -> Array:
    """(outputs, sources + 1), the last column a bias, as (strips, sources + 1, STRIP)."""
    return np.ascontiguousarray(matrix.reshape(-1, STRIP, matrix.shape[1]).swapaxes(1, 2), f32)


@cache
def _mix_at(knots: bytes) -> Array:
    return head_mix(np.frombuffer(knots, np.int64))


class Recurrent(VersionedCell):
    gates: int
    _options = ("recurrence", "head")  # the weights themselves, wherever their file lies

    def __init__(self, weights: str | Path | None = None, readout_rate: float = 0.03) -> None:
        path = weights or SHIPPED_WEIGHTS
        try:
            with np.load(path) as stored:
                version = stored["format"]
                recurrence, head = stored[f"{self.name}.recurrence"], stored[f"{self.name}.head"]
        except (OSError, KeyError, ValueError, EOFError, TypeError, zipfile.BadZipFile) as error:
            raise UserError(f"{path} does not hold weights from `stream-gnm train`") from error
        shapes = (self.gates * HIDDEN, SOURCES + 1), (OUTPUTS, HIDDEN + 1)
        if version != WEIGHTS_FORMAT or (recurrence.shape, head.shape) != shapes:
            raise UserError(f"{path} is from another release; run `stream-gnm train` again")
        self.recurrence, self.head = _in_strips(recurrence), _in_strips(head)
        self.readout_rate = readout_rate

    def layout(self, knots: Array) -> dict[str, np.dtype]:
        return {"memory": MEMORY, "readouts": np.dtype((READOUT, (len(knots),)))}

    def step(self, block: Block, state: dict[str, Array], out: Array) -> None:
        _step(
            block.rows, block.outlook, block.context, block.terms,
            block.knots, _mix_at(block.knots.tobytes()), self.recurrence, self.head,
            self.readout_rate, state["memory"], state["readouts"], out,
        )  # fmt: skip

    def _in_format_1(self) -> str:
        return self.name + hashlib.sha256(self.recurrence.data).hexdigest()


class Rnn(Recurrent):
    name, gates = "rnn", 1


class Lstm(Recurrent):
    name, gates = "lstm", 4
