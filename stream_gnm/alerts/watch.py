"""Alerts as the engine calls them: rules matched to series, and events made into messages."""

import logging
import math
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any, Literal

import numpy as np

from stream_gnm.alerts import episodes
from stream_gnm.alerts.episodes import EPISODE, EVENT, FIGURES, RULE, Kind
from stream_gnm.alerts.messages import describe, describe_silence
from stream_gnm.alerts.settings import AlertRule, out_of_reach
from stream_gnm.core.records import copy_by_name
from stream_gnm.core.table import SeriesTable
from stream_gnm.core.types import Alert, Forecasts
from stream_gnm.core.units import SECOND, WEEK
from stream_gnm.grid.calendar import zone_table

logger = logging.getLogger(__name__)

_EVENTS_AT_ONCE = 256
_TRUSTED_SLOTS = 3


def _rule_record(rule: AlertRule, rmse_window: int) -> tuple[float, ...]:
    warm_ups = {"anomaly": episodes.ANOMALY_WARM_UP, "worse_than_naive": 2 * rmse_window}
    return (
        Kind[rule.kind.upper()],
        math.inf if rule.above is None else rule.above,
        -math.inf if rule.below is None else rule.below,
        math.inf if rule.within is None else rule.within.total_seconds(),
        rule.for_ // timedelta(microseconds=1),
        rule.score if rule.kind == "anomaly" else rule.ratio,
        warm_ups.get(rule.kind, episodes.SETTLED_STEPS),
    )


