"""What a series measures: by the settings, then by its format, and only then by its name."""

import math
from collections.abc import Sequence

import numpy as np

from stream_gnm.core.kinds import TURN, Hint, Kind
from stream_gnm.core.types import SeriesInfo
from stream_gnm.grid.angles import MOST_DOUBT
from stream_gnm.grid.counters import MOST_CREDIT
from stream_gnm.grid.names import angle_hint, counter_hint
from stream_gnm.grid.records import Combine
from stream_gnm.grid.settings import GridRule, GridSettings

Sources = Sequence[GridRule | GridSettings]  # of settings, the one that wins first

_SAME_QUANTITY = {Combine.MEAN, Combine.LAST, Combine.MAX, Combine.MIN}
_ANGLES = {Kind.ANGLE, Kind.SIGNED_ANGLE}


def set_quantity(grid: np.void, name: str, info: SeriesInfo, sources: Sources) -> bool:
    """Set how a grid takes its readings. Says whether that voids what it has learned."""
    kind, combine = _given(sources)
    if not kind and ((info.counter and combine is None) or info.is_rate):
        kind = Kind.COUNTER
        combine = Combine.RATE if info.counter and combine is None else combine
    elif not kind and info.counter is False:
        kind = Kind.NOT_CUMULATIVE
    grid["plain_kind"] = kind

    metric, stored = info.metric or name.partition("{")[0], Combine(grid["combine"])
    may_count = not kind and combine is None
    _expect_counter(grid, counter_hint(metric) if may_count else Hint.NONE)
    if grid["counter"]["hint"] and grid["counter"]["believed"]:
        kind, combine = Kind.COUNTER, Combine.RATE
    elif combine is None:
        is_last = grid["held"] or kind in (Kind.METER, Kind.STATE)
        combine = Combine.LAST if is_last else Combine.MEAN
    grid["counter"]["believed"] = combine == Combine.RATE

    may_turn = kind < Kind.GAUGE and combine in _SAME_QUANTITY and not grid["counter"]["hint"]
    may_turn &= grid["ceiling"] - grid["floor"] in (TURN, math.inf)
    hint = grid["angle"]["hint"] = angle_hint(metric) if may_turn else Hint.NONE
    was_angle = grid["kind"] in _ANGLES
    if was_angle and (kind == Kind.ANGLE or (hint and grid["angle"]["doubt"] <= MOST_DOUBT)):
        kind = Kind(grid["kind"])
    grid["kind"], grid["combine"] = kind, combine
    is_same = combine == stored or {combine, stored} <= _SAME_QUANTITY
    return not is_same or was_angle != (kind in _ANGLES)


def _given(sources: Sources) -> tuple[Kind, Combine | None]:
    """Either key says whether it is a counter, so the first source to set either decides that."""
    said = [
        (source.kind, source.aggregate) for source in sources if source.kind or source.aggregate
    ]
    if said and (said[0][0] == "counter" or said[0][1] == "rate"):
        return Kind.COUNTER, Combine.RATE
    kinds = (Kind[kind.upper()] for kind, _ in said if kind and kind != "counter")
    combines = (Combine[way.upper()] for _, way in said if way and way != "rate")
    return next(kinds, Kind.ANY), next(combines, None)


def _expect_counter(grid: np.void, hint: Hint) -> None:
    """A series that was stored without the evidence on its name stays what it was."""
    counter = grid["counter"]
    if hint and not counter["hint"]:
        is_new = not grid["slot"]
        counter["believed"] = is_new or grid["combine"] == Combine.RATE
        counter["credit"] = 0 if is_new else MOST_CREDIT if counter["believed"] else -MOST_CREDIT
        counter["unsettled"], counter["peak"] = is_new, grid["latest_value"]
    counter["hint"] = hint
    counter["unsettled"] &= bool(hint)
