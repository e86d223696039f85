"""The series of a Telegraf point's fields, with what it scraped under Prometheus' own names.

With `metric_version = 1`, its default, Telegraf's Prometheus input makes each metric a measurement.
A plain one has one field, `counter`, `gauge` or `value`. A summary or a histogram has `count`,
`sum`, and a field named by each quantile or bucket bound.
"""

import re
from collections.abc import Callable, Collection
from functools import partial

from stream_gnm.formats.contract import Series
from stream_gnm.formats.naming import Labels, labels_of, series_of

Namer = Callable[[str, Labels, str], Series]  # given the measurement, its tags and a field

_TOTALS = ("count", "sum")
_GO_FLOAT = re.compile(r"[+-]Inf|-?[0-9]++(\.[0-9]++)?+(e[+-][0-9]++)?+")


def namer_of(fields: Collection[str]) -> Namer:
    """How to name the series of a point that has these fields."""
    if len(fields) == 1 and ("counter" in fields or "gauge" in fields):
        return _plain_metric
    if "count" in fields and "sum" in fields:
        bounds = [field for field in fields if field not in _TOTALS]
        if all(map(_GO_FLOAT.fullmatch, bounds)):
            return partial(_distribution, all(0 <= float(bound) <= 1 for bound in bounds))
    return _any_field


def _any_field(measurement: str, tags: Labels, field: str) -> Series:
    return series_of(measurement, tags, field, True if field == "counter" else None)


def _plain_metric(measurement: str, tags: Labels, field: str) -> Series:
    return series_of(measurement, tags, "value", field == "counter")


def _distribution(is_summary: bool, measurement: str, tags: Labels, field: str) -> Series:
    if field in _TOTALS:
        return _any_field(measurement, tags, field)
    label, suffix = ("quantile", "value") if is_summary else ("le", "bucket")
    tags = labels_of((*tags.by_key.items(), (label, field)))
    return series_of(measurement, tags, suffix, not is_summary)
