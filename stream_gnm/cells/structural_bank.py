"""A bank of structural models, each as the best linear predictor of a series' changes.

A model is a sum of independent parts, so the autocovariance of its changes is the sum of theirs.
Levinson's recursion turns that into the predictor from any number of past changes, which is what
a Kalman filter would give. No data enters, so every series shares the bank.
"""

from functools import cache

import numpy as np

from stream_gnm.core.types import Array
from stream_gnm.core.units import DAYS_A_WEEK, DAYS_A_YEAR

MODELS, LAGS = 64, 128
MONTHS = 12
STEPS_A_YEAR = (1.0, 4.0, float(MONTHS), DAYS_A_YEAR / DAYS_A_WEEK)  # each has a bank

# The prior. A part's variance is log-uniform in its range, beside a step's variance of about 1.
NOISE = 0.1, 100.0  # over the variance of the level's steps
DRIFT, SLOPE = (0.03, 1.0), (0.003, 0.5)  # likewise
TRANSIENT, SEASON, TRADING_DAYS = (0.1, 10.0), (0.5, 300.0), (0.03, 0.5)
ABSENT = 0.3  # the chance that a model lacks a part
SEASON_CHANGE = 0.005, 0.15  # in a year, over the season's standard deviation
SMOOTHEST = 4.0  # the power by which a season's harmonics fall off
TRANSIENT_DECAY, SLOPE_DECAY = 0.6, 0.95
# Cycles a month at which the number of each weekday varies (Cleveland and Devlin, 1980).
TRADING_DAY_FREQUENCY = DAYS_A_YEAR / MONTHS / DAYS_A_WEEK % 1

_LAG = np.arange(LAGS + 1)[:, None]


@cache
def banks() -> tuple[Array, Array]:
    """Coefficients by (bank, order, lag, model), and error variances by (bank, order, model)."""
    coefficients = np.zeros((len(STEPS_A_YEAR), LAGS, LAGS, MODELS), np.float32)
    variances = np.empty((len(STEPS_A_YEAR), LAGS, MODELS), np.float32)
    for bank, period in enumerate(STEPS_A_YEAR):
        levinson(_autocovariances(period), coefficients[bank], variances[bank])
    return coefficients, variances


def levinson(autocovariances: Array, coefficients: Array, variances: Array) -> None:
    """Fill in each model's predictor of every order, newest lag first, and its error variance."""
    phi, variance = autocovariances[:0], autocovariances[0]
    for order in range(len(autocovariances)):
        if order:
            explained = (phi * autocovariances[order - 1 : 0 : -1]).sum(axis=0)
            reflection = (autocovariances[order] - explained) / variance
            phi = np.vstack([phi - reflection * phi[::-1], reflection])
            variance = variance * (1 - reflection**2)
        coefficients[order, :order], variances[order] = phi, variance


def _autocovariances(period: float) -> Array:
    """Of each model's changes, by (lag, model)."""
    # Multiples of irrational numbers cover the prior more evenly than random draws.
    draws = np.outer(np.sqrt([2, 3, 5, 7, 11, 13, 17, 19]), np.arange(MODELS) + 0.5) % 1
    noise, drift, slope, transient, season, change, smoothness, trading_days = draws

    walk = 1 / (1 + _variance(noise, NOISE))
    of_changes = (_LAG == 0) + _variance(drift, DRIFT) + _variance(slope, SLOPE) * SLOPE_DECAY**_LAG
    of_values = (1 - walk) * (_LAG == 0) + _variance(transient, TRANSIENT) * TRANSIENT_DECAY**_LAG
    of_values += _season(period, _variance(season, SEASON), change, smoothness)
    if period == MONTHS:
        wave = np.cos(2 * np.pi * TRADING_DAY_FREQUENCY * _LAG)
        of_values += _variance(trading_days, TRADING_DAYS) * wave
    return walk * of_changes[:-1] + _differenced(of_values)


def _log_uniform(draws: Array, limits: tuple[float, float]) -> Array:
    return limits[0] * (limits[1] / limits[0]) ** draws


def _variance(draws: Array, limits: tuple[float, float]) -> Array:
    return (draws > ABSENT) * _log_uniform((draws - ABSENT) / (1 - ABSENT), limits)


def _season(period: float, variance: Array, change: Array, smoothness: Array) -> Array:
    """Harmonics of the year, whose sizes and phases slowly wander."""
    harmonics = np.arange(1, period // 2 + 1)
    shares = harmonics[:, None] ** -(SMOOTHEST * smoothness)
    waves = np.cos(2 * np.pi * _LAG * harmonics / period)
    shape = (waves[:, :, None] * (shares / shares.sum(axis=0))).sum(axis=1)
    fading = _log_uniform(change, SEASON_CHANGE) / np.sqrt(1 + variance)
    return variance * shape * np.exp(-fading * _LAG / period)


def _differenced(autocovariances: Array) -> Array:
    """γ(k) of a process's changes is 2 γ(k) - γ(k + 1) - γ(k - 1) of the process."""
    before = autocovariances[np.abs(np.arange(LAGS) - 1)]
    return 2 * autocovariances[:-1] - autocovariances[1:] - before
