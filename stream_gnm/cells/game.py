"""GAME, the Group of Adaptive Models Evolution: a small evolved network for each horizon."""

import numpy as np

from stream_gnm.cells.contract import Array, Block, Record
from stream_gnm.cells.fingerprint import VersionedCell
from stream_gnm.cells.ridge import solve_ridge
from stream_gnm.cells.schedule import next_refit
from stream_gnm.jit import helper, lean_kernel, scratch
from stream_gnm.jit.maths import TINY, clip, copy, dot, f32, fill, mean, scramble, tanh

# A network. Its signals are the features, then the output of each layer's one unit.
FEATURES = 10
LAYERS = 2
SIGNALS = FEATURES + LAYERS
SIGNAL_LIMIT = 10.0  # in units of the network's size
REACH = 24  # steps back that the features look, seasons apart
WINDOW_MEAN = 6  # the feature that helps to set the network's size

# A unit.
LINEAR, POLYNOMIAL, SIGMOID = range(3)
KINDS = 3
KIND, LEFT, RIGHT = range(3)  # its genes: its kind, and the two signals that it reads
GENES, PADDED_GENES = 3, 4
COEFFICIENTS = 4
COLUMNS, PADDED_COLUMNS = COEFFICIENTS + 1, 8  # with the target
RIDGE = 1.0

# Evolution.
POPULATION, GENERATIONS = 6, 3
SAMPLES, FITTED = 128, 88  # the rest are held back
LEAST_ORIGINS = 48
# The wait for the next horizon's turn: a share of the series' age, up to so many readings.
WAIT_GROWTH, LONGEST_FIRST_WAIT, LONGEST_WAIT = 0.05, 4, 64

NETWORK = np.dtype(
    [
        ("genes", np.int8, (LAYERS, PADDED_GENES)),
        ("coefficients", np.float32, (LAYERS, COEFFICIENTS)),
        ("layers", np.int32),  # in use
        ("lag", np.int32),  # of the seasonal features; 0 for none
        ("size", np.float64),  # the unit of its signals
    ],
    align=True,
)
SCHEDULE = np.dtype([("evolved", np.int64), ("due", np.int64)])


class Game(VersionedCell):
    """A network for each horizon, which forecasts the change from the last value.

    A network grows a layer at a time. A layer's unit is evolved by a genetic algorithm over its
    kind and its two inputs, which may be features or earlier units. Coefficients are fitted on the
    older samples, fitness is the error on newer ones that were held back, and growth stops when a
    layer does not lower it. Deterministic crowding keeps niches: a child competes only with the
    parent it most resembles. One horizon is evolved at a time, so no step pays for them all.

    Examples
    --------
    >>> from stream_gnm import Forecaster
    >>> wave = np.sin(np.arange(1003) / 2)
    >>> model = Forecaster(horizon=3, cells=[Game()], seasons=[])
    >>> for y in wave[:1000]:
    ...     model.learn_one(y)
    >>> np.allclose(model.forecast(3), wave[1000:], atol=0.1)
    True

    References
    ----------
    Bouška and Kordík. Time series prediction by means of GMDH Analogues Complexing and GAME.
    Mahfoud (1995). Niching Methods for Genetic Algorithms. University of Illinois.
    """

    name = "game"

    def layout(self, knots: Array) -> dict[str, np.dtype]:
        return {"schedule": SCHEDULE, "networks": np.dtype((NETWORK, (knots[-1],)))}

    def step(self, block: Block, state: dict[str, Array], out: Array) -> None:
        _step(block.rows, block.past, state["schedule"], state["networks"], out)


@lean_kernel
def _step(rows: Array, past: Array, schedules: Array, all_networks: Array, out: Array) -> None:
    features, horizon = scratch(FEATURES, np.float32), out.shape[1]
    for i in range(len(rows)):
        row = rows[i]
        values = past[row.series, row.end - row.known : row.end]
        schedule, networks = schedules[row.series], all_networks[row.series]
        has_history = len(values) >= REACH + horizon + LEAST_ORIGINS and row.scale > 0
        if has_history and row.seen >= schedule.due:
            _evolve_next(schedule, networks, row, values)
        if not has_history or schedule.evolved < horizon:
            fill(out[i], np.nan)
            continue
        _describe(values, features)
        for h in range(horizon):
            network = networks[h]
            lag = network.lag if network.lag < len(values) else 0
            _describe_horizon(values, h + 1, lag, features)
            out[i, h] = row.value + network.size * _run(network, features, row.unit)


