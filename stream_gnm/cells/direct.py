"""A regression for each horizon, on recent values, moving levels, profiles and seasonal lags."""

import numpy as np

from stream_gnm.cells.contract import CONTEXT, MAX_KNOTS, MAX_SEASONS, TERMS, Array, Block, Record
from stream_gnm.cells.fingerprint import VersionedCell
from stream_gnm.cells.regression import AtKnots, Features, baseline, feature_arrays, forecast
from stream_gnm.cells.ridge import add_sample, fade, solve_ridge
from stream_gnm.cells.schedule import has_changed
from stream_gnm.jit import helper, lean_kernel, prefetch, scratch
from stream_gnm.jit.maths import clip, coming, dot, f32, fill, scramble

# The context's constant is left out, which makes room for the target in whole vectors.
OWN_CONTEXT = CONTEXT - 1
REGRESSORS = OWN_CONTEXT + TERMS
WIDTH = REGRESSORS + 1

# The fit. Sizes are in spreads.
SPAN = 3000  # readings over which a sample fades
TARGET_LIMIT = 1e4  # keeps sums of squares within float32
ERROR_SPAN, ERROR_LIMIT = 100, 12.0  # of the mean absolute error, which is Huber's threshold
LEAST_ERROR = 1e-9
RIDGE = 10.0  # times the error's variance
RIDGE_PER_STEP = 0.5  # errors far ahead overlap, so their samples are worth less
LEAST_VARIANCE = 1e-4
SOLVE_EVERY = 160  # readings, plus the knot
YOUNG_SOLVES = 4  # a young regression is solved whenever it has grown by one part in so many

# Which samples are learned from.
YOUNG, MATURE = 200, 1000  # readings
NEAR = 4  # steps ahead

# A change of seasons.
KEPT_SHARE, KEPT_SAMPLES = 0.3, 50

REGRESSION = np.dtype(
    [
        ("gram", np.float32, (WIDTH, WIDTH)),
        ("coefficients", np.float32, (WIDTH,)),
        ("miss", np.float32),  # mean absolute error
        ("samples", np.float32),
        ("fresh", np.int64),  # readings since the last solution
    ],
    align=True,
)
# What a forecast was made from. It waits in the delay line for its target.
SAMPLE = np.dtype(
    [("features", np.float32, (WIDTH,)), ("baseline", np.float64), ("spread", np.float64)],
    align=True,
)


class Direct(VersionedCell):
    """Direct multi-step forecasting: each knot has its own regression, and nothing is iterated.

    `cells/regression.py` gives the equation. Each knot adds its samples to a Gram matrix, with
    Huber's weights, and solves it as a ridge regression every so often.

    Examples
    --------
    >>> from stream_gnm import Forecaster
    >>> wave = np.sin(np.arange(1005) / 2)
    >>> model = Forecaster(cells=[Direct()], seasons=[])
    >>> for y in wave[:1000]:
    ...     model.learn_one(y)
    >>> np.allclose(model.forecast(2), wave[1000:1002], atol=0.05)
    True

    References
    ----------
    Marcellino, Stock and Watson (2006). A comparison of direct and iterated multistep AR methods
    for forecasting macroeconomic time series. Journal of Econometrics 135.
    Huber and Ronchetti. Robust Statistics.
    """

    name = "direct"
    version = 2
    for_any_horizon = ("periods",)
    by_knot = ("regressions",)

    def layout(self, knots: Array) -> dict[str, np.dtype]:
        return {
            "periods": np.dtype((np.float64, (MAX_SEASONS,))),
            "regressions": np.dtype((REGRESSION, (len(knots),))),
            "samples": np.dtype((SAMPLE, (int(knots.sum()),))),
        }

    def step(self, block: Block, state: dict[str, Array], out: Array) -> None:
        delay_line = state["samples"], block.places, block.matured
        _step(feature_arrays(block), delay_line, state["periods"], state["regressions"], out)