class Watch:
    """Judges the rules. Each series' episodes are the table's entry "episodes"."""

    def __init__(
        self,
        rules: Sequence[AlertRule],
        horizon: int,
        rmse_window: int,
        table: SeriesTable,
        data_clock: bool,
        timezone: str,
    ) -> None:
        self.rules, self._zone = rules, zone_table(timezone)
        self._horizon, self._table, self.data_clock = horizon, table, data_clock
        self._records = np.array([_rule_record(r, rmse_window) for r in self.rules], RULE)
        self._silent = [n for n, rule in enumerate(self.rules) if rule.kind == "silent"]
        self._reach_unchecked = [n for n, rule in enumerate(self.rules) if rule.within]
        # By row: episodes left firing by rules that have since changed. The next step ends them.
        self._orphans: dict[int, list[dict[str, Any]]] = {}

    @staticmethod
    def layout(rules: Sequence[AlertRule]) -> np.dtype:
        return np.dtype((EPISODE, (len(rules),)))

    def configure(self, row: int) -> None:
        """Note which rules apply to a series."""
        name, info = self._table.names[row], self._table.info[row]
        if self.rules:
            self._episodes(row)["applies"] = [rule.selects(name, info) for rule in self.rules]

    def review(self, steps: np.ndarray, forecasts: Forecasts) -> None:
        """Fill in the forecasts' `alerts` and `seconds_to_breach`."""
        if not self.rules and not self._orphans:
            return
        found = self._end_orphans(steps)
        figures = np.empty(len(steps), FIGURES)
        figures["score"] = forecasts.anomaly_score
        figures["rmse"], figures["naive_rmse"] = forecasts.rmse, forecasts.naive_rmse
        mean = np.ascontiguousarray(forecasts.mean)
        to_breach = np.full(len(steps), np.nan)
        events = np.empty(_EVENTS_AT_ONCE + episodes.MOST_EVENTS_A_RULE * len(self.rules), EVENT)
        evidence, findings = (steps, mean, figures, self._zone), (to_breach, events)
        arguments = self._records, self._table.state["episodes"], evidence, findings
        judged = 0
        while judged < len(steps):
            judged, count = episodes.judge(*arguments, self.data_clock, judged)
            found += [(e["step"], self._from_event(e, steps, forecasts)) for e in events[:count]]
        forecasts.alerts = [alert for _, alert in sorted(found, key=lambda pair: pair[0])]
        if Kind.BREACH in self._records["kind"]:
            forecasts.seconds_to_breach = to_breach
            self._check_reach(steps)

    def next_silence(self, row: int) -> tuple[int, int] | None:
        """The limit and the number of the silent rule that a quiet series would break next."""
        limits = [
            (self._silence_limit(row, number), number)
            for number in self._silent
            if self._episodes(row)[number]["applies"] and not self._episodes(row)[number]["firing"]
        ]
        return min((pair for pair in limits if pair[0]), default=None)

    def mark_silent(self, row: int, now: int) -> list[Alert]:
        if not (due := self.next_silence(row)):
            return []
        limit, number = due
        episode = self._episodes(row)[number]
        episode["firing"], episode["started"] = True, now
        details = describe_silence(limit / SECOND)
        return [self._alert(row, self._identity(number, now), "firing", now, details)]

    def overdue(self) -> list[Alert]:
        """Fire the silences that have begun by the time of the newest reading of any series."""
        if not self._silent:
            return []
        grids = self._table.state["grid"][: self._table.extent]
        # A series' first stamps are not yet borne out, and one wrong one must not silence all.
        trusted = grids["latest"][
            np.minimum(grids["slot"], grids["since_anchor"]) >= _TRUSTED_SLOTS
        ]
        if not len(trusted):
            return []
        now, alerts = int(trusted.max()), []
        watched = self._table.state["episodes"][: len(grids), self._silent]
        lasting = self._records["lasting"][self._silent]
        usual = episodes.SILENT_STEPS * grids["calendar"]["step"][:, None]
        least = np.where(lasting, lasting, usual)
        quiet = watched["applies"] & ~watched["firing"] & (now - watched["heard"] > least)
        for row in np.flatnonzero((quiet & (watched["seen"] > 0)).any(axis=1)).tolist():
            heard = int(watched["heard"][row].max())
            while (due := self.next_silence(row)) and heard + due[0] < now:
                alerts += self.mark_silent(row, heard + due[0])
        return alerts

    def forget(self, row: int) -> list[Alert]:
        """End every episode of a series that is going."""
        firing = np.flatnonzero(self._episodes(row)["firing"]).tolist()
        ended = self._orphans.pop(row, [])
        ended += [self._identity(n, int(self._episodes(row)[n]["started"])) for n in firing]
        latest, said = int(self._table.state["grid"][row]["latest"]), {"summary": "was dropped"}
        return [self._alert(row, e, "resolved", max(latest, e["started"]), said) for e in ended]

    def facts(self, row: int) -> dict[str, Any]:
        """What must be stored beside a series' episodes for other rules to take them over."""
        rules = [self._identity(number, 0) for number in range(len(self.rules))]
        return {"rules": rules, "orphans": self._orphans.get(row, [])}

    def restore(self, row: int, facts: Mapping[str, Any], stored: np.ndarray) -> None:
        """Carry episodes over to the rules of the same name, kind and labels."""
        self.configure(row)
        current, orphans = self._episodes(row), list(facts["orphans"])
        applying = {self.rules[n].name: n for n in np.flatnonzero(current["applies"]).tolist()}
        for old, identity in enumerate(facts["rules"]):
            new = applying.get(identity["rule"])
            if new is not None and self._identity(new, 0) == identity:
                copy_by_name(current[new : new + 1], stored[old : old + 1])
                current[new]["applies"] = True
            elif stored[old]["firing"]:
                orphans.append(identity | {"started": int(stored[old]["started"])})
        if orphans:
            self._orphans[row] = orphans

    def _episodes(self, row: int) -> np.ndarray:
        return self._table.state["episodes"][row]

    def _identity(self, number: int, started: int) -> dict[str, Any]:
        rule = self.rules[number]
        return {"rule": rule.name, "kind": rule.kind, "labels": rule.labels, "started": started}

    def _silence_limit(self, row: int, number: int) -> int:
        grid = self._table.state["grid"][row]
        rule, episode = self._records[number], self._episodes(row)[number]
        return episodes.silence_limit(rule, episode, grid["calendar"], grid["held"], self._zone)

    def _alert(
        self,
        row: int,
        identity: Mapping[str, Any],
        state: Literal["firing", "resolved"],
        timestamp: int,
        details: Mapping[str, Any],
    ) -> Alert:
        name, labels = self._table.names[row], self._table.info[row].labels
        fields = {**identity, **details, "labels": {**labels, **identity["labels"]}}
        fields["summary"] = f"{name} {details['summary']}"
        return Alert(series=name, state=state, timestamp=timestamp, **fields)

    def _from_event(self, event: np.void, steps: np.ndarray, forecasts: Forecasts) -> Alert:
        step, number = steps[event["step"]], int(event["rule"])
        if event["firing"] and number in self._silent:
            details = describe_silence(float(event["seconds"]))
        else:
            details = describe(self.rules[number], event, forecasts)
        details["source"] = int(step["source"])
        identity = self._identity(number, int(event["started"]))
        state: Literal["firing", "resolved"] = "firing" if event["firing"] else "resolved"
        return self._alert(step["row"], identity, state, int(event["timestamp"]), details)

    def _end_orphans(self, steps: np.ndarray) -> list[tuple[int, Alert]]:
        ended = []
        for index, row in enumerate(steps["row"].tolist() if self._orphans else ()):
            for identity in self._orphans.pop(row, ()):
                step = steps[index]
                details = {"summary": "is no longer under this rule", "source": int(step["source"])}
                time = max(int(step["timestamp"]), identity["started"])
                ended.append((index, self._alert(row, identity, "resolved", time, details)))
        return ended

    def _check_reach(self, steps: np.ndarray) -> None:
        """Say once for each rule that an inferred step is too short for its `within`."""
        for number in list(self._reach_unchecked):
            a_week = steps["calendar"]["week_slots"]
            mean_step = np.where(a_week, WEEK / SECOND / a_week.clip(1), steps["step_seconds"])
            reach = mean_step * self._horizon
            short = steps[reach < self._records[number]["within"]]
            seen = self._table.state["episodes"]["seen"][short["row"], number]
            if len(settled := short[seen > episodes.SETTLED_STEPS]):
                step = timedelta(seconds=settled[-1]["step_seconds"])
                why = out_of_reach(self.rules[number], step, self._horizon)
                logger.error("series %r: %s", self._table.names[settled[-1]["row"]], why)
                self._reach_unchecked.remove(number)
