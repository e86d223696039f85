"""A regression for each horizon, on recent values, moving levels, profiles and seasonal lags.

The regressions sit at the knots, and coefficients between them are interpolated. Each adds its
samples to a Gram matrix with Huber weights and is solved again every so often.
"""

import numpy as np

from stream_gnm.cells.contract import (
    CONTEXT,
    FAST,
    MAX_KNOTS,
    MAX_SEASONS,
    SEASONAL,
    TERMS,
    Array,
    Block,
    Record,
)
from stream_gnm.cells.fingerprint import VersionedCell
from stream_gnm.jit import helper, lean_kernel, prefetch, scratch
from stream_gnm.jit.maths import (
    add_outer,
    clip,
    coming,
    dot,
    f32,
    fill,
    forecast_from_features,
    scramble,
    solve_ridge,
)

# The context's constant is left out, which makes room for the target in whole vectors.
OWN_CONTEXT = CONTEXT - 1
FEATURES = OWN_CONTEXT + TERMS
WIDTH = FEATURES + 1
RIDGE = 10.0
MEMORY_STEPS = 3000
SOLVE_EVERY = 160

REGRESSION = np.dtype(
    [
        ("gram", np.float32, (WIDTH, WIDTH)),
        ("coefficients", np.float32, (WIDTH,)),
        ("miss", np.float32),
        ("samples", np.float32),
        ("fresh", np.int64),  # samples since the last solution
    ],
    align=True,
)
SAMPLE = np.dtype(
    [("features", np.float32, (WIDTH,)), ("baseline", np.float64), ("spread", np.float64)],
    align=True,
)


@helper
def _stride(row: Record, knot: int) -> int:
    """Neighbouring samples say much the same, above all far ahead, so some are skipped."""
    return 1 if row.seen < 200 else 2 if knot < 4 else 4 if knot < 16 or row.seen < 1000 else 8


@helper
def _is_sampled(row: Record, knot: int) -> bool:
    return scramble(scramble(row.seen + knot)) & (_stride(row, knot) - 1) == 0


@helper
def _fade(gram: Array, factor: float) -> None:
    for i in range(WIDTH):
        for j in range(WIDTH):
            gram[i, j] *= f32(factor)


@helper
def _solve(regression: Record, knot: int) -> None:
    work, ridge = scratch((WIDTH, WIDTH), np.float32), scratch(FEATURES, np.float32)
    # Errors far ahead overlap, so their samples are worth less.
    fill(ridge, RIDGE * (1 + 0.5 * knot) * (regression.miss**2 + 1e-4))
    solve_ridge(regression.gram, ridge, work, regression.coefficients[:FEATURES])
    _fade(regression.gram, 1 - regression.fresh / MEMORY_STEPS)
    regression.fresh = 0


@helper
def _learn(regression: Record, sample: Record, row: Record, knot: int) -> None:
    features, stride = sample.features, _stride(row, knot)
    target = features[FEATURES] = clip((row.value - sample.baseline) / sample.spread, 1e4)
    miss = abs(target - dot(features, regression.coefficients))
    regression.samples += 1
    regression.miss += (min(miss, 12.0) - regression.miss) / min(regression.samples, 100)
    weight = min(regression.miss / (miss + 1e-9), 1.0)
    add_outer(regression.gram, features, stride * weight)
    regression.fresh += stride
    if regression.fresh > min(regression.samples / 10, SOLVE_EVERY + knot):
        _solve(regression, knot)


@helper
def _notice_new_seasons(periods: Array, row: Record, regressions: Array) -> None:
    """The features change their meaning with the seasons, so older samples count for less."""
    changed = False
    for s in range(MAX_SEASONS):
        changed |= abs(row.periods[s] - periods[s]) > 0.02 * row.periods[s]
        periods[s] = row.periods[s]
    for k in range(len(regressions) if changed else 0):
        regressions[k].samples = min(regressions[k].samples, 50)
        _fade(regressions[k].gram, 0.3)


@lean_kernel
def _step(
    rows: Array,
    outlook: Array,
    context: Array,
    terms: Array,
    knots: Array,
    places: Array,
    matured: Array,
    periods: Array,
    all_regressions: Array,
    samples: Array,
    out: Array,
) -> None:
    from_context = scratch(MAX_KNOTS, np.float32)
    of_terms = scratch((MAX_KNOTS, TERMS), np.float32)
    for i in range(len(rows)):
        row, regressions = rows[i], all_regressions[rows[i].series]
        following = rows[coming(rows, i)]
        for k in range(len(knots) if following.series != row.series else 0):
            prefetch(samples[following.series], places[i + 1, k])
            prefetch(all_regressions[following.series, k].coefficients[:], 0)
            if _is_sampled(following, knots[k]):
                prefetch(all_regressions[following.series], k)
        _notice_new_seasons(periods[row.series], row, regressions)
        for k in range(len(knots)):
            regression, sample = regressions[k], samples[row.series, places[i, k]]
            if matured[i, k] and sample.spread > 0 and _is_sampled(row, knots[k]):
                _learn(regression, sample, row, knots[k])
            sample.baseline = row.levels[FAST] + outlook[i, SEASONAL, knots[k]]
            sample.spread, total = row.spread, f32(0)
            for j in range(OWN_CONTEXT):
                sample.features[j] = context[i, 1 + j]
                total += context[i, 1 + j] * regression.coefficients[j]
            from_context[k] = total
            for j in range(TERMS):
                sample.features[OWN_CONTEXT + j] = terms[i, knots[k] - 1, j]
                of_terms[k, j] = regression.coefficients[OWN_CONTEXT + j]
        forecast_from_features(row, outlook[i], terms[i], knots, from_context, of_terms, out[i])


class Direct(VersionedCell):
    name = "direct"

    def layout(self, knots: Array) -> dict[str, np.dtype]:
        return {
            "periods": np.dtype((np.float64, (MAX_SEASONS,))),
            "regressions": np.dtype((REGRESSION, (len(knots),))),
            "samples": np.dtype((SAMPLE, (int(knots.sum()),))),
        }

    def step(self, block: Block, state: dict[str, Array], out: Array) -> None:
        _step(
            block.rows, block.outlook, block.context, block.terms,
            block.knots, block.places, block.matured,
            state["periods"], state["regressions"], state["samples"], out,
        )  # fmt: skip
