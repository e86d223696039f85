"""Reviewing which seasons a series has, on a count of its own steps."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stream_gnm.core.limits import MAX_SEASONS, MEMORY
from stream_gnm.core.types import Array, Record
from stream_gnm.core.units import DAY_SECONDS
from stream_gnm.seasons import periods, profiles
from stream_gnm.seasons.periods import LEAST_CYCLES, SAME_SEASON

FIRST_REVIEW = 8
LONGEST_WAIT = 900


def calendar_periods(step_seconds: float, weekdays: bool) -> list[float]:
    """The periods, in steps, that the calendar suggests."""
    if step_seconds == 0:
        return []
    if weekdays:
        return [5.0, 365.25 * 5 / 7]
    if step_seconds > 27 * DAY_SECONDS:
        return [float(round(365.25 * DAY_SECONDS / step_seconds))]
    spans = (
        [7 * DAY_SECONDS, 365.25 * DAY_SECONDS]
        if step_seconds >= DAY_SECONDS
        else [DAY_SECONDS, 7 * DAY_SECONDS]
    )
    return [span / step_seconds for span in spans]


class Review:
    """One look at the seasons of one series."""

    def __init__(
        self, intake: Record, seasons: Array, past: Array, history: Record, bins: Array
    ) -> None:
        self.bins = bins
        self.intake, self.now, self.seasons, self.history = intake, intake["now"], seasons, history
        end, self.position = int(self.now["end"]), int(self.now["position"])
        self.values = past[end - self.now["known"] : end]
        self.width = int(history["bin_width"])
        self.current = [period for period in self.now["periods"].tolist() if period]
        self.calendar = calendar_periods(float(history["step_seconds"]), history["weekdays"])

    def run(self, fixed: Sequence[float] | None, restated: bool) -> bool:
        """Returns whether what the cells have learned so far is now beside the point.

        `fixed` is the setting, and `restated` says that the past has just been rewritten.
        """
        self._schedule(self.calendar if fixed is None else fixed)
        if restated:
            self._install(self.current, restated)
        if self.position < FIRST_REVIEW - 2 or self.now["scale"] == 0:
            return restated
        if fixed is not None:
            chosen = [period for period in sorted(fixed) if period <= self.position + 1]
            self._announce(chosen)
        elif self.intake["unchanged"] < max(self.current, default=np.inf):
            chosen = self._find()
        else:
            return restated  # a stuck sensor says nothing of its seasons
        if chosen != self.current or any(self._is_young(period) for period in chosen):
            self._install(chosen)
        return restated or (not self.current and any(map(self._is_young, chosen)))

    def _schedule(self, expected: Sequence[float]) -> None:
        age = self.position + 1
        wait = min(age * (0.25 if age < 160 else 0.6), LONGEST_WAIT)
        if age >= 16:
            wait *= 0.75 + (int(self.now["seed"]) + 37 * age) % 101 / 202
        # An expected season is looked for as soon as it can show.
        moments = (int(period * cycles) for period in expected for cycles in (1, 1.5, 1.95))
        due = min([age + int(wait) + 1, *(moment for moment in moments if moment > age)])
        self.intake["review_at"] = max(due, FIRST_REVIEW) - 1

    def _announce(self, clear: list[float]) -> None:
        self.now["seasons"] = _padded(clear)

    def _is_young(self, period: float) -> bool:
        """A few cycles are better folded afresh than learned a reading at a time."""
        return self.position < 2.5 * period

    def _bins(self) -> Array:
        """The long history in the units of the past, with its gaps bridged."""
        bins = self.bins.astype(np.float64)
        present = np.flatnonzero(np.isfinite(bins))
        if len(present) < 2 or self.width <= 0:
            return np.empty(0, np.float32)
        bins = np.interp(np.arange(present[0], len(bins)), present, bins[present])
        shift = self.history["bin_origin"] - self.now["anchor"]
        return ((bins + shift) / self.now["unit"]).astype(np.float32)

    def _find(self) -> list[float]:
        needs = {
            period: periods.IF_PROVEN if _is_proven(season) else periods.TO_STAY
            for period, season in zip(self.current, self.seasons, strict=False)
            if period in self.now["seasons"]
        }
        found = periods.find(self.values, self.calendar, needs)
        if self.position > MEMORY and max(self.calendar, default=0) > MEMORY / 3 and self.width > 0:
            width = self.width
            steps = {period / width: period for period in (*self.calendar, *self.current)}
            expected = [period / width for period in self.calendar]
            current = {period / width: need for period, need in needs.items()}
            for slow in periods.find(self._bins(), expected, current, MEMORY / 2 / width):
                period = steps.get(slow.period, slow.period * width)
                if all(abs(period / other.period - 1) > 0.1 for other in found):
                    found.append(replace(slow, period=period))
        found.sort(key=lambda season: (season.period not in self.calendar, -season.strength))
        del found[MAX_SEASONS:]
        self._announce(sorted(season.period for season in found if season.is_clear))
        return sorted(season.period for season in found)

    def _install(self, chosen: list[float], restated: bool = False) -> None:
        """Give each chosen period a profile: the one it had, or one folded from the history."""
        before = self.seasons.copy()
        self.seasons[:] = np.zeros((), profiles.SEASON)
        gone = [p for p in self.current if not any(_same(p, other) for other in chosen)]
        new = [p for p in chosen if not any(_same(p, other) for other in self.current)]
        rest = self.values.copy()
        bins = self._bins() if max(chosen, default=0) > len(rest) / 2 else rest[:0]
        # Where the newest reading lies on the axis of the bins.
        newest_bin = (
            len(bins) - 0.5 + (self.now["clock"] % max(self.width, 1) + 0.5) / max(self.width, 1)
        )
        strengths: list[float] = []
        for season, period in zip(self.seasons, chosen, strict=False):
            kept = [old for old in before if _same(old["period"], period)]
            # A longer profile holds whatever of a shorter season had no profile of its own.
            if (
                kept
                and not self._is_young(period)
                and not any(_divides(other, period) for other in gone + new)
            ):
                self.seasons[len(strengths)] = kept[0]
                season["period"] = max(period, season["fine"]["size"])
            elif period > len(rest) / 2 and len(bins) * self.width > len(rest) * LEAST_CYCLES:
                _fit(season, period, bins, self.width, newest_bin)
            else:
                _fit(season, period, rest, 1, len(rest) - 1.0)
            profile = season["fine"]["nodes"][: season["fine"]["size"] + 1]
            behind = season["phase"] * period
            periods.subtract(rest, period, len(rest) - 1 - behind, profile)
            if len(bins) and period >= 2 * self.width:
                periods.subtract(
                    bins, period / self.width, newest_bin - behind / self.width, profile
                )
            strengths.append(profile.std())
        self.now["periods"] = _padded(chosen)
        self.now["main"] = np.argmax(strengths) if chosen else 0
        if gone or new or restated or any(map(self._is_young, chosen)):
            self._restate_levels(rest, len(chosen))

    def _restate_levels(self, adjusted: Array, active: int) -> None:
        """Levels of the adjusted series must be worked out again when the adjustment changes."""
        now = self.now
        values = now["anchor"] + now["unit"] * adjusted.astype(np.float64)
        for season in self.seasons[:active]:
            lately = values[-int(season["period"]) :]
            season["level"] = lately.mean()
            season["miss"] = max(np.abs(lately - season["level"]).mean(), now["scale"] / 2)
        now["adjusted"] = values[-1]
        now["levels"] = [values[-span:].mean() for span in (4, 16, 64, 512, 8, 64)]


def _is_proven(season: Record) -> bool:
    """Whether a season's shape has helped in forecasts, which counts for more than a test."""
    agreement, energy = season["agreement"][profiles.SHAPE], season["energy"][profiles.SHAPE]
    return season["cycles"] > 4 and agreement > 0.6 * energy


def _padded(chosen: list[float]) -> list[float]:
    return [*chosen, *[0.0] * (MAX_SEASONS - len(chosen))]


def _same(period: float, other: float) -> bool:
    return abs(period - other) < SAME_SEASON * other


def _divides(period: float, longer: float) -> bool:
    ratio = longer / period
    return ratio > 1.5 and abs(ratio - round(ratio)) < 0.05


def _fit(season: Record, period: float, values: Array, width: int, newest: float) -> None:
    season["period"] = period
    season["cycles"] = len(values) * width / period + 0.5
    fine = min(int(period), profiles.FINE_NODES)
    coarse = profiles.COARSE_NODES if period % 7 == 0 and period >= 168 else 24  # a week needs more
    for table, size in ((season["fine"], fine), (season["coarse"], min(coarse, fine))):
        table["size"] = size
        periods.fold(values, period / width, newest, table["nodes"][: size + 1])
    season["swing"]["size"] = min(fine, profiles.SWING_NODES)
    season["swing"]["nodes"] = 1.0
