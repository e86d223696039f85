"""GAME, the Group of Adaptive Models Evolution (Kordík, 2005): a small network for each horizon.

A network grows a layer at a time. A layer's unit is evolved by a genetic algorithm over its kind
and its two inputs, which may be features or earlier units. Coefficients are fitted on the older
samples, fitness is the error on newer ones that were held back, and growth stops when a layer
does not lower it. Deterministic crowding keeps niches: a child competes only with the parent it
most resembles. One horizon is evolved at a time, so no step pays for them all.
"""

import numpy as np

from stream_gnm.cells.contract import Array, Block, Record
from stream_gnm.cells.fingerprint import VersionedCell
from stream_gnm.jit import helper, lean_kernel, scratch
from stream_gnm.jit.maths import (
    clip,
    copy,
    dot,
    f32,
    fill,
    mean,
    next_refit,
    scramble,
    solve_ridge,
    tanh,
)

LINEAR, POLYNOMIAL, SIGMOID = range(3)
KINDS = 3
FEATURES = 10
LAYERS = 2
SIGNALS = FEATURES + LAYERS
TERMS = 4
COLUMNS = TERMS + 1  # and the target
POPULATION, GENERATIONS = 6, 3
SAMPLES, FITTED = 128, 88  # the rest are held back
REACH = 24  # steps back that the features look, seasons apart
LEAST_ORIGINS = 48
LIMIT = 10.0  # on a signal, in units of the network's size

KIND, LEFT, RIGHT = range(3)  # the genes
NETWORK = np.dtype(
    [
        ("genes", np.int8, (LAYERS, 4)),
        ("coefficients", np.float32, (LAYERS, TERMS)),
        ("layers", np.int32),
        ("lag", np.int32),
        ("size", np.float64),
    ],
    align=True,
)
SCHEDULE = np.dtype([("evolved", np.int64), ("due", np.int64)])


@helper
def _describe(values: Array, features: Array) -> None:
    """The features that are the same for every horizon, as differences from the last value."""
    window = values[len(values) - REACH :]
    last = window[-1]
    features[0], features[1], features[2] = window[-2] - last, window[-3] - last, window[-5] - last
    features[3], features[4] = window[-9] - last, window[-16] - last
    features[5], features[6] = mean(window[-4:]) - last, mean(window) - last


@helper
def _describe_horizon(values: Array, h: int, lag: int, features: Array) -> None:
    last = values[-1]
    features[7] = values[-1 - min(h, REACH - 1)] - last
    features[8] = values[h - lag - 1] - values[-lag - 1] if lag else values[-REACH] - last
    features[9] = values[h - lag - 1] - last if lag else values[-12] - last


@helper
def _terms(kind: int, left: float, right: float) -> tuple[float, float, float]:
    """What a unit's coefficients multiply, besides a constant."""
    if kind == SIGMOID:
        return left, tanh(left), tanh(right)
    return left, right, left * right if kind == POLYNOMIAL else f32(0)


@helper
def _fire(kind: int, coefficients: Array, left: float, right: float) -> float:
    a, b, c = _terms(kind, left, right)
    total = coefficients[0] + coefficients[1] * a + coefficients[2] * b + coefficients[3] * c
    return min(max(total, f32(-LIMIT)), f32(LIMIT))


@helper
def _try(genes: Array, signals: Array, target: Array, fitted: Array, output: Array) -> float:
    """Fit a unit, fill its output and return its error on the samples held back."""
    columns, gram = scratch((COLUMNS, SAMPLES), np.float32), scratch((TERMS, 8), np.float32)
    work, ridge = scratch((TERMS, 8), np.float32), scratch(TERMS, np.float32)
    kind, left, right = genes[KIND], signals[genes[LEFT]], signals[genes[RIGHT]]
    for s in range(SAMPLES):
        columns[1, s], columns[2, s], columns[3, s] = _terms(kind, left[s], right[s])
        columns[0, s], columns[TERMS, s] = 1.0, target[s]
    for j in range(TERMS):
        ridge[j] = 1.0
        fill(gram[j], 0.0)
        for k in range(COLUMNS):
            gram[j, k] = gram[k, j] if k < j else dot(columns[j, :FITTED], columns[k])
    solve_ridge(gram, ridge, work, fitted)
    error = f32(0)
    for s in range(SAMPLES):
        output[s] = _fire(kind, fitted, left[s], right[s])
        error += (output[s] - target[s]) ** 2 if s >= FITTED else f32(0)
    return error


