from datetime import timedelta

import pytest

from stream_gnm.core.durations import format_duration, parse_duration
from stream_gnm.core.errors import UserError
from stream_gnm.engine.settings import engine_settings


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("60s", 60), ("5m", 300), ("5 min", 300), ("1h30m", 5400), ("1.5h", 5400), ("250ms", 0.25),
     ("2w", 1_209_600), ("PT4H", 14_400), (15, 15), ("15", 15)],
)  # fmt: skip
def test_durations(text, seconds):
    duration = parse_duration(text)
    assert duration == timedelta(seconds=seconds) == parse_duration(format_duration(duration))


@pytest.mark.parametrize(
    ("horizon", "step", "steps"),
    [("4h", "5m", 48), (timedelta(seconds=61), "1m", 2), ("1y", "1mo", 12), ("7", None, 7)],
)
def test_a_horizon_may_be_a_duration(horizon, step, steps):
    assert engine_settings(horizon=horizon, step=step).horizon == steps


DISK = {"name": "disk", "match": "disk*", "above": 90, "within": "4h"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"horizn": 3}, "did you mean 'horizon'"),
        ({"horizon": "4h"}, "needs a step"),
        ({"levels": [0.9]}, "in percent; for 0.9 give 90"),
        ({"levels": [90, 90]}, "each level once"),
        ({"step": "0s"}, "above zero"),
        ({"step": "-5s"}, "not a duration"),
        ({"step": "1M"}, "not a duration"),
        ({"step": "9" * 30 + "d"}, "too long"),
        ({"timezone": "Europe/Berln"}, "did you mean 'Europe/Berlin'"),
        ({"series": [{"bounds": [5, 1]}]}, "in that order"),
        ({"alerts": [{"name": "a"}]}, "needs `above` or `below`"),
        ({"alerts": [{"name": "a", "above": 1, "below": 2}]}, "always fire"),
        ({"alerts": [{"name": "a", "kind": "silent", "above": 1}]}, 'needs kind = "breach"'),
        ({"alerts": [DISK, DISK]}, "its own name"),
        ({"alerts": [DISK], "step": "15s"}, 'reach only 5m; set step = "12m".*horizon = 960'),
        ({"alerts": [DISK], "series": [{"match": "disk*", "step": "1m"}]}, 'step = "12m"'),
    ],
)
def test_refusals_name_the_way_out(settings, message):
    with pytest.raises(UserError, match=message):
        engine_settings(**settings)


def test_a_block_may_give_a_rule_its_reach():
    settings = engine_settings(alerts=[DISK], step="15s", series=[{"match": "d*", "step": "12m"}])
    assert settings.alerts[0].within == timedelta(hours=4)
