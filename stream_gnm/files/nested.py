"""The readings inside an API's answer, as flat records."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, takewhile
from typing import Any

from stream_gnm.core.errors import UserError
from stream_gnm.core.labels import METRIC_LABEL, label_text
from stream_gnm.files.kinds import EPOCH, SOURCE_NAME, TIME_NAME, kind_of, last_word, plain_name

log = logging.getLogger(__name__)

Record = dict[str, Any]

_JUDGED = 20  # the items by which an array is judged
_DIGITS_OF_A_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(\d\d){0,4}")
_OTHER_TIME_KEYS = ("", "x", "start", "from")


@dataclass
class _Array:
    """Readings that stand together, with what the objects around them say of all of them."""

    items: Sequence[Any]  # objects, or rows under `names`
    names: Sequence[str] = ()
    path: tuple[str, ...] = ()
    around: Record = field(default_factory=dict)

    def records(self) -> Iterator[Record]:
        for item in self.items:
            if type(item) is dict:
                yield flatten(item)
            elif self.names and type(item) in (list, tuple):
                if len(item) != len(self.names):
                    raise UserError(f"the row {item!s:.60} does not line up with {self.names}")
                yield flatten(dict(zip(self.names, item, strict=True)))

    @property
    def shape(self) -> frozenset[str]:
        return frozenset(next(self.records(), ()))


def flatten(record: Record) -> Record:
    """A nested field is named by its path, such as `tags.host`."""
    if dict not in map(type, record.values()):
        return record
    fields: Record = {}
    for key, value in record.items():
        if type(value) is dict:
            fields |= {f"{key}.{inner}": leaf for inner, leaf in flatten(value).items()}
        else:
            fields[key] = value
    return fields


def flat_records(documents: Iterator[Any], name: str, wanted: str | None) -> Iterable[Record]:
    """The documents themselves or, if they hold arrays of readings, the items of the largest."""
    first = list(islice(documents, _JUDGED))
    arrays = [array for document in first for array in _arrays_in(document)]
    if not arrays:
        _check_for_refusal(first)
        items = chain.from_iterable(d if type(d) is list else [d] for d in chain(first, documents))
        return (flatten(item) for item in items if type(item) is dict)
    later = (array for document in documents for array in _arrays_in(document))
    return _records_at(_choose_paths(arrays, name, wanted), chain(arrays, later), name)


def _check_for_refusal(documents: Sequence[Any]) -> None:
    if len(documents) == 1 and type(answer := documents[0]) is dict:
        if error := answer.get("error"):
            raise UserError(f"it is an answer with the error {error!r:.200}")
        if flatten(answer).get("data.result") == []:
            raise UserError("it is an answer with no series")


def _choose_paths(
    arrays: Sequence[_Array], name: str, wanted: str | None
) -> dict[tuple[str, ...], str]:
    """Arrays of one shape are read together, each under the keys that tell it from the others."""
    shapes, sizes = {}, Counter[tuple[str, ...]]()
    for array in arrays:
        if array.path not in shapes:
            shapes[array.path] = array.shape
        sizes[array.path] += len(array.items)
    by_text = {".".join(path): path for path in shapes}
    if wanted is not None:
        if wanted not in by_text:
            raise UserError(f"it has no readings at {wanted!r}, only at {[*by_text][:8]}")
        return {by_text[wanted]: ""}
    shape = shapes[max(sizes, key=sizes.__getitem__)]
    paths = [path for path in shapes if shapes[path] == shape]
    start, end = _shared_keys(paths), _shared_keys([path[::-1] for path in paths])
    return {path: ".".join(path[start : len(path) - end] or path[start:]) for path in paths}


def _shared_keys(paths: Sequence[tuple[str, ...]]) -> int:
    """How many keys all the paths start with."""
    return len([*takewhile(lambda keys: len({*keys}) == 1, zip(*paths, strict=False))])


def _records_at(
    paths: dict[tuple[str, ...], str], arrays: Iterable[_Array], name: str
) -> Iterator[Record]:
    others: dict[str, None] = {}
    for array in arrays:
        if array.path not in paths:
            others[".".join(array.path)] = None
            continue
        around = array.around | ({"series": paths[array.path]} if paths[array.path] else {})
        shape = array.shape
        around = {f"outer.{key}" if key in shape else key: around[key] for key in around}
        yield from (record | around for record in array.records()) if around else array.records()
    if others:
        read = ".".join(next(iter(paths)))
        log.warning("%s: read %r and not %s; --sheet chooses", name, read, [*others][:8])


def _arrays_in(node: Any) -> list[_Array]:
    if type(node) is dict:
        return _as_prometheus(node) or _as_keyed_by_time(node) or _in_object(node)
    if type(node) is not list:
        return []
    first = node[:_JUDGED]
    if any(map(_arrays_in, first)):
        return [array for item in node for array in _arrays_in(item)]
    objects = [flatten(item) for item in first if type(item) is dict]
    return [_Array(node)] if any(map(_is_reading, objects)) else _as_rows(node, ())


def _in_object(node: Record) -> list[_Array]:
    times = {key: value for key, value in node.items() if _is_time(key, value)}
    if times and "value" in node:  # a reading, whatever else it carries
        return []
    lists = {key: value for key, value in node.items() if value and type(value) is list}
    headers = [value for value in lists.values() if all(type(item) is str for item in value)]
    arrays, rest = _as_columns(lists), {}
    for key, child in node.items():
        found = (headers and key in lists and _as_rows(child, headers)) or _arrays_in(child)
        for array in found:
            array.path = (key, *array.path)
        arrays += found
        if not found:
            rest[key] = child
    rest = flatten(rest)
    if not arrays and times and not any(_is_number(rest[key]) for key in rest.keys() - times):
        arrays = [
            _Array([item | times for item in items if type(item) is dict], path=(key,))
            for key, items in lists.items()
            if type(items[0]) is dict and any(map(_is_number, items[0].values()))
        ]
    around = {key: value for key, value in rest.items() if arrays and _could_name(key, value)}
    for array in arrays:
        array.around = around | array.around
    return arrays


def _as_prometheus(node: Record) -> list[_Array]:
    """A series in the answer to a range or an instant query, or in VictoriaMetrics' export."""
    labels, points = node.get("metric"), node.get("values", [node.get("value")])
    if type(labels) is not dict or type(points) is not list:
        return []
    if type(times := node.get("timestamps")) is list and len(times) == len(points):
        points = [list(point) for point in zip(times, points, strict=True)]
    if not points or type(points[0]) is not list:
        return []
    labels = {key: str(value) for key, value in labels.items()}
    series = labels.pop(METRIC_LABEL, "value") + label_text(labels)
    return [_Array(points, ("timestamp", "value"), around={"series": series})]


