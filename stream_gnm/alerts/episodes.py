"""The kernel that judges every rule at every step, so that an episode starts and ends once."""

import math
from enum import IntEnum

import numpy as np

from stream_gnm.core.types import Record
from stream_gnm.core.units import SECOND
from stream_gnm.grid.calendar import lapse
from stream_gnm.jit import helper, kernel

SETTLED_STEPS = 12  # before a forecast or an inferred step is trusted
ANOMALY_WARM_UP = 50  # steps before the size of a usual miss is known
CALM_STEPS = 5  # without the condition, before an episode ends
CALM_PARTS = 10  # and for one part in so many of `within`
SILENT_STEPS = 10
RHYTHM_STEPS = 3  # before a series' step says how long it may stay quiet
MOST_EVENTS_A_RULE = 2  # at one step: a silence may be found, and end


class Kind(IntEnum):
    BREACH = 0
    ANOMALY = 1
    WORSE_THAN_NAIVE = 2
    SILENT = 3


RULE = np.dtype(
    [
        ("kind", np.int64),
        ("above", np.float64),  # infinite where unset
        ("below", np.float64),
        ("within", np.float64),  # seconds; infinite for the whole horizon
        ("lasting", np.int64),  # microseconds, as are all times
        ("limit", np.float64),  # on the anomaly score, or on the ratio to the naive error
        ("warm_up", np.int64),  # steps
    ]
)

# One for each series and rule.
EPISODE = np.dtype(
    [
        ("applies", np.bool_),
        ("firing", np.bool_),
        ("holds", np.bool_),  # the condition, at the last step
        ("since", np.int64),  # when `holds` last changed
        ("streak", np.int64),  # steps since then
        ("started", np.int64),
        ("heard", np.int64),  # the stamp behind the last step
        ("seen", np.int64),  # steps under this rule
    ],
    align=True,
)

# What the rules see of a step, besides its forecast.
FIGURES = np.dtype([("score", np.float64), ("rmse", np.float64), ("naive_rmse", np.float64)])

EVENT = np.dtype(
    [
        ("step", np.int64),
        ("rule", np.int64),
        ("firing", np.bool_),
        ("started", np.int64),
        ("timestamp", np.int64),
        ("seconds", np.float64),  # to a breach, or of silence
        ("threshold", np.float64),
    ],
    align=True,
)


@helper
def _first_breach(rule: Record, step: Record, mean: np.ndarray) -> tuple[float, float]:
    """Open seconds until the forecast crosses a threshold, and which; NaN if it does not."""
    for ahead, level in enumerate(mean):
        if level > rule.above or level < rule.below:
            threshold = rule.above if level > rule.above else rule.below
            before = mean[ahead - 1] if ahead else step.value
            if (before - threshold) * (level - threshold) > 0:
                return 0.0, threshold
            return (ahead + (threshold - before) / (level - before)) * step.step_seconds, threshold
    return np.nan, np.nan


@helper
def _turns(rule: Record, episode: Record, holds: bool, time: int) -> bool:
    """Follow the condition, and say whether the episode starts or ends here."""
    if holds != episode.holds or time < episode.since:
        episode.holds, episode.since, episode.streak = holds, time, 0
    episode.streak += 1
    lasted = time - episode.since
    if holds == episode.firing or lasted < rule.lasting:
        return False
    # A forecast that hovers at the edge of `within` must not end one episode after another.
    calm_seconds = rule.within / CALM_PARTS if math.isfinite(rule.within) else 0.0
    return holds or (episode.streak >= CALM_STEPS and lasted >= calm_seconds * SECOND)


@kernel
def silence_limit(
    rule: Record, episode: Record, calendar: Record, held: bool, zone: np.ndarray
) -> int:
    """How long a series may stay quiet; 0 if the rule does not say and it has no rhythm yet.

    Closed time does not count.
    """
    by_rule = rule.lasting or held or episode.seen < RHYTHM_STEPS
    limit = rule.lasting if by_rule else SILENT_STEPS * calendar.step
    return round(lapse(calendar, zone, episode.heard, limit))


@helper
def _toggle(episode: Record, event: Record, step: int, rule: int, time: int) -> None:
    episode.firing = not episode.firing
    if episode.firing:
        episode.started = time
    event.step, event.rule, event.firing = step, rule, episode.firing
    event.started, event.timestamp = episode.started, time


@kernel
def judge(
    rules: np.ndarray,
    episodes: np.ndarray,
    evidence: tuple,
    findings: tuple,
    data_clock: bool,
    first: int,
) -> tuple[int, int]:
    """Judge steps from `first` until `events` may fill; return the next step and their count."""
    (steps, mean, figures, zone), (to_breach, events), count = evidence, findings, 0
    for index in range(first, len(steps)):
        if count + MOST_EVENTS_A_RULE * len(rules) > len(events):
            return index, count
        step, figure = steps[index], figures[index]
        for number, rule in enumerate(rules):
            episode = episodes[step.row, number]
            if not episode.applies:
                continue
            if rule.kind == Kind.SILENT:
                limit = silence_limit(rule, episode, step.calendar, step.held, zone)
                was_silent = episode.seen > 0 and 0 < limit < step.heard - episode.heard
                if data_clock and was_silent and not episode.firing:
                    events[count].seconds = limit / SECOND
                    _toggle(episode, events[count], index, number, episode.heard + limit)
                    count += 1
                if episode.firing:
                    _toggle(episode, events[count], index, number, max(step.heard, episode.started))
                    count += 1
                episode.heard = step.heard
                episode.seen += 1
                continue

            episode.seen = episode.seen + 1 if step.advance else 1
            warm = episode.seen > rule.warm_up
            seconds = threshold = np.nan
            if rule.kind == Kind.BREACH:
                seconds, threshold = _first_breach(rule, step, mean[index])
                seconds = lapse(step.calendar, zone, step.timestamp, seconds * SECOND) / SECOND
                if threshold < step.doubted_total:  # a total and a rate would disagree on it
                    seconds = np.nan
                holds = seconds == 0 or (warm and seconds <= rule.within)
                if (warm or holds) and (seconds < to_breach[index] or math.isnan(to_breach[index])):
                    to_breach[index] = seconds
            elif rule.kind == Kind.ANOMALY:
                holds = warm and abs(figure.score) >= rule.limit
            else:
                ratio = (1 + rule.limit) / 2 if episode.firing else rule.limit
                holds = warm and figure.rmse > ratio * figure.naive_rmse > 0
            if _turns(rule, episode, holds, step.timestamp):
                events[count].seconds, events[count].threshold = seconds, threshold
                _toggle(episode, events[count], index, number, step.timestamp)
                count += 1
    return len(steps), count
