"""Working out the settings behind a format 1 fingerprint.

A checkpoint does not hold them, so they are guessed: the present ones and the defaults, then those
with one or two others changed. A guess must give the stored size, and is proved by the hash.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, combinations, islice, permutations, product
from typing import Any

from stream_gnm.cells.fingerprint import format_1_fingerprint
from stream_gnm.core.setup import Setup
from stream_gnm.engine.cell_stages import CellStage
from stream_gnm.engine.format1 import layout
from stream_gnm.engine.format1.layout import BUILT_IN, OldCell, Written

LONGEST_HORIZON, MOST_LEVELS, LONGEST_WINDOW = 1000, 16, 10_000
PAPER_CELLS = 5  # the first so many built-in ones
USUAL_LEVELS = (50, 60, 68, 70, 75, 80, 85, 90, 95, 97.5, 98, 99, 99.5, 99.7, 99.9)

# A search is made once for all the series under a fingerprint, and these keep it to seconds.
MOST_SIZES, MOST_SHAPES, MOST_ORDERS = 20_000, 200, 120
MOST_LEVEL_GUESSES, MOST_HASHES = 4000, 100_000

Cells = tuple[OldCell, ...]


class Search:
    def __init__(
        self, setup: Setup, stages: Sequence[CellStage], saved: Mapping[str, Any] | None
    ) -> None:
        cells = [stage.cell for stage in stages]
        self._cells = tuple(OldCell(c.name, format_1_fingerprint(c), c.layout) for c in cells)
        self._labels = {
            (cell.name, cell.fingerprint): stage.fingerprint()
            for cell, stage in zip(self._cells, stages, strict=True)
        }
        self._setup, self._saved = setup, saved

    def label(self, cell: OldCell) -> str:
        """The fingerprint of the stage that can go on from a cell, or one that no stage has."""
        return self._labels.get((cell.name, cell.fingerprint), f"gone {cell.name}")

    def find(self, fingerprint: str, size: int) -> Written | None:
        """The settings that wrote models of this fingerprint and size, if they can be known."""
        guesses = self._guesses(size) if self._saved is None else self._from_file(self._saved)
        for written, levels in islice(guesses, MOST_HASHES):
            if layout.fingerprint(written, levels) == fingerprint:
                return replace(written, levels=levels)
        return None if self._saved is None else self._without_own_cells(self._saved, size)

    # A file names its settings, but not the cells that were given as objects.

    def _from_file(self, saved: Mapping[str, Any]) -> Iterator[tuple[Written, tuple]]:
        written = _named_in(saved)
        names = saved.get("cells") or [cell.name for cell in written.cells]
        at_hand = {cell.name: cell for cell in self._cells}
        spare = [cell for cell in self._cells if cell.name not in names]
        for order in islice(permutations(spare, names.count(None)), MOST_ORDERS):
            for named in BUILT_IN | at_hand, BUILT_IN:
                own = iter(order)
                cells = tuple(named[name] if name else next(own) for name in names)
                for levels in _spellings(written.levels):
                    yield replace(written, cells=cells), levels

    def _without_own_cells(self, saved: Mapping[str, Any], size: int) -> Written | None:
        written = _named_in(saved)
        names = saved.get("cells") or [cell.name for cell in written.cells]
        known = dict(BUILT_IN)
        if saved.get("recurrent_weights"):
            known |= {name: replace(known[name], fingerprint="") for name in ("rnn", "lstm")}
        cells = (
            known.get(name) or OldCell(str(n), "", lambda _: None) for n, name in enumerate(names)
        )
        written = replace(written, cells=tuple(cells))
        return written if layout.size_of(layout.models(written, size)) == size else None

    # A checkpoint names nothing.

    def _guesses(self, size: int) -> Iterator[tuple[Written, tuple]]:
        likely = [*_spellings(self._setup.levels), *_spellings(Written.levels)]
        shapes = []
        for written in islice(_distinct(self._shapes(size)), MOST_SHAPES):
            shapes.append(written)
            yield from ((written, each) for each in likely if len(each) == len(written.levels))
        for written in shapes:
            guesses = _level_guesses(len(written.levels), self._setup.levels)
            yield from ((written, each) for each in islice(guesses, MOST_LEVEL_GUESSES))

    def _shapes(self, size: int) -> Iterator[Written]:
        """Settings that give this size, the likeliest first. Their levels are only a count."""
        now, default = self._setup, Written()
        as_shipped = tuple(BUILT_IN.get(cell.name, cell) for cell in self._cells)
        likely: dict[str, Any] = {
            "cells": list(_distinct([self._cells, as_shipped, default.cells])),
            "levels": sorted({len(now.levels), len(default.levels)}),
            "horizon": sorted({now.horizon, default.horizon}),
            "window": {now.rmse_window, default.rmse_window},
        }
        possible = {
            "levels": range(1, MOST_LEVELS + 1),
            "window": range(1, LONGEST_WINDOW + 1),
            "horizon": range(1, LONGEST_HORIZON + 1),
            "cells": list(_distinct(chain(_nearby(self._cells), _nearby(as_shipped)))),
        }
        sizes_left = MOST_SIZES
        for changed in chain.from_iterable(combinations(possible, count) for count in range(3)):
            choices = likely | {name: possible[name] for name in changed}
            gates = "adaptive", "paper"
            for cells, gate, count in product(choices["cells"], gates, choices["levels"]):
                for horizon in choices["horizon"]:
                    written = Written(cells, gate, horizon, (0.0,) * count, 1)
                    if (sizes_left := sizes_left - 1) < 0:
                        return
                    window, left_over = _window_for(written, size)
                    if window < 1:
                        break
                    if not left_over and window in choices["window"]:
                        for seasons in permutations(now.seasons) if now.seasons else [now.seasons]:
                            yield replace(written, rmse_window=window, seasons=seasons)


def _named_in(saved: Mapping[str, Any]) -> Written:
    given = {key: saved[key] for key in ("gate", "horizon", "rmse_window") if key in saved}
    given |= {key: tuple(saved[key]) for key in ("levels", "seasons") if saved.get(key) is not None}
    return Written(**given)


def _window_for(written: Written, size: int) -> tuple[int, int]:
    """The `rmse_window` that gives a size, and the bytes left over. `written` has one of 1."""
    arrays = layout.models(written)
    a_step = arrays["scores.cell_window"].itemsize + arrays["scores.window"].itemsize
    return divmod(size - layout.size_of(arrays) + a_step, a_step)


def _spellings(levels: tuple[float, ...]) -> list[tuple]:
    """The default was hashed as a whole number, and any given level as a float."""
    return [tuple(map(float, levels)), *([Written.levels] if levels == Written.levels else [])]


def _level_guesses(count: int, present: Sequence[float]) -> Iterator[tuple[float, ...]]:
    usual = sorted(set(map(float, (*USUAL_LEVELS, *present))))
    yield from combinations(map(float, present), count)
    for levels in combinations(usual, count):
        yield from (levels, levels[::-1])
    if count == 1:
        yield from ((tenths / 10,) for tenths in range(10, 1000))
    yield from combinations(map(float, range(50, 100)), count)


def _nearby(cells: Cells) -> Iterator[Cells]:
    """Lists of cells from which one edit leads to these."""
    built_in, names = tuple(BUILT_IN.values()), [cell.name for cell in cells]
    yield from (built_in, built_in[:PAPER_CELLS], cells[::-1])
    yield tuple(cell for cell in built_in if cell.name in names) or built_in
    for place, moved in enumerate(cells if len(cells) > 1 else ()):
        rest = cells[:place] + cells[place + 1 :]
        yield rest
        yield from ((*rest[:other], moved, *rest[other:]) for other in range(len(cells)))
    for removed, place in product(built_in, range(len(cells) + 1)):
        if removed.name not in names:
            yield (*cells[:place], removed, *cells[place:])


def _distinct(items: Iterable[Any]) -> Iterator[Any]:
    seen = set()
    for item in items:
        if item not in seen:
            seen.add(item)
            yield item