@helper
def _evolve_unit(network: Record, signals: Array, layer: int, target: Array, seed: int) -> float:
    """Replace a unit, which joins the first generation, by the fittest. Returns its error."""
    genomes, errors = scratch((POPULATION, 4), np.int8), scratch(POPULATION, np.float32)
    genes, coefficients = network.genes[layer], network.coefficients[layer]
    child, output, best = scratch(4, np.int8), signals[FEATURES + layer], 0
    choices = (KINDS, FEATURES + layer, FEATURES + layer)
    for trial in range(POPULATION * (1 + GENERATIONS)):
        seed = scramble(seed)
        mother, father, mutant = trial % POPULATION, seed % POPULATION, (seed >> 8) % 3
        like_mother = like_father = 0
        for gene in range(3):
            seed = scramble(seed)
            if trial == 0:
                child[gene] = genes[gene]
            elif trial < POPULATION or gene == mutant:
                child[gene] = (seed >> 4) % choices[gene]
            else:
                child[gene] = genomes[mother if seed & 1 else father, gene]
            if layer and gene == LEFT:
                child[gene] = FEATURES + layer - 1  # a layer builds on the one below
            if trial >= POPULATION:
                like_mother += child[gene] == genomes[mother, gene]
                like_father += child[gene] == genomes[father, gene]
        rival = father if like_father > like_mother else mother
        error = _try(child, signals, target, coefficients, output)
        if trial < POPULATION or error < errors[rival]:
            copy(genomes[rival, :3], child)
            errors[rival] = error
            best = rival if error < errors[best] else best
    copy(genes[:3], genomes[best])
    return _try(genes, signals, target, coefficients, output)


@helper
def _evolve(network: Record, row: Record, values: Array, h: int) -> None:
    signals, target = scratch((SIGNALS, SAMPLES), np.float32), scratch(SAMPLES, np.float32)
    features = scratch(FEATURES, np.float32)
    lag = int(np.ceil(h / row.lag) * row.lag + 0.5) if row.lag else 0
    lag = lag if h <= lag < len(values) - h - LEAST_ORIGINS else 0
    first = max(lag + 1, REACH)
    origins, size, seed = len(values) - h - first + 1, 1e-30, row.seed + row.seen
    for s in range(SAMPLES):
        seed = scramble(seed)
        end = first + int((s + seed / 2**31) * origins / SAMPLES)
        _describe(values[:end], features)
        _describe_horizon(values[:end], h, lag, features)
        copy(signals[:FEATURES, s], features)
        target[s] = values[end - 1 + h] - values[end - 1]
        size += (abs(target[s]) + abs(features[6])) / SAMPLES
    size = max(size, row.scale / row.unit)
    for s in range(SAMPLES):
        target[s] = clip(target[s] / size, LIMIT)
    for j in range(FEATURES):
        for s in range(SAMPLES):
            signals[j, s] = clip(signals[j, s] / size, LIMIT)

    network.lag, network.size, network.layers = lag, size * row.unit, 0
    least = f32(np.inf)
    for layer in range(LAYERS):
        error = _evolve_unit(network, signals, layer, target, seed + layer)
        if error >= least:
            break
        least, network.layers = error, layer + 1


@lean_kernel
def _step(rows: Array, past: Array, schedules: Array, all_networks: Array, out: Array) -> None:
    features = scratch(FEATURES, np.float32)
    horizon = out.shape[1]
    for i in range(len(rows)):
        row = rows[i]
        values = past[row.series, row.end - row.known : row.end]
        schedule, networks = schedules[row.series], all_networks[row.series]
        has_history = len(values) >= REACH + horizon + LEAST_ORIGINS and row.scale > 0
        if has_history and row.seen >= schedule.due:
            h = schedule.evolved % horizon
            if schedule.evolved < horizon:  # start from the horizon next door
                for layer in range(LAYERS):
                    copy(networks[h].genes[layer], networks[max(h - 1, 0)].genes[layer])
            _evolve(networks[h], row, values, h + 1)
            schedule.evolved += 1
            schedule.due = next_refit(row, 0.05, 64 if schedule.evolved >= horizon else 4)
        if not has_history or schedule.evolved < horizon:
            fill(out[i], np.nan)
            continue
        _describe(values, features)
        for h in range(horizon):
            network = networks[h]
            lag = network.lag if network.lag < len(values) else 0
            _describe_horizon(values, h + 1, lag, features)
            per_size, change = f32(row.unit / network.size), f32(0)
            for layer in range(network.layers):
                genes, coefficients = network.genes[layer], network.coefficients[layer]
                left = change if layer else clip(features[genes[LEFT]] * per_size, f32(LIMIT))
                right = change
                if genes[RIGHT] < FEATURES:
                    right = clip(features[genes[RIGHT]] * per_size, f32(LIMIT))
                change = _fire(genes[KIND], coefficients, left, right)
            out[i, h] = row.value + network.size * change


class Game(VersionedCell):
    name = "game"

    def layout(self, knots: Array) -> dict[str, np.dtype]:
        return {"schedule": SCHEDULE, "networks": np.dtype((NETWORK, (knots[-1],)))}

    def step(self, block: Block, state: dict[str, Array], out: Array) -> None:
        _step(block.rows, block.past, state["schedule"], state["networks"], out)
