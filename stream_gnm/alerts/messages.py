"""What an alert says: its summary and its figures."""

import math
from datetime import timedelta
from statistics import NormalDist
from typing import Any

import numpy as np

from stream_gnm.alerts.settings import AlertRule
from stream_gnm.core.durations import format_duration
from stream_gnm.core.types import Forecasts
from stream_gnm.core.units import DAY_SECONDS, SECOND

_NORMAL = NormalDist()
# From so many seconds up, a length of time is rounded to so many.
_ROUNDING, _FINEST_UNIT = ((2 * DAY_SECONDS, 3600), (600, 60), (1, 1)), 0.001
_ENDINGS = {
    "breach": "is no longer forecast to breach",
    "anomaly": "is back within its usual range",
    "worse_than_naive": "is forecast well again",
    "silent": "is reporting again",
}


def _roughly(seconds: float) -> str:
    unit = next((unit for least, unit in _ROUNDING if seconds >= least), _FINEST_UNIT)
    return format_duration(timedelta(seconds=round(seconds / unit) * unit))


def _breach_probability(
    rule: AlertRule, forecasts: Forecasts, row: int, threshold: float
) -> float | None:
    """The chance of being past the threshold at the likeliest step, taking errors as normal."""
    if not forecasts.levels:
        return None
    widest = int(np.argmax(forecasts.levels))
    mean = forecasts.mean[row]
    # Bounds may cut one side of the interval short.
    reach = np.maximum(forecasts.upper[row, widest] - mean, mean - forecasts.lower[row, widest])
    deviation = reach / _NORMAL.inv_cdf(0.5 + forecasts.levels[widest] / 200)
    excess = mean - threshold if threshold == rule.above else threshold - mean
    with np.errstate(divide="ignore", invalid="ignore"):
        scores = excess / deviation
    if rule.within and forecasts.step_seconds[row] > 0:
        scores = scores[: math.ceil(rule.within.total_seconds() / forecasts.step_seconds[row])]
    scores = scores[~np.isnan(scores)]
    return _NORMAL.cdf(scores.max()) if len(scores) else None


def describe_silence(seconds: float) -> dict[str, Any]:
    return {"summary": f"has sent nothing for {_roughly(seconds)}"}


def describe(rule: AlertRule, event: np.void, forecasts: Forecasts) -> dict[str, Any]:
    """The fields of an alert that depend on its kind. The summary follows the series' name."""
    row = int(event["step"])
    value = float(forecasts.value[row])
    if not event["firing"]:
        return {"summary": _ENDINGS[rule.kind], "value": value}
    if rule.kind == "breach":
        seconds, threshold = float(event["seconds"]), float(event["threshold"])
        side = f"{'above' if threshold == rule.above else 'below'} {threshold:.10g}"
        summary = f"is forecast to go {side} in {_roughly(seconds)}" if seconds else f"is {side}"
        return {
            "summary": summary,
            "value": value,
            "threshold": threshold,
            "expected_at": int(event["timestamp"]) + round(seconds * SECOND),
            "probability": _breach_probability(rule, forecasts, row, threshold),
        }
    if rule.kind == "anomaly":
        score = float(forecasts.anomaly_score[row])
        side = "above" if score > 0 else "below"
        summary = f"read {value:.6g}, {abs(score):.3g} standard deviations {side} its forecast"
        return {"summary": summary, "value": value, "threshold": rule.score, "score": score}
    ratio = float(forecasts.rmse[row] / forecasts.naive_rmse[row])
    summary = f"is forecast with {ratio:.3g} times the error of repeating its last value"
    return {"summary": summary, "value": value, "threshold": rule.ratio, "score": ratio}
