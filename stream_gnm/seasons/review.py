"""Reviewing which seasons a series has, on a count of its own steps."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from stream_gnm.core.limits import MAX_SEASONS, MEMORY
from stream_gnm.core.types import Array, Record
from stream_gnm.core.units import DAY_SECONDS, DAYS_A_WEEK, DAYS_A_YEAR, MONTH_SECONDS
from stream_gnm.seasons import days, folding, jumps, periods, profiles, timetable
from stream_gnm.seasons.fitting import Fitting, Means, padded
from stream_gnm.seasons.periods import Found
from stream_gnm.seasons.proposals import LEAST_CYCLES
from stream_gnm.seasons.tables import COARSE_NODES, FINE_NODES

MONTHLY_DAYS = 27  # a longer step counts months

# Reviews thin out as a series ages: each wait is a share of its age in steps.
FIRST_REVIEW = 8
YOUNG_AGE, YOUNG_WAIT, LATER_WAIT = 160, 0.25, 0.6
LONGEST_WAIT = 900
SEEDED_AGE = 16  # from which the seed moves each wait by up to a quarter, to spread a fleet's
SHORTEST_SHARE, JITTER_STRIDE, JITTERS = 0.75, 37, 101
FIRST_SIGHTS = (1, 1.5, 1.95)  # cycles of an expected season at which it is looked for

PROVEN_CYCLES, PROVEN_TRUST = 4, 0.6
CYCLES_IN_HISTORY = 3  # a period that fits fewer times is also looked for in the bins
SAME_IN_BINS = 0.1  # periods in the bins and in the history that are this near are one
LOGGED_WEEKS = 3.1  # as far as the bins reach


class Observed(NamedTuple):
    """What a review is told of a series. Values are in the unit of its newest row."""

    values: Array  # the history
    means: Means
    jumps: Record  # their log
    step_seconds: float
    steps_a_day: int  # on a usual open day, if the grid skips closed time; else 0
    unchanged: int  # rows in a row with the same value
    trend: float  # for a step, in the series' own unit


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
        # The calendar's periods, in steps, where the series can have them; else 0.
        step = observed.step_seconds
        self.year = DAYS_A_YEAR * DAY_SECONDS / step if step else 0.0
        day, week = (self.calendar[0], self.calendar[-1]) if 0 < step < DAY_SECONDS else (0.0, 0.0)
        is_whole = day.is_integer() and week == DAYS_A_WEEK * day
        self.day, self.week = (day, week) if is_whole else (0.0, 0.0)

    def next_position(self) -> int:
        """Where the review after this one falls."""
        age = self.position + 1
        wait = min(age * (YOUNG_WAIT if age < YOUNG_AGE else LATER_WAIT), LONGEST_WAIT)
        if age >= SEEDED_AGE:
            jitter = (int(self.now["seed"]) + JITTER_STRIDE * age) % JITTERS
            wait *= SHORTEST_SHARE + jitter / (2 * JITTERS)
        expected = self.calendar if self.fixed is None else self.fixed
        sights = [int(period * cycles) for period in expected for cycles in FIRST_SIGHTS]
        if self.week > MEMORY:  # the bins show a whole week a little later
            sights.append(int(self.week) + 2 * self.observed.means.bin_width)
        due = min([age + int(wait) + 1, *(sight for sight in sights if sight > age)])
        return max(due, FIRST_REVIEW) - 1

    def run(self, restated: bool) -> bool:
        """Returns whether what the models have learned so far is now beside the point.

        `restated` says that the history has just been rewritten.
        """
        now = self.now
        fitting = Fitting(now, self.seasons, self.observed.values, self.observed.means, self.year)
        fitting.timetable, fitting.trend = self._timetable(), self.observed.trend
        if restated:
            fitting.install(self.current, restated)
        if self.position < FIRST_REVIEW - 2 or now["scale"] == 0:
            return restated
        if self.fixed is not None:
            chosen = [period for period in sorted(self.fixed) if period <= self.position + 1]
            now["seasons"] = padded(chosen)
        elif self.observed.unchanged < max(self.current, default=np.inf):
            found = self._find(fitting)
            chosen = sorted(season.period for season in found)
            now["seasons"] = padded(sorted(each.period for each in found if each.is_clear))
        else:
            return restated  # a stuck sensor says nothing of its seasons
        if chosen == self.current and (self.seasons["days"]["odds"] > 0).any():
            return restated  # a holiday is no time to fold
        is_new = fitting.update(chosen)
        if self.week in chosen and (is_new or self.position % self.week < LONGEST_WAIT):
            fitting.sort_days(self.seasons[chosen.index(self.week)])
        return restated or (not self.current and any(map(fitting.is_young, chosen)))

    def _timetable(self) -> timetable.Timetable:
        """Log the newest jumps, if a week has more steps than nodes, and see which recur."""
        allowed = self.calendar if self.fixed is None else self.fixed
        is_too_young = self.position < min(self.day, LONGEST_WAIT)  # the history will still have it
        if self.week <= FINE_NODES or is_too_young or self.day not in allowed:
            return timetable.NO_TIMETABLE
        values, log = self.observed.values.copy(), self.observed.jumps
        for period, season in zip(self.current, self.seasons, strict=False):
            if period < min(self.day, FINE_NODES):  # its own table has its jumps
                folding.take_out(season, period, folding.Run(values, 1, len(values) - 1.0))
        span = LOGGED_WEEKS * self.week
        jumps.note(log, values, self.now, span)
        # A series that is older than its log has tables which know more, until that spans a week.
        is_partial = log["last"] - log["first"] < min(self.position - self.day, self.week)
        if is_partial or not log["sizes"][0]:
            return timetable.NO_TIMETABLE._replace(day=self.day)
        has_week = self.week in allowed and self.position + 1 >= self.week
        return timetable.draw_up(log, int(self.day), has_week, span)

    def _find(self, fitting: Fitting) -> list[Found]:
        needs = {
            period: periods.IF_PROVEN if _is_proven(season) else periods.TO_STAY
            for period, season in zip(self.current, self.seasons, strict=False)
            if period in self.now["seasons"]
        }
        expects_long = max(self.calendar, default=0) > MEMORY / CYCLES_IN_HISTORY
        in_bins = self.position > MEMORY and expects_long
        steps, bins, _ = fitting.without_edges(MEMORY if in_bins else 0)
        found = periods.find(steps.values, self.calendar, needs)
        if bins.span:
            for long in self._find_in_bins(bins, needs):
                if all(abs(long.period / other.period - 1) > SAME_IN_BINS for other in found):
                    found.append(long)
        edges = fitting.timetable.edges
        is_daily = len(edges.get(self.week, ())) > DAYS_A_WEEK
        for period in sorted({*edges, self.day} if is_daily else edges):
            found = [other for other in found if abs(period / other.period - 1) > SAME_IN_BINS]
            found.append(Found(period, np.inf, True))
        if all(self.week != season.period for season in found) and self._has_days_off():
            found.append(Found(self.week, 0.0, False))
        found.sort(key=lambda season: (season.period not in self.calendar, -season.strength))
        return [*self._find_year(needs), *found][:MAX_SEASONS]

    def _find_in_bins(self, bins: folding.Run, needs: dict[float, float]) -> list[Found]:
        width = bins.width
        in_steps = {period / width: period for period in (*self.calendar, *self.current)}
        expected = [period / width for period in self.calendar]
        current = {period / width: need for period, need in needs.items()}
        found = periods.find(bins.values, expected, current, MEMORY / 2 / width)
        return [replace(f, period=in_steps.get(f.period, f.period * width)) for f in found]

    def _find_year(self, needs: dict[float, float]) -> list[Found]:
        """At steps under a day, only the weeks' means reach far enough."""
        if self.observed.step_seconds >= DAY_SECONDS or self.position < LEAST_CYCLES * self.year:
            return []
        weeks, width, _ = self.observed.means.weeks()
        current = {self.year / width: needs[self.year]} if self.year in needs else {}
        found = periods.find(weeks, [self.year / width], current, np.inf)
        return [replace(season, period=self.year) for season in found]

    def _has_days_off(self) -> bool:
        """Whether one week shows its two kinds of day, before a second can show a season."""
        if not self.week <= self.position + 1 < 2 * self.week:
            return False
        values, week = self.observed.values, np.empty(COARSE_NODES + 1, np.float32)
        run = folding.Run(values, 1, len(values) - 1.0)
        run = run if self.week <= run.span else self.observed.means.bins()
        folding.fold(run.values, self.week / run.width, run.newest, week)
        return days.split(week[:-1]).is_unmistakable


def _is_proven(season: Record) -> bool:
    """Whether a season's shape has helped in forecasts, which counts for more than a test."""
    agreement, energy = season["agreement"][profiles.SHAPE], season["energy"][profiles.SHAPE]
    return season["cycles"] > PROVEN_CYCLES and agreement > PROVEN_TRUST * energy
