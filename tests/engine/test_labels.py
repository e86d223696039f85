"""A series has one name and one set of labels, however it reaches the engine."""

from dataclasses import replace

import numpy as np
import pytest

from stream_gnm import Engine
from stream_gnm.core import labels
from stream_gnm.core.types import SeriesInfo
from stream_gnm.engine.frames import as_readings

CHEAP = {"cells": ["holt_winters"], "horizon": 2}
RULES = [{"name": "hot", "above": 100, "match_labels": {"host": "a"}}]
NAME, TYPED = 'cpu{host="a",zone="b"}', 'cpu{zone="b", host="a"}'
TIMES = np.datetime64("2027-01-04T00:00") + np.arange(60)
VALUES = 600.0 * np.arange(60)


@pytest.mark.parametrize("name", [NAME, TYPED])
def test_a_name_gives_its_labels_and_stays_as_it_was_written(name):
    out = Engine(alerts=RULES, **CHEAP).update(name, TIMES, VALUES)
    assert out.info[-1] == SeriesInfo({"host": "a", "zone": "b"}, "cpu")
    assert [(alert.series, alert.labels["zone"]) for alert in out.alerts] == [(name, "b")]


def saved_without_labels(path, names):
    """As the first release stored them: names as they were written, and no labels."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(labels, "described", lambda name, info=None: SeriesInfo())
        engine = Engine(**CHEAP)
        for name in names:
            engine.update(name, TIMES[:50], VALUES[:50])
        engine.save(path)
    return path


@pytest.mark.parametrize("stored", [NAME, TYPED])
def test_a_stored_series_keeps_its_name_and_regains_its_labels(tmp_path, stored):
    engine = Engine.load(saved_without_labels(tmp_path / "old.gnm", [stored]), alerts=RULES)
    out = engine.update(stored, TIMES[50:], VALUES[50:])
    assert engine.names() == [stored]
    assert [alert.series for alert in out.alerts] == [stored]
    assert np.array_equal(out.mean, Engine(**CHEAP).update(NAME, TIMES, VALUES).mean[50:])


def test_the_first_word_of_a_source_fills_in_a_name_and_then_stands():
    engine = Engine(**CHEAP)
    engine.update("sent", TIMES[:20], VALUES[:20])
    for part, site in (slice(20, 40), "north"), (slice(40, 60), "south"):
        info = {"sent": SeriesInfo({"site": site}, counter=True)}
        out = engine.ingest(replace(as_readings("sent", TIMES[part], VALUES[part]), info=info))
        engine.restore("sent", engine.export("sent"))
        assert (out.info[-1].labels, out.value[-1]) == ({"site": "north"}, 10)
        assert out.mean[-1] == pytest.approx(10)
