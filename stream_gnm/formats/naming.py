"""How a metric and its labels become a series' name: `metric{a="b",c="d"}`, as in PromQL."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice

from stream_gnm.core.labels import TYPE_LABEL, TYPES, described, label_text
from stream_gnm.core.limits import MAX_NAME_LENGTH
from stream_gnm.core.types import SeriesInfo
from stream_gnm.formats.contract import Series, Unreadable, quote

MAX_LABELS = 128
REMEMBERED = 2**15  # names kept ready; excluded ones count too, at some KiB each

Pairs = tuple[tuple[str, str], ...]


@dataclass(frozen=True, slots=True, eq=False)
class Labels:
    """A set of labels, and how it is written after a metric."""

    by_key: dict[str, str]
    text: str


NO_LABELS = Labels({}, "")


@lru_cache(REMEMBERED)
def labels_of(pairs: Pairs) -> Labels:
    """The labels in order. An empty one is no label, as in Prometheus and InfluxDB."""
    if len(pairs) > MAX_LABELS:
        raise Unreadable("name too long", f"more than {MAX_LABELS} labels")
    if sum(len(key) + len(value) for key, value in pairs) > MAX_NAME_LENGTH:
        raise _too_long(pairs[0][0])
    by_key = {key: value for key, value in sorted(dict(pairs).items()) if value}
    return Labels(by_key, label_text(by_key)) if by_key else NO_LABELS


@lru_cache(REMEMBERED)
def series_of(
    metric: str,
    tags: Labels = NO_LABELS,
    field: str = "value",
    counter: bool | None = None,
    is_rate: bool = False,
    labels: Labels = NO_LABELS,
) -> Series:
    """The series of one field of a metric. `tags` join its name; `labels` only describe it.

    >>> series_of("cpu", labels_of((("host", "a"),)), "idle").name
    'cpu_idle{host="a"}'
    """
    parts = [part for part in (metric, field if field != "value" else "") if part]
    if not parts:
        raise Unreadable("no series", "the series' name is empty")
    if sum(map(len, parts)) + len(parts) - 1 + len(tags.text) > MAX_NAME_LENGTH:
        raise _too_long(parts[0])
    metric = "_".join(parts)
    if tags is NO_LABELS and labels is NO_LABELS and counter is None:
        info = described(metric)  # the name may be written with labels of its own
        return Series(metric, info if info.metric else None)
    by_key = labels.by_key | tags.by_key if labels.by_key else tags.by_key
    if labels.by_key.get(TYPE_LABEL) in TYPES:
        counter, is_rate = TYPES[labels.by_key[TYPE_LABEL]]
        del by_key[TYPE_LABEL]
    name = metric + tags.text
    info = SeriesInfo(by_key, metric if tags.text else None, counter, is_rate)
    if "{" in metric and (whole := described(name, replace(info, metric=None))).metric:
        info = whole
    return Series(name, info)


def as_label(value: object) -> str:
    """A single value as a label. Null and anything nested give none."""
    if type(value) is str:
        return value
    if type(value) is bool:
        return "true" if value else "false"
    if type(value) is int and value.bit_length() > 256:  # writing it out takes quadratic time
        raise Unreadable("name too long", "a number too long to be a name or a label")
    return "" if value is None or isinstance(value, dict | list | bytes) else str(value)


def labels_in(*objects: Mapping[str, object]) -> Labels:
    """The labels that are the members of some objects."""
    pairs = [
        (key, value if type(value) is str else as_label(value))
        for members in objects
        for key, value in islice(members.items(), MAX_LABELS + 1)
    ]
    return labels_of(tuple(pairs))


def _too_long(name: str) -> Unreadable:
    detail = f"a name or labels of more than {MAX_NAME_LENGTH} characters, from {quote(name[:40])}"
    return Unreadable("name too long", detail)
