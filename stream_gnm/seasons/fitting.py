"""Giving the periods that a review chose their profiles, from the history and the archive."""

from typing import Protocol

import numpy as np

from stream_gnm.core.limits import MAX_SEASONS, MEMORY
from stream_gnm.core.types import Array, Record
from stream_gnm.core.units import DAYS_A_WEEK
from stream_gnm.jit.maths import STORABLE
from stream_gnm.seasons import days, folding, profiles
from stream_gnm.seasons.edges import add_outline
from stream_gnm.seasons.folding import NO_RUN, Run
from stream_gnm.seasons.jumps import staircase
from stream_gnm.seasons.periods import SAME_SEASON
from stream_gnm.seasons.proposals import LEAST_CYCLES
from stream_gnm.seasons.tables import FINE_NODES
from stream_gnm.seasons.timetable import NO_TIMETABLE, tolerance

YOUNG_CYCLES = 2.5  # fewer are better folded afresh than learned a step at a time
LEAST_MULTIPLE, NEAR_WHOLE = 1.5, 0.05
LEVEL_SPANS = (4, 16, 64, 512, 8, 64)  # steps whose mean stands for each of a row's levels


class Means(Protocol):
    """Means that reach further back than the history, in its unit."""

    bin_width: int  # in steps; 0 if there are none

    def bins(self) -> Run: ...

    def weeks(self) -> Run: ...