@lean_kernel
def _step(
    arrays: tuple, delay_line: tuple, periods: Array, all_regressions: Array, out: Array
) -> None:
    features, (samples, places, matured) = Features(*arrays), delay_line
    rows, knots = features.rows, features.knots
    at_knots = AtKnots(scratch(MAX_KNOTS, np.float32), scratch((MAX_KNOTS, TERMS), np.float32))
    for i in range(len(rows)):
        row, regressions = rows[i], all_regressions[rows[i].series]
        if rows[coming(rows, i)].series != row.series:
            _prefetch(rows[i + 1], knots, places[i + 1], samples, all_regressions)
        _notice_new_seasons(periods[row.series], row, regressions)
        for k in range(len(knots)):
            regression, sample = regressions[k], samples[row.series, places[i, k]]
            if matured[i, k] and sample.spread > 0 and _is_sampled(row, knots[k]):
                _learn(regression, sample, row, knots[k])
            _issue(regression, sample, features, i, at_knots, k)
        forecast(features, i, at_knots, out[i])


@helper
def _prefetch(row: Record, knots: Array, places: Array, samples: Array, regressions: Array) -> None:
    for k in range(len(knots)):
        prefetch(samples[row.series], places[k])
        prefetch(regressions[row.series, k].coefficients[:], 0)
        if _is_sampled(row, knots[k]):
            prefetch(regressions[row.series], k)


@helper
def _notice_new_seasons(periods: Array, row: Record, regressions: Array) -> None:
    """The features change their meaning with the seasons, so older samples count for less."""
    changed = False
    for s in range(MAX_SEASONS):
        changed |= has_changed(periods[s], row.periods[s])
        periods[s] = row.periods[s]
    for k in range(len(regressions) if changed else 0):
        regressions[k].samples = min(regressions[k].samples, KEPT_SAMPLES)
        fade(regressions[k].gram, KEPT_SHARE)


@helper
def _stride(row: Record, knot: int) -> int:
    """Neighbouring samples say much the same, above all far ahead, so one in so many is used."""
    if row.seen < YOUNG:
        return 1
    return 4 if knot < NEAR or row.seen < MATURE else 8


@helper
def _is_sampled(row: Record, knot: int) -> bool:
    """By chance, since a fixed stride could keep in step with a season."""
    return scramble(scramble(row.seen + knot)) & (_stride(row, knot) - 1) == 0


@helper
def _learn(regression: Record, sample: Record, row: Record, knot: int) -> None:
    x, stride = sample.features, _stride(row, knot)
    target = x[REGRESSORS] = clip((row.value - sample.baseline) / sample.spread, TARGET_LIMIT)
    error = abs(target - dot(x, regression.coefficients))
    regression.samples += 1
    span = min(regression.samples, ERROR_SPAN)
    regression.miss += (min(error, ERROR_LIMIT) - regression.miss) / span
    huber_weight = min(regression.miss / (error + LEAST_ERROR), 1.0)
    add_sample(regression.gram, x, stride * huber_weight)
    regression.fresh += stride
    if regression.fresh > min(regression.samples / YOUNG_SOLVES, SOLVE_EVERY + knot):
        _solve(regression, knot)


@helper
def _solve(regression: Record, knot: int) -> None:
    work, ridge = scratch((WIDTH, WIDTH), np.float32), scratch(REGRESSORS, np.float32)
    fill(ridge, RIDGE * (1 + RIDGE_PER_STEP * knot) * (regression.miss**2 + LEAST_VARIANCE))
    solve_ridge(regression.gram, ridge, work, regression.coefficients[:REGRESSORS])
    fade(regression.gram, 1 - regression.fresh / SPAN)
    regression.fresh = 0


@helper
def _issue(
    regression: Record, sample: Record, features: Features, i: int, at_knots: AtKnots, k: int
) -> None:
    """Fill in the regression at knot k, and keep its regressors until the target arrives."""
    knot, from_context = features.knots[k], f32(0)
    sample.baseline, sample.spread = baseline(features, i, knot), features.rows[i].spread
    for j in range(OWN_CONTEXT):
        sample.features[j] = features.context[i, 1 + j]
        from_context += features.context[i, 1 + j] * regression.coefficients[j]
    at_knots.from_context[k] = from_context
    for j in range(TERMS):
        sample.features[OWN_CONTEXT + j] = features.terms[i, knot - 1, j]
        at_knots.of_terms[k, j] = regression.coefficients[OWN_CONTEXT + j]
