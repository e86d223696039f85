"""What the time grid tells the ensemble: readings that have found their slot."""

import numpy as np

from stream_gnm.core.rows import SAMPLE
from stream_gnm.jit import lean_kernel

LONGEST_HOLD = 2048  # steps of a held value that are learned one by one
# Sorting pays for so many steps, if the first series comes back more than so many times.
_WORTH_SORTING, _FEW_RETURNS = 256, 2


@lean_kernel
def survey(samples: np.ndarray) -> tuple[int, bool]:
    """The number of samples that take a step, and whether `arrange` has work to do."""
    steps = held = returns = 0
    for t in range(len(samples)):
        sample = samples[t]
        steps += sample.advance > 0
        held += sample.held and sample.advance > 1
        returns += t > 0 and sample.row == samples[0].row != samples[t - 1].row
    return steps, held > 0 or (returns > _FEW_RETURNS and steps >= _WORTH_SORTING)


def arrange(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Put each series' samples together, which is kinder to the cache, and spell out held steps.

    Returns the new samples, and where each row that the old ones ask for is among their rows.
    """
    order = np.argsort(samples["row"], kind="stable")
    samples = samples[order]
    copies = np.where(samples["held"], samples["advance"].clip(1, LONGEST_HOLD), 1)
    own = np.cumsum(copies) - 1
    arranged = np.repeat(samples, copies)
    if len(arranged) > len(samples):
        is_held = np.ones(len(arranged), bool)
        is_held[own] = False
        arranged["value"][is_held] = np.nan
        arranged["advance"][np.repeat(copies > 1, copies)] = 1
        arranged["advance"][own - copies + 1] = samples["advance"] - copies + 1
        arranged["clock_shift"][is_held] = 0
    rows = np.where(samples["advance"] > 0, np.cumsum(arranged["advance"] > 0)[own] - 1, -1)
    in_input_order = np.empty_like(rows)
    in_input_order[order] = rows
    return arranged, in_input_order[in_input_order >= 0]


def samples_of(values: np.ndarray, row: int, step_seconds: float) -> np.ndarray:
    """The samples of one series, from its values on a grid with NaN in the gaps."""
    present = np.flatnonzero(np.isfinite(values))
    samples = np.zeros(len(present), SAMPLE)
    samples["row"], samples["value"], samples["step_seconds"] = row, values[present], step_seconds
    samples["advance"] = np.diff(present, prepend=present[:1] - 1)
    samples["floor"], samples["ceiling"] = -np.inf, np.inf
    return samples