def _as_keyed_by_time(node: Record) -> list[_Array]:
    """`{"2027-01-02": 1.5, ...}`, or with an object at each time."""
    if not node or not all(_is_time("", key) for key in islice(node, _JUDGED)):
        return []
    items = [
        {"timestamp": key} | (value if type(value) is dict else {"value": value})
        for key, value in node.items()
    ]
    return [_Array(items)] if any(map(_is_reading, items[:_JUDGED])) else []


def _as_columns(lists: dict[str, list[Any]]) -> list[_Array]:
    """`{"time": [...], "temp": [...]}`"""
    time = next((key for key, items in lists.items() if _is_time(key, items[0])), None)
    numbers = [
        k
        for k, items in lists.items()
        if time and any(map(_is_number, filter(None, items[:_JUDGED])))
    ]
    if time is None or not {*numbers} - {time}:
        return []
    count = len(lists[time])
    for key in numbers:
        if count / 2 < len(lists[key]) != count:
            raise UserError(f"{key!r} has {len(lists[key]):,} items, but {time!r} has {count:,}")
    columns = {key: items for key, items in lists.items() if len(items) == count}
    return [_Array(list(zip(*columns.values(), strict=True)), list(columns))]


def _as_rows(rows: list[Any], headers: Sequence[list[str]]) -> list[_Array]:
    """`[[time, 1.5], ...]`, under the names in a list beside it if one is as long as a row."""
    row = rows[0] if rows and type(rows[0]) is list else []
    time = next((place for place, cell in enumerate(row) if _is_time("", cell)), None)
    if time is None or len(row) < 2:
        return []
    if len(row) == 2:  # where a large value is like an epoch, only the time always moves one way
        pairs = [pair for pair in rows[:_JUDGED] if type(pair) is list and len(pair) == 2]
        time = int(not all(_is_time("", pair[0]) for pair in pairs))
    names = [f"column_{place + 1}" if len(row) > 2 else "value" for place in range(len(row))]
    names[time] = "timestamp"
    return [_Array(rows, next((given for given in headers if len(given) == len(row)), names))]


def _is_reading(record: Record) -> bool:
    times = [key for key, value in record.items() if _is_time(key, value)]
    return bool(times) and any(_is_number(record[key]) for key in record.keys() - times)


def _is_time(key: str, value: Any) -> bool:
    if type(value) not in (str, int, float):
        return False
    if EPOCH.fullmatch(text := str(value)) or _DIGITS_OF_A_DATE.fullmatch(text):
        return key in _OTHER_TIME_KEYS or TIME_NAME.search(key) is not None
    return type(value) is str and kind_of(text) == "date"


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) or (type(value) is str and kind_of(value) == "number")


def _could_name(key: str, value: Any) -> bool:
    """What stands around an array may name its series, but is neither a time nor a reading."""
    if _is_number(value):
        return last_word(key) == "id" or bool(SOURCE_NAME.fullmatch(plain_name(key)))
    return type(value) is str and kind_of(value) == "text"
