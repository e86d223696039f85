"""Forecasts as line protocol: one point each, with a field for every figure."""

import re
from functools import lru_cache
from typing import Any

import numpy as np

from stream_gnm.core.types import Forecasts
from stream_gnm.core.units import SECOND
from stream_gnm.formats.columns import items, level_name
from stream_gnm.formats.influx import split_head, split_line, unescape
from stream_gnm.formats.line_grammar import FIELD
from stream_gnm.formats.messages import ForecastMessage
from stream_gnm.formats.naming import REMEMBERED, Pairs
from stream_gnm.formats.times import to_datetime

MEASUREMENT = b"forecast,"
_SCALARS = ("value", "step_seconds", "rmse", "naive_rmse", "anomaly_score", "seconds_to_breach")
_RESERVED = re.compile(r"(exported_)*(series|metric|time|_.*)", re.DOTALL)
_GROUP = re.compile(
    r"(mean|median|time|(?:lower|upper)_[^_]+|weight|cell_rmse|horizon_rmse|season)_(.+)"
)
_KIND = "value_kind"  # as a field, "kind" would hide the common tag of that name
_POINT = b'%%b is_rate=%%b,%b="%%b"%%b %%d' % _KIND.encode()
_EPOCH = np.datetime64(0, "us")
_CONTROLS = str.maketrans({"\n": r"\n", "\r": r"\r", "\t": r"\t", "\f": r"\f"})


def encode(forecasts: Forecasts, rows: np.ndarray, times: np.ndarray) -> list[bytes]:
    """A line for each of the rows. Line protocol has no null, so such fields are left out."""
    out = forecasts
    keys = _keys(tuple(out.cells), tuple(out.levels), tuple(out.scored_horizons), out.mean.shape[1])
    count = len(rows)
    columns = [getattr(out, name) for name in _SCALARS]
    columns += [out.mean, out.median, out.lower, out.upper]
    columns += [out.weights, out.cell_rmse, out.horizon_rmse]
    columns.append(np.where(out.seasons > 0, out.seasons, np.nan))
    parts = [
        np.full((count, 1), np.nan) if c is None else c[rows].reshape(count, -1) for c in columns
    ]
    figures = np.hstack([*parts, (times - _EPOCH) / np.timedelta64(1, "s")])
    known = np.isfinite(figures)
    texts, ends = items(figures[known]), known.sum(axis=1).cumsum().tolist()
    points = zip(
        rows.tolist(),
        items(out.is_rate[rows]),
        map(bytes, known),
        [0, *ends],
        ends,
        out.timestamp[rows].astype("datetime64[us]").astype(np.int64).tolist(),
        strict=False,
    )
    return [
        _POINT
        % (
            _head(out.series[row], out.info[row].metric, tuple(out.info[row].labels.items())),
            is_rate,
            out.kind[row].encode(),
            _template(keys, present) % tuple(texts[start:end]),
            micros * 1000,
        )
        for row, is_rate, present, start, end, micros in points
    ]


def decode(line: bytes) -> ForecastMessage:
    """What `encode` wrote."""
    head, text, nanos = split_line(line.strip())
    tags = dict(split_head(head)[1])
    if "series" not in tags or nanos is None:
        raise ValueError("no series or no time")
    fields = dict(FIELD.findall(text))
    kind = fields.pop(_KIND, "").strip('"')
    keys, texts = zip(*fields.items(), strict=True)
    numbers = [float(texts[0] == "true"), *map(float, texts[1:])]
    groups: dict[str, Any] = {
        group: dict(zip(members, numbers[start:], strict=False))
        for group, (start, members) in _groups(keys).items()
    }

    def bands(side: str) -> dict[str, list[float | None]]:
        found = (group for group in groups if group.startswith(side))
        return {group.removeprefix(side): list(groups[group].values()) for group in found}

    times = [to_datetime(round(time * SECOND)) for time in groups.get("time", {}).values()]
    return ForecastMessage(
        series=tags.pop("series"),
        metric=tags.pop("metric", None),
        labels={
            key.removeprefix("exported_") if _RESERVED.fullmatch(key) else key: value
            for key, value in tags.items()
        },
        timestamp=to_datetime(nanos // 1000),
        times=times or None,
        kind=kind,
        is_rate=bool(numbers[0]),
        mean=list(groups.get("mean", {}).values()),
        median=list(groups.get("median", {}).values()),
        lower=bands("lower_"),
        upper=bands("upper_"),
        weights=groups.get("weight", {}),
        cell_rmse=groups.get("cell_rmse", {}),
        horizon_rmse=groups.get("horizon_rmse", {}),
        seasons=list(groups.get("season", {}).values()),
        **{key: groups.get("", {}).get(key) for key in _SCALARS},
    )


@lru_cache(64)
def _groups(keys: tuple[str, ...]) -> dict[str, tuple[int, list[str]]]:
    """Where each run of fields starts, and its members. The single figures are the group ""."""
    if keys[0] != "is_rate":
        raise ValueError("other fields")
    groups: dict[str, tuple[int, list[str]]] = {}
    for place, key in enumerate(map(unescape, keys)):
        group, member = match.groups() if (match := _GROUP.fullmatch(key)) else ("", key)
        groups.setdefault(group, (place, []))[1].append(member)
    return groups


@lru_cache(16)
def _keys(
    cells: tuple[str, ...], levels: tuple[float, ...], scored: tuple[int, ...], horizon: int
) -> str:
    """The fields' keys in the order of `encode`'s columns, a line each."""
    steps = range(1, horizon + 1)
    bounds = [f"{level_name(level)}_{step}" for level in levels for step in steps]
    groups = {"mean": steps, "median": steps, "lower": bounds, "upper": bounds, "weight": cells}
    groups |= {"cell_rmse": cells, "horizon_rmse": scored, "season": (1, 2, 3), "time": steps}
    keys = [f"{group}_{member}" for group, members in groups.items() for member in members]
    return "\n".join(map(_escape, [*_SCALARS, *keys]))


@lru_cache(256)
def _template(keys: str, present: bytes) -> bytes:
    kept = (key for key, is_present in zip(keys.split("\n"), present, strict=True) if is_present)
    return "".join(f",{key.replace('%', '%%')}=%b" for key in kept).encode()


@lru_cache(REMEMBERED)
def _head(series: str, metric: str | None, labels: Pairs) -> bytes:
    tags = [(f"exported_{key}" if _RESERVED.fullmatch(key) else key, text) for key, text in labels]
    tags = sorted([*tags, ("series", series), ("metric", metric or "")])
    pairs = (f"{_escape(key)}={_escape(text)}" for key, text in tags if key and text)
    return MEASUREMENT + ",".join(pairs).encode()


def _escape(text: str) -> str:
    """Line protocol cannot hold a line break or end a tag in a backslash, so these are altered.

    Readers differ on whether one backslash escapes another. Doubling those before a delimiter
    keeps the text in its tag for all of them.
    """
    text = text.translate(_CONTROLS) + (" " if text.endswith("\\") else "")
    return re.sub(r"(?<!\\)(\\*+)([ ,=])", r"\1\1\\\2", text)
