"""Forecasts as JSON: each array is written once for the batch, then cut up to fill a template."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import repeat

import numpy as np
import orjson

from stream_gnm.core.types import Forecasts
from stream_gnm.formats.columns import dump, items, level_name


def encode(forecasts: Forecasts, rows: np.ndarray, times: np.ndarray) -> list[bytes]:
    """A `ForecastMessage` for each of the rows. `times` are theirs, or NaT."""
    out = forecasts
    info = [out.info[row] for row in rows.tolist()]
    steps = out.step_seconds[rows]
    breach = (
        np.full(len(rows), np.nan) if out.seconds_to_breach is None else out.seconds_to_breach[rows]
    )
    scores = [out.weights[rows], out.rmse[rows], out.cell_rmse[rows], out.horizon_rmse[rows]]
    columns: list[Iterable[bytes]] = [
        map(orjson.dumps, out.series[rows].tolist()),
        items(out.timestamp[rows]),
        items(out.value[rows]),
        _whole(dump(np.where(steps > 0, steps, np.nan)))[1:-1].split(b","),
        _times(times),
        _lists(dump(out.mean[rows])),
        _lists(dump(out.median[rows])),
        *(_lists(dump(band)) for band in out.lower[rows].swapaxes(0, 1)),
        *(_lists(dump(band)) for band in out.upper[rows].swapaxes(0, 1)),
        *_columns(scores),
        # No period is under 2, so only the padding starts with a zero.
        _lists(_whole(dump(out.seasons[rows])).replace(b",0", b"").replace(b"[0", b"[")),
        [orjson.dumps(one.labels, dict) for one in info],
        [orjson.dumps(one.metric) for one in info],
        map(orjson.dumps, out.kind[rows].tolist()),
        items(out.is_rate[rows]),
        *_columns([out.naive_rmse[rows], out.anomaly_score[rows], breach]),
    ]
    template = _template(tuple(out.cells), tuple(out.levels), tuple(out.scored_horizons))
    pieces: list[Iterable[bytes]] = [repeat(template[0])]
    for column, text_after in zip(columns, template[1:], strict=True):
        pieces += [column, repeat(text_after)]
    return list(map(b"".join, zip(*pieces, strict=False)))


@lru_cache(16)
def _template(
    cells: tuple[str, ...], levels: tuple[float, ...], horizons: tuple[int, ...]
) -> list[bytes]:
    """The text around the columns, each of which is marked by a tab."""
    by_cell, by_level = _object(cells, "\t"), _object(map(level_name, levels), "[\t]")
    by_horizon = _object(map(str, horizons), "\t")
    text = (
        '{"series":\t,"timestamp":\t,"value":\t,"step_seconds":\t,"times":\t,'
        '"mean":[\t],"median":[\t],'
        f'"lower":{by_level},"upper":{by_level},"weights":{by_cell},"rmse":\t,'
        f'"cell_rmse":{by_cell},"horizon_rmse":{by_horizon},'
        '"seasons":[\t],"labels":\t,"metric":\t,"kind":\t,"is_rate":\t,"naive_rmse":\t,'
        '"anomaly_score":\t,"seconds_to_breach":\t}'
    )
    return text.encode().split(b"\t")


def _times(times: np.ndarray) -> Iterable[bytes]:
    is_stated = ~np.isnat(times[:, 0])
    if not is_stated.any():
        return repeat(b"null")
    lists = iter(_lists(dump(times[is_stated])))
    return [b"[%b]" % next(lists) if stated else b"null" for stated in is_stated.tolist()]


def _object(keys: Iterable[str], slot: str) -> str:
    quoted = (orjson.dumps(key).decode() for key in keys)
    return "{" + ",".join(f"{key}:{slot}" for key in quoted) + "}"


def _columns(arrays: list[np.ndarray]) -> list[Iterator[bytes]]:
    """The arrays' columns. They share one iterator, so must be read in turn, as `zip` does."""
    matrix = np.column_stack(arrays)
    return [iter(items(matrix))] * matrix.shape[1]


def _lists(matrix: bytes) -> list[bytes]:
    """What stands between the brackets of each row."""
    return matrix[2:-2].split(b"],[")


def _whole(array: bytes) -> bytes:
    return array.replace(b".0,", b",").replace(b".0]", b"]")
