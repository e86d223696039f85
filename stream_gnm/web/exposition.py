"""Forecasts in Prometheus' text format.

prometheus_client builds a whole answer in memory. With 100,000 series that is a hundred megabytes
for each scraper, so these lines are made as they are sent.
"""

import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import timedelta
from functools import lru_cache, partial
from typing import Any

from stream_gnm.core.durations import format_duration
from stream_gnm.formats import read_forecast
from stream_gnm.web.series import Series

SERIES_IN_A_CHUNK = 250
_OWN_LABELS = frozenset({"series", "metric", "ahead", "level", "value_kind"})
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})

# The labels that a sample adds to those of its series, and its value.
Samples = list[tuple[str, float | None]]


def exposition(everything: Sequence[Series], steps: Sequence[int] | None) -> Iterator[bytes]:
    """Chunks of text, for so many `steps` ahead; by default for one and for the horizon."""
    families: list[tuple[str, str, Callable[[Series], Samples]]] = [
        ("forecast", "The value expected after the time in `ahead`.", partial(_at, steps, "mean")),
        ("forecast_median", "Its median.", partial(_at, steps, "median")),
        ("forecast_lower", "Its interval's lower bound.", partial(_bounds, steps, "lower")),
        ("forecast_upper", "Its interval's upper bound.", partial(_bounds, steps, "upper")),
        ("forecast_origin_timestamp_seconds", "The time that `ahead` counts from.", _origin),
        ("forecast_timestamp_seconds", "The time forecast, if uneven.", partial(_times, steps)),
        ("forecast_info", "The kind of value that the series is taken for.", _info),
        ("seconds_to_breach", "From then until a rule's threshold is crossed.", _breach),
    ]
    now = time.monotonic()
    fresh = [series for series in everything if not series.is_stale(now)]
    for suffix, meaning, samples_of in families:
        name = f"stream_gnm_{suffix}"
        yield f"# HELP {name} {meaning}\n# TYPE {name} gauge\n".encode()
        for start in range(0, len(fresh), SERIES_IN_A_CHUNK):
            lines = []
            for series in fresh[start : start + SERIES_IN_A_CHUNK]:
                labels = series.label_text = series.label_text or _label_text(series)
                for more, value in samples_of(series):
                    if value is not None:
                        lines.append(f"{name}{{{labels}{more}}} {value!r}\n")
            yield "".join(lines).encode()


def prometheus_labels(labels: Mapping[str, str], taken: frozenset[str]) -> dict[str, str]:
    """Labels under names that Prometheus accepts. One in `taken` gets `exported_` in front."""
    renamed: dict[str, str] = {}
    for label, value in labels.items():
        name = re.sub(r"\W", "_", label, flags=re.ASCII)
        while name in taken or name in renamed or not re.match(r"(?!__)[A-Za-z_]", name):
            name = f"exported_{name}"
        renamed[name] = value
    return renamed


def _label_text(series: Series) -> str:
    message = read_forecast(series.message)
    own = {"series": message.series, "metric": message.metric or message.series}
    labels = own | prometheus_labels(message.labels, _OWN_LABELS)
    return ",".join(f'{name}="{value.translate(_ESCAPES)}"' for name, value in labels.items())


@lru_cache(1024)
def _aheads(steps: Sequence[int] | None, step: float | None, horizon: int) -> list[tuple[str, int]]:
    """The `ahead` label and the index of each of `steps` that the horizon reaches."""
    if not step or not 1e-6 <= step <= 1e9:
        return []
    counts = sorted({count for count in steps or (1, horizon) if 0 < count <= horizon})
    return [(f',ahead="{format_duration(timedelta(seconds=step) * n)}"', n - 1) for n in counts]


def _at(steps: Sequence[int] | None, name: str, series: Series) -> list[tuple[str, Any]]:
    message = read_forecast(series.message)
    path = getattr(message, name) or ()
    aheads = _aheads(steps, message.step_seconds, len(path))
    return [(ahead, path[index]) for ahead, index in aheads]


def _times(steps: Sequence[int] | None, series: Series) -> Samples:
    times = _at(steps, "times", series) if series.has_times else ()
    return [(ahead, each.timestamp()) for ahead, each in times]


def _bounds(steps: Sequence[int] | None, side: str, series: Series) -> Samples:
    message = read_forecast(series.message)
    return [
        (f'{ahead},level="{level.translate(_ESCAPES)}"', bound[index])
        for level, bound in getattr(message, side).items()
        for ahead, index in _aheads(steps, message.step_seconds, len(bound))
    ]


def _origin(series: Series) -> Samples:
    return [("", series.time)]


def _info(series: Series) -> Samples:
    return [(f',value_kind="{series.kind.translate(_ESCAPES)}"', 1)] if series.kind else []


def _breach(series: Series) -> Samples:
    return [("", series.seconds_to_breach)]