class Fitting:
    """The seasons of one series, at a review. `year` is in steps."""

    def __init__(
        self, now: Record, seasons: Array, values: Array, means: Means, year: float
    ) -> None:
        self.now, self.seasons, self.values, self.means = now, seasons, values, means
        self.year, self.timetable, self.trend = year, NO_TIMETABLE, 0.0
        self.current = [period for period in now["periods"].tolist() if period]

    def is_young(self, period: float) -> bool:
        return self.now["position"] < YOUNG_CYCLES * period

    def update(self, chosen: list[float]) -> bool:
        """Install the chosen periods and say so, unless only their edges need refreshing."""
        if chosen != self.current or any(map(self.is_young, chosen)) or self._edges_differ(chosen):
            self.install(chosen)
            return True
        for season in self.seasons[: len(chosen)] if self.timetable.edges else ():
            self._set_edges(season)
        return False

    def install(self, chosen: list[float], restated: bool = False) -> None:
        """Give each chosen period a profile: the one it had, or one folded from the history."""
        before, has_other_edges = self.seasons.copy(), self._edges_differ(chosen)
        self.seasons[:] = np.zeros((), profiles.SEASON)
        changed = _without(self.current, chosen) + _without(chosen, self.current)
        runs = self.without_edges(max(chosen, default=0))
        for index, period in enumerate(chosen):
            season = self.seasons[index]
            kept = [old for old in before if _same(old["period"], period)]
            # A longer profile holds whatever of a shorter season had no profile of its own.
            is_spoilt = any(_divides(other, period) for other in changed)
            if kept and not self.is_young(period) and not is_spoilt:
                self.seasons[index] = kept[0]
                season["period"] = max(period, season["fine"]["size"])
                if has_other_edges and period % self.timetable.day == 0:
                    self._mend(season, runs)
            else:
                self._fit(season, period, self._run_for(period, runs))
            self._set_edges(season)
            folding.take_out(season, period, *runs)
        self.now["periods"], self.now["main"] = padded(chosen), self._strongest(chosen)
        if changed or restated or has_other_edges or any(map(self.is_young, chosen)):
            self._restate_levels(len(chosen))

    def sort_days(self, week: Record) -> None:
        """Find the kinds of day in the weekly season."""
        if week["coarse"]["size"] % DAYS_A_WEEK:
            return
        kinds, coarse, split = week["days"], week["coarse"], days.split(_outline(week))
        was_known, kinds["are_known"] = kinds["are_known"], split.is_clear
        is_same = was_known and kinds["start"] == split.start
        is_same = is_same and (kinds["is_off"] == split.is_off).all()
        kinds["start"], kinds["is_off"], kinds["stand_in"] = split[:3]
        if split.is_clear and not is_same:
            kinds["miss"] = kinds["miss"] or week["miss"]
            days.pool(coarse["nodes"][: coarse["size"] + 1], kinds)
        if not (was_known and split.is_clear):
            kinds["odds"] = -days.SURE

    def _steps(self) -> Run:
        return Run(self.values.copy(), 1, len(self.values) - 1.0)

    def _run_for(self, period: float, runs: list[Run]) -> Run:
        """The finest that is long enough."""
        run = runs[0]
        for longer in runs[1:]:
            if period > run.span / 2 and longer.span > run.span * LEAST_CYCLES:
                run = longer
        return run

    def _fit(self, season: Record, period: float, run: Run) -> None:
        # Last year's weather is no guide to this year's, so a year is no finer than its weeks.
        is_by_week = run.width > max(self.means.bin_width, 1)
        folding.fit(season, period, run, int(period / run.width) if is_by_week else FINE_NODES)

    def _mend(self, season: Record, runs: list[Run]) -> None:
        """Fold the tables again, but keep the detail that bins lack, away from every edge."""
        period, size = season["period"], season["fine"]["size"]
        run, fresh = self._run_for(period, runs), np.zeros(1, profiles.SEASON)[0]
        newest = run.newest - season["phase"] * period / run.width
        self._fit(fresh, period, run._replace(newest=newest))
        reach, old = (
            int(run.width * size / period) * (run.width > 1),
            season["fine"]["nodes"][:size],
        )
        window = np.hanning(2 * reach + 3)
        detail = old - np.convolve(np.tile(old, 3), window / window.sum(), "same")[size:-size]
        was_at = season["edges"]["starts"][: season["edges"]["count"]]
        starts = np.append(was_at, self._starts(season, self.timetable.sightings))
        nodes = (starts * size / period).astype(np.int64)
        detail[np.add.outer(nodes, np.arange(-2 * reach, 2 * reach + 2)) % size] = 0
        season["coarse"], season["fine"] = fresh["coarse"], fresh["fine"]
        season["fine"]["nodes"][: size + 1] += np.append(detail, detail[0])
        season["days"]["are_known"] = False

    def _strongest(self, chosen: list[float]) -> int:
        """A year that is out of the history's reach gives way to any other season."""
        usable = len(chosen) - (self.year > MEMORY and self.year in chosen[1:])
        if usable < 2:
            return 0
        return int(np.argmax([_outline(season).std() for season in self.seasons[:usable]]))

    # Edges

    def _starts(self, season: Record, edges: Array) -> Array:
        behind = np.rint(season["phase"] * season["period"])
        return (edges["start"] - self.now["clock"] + behind) % season["period"]

    def _set_edges(self, season: Record) -> None:
        own, edges = (
            season["edges"],
            self.timetable.edges.get(season["period"], NO_TIMETABLE.sightings),
        )
        own["count"] = count = len(edges)
        if count:
            own["starts"][:count], own["widths"][:count] = (
                self._starts(season, edges),
                edges["width"],
            )
            own["sizes"][:count] = (edges["size"] / self.now["unit"]).clip(-STORABLE, STORABLE)

    def _edges_differ(self, chosen: list[float]) -> bool:
        """Whether the tables in use were learned beside other edges than the timetable's."""
        if not self.timetable.edges:
            return bool(self.seasons["edges"]["count"].any())
        edges = {period: own for period, own in self.timetable.edges.items() if period in chosen}
        return not edges.keys() <= set(self.current) or not all(
            self._has_edges(season, edges.get(period, NO_TIMETABLE.sightings))
            for period, season in zip(self.current, self.seasons, strict=False)
        )

    def _has_edges(self, season: Record, edges: Array) -> bool:
        count, period = season["edges"]["count"], season["period"]
        if not count or count != len(edges):
            return count == len(edges)
        apart = (self._starts(season, edges)[:, None] - season["edges"]["starts"][:count]) % period
        return np.minimum(apart, period - apart).min(axis=1).max() <= tolerance(period)

    def without_edges(self, longest: float) -> list[Run]:
        """Copies of the history and of the means that a period needs, less the jumps that recur."""
        steps = self._steps()
        bins = self.means.bins() if longest > steps.span / 2 else NO_RUN
        weeks = self.means.weeks() if longest > max(steps.span, bins.span) else NO_RUN
        jumps = self.timetable.sightings
        for values, width, newest in (run for run in (steps, bins) if len(jumps) and run.span):
            ends = self.now["clock"] + (np.arange(len(values)) - newest) * width + (width - 1) / 2
            stairs = staircase(jumps, np.rint(ends).astype(np.int64), width)
            values -= stairs / self.now["unit"]
        return [steps, bins, weeks]

    def _adjusted(self, active: int) -> Array:
        """The history less the seasons."""
        steps, edges = self._steps(), np.zeros(len(self.values))
        for season in self.seasons[:active]:
            folding.take_out(season, season["period"], steps)
            if season["edges"]["count"]:
                oldest = season["phase"] * season["period"] - steps.newest
                add_outline(season["edges"], season["period"], oldest, 1.0, edges)
        return steps.values - edges

    def _restate_levels(self, active: int) -> None:
        """Levels of the adjusted series must be worked out again when the adjustment changes."""
        now = self.now
        values = now["anchor"] + now["unit"] * self._adjusted(active)
        for season in self.seasons[:active]:
            lately = values[-int(season["period"]) :]
            lately = lately + self.trend * np.arange(len(lately))[::-1]
            season["level"] = lately.mean()
            season["miss"] = max(np.abs(lately - season["level"]).mean(), now["scale"] / 2)
        now["adjusted"] = values[-1]
        now["levels"] = [values[-span:].mean() for span in LEVEL_SPANS]


def _outline(season: Record) -> Array:
    """A season's fine table with its edges."""
    nodes = season["fine"]["nodes"][: season["fine"]["size"]].astype(np.float64)
    if season["edges"]["count"]:
        add_outline(season["edges"], season["period"], 0.0, season["period"] / len(nodes), nodes)
    return nodes


def padded(chosen: list[float]) -> list[float]:
    return [*chosen, *[0.0] * (MAX_SEASONS - len(chosen))]


def _same(period: float, other: float) -> bool:
    return abs(period - other) < SAME_SEASON * other


def _without(these: list[float], those: list[float]) -> list[float]:
    return [period for period in these if not any(_same(period, other) for other in those)]


def _divides(period: float, longer: float) -> bool:
    ratio = longer / period
    return ratio > LEAST_MULTIPLE and abs(ratio - round(ratio)) < NEAR_WHOLE