@helper
def _describe(values: Array, features: Array) -> None:
    """The features that are the same for every horizon, as differences from the last value."""
    window = values[len(values) - REACH :]
    last = window[-1]
    features[0], features[1], features[2] = window[-2] - last, window[-3] - last, window[-5] - last
    features[3], features[4] = window[-9] - last, window[-16] - last
    features[5], features[WINDOW_MEAN] = mean(window[-4:]) - last, mean(window) - last


@helper
def _describe_horizon(values: Array, h: int, lag: int, features: Array) -> None:
    """The value h steps back, and what followed a season ago or else two more old values."""
    last = values[-1]
    features[7] = values[-1 - min(h, REACH - 1)] - last
    features[8] = values[h - lag - 1] - values[-lag - 1] if lag else values[-REACH] - last
    features[9] = values[h - lag - 1] - last if lag else values[-REACH // 2] - last


@helper
def _regressors(kind: int, left: float, right: float) -> tuple[float, float, float]:
    """What a unit's coefficients multiply, besides a constant."""
    if kind == SIGMOID:
        return left, tanh(left), tanh(right)
    return left, right, left * right if kind == POLYNOMIAL else f32(0)


@helper
def _unit_output(kind: int, coefficients: Array, left: float, right: float) -> float:
    a, b, c = _regressors(kind, left, right)
    total = coefficients[0] + coefficients[1] * a + coefficients[2] * b + coefficients[3] * c
    return min(max(total, f32(-SIGNAL_LIMIT)), f32(SIGNAL_LIMIT))


@helper
def _run(network: Record, features: Array, unit: float) -> float:
    """A network's output in units of its size, from features in the history's `unit`."""
    per_size, output = f32(unit / network.size), f32(0)
    for layer in range(network.layers):
        genes = network.genes[layer]
        left = output if layer else clip(features[genes[LEFT]] * per_size, f32(SIGNAL_LIMIT))
        right = output
        if genes[RIGHT] < FEATURES:
            right = clip(features[genes[RIGHT]] * per_size, f32(SIGNAL_LIMIT))
        output = _unit_output(genes[KIND], network.coefficients[layer], left, right)
    return output


@helper
def _evolve_next(schedule: Record, networks: Array, row: Record, values: Array) -> None:
    """Evolve the network whose turn it is. A new one starts from the horizon before it."""
    turn = schedule.evolved % len(networks)
    if schedule.evolved < len(networks):
        for layer in range(LAYERS):
            copy(networks[turn].genes[layer], networks[max(turn - 1, 0)].genes[layer])
    _evolve(networks[turn], row, values, turn + 1)
    schedule.evolved += 1
    longest_wait = LONGEST_WAIT if schedule.evolved >= len(networks) else LONGEST_FIRST_WAIT
    schedule.due = next_refit(row, WAIT_GROWTH, longest_wait)


@helper
def _evolve(network: Record, row: Record, values: Array, h: int) -> None:
    """Add layers for as long as each lowers the error."""
    signals, target = scratch((SIGNALS, SAMPLES), np.float32), scratch(SAMPLES, np.float32)
    network.lag, network.layers = _seasonal_lag(row, len(values), h), 0
    seed = _draw_samples(values, h, network.lag, row.seed + row.seen, signals, target)
    network.size = row.unit * _standardise(signals, target, row.scale / row.unit)
    least = f32(np.inf)
    for layer in range(LAYERS):
        error = _evolve_unit(network, signals, layer, target, seed + layer)
        if error >= least:
            break
        least, network.layers = error, layer + 1


@helper
def _seasonal_lag(row: Record, count: int, h: int) -> int:
    """The fewest whole seasons that span h steps, if that leaves enough origins; else 0."""
    lag = int(np.ceil(h / row.lag) * row.lag + 0.5) if row.lag else 0
    return lag if h <= lag < count - h - LEAST_ORIGINS else 0


@helper
def _draw_samples(values: Array, h: int, lag: int, seed: int, signals: Array, target: Array) -> int:
    """One origin at random from each equal part of the history. Returns the next seed."""
    features, first = scratch(FEATURES, np.float32), max(lag + 1, REACH)
    origins = len(values) - h - first + 1
    for s in range(SAMPLES):
        seed = scramble(seed)
        end = first + int((s + seed / 2**31) * origins / SAMPLES)
        _describe(values[:end], features)
        _describe_horizon(values[:end], h, lag, features)
        copy(signals[:FEATURES, s], features)
        target[s] = values[end - 1 + h] - values[end - 1]
    return seed


@helper
def _standardise(signals: Array, target: Array, least_size: float) -> float:
    """Divide the samples by their usual size, and return it."""
    size = TINY
    for s in range(SAMPLES):
        size += (abs(target[s]) + abs(signals[WINDOW_MEAN, s])) / SAMPLES
    size = max(size, least_size)
    for s in range(SAMPLES):
        target[s] = clip(target[s] / size, SIGNAL_LIMIT)
    for j in range(FEATURES):
        for s in range(SAMPLES):
            signals[j, s] = clip(signals[j, s] / size, SIGNAL_LIMIT)
    return size


@helper
def _evolve_unit(network: Record, signals: Array, layer: int, target: Array, seed: int) -> float:
    """Replace a unit, which joins the first generation, by the fittest. Returns its error."""
    genomes, errors = scratch((POPULATION, PADDED_GENES), np.int8), scratch(POPULATION, np.float32)
    genes, coefficients = network.genes[layer], network.coefficients[layer]
    child, output, best = scratch(GENES, np.int8), signals[FEATURES + layer], 0
    for trial in range(POPULATION * (1 + GENERATIONS)):
        rival, seed = _breed(genomes, trial, layer, seed, child)
        if trial == 0:
            copy(child, genes)
            _build_on_layer_below(child, layer)
        error = _fit_unit(child, signals, target, coefficients, output)
        if trial < POPULATION or error < errors[rival]:
            copy(genomes[rival, :GENES], child)
            errors[rival] = error
            best = rival if error < errors[best] else best
    copy(genes[:GENES], genomes[best])
    return _fit_unit(genes, signals, target, coefficients, output)


@helper
def _breed(genomes: Array, trial: int, layer: int, seed: int, child: Array) -> tuple[int, int]:
    """A random child in the first generation, and then a cross of two with one gene mutated.

    Returns the parent that it competes with, and the next seed.
    """
    seed, is_first_generation = scramble(seed), trial < POPULATION
    mother, father, mutated = trial % POPULATION, seed % POPULATION, (seed >> 8) % GENES
    for gene in range(GENES):
        seed = scramble(seed)
        if is_first_generation or gene == mutated:
            child[gene] = (seed >> 4) % (KINDS if gene == KIND else FEATURES + layer)
        else:
            child[gene] = genomes[mother if seed & 1 else father, gene]
    _build_on_layer_below(child, layer)
    if is_first_generation or _likeness(child, genomes[mother]) >= _likeness(
        child, genomes[father]
    ):
        return mother, seed
    return father, seed


@helper
def _build_on_layer_below(genes: Array, layer: int) -> None:
    if layer:
        genes[LEFT] = FEATURES + layer - 1


@helper
def _likeness(genes: Array, other: Array) -> int:
    same = 0
    for gene in range(GENES):
        same += genes[gene] == other[gene]
    return same


@helper
def _fit_unit(genes: Array, signals: Array, target: Array, fitted: Array, output: Array) -> float:
    """Fit a unit's coefficients, fill its output and return its error on the samples held back."""
    columns, ridge = scratch((COLUMNS, SAMPLES), np.float32), scratch(COEFFICIENTS, np.float32)
    gram = scratch((COEFFICIENTS, PADDED_COLUMNS), np.float32)
    work = scratch((COEFFICIENTS, PADDED_COLUMNS), np.float32)
    kind, left, right = genes[KIND], signals[genes[LEFT]], signals[genes[RIGHT]]
    for s in range(SAMPLES):
        columns[1, s], columns[2, s], columns[3, s] = _regressors(kind, left[s], right[s])
        columns[0, s], columns[COEFFICIENTS, s] = 1.0, target[s]
    for j in range(COEFFICIENTS):
        ridge[j] = RIDGE
        fill(gram[j], 0.0)
        for k in range(COLUMNS):
            gram[j, k] = gram[k, j] if k < j else dot(columns[j, :FITTED], columns[k])
    solve_ridge(gram, ridge, work, fitted)
    error = f32(0)
    for s in range(SAMPLES):
        output[s] = _unit_output(kind, fitted, left[s], right[s])
        error += (output[s] - target[s]) ** 2 if s >= FITTED else f32(0)
    return error
