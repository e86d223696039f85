"""Beyond its input and its result, a call needs no more memory as it grows."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

from stream_gnm import Engine
from stream_gnm.engine import engine as engine_module
from tests.engine.feeds import assert_same, feed, wave
from tests.grid.timing import at

pytestmark = pytest.mark.slow

MIB = 2**20
WIDEST = {"horizon": 1000, "levels": list(range(50, 98, 3))}
LIGHT = {"horizon": 1, "cells": ["level"], "seasons": []}


def working_mib(work):
    """The peak, less what the result still holds."""
    tracemalloc.start()
    try:
        result = work()
        held, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    del result
    return (peak - held) / MIB


def warm(**settings):
    """An engine whose kernels are loaded."""
    feed(Engine(**settings), wave(100))
    return Engine(**settings)


def test_held_steps_take_no_memory():
    engine = warm(step="1s", fill="hold")
    assert working_mib(lambda: feed(engine, wave(30), step=19_800)) < 1


def test_held_steps_are_learned_as_if_they_had_been_sent():
    sent = np.cumsum(np.random.default_rng(0).integers(1, 300, 40))
    values = wave(40).repeat(np.diff(sent, append=sent[-1] + 1))
    out = Engine(step="1m", fill="hold").update("s", at(sent * 60), wave(40))
    assert_same(out, feed(Engine(step="1m"), values, first=sent[0]), sent - sent[0])


def test_the_widest_forecasts_are_not_copied():
    engine, names = warm(**WIDEST), ["a", "b"] * 200
    assert working_mib(lambda: engine.update(names, at(np.arange(400) // 2 * 60), wave(400))) < 1


def test_relearning_keeps_no_forecasts():
    old, new = Engine(), warm(**WIDEST)
    feed(old, wave(2100))
    blob = old.export("s")
    assert working_mib(lambda: new.restore("s", blob)) < 2


@pytest.mark.parametrize("names", [lambda count: "s", lambda count: np.full(count, "sensor")])
@pytest.mark.parametrize("readings_a_step", [1, 50])
def test_a_larger_call_needs_no_more(names, readings_a_step):
    def needed(count):
        engine = warm(step=f"{readings_a_step}s", **LIGHT)
        given = names(count), at(np.arange(count)), wave(count)
        return working_mib(lambda: engine.update(*given))

    assert needed(300_000) < needed(70_000) + 1 < 40


@pytest.mark.parametrize("wrap", [list, np.array, pd.Series])
def test_chunks_change_nothing(monkeypatch, wrap):
    """Sparse, then dense, then sparse: the room for the result is first short, then spare."""
    seconds = np.cumsum(np.r_[np.full(1500, 2), np.full(3000, 20), np.full(1500, 2)])
    given = wrap([1, 2, 3] * 2000), at(seconds), wave(6000)
    settings = {"step": "1m", "keep_cells": True, "alerts": [{"name": "high", "above": 58}]}
    whole = Engine(**settings).update(*given)
    monkeypatch.setattr(engine_module, "CHUNK_READINGS", 500)
    out = Engine(**settings).update(*given)
    assert_same(out, whole)
    for name in ("source", "calendar", "cell_mean", "seconds_to_breach", "info"):
        np.testing.assert_array_equal(getattr(out, name), getattr(whole, name), name)
    assert out.alerts == whole.alerts != []
