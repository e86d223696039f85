"""Reviewing which seasons a series has, on a count of its own steps."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from stream_gnm.core.limits import MAX_SEASONS, MEMORY
from stream_gnm.core.types import Array, Record
from stream_gnm.core.units import DAY_SECONDS, DAYS_A_WEEK, DAYS_A_YEAR, MONTH_SECONDS
from stream_gnm.seasons import folding, periods, profiles
from stream_gnm.seasons.periods import SAME_SEASON, Found
from stream_gnm.seasons.proposals import LEAST_CYCLES

MONTHLY_DAYS = 27  # a longer step counts months

# Reviews thin out as a series ages: each wait is a share of its age in steps.
FIRST_REVIEW = 8
YOUNG_AGE, YOUNG_WAIT, LATER_WAIT = 160, 0.25, 0.6
LONGEST_WAIT = 900
SEEDED_AGE = 16  # from which the seed moves each wait by up to a quarter, to spread a fleet's
SHORTEST_SHARE, JITTER_STRIDE, JITTERS = 0.75, 37, 101
FIRST_SIGHTS = (1, 1.5, 1.95)  # cycles of an expected season at which it is looked for

YOUNG_CYCLES = 2.5  # fewer are better folded afresh than learned a step at a time
PROVEN_CYCLES, PROVEN_TRUST = 4, 0.6
CYCLES_IN_HISTORY = 3  # a period that fits fewer times is also looked for in the bins
SAME_IN_BINS = 0.1  # periods in the bins and in the history that are this near are one
LEAST_MULTIPLE, NEAR_WHOLE = 1.5, 0.05
LEVEL_SPANS = (4, 16, 64, 512, 8, 64)  # steps whose mean stands for each of a row's levels


class Observed(NamedTuple):
    """What a review is told of a series. Values and bins are in the unit of its newest row."""

    values: Array  # the history
    bins: Callable[[], Array]  # means that reach further back, oldest first
    bin_width: int  # in steps; 0 if there are none
    step_seconds: float
    steps_a_day: int  # on a usual open day, if the grid skips closed time; else 0
    unchanged: int  # rows in a row with the same value


def calendar_periods(step_seconds: float, steps_a_day: int) -> list[float]:
    """The periods, in steps, that the calendar suggests."""
    if step_seconds == 0:
        return []
    if steps_a_day:
        week = float(round(DAYS_A_WEEK * DAY_SECONDS / step_seconds))
        year = DAYS_A_YEAR * week / DAYS_A_WEEK
        return [week, year] if steps_a_day == 1 else sorted({float(steps_a_day), week})
    if step_seconds > MONTHLY_DAYS * DAY_SECONDS or step_seconds == MONTH_SECONDS / 2:
        return [float(round(DAYS_A_YEAR * DAY_SECONDS / step_seconds))]
    spans = (DAYS_A_WEEK, DAYS_A_YEAR) if step_seconds >= DAY_SECONDS else (1, DAYS_A_WEEK)
    return [days * DAY_SECONDS / step_seconds for days in spans]


class Review:
    """One look at the seasons of one series. `fixed` is the `seasons` setting."""

    def __init__(
        self, now: Record, seasons: Array, observed: Observed, fixed: Sequence[float] | None
    ) -> None:
        self.now, self.seasons, self.observed, self.fixed = now, seasons, observed, fixed
        self.position = int(now["position"])
        self.current = [period for period in now["periods"].tolist() if period]
        self.calendar = calendar_periods(observed.step_seconds, observed.steps_a_day)

    def next_position(self) -> int:
        """Where the review after this one falls."""
        age = self.position + 1
        wait = min(age * (YOUNG_WAIT if age < YOUNG_AGE else LATER_WAIT), LONGEST_WAIT)
        if age >= SEEDED_AGE:
            jitter = (int(self.now["seed"]) + JITTER_STRIDE * age) % JITTERS
            wait *= SHORTEST_SHARE + jitter / (2 * JITTERS)
        expected = self.calendar if self.fixed is None else self.fixed
        sights = (int(period * cycles) for period in expected for cycles in FIRST_SIGHTS)
        due = min([age + int(wait) + 1, *(sight for sight in sights if sight > age)])
        return max(due, FIRST_REVIEW) - 1

    def run(self, restated: bool) -> bool:
        """Returns whether what the models have learned so far is now beside the point.

        `restated` says that the history has just been rewritten.
        """
        if restated:
            self._install(self.current, restated)
        if self.position < FIRST_REVIEW - 2 or self.now["scale"] == 0:
            return restated
        if self.fixed is not None:
            chosen = [period for period in sorted(self.fixed) if period <= self.position + 1]
            self.now["seasons"] = _padded(chosen)
        elif self.observed.unchanged < max(self.current, default=np.inf):
            found = self._find()
            chosen = sorted(season.period for season in found)
            self.now["seasons"] = _padded(sorted(each.period for each in found if each.is_clear))
        else:
            return restated  # a stuck sensor says nothing of its seasons
        has_young = any(map(self._is_young, chosen))
        if chosen != self.current or has_young:
            self._install(chosen)
        return restated or (not self.current and has_young)

    def _is_young(self, period: float) -> bool:
        return self.position < YOUNG_CYCLES * period

    def _find(self) -> list[Found]:
        needs = {
            period: periods.IF_PROVEN if _is_proven(season) else periods.TO_STAY
            for period, season in zip(self.current, self.seasons, strict=False)
            if period in self.now["seasons"]
        }
        found = periods.find(self.observed.values, self.calendar, needs)
        expects_long = max(self.calendar, default=0) > MEMORY / CYCLES_IN_HISTORY
        if self.position > MEMORY and expects_long and self.observed.bin_width:
            for long in self._find_in_bins(needs):
                if all(abs(long.period / other.period - 1) > SAME_IN_BINS for other in found):
                    found.append(long)
        found.sort(key=lambda season: (season.period not in self.calendar, -season.strength))
        return found[:MAX_SEASONS]

    def _find_in_bins(self, needs: dict[float, float]) -> list[Found]:
        width = self.observed.bin_width
        in_steps = {period / width: period for period in (*self.calendar, *self.current)}
        expected = [period / width for period in self.calendar]
        current = {period / width: need for period, need in needs.items()}
        found = periods.find(self.observed.bins(), expected, current, MEMORY / 2 / width)
        return [replace(f, period=in_steps.get(f.period, f.period * width)) for f in found]

    def _install(self, chosen: list[float], restated: bool = False) -> None:
        """Give each chosen period a profile: the one it had, or one folded from the history."""
        before = self.seasons.copy()
        self.seasons[:] = np.zeros((), profiles.SEASON)
        changed = _without(self.current, chosen) + _without(chosen, self.current)
        steps, bins = self._unexplained(max(chosen, default=0))
        strengths = []
        for index, period in enumerate(chosen):
            season = self.seasons[index]
            kept = [old for old in before if _same(old["period"], period)]
            # A longer profile holds whatever of a shorter season had no profile of its own.
            is_spoilt = any(_divides(other, period) for other in changed)
            if kept and not self._is_young(period) and not is_spoilt:
                self.seasons[index] = kept[0]
                season["period"] = max(period, season["fine"]["size"])
            else:
                is_long = period > steps.span / 2 and bins.span > steps.span * LEAST_CYCLES
                folding.fit(season, period, bins if is_long else steps)
            strengths.append(folding.take_out(season, period, steps, bins))
        self.now["periods"] = _padded(chosen)
        self.now["main"] = np.argmax(strengths) if chosen else 0
        if changed or restated or any(map(self._is_young, chosen)):
            self._restate_levels(steps.values, len(chosen))

    def _unexplained(self, longest: float) -> tuple[folding.Run, folding.Run]:
        """Copies of the history, and of the bins if the longest period needs them."""
        values, width = self.observed.values.copy(), max(self.observed.bin_width, 1)
        bins = self.observed.bins() if longest > len(values) / 2 else values[:0]
        newest_bin = len(bins) - 0.5 + (self.now["clock"] % width + 0.5) / width
        return folding.Run(values, 1, len(values) - 1.0), folding.Run(bins, width, newest_bin)

    def _restate_levels(self, adjusted: Array, active: int) -> None:
        """Levels of the adjusted series must be worked out again when the adjustment changes."""
        now = self.now
        values = now["anchor"] + now["unit"] * adjusted.astype(np.float64)
        for season in self.seasons[:active]:
            lately = values[-int(season["period"]) :]
            season["level"] = lately.mean()
            season["miss"] = max(np.abs(lately - season["level"]).mean(), now["scale"] / 2)
        now["adjusted"] = values[-1]
        now["levels"] = [values[-span:].mean() for span in LEVEL_SPANS]


def _is_proven(season: Record) -> bool:
    """Whether a season's shape has helped in forecasts, which counts for more than a test."""
    agreement, energy = season["agreement"][profiles.SHAPE], season["energy"][profiles.SHAPE]
    return season["cycles"] > PROVEN_CYCLES and agreement > PROVEN_TRUST * energy


def _padded(chosen: list[float]) -> list[float]:
    return [*chosen, *[0.0] * (MAX_SEASONS - len(chosen))]


def _same(period: float, other: float) -> bool:
    return abs(period - other) < SAME_SEASON * other


def _without(these: list[float], those: list[float]) -> list[float]:
    return [period for period in these if not any(_same(period, other) for other in those)]


def _divides(period: float, longer: float) -> bool:
    ratio = longer / period
    return ratio > LEAST_MULTIPLE and abs(ratio - round(ratio)) < NEAR_WHOLE
