import json
import random
import tracemalloc
from datetime import UTC, datetime

import numpy as np
import pytest

from stream_gnm.web import documents
from stream_gnm.web.series import FULL_DEPTH
from stream_gnm.web.settings import WebSettings
from stream_gnm.web.store import Store
from tests.web.support import alert, forecast, iso

T0 = 1_800_000_000
DAY = 86_400


def store_of(*messages, **settings):
    store = Store(WebSettings(**settings))
    store.take_forecasts(messages)
    return store


def document(store, name="a"):
    return json.loads(documents.dump(documents.series_document(store, store.get(name))))


def test_past_forecasts_stand_at_the_times_they_were_made_for():
    slots = [0, 1, 2, 3, 4, 6, 7, 8]
    store = store_of(*(forecast("a", T0 + 60 * slot, 100.0 * slot) for slot in slots))
    one, two, four = document(store)["history"]["past"]
    assert (one["steps"], two["steps"], four["steps"]) == (1, 2, 4)
    assert one["mean"] == [None, 1, 101, 201, 301, None, 601, 701]
    assert four["mean"] == [None, None, None, None, 4, 204, 304, 404]
    assert (four["lower"][-1], four["upper"][-1]) == (403.5, 404.5)


def test_a_long_gap_breaks_the_line():
    store = store_of(*(forecast("a", T0 + 60 * slot, slot) for slot in [0, 1, 2, 50, 51]))
    history = document(store)["history"]
    assert history["value"] == [0, 1, 2, None, 50, 51]
    assert history["time"] == sorted(set(history["time"]))


@pytest.mark.parametrize("hours_east", [0, 1, -5])
def test_weekdays_skip_weekends(hours_east):
    days = np.busday_offset("2027-01-04", np.arange(15)).astype("datetime64[s]").astype(int)
    times = (days - 3600 * hours_east).tolist()
    shown = document(store_of(*(forecast("a", t, n, step=DAY) for n, t in enumerate(times))))
    assert shown["history"]["past"][0]["mean"] == [None, *range(1, 15)]
    monday = datetime.fromtimestamp(shown["forecast"]["times"][0] + 3600 * hours_east, UTC)
    assert monday == datetime(2027, 1, 25, tzinfo=UTC)


def test_stated_times_place_forecasts_across_closed_days():
    days = np.busday_offset("2027-01-04", np.arange(16), weekmask="Mon Wed Fri")
    times = days.astype("datetime64[s]").astype(int).tolist()
    messages = [
        forecast("a", t, n, DAY, times=[*map(iso, times[n + 1 : n + 5])], median=[n] * 4)
        for n, t in enumerate(times[:12])
    ]
    shown = document(store_of(*messages))
    assert (shown["forecast"]["times"], shown["forecast"]["median"]) == (times[12:], [11] * 4)
    assert shown["history"]["past"][-1]["mean"] == [None] * 4 + list(range(4, 12))


def test_a_small_signal_on_a_large_offset_is_kept():
    store = store_of(forecast("a", T0, 1e12 + 0.25), forecast("a", T0 + 60, 1e12))
    assert document(store)["history"]["past"][0]["upper"][1] == 1e12 + 1.75


def test_nulls_and_huge_figures_are_held():
    nothing = {"rmse": None, "step_seconds": None, "weights": {"arima": None, "lstm": 1e9}}
    huge = forecast("a", T0 + 60, mean=[1e300, None, 1, 2])
    history = document(store_of(forecast("a", T0, **nothing), huge))["history"]
    assert history["rmse"] == [None, 0.5]
    assert history["weights"] == {"arima": [0, 0.75], "lstm": [1, 0.25]}


def test_new_settings_or_a_clock_set_back_start_the_history_again():
    store = store_of(forecast("a", T0), forecast("a", T0 + 60, horizon=9))
    assert document(store)["history"]["time"] == [T0 + 60]
    store.take_forecasts([forecast("a", T0 - 600, horizon=9)] * 2)
    assert document(store)["history"]["time"] == [T0 - 600]


def test_unreadable_messages_cost_nothing_else():
    bad = [b"{", b"[]", forecast("b", T0, mean=[]), forecast("a", T0 + 60, upper={})]
    store = store_of(forecast("a", T0), *bad, None, forecast("c", T0))
    store.take_alerts([b"nonsense", alert("a", T0)])
    assert [series.name for series in store.all()] == ["a", "c"]
    assert document(store)["forecast"]["time"] == T0
    assert (store.skipped, store.alerts.firing_count) == ({"unreadable": 5}, 1)


def test_worst_first_and_search():
    store = store_of(
        forecast("Disk fine", T0, rmse=0.1),
        forecast("disk new", T0, rmse=None),
        forecast("cpu poor", T0, rmse=3.0),
        forecast("disk firing", T0, rmse=0.2),
    )
    store.take_alerts([alert("disk firing", T0), alert("Disk fine", T0)])
    store.take_alerts([alert("Disk fine", T0, resolved=T0 + 1)])

    def names(query, limit=10):
        return [row["series"] for row in documents.series_list(store, query, limit)["series"]]

    assert names("") == ["disk firing", "cpu poor", "Disk fine", "disk new"]
    assert names("fi DISK") == ["disk firing", "Disk fine"]
    assert documents.series_list(store, "disk", 1)["matched"] == 3
    states = [one["state"] for one in documents.alert_list(store, "hot disk", 10)["alerts"]]
    assert states == ["firing", "resolved"]


def test_history_keeps_to_its_budget_in_any_order_of_arrival():
    store, draw = store_of(serve_history_mib=1), random.Random(1)
    store.take_forecasts([forecast("watched", T0)])
    store.watch(store.get("watched"))
    for newcomers in (10, 40, 300):
        for step in range(100):
            at = T0 + 60 * (100 * newcomers + step)
            names = draw.sample(range(newcomers), min(newcomers, 150))
            store.take_forecasts([forecast(f"{newcomers}-{n}", at) for n in names])
            store.take_forecasts([forecast("watched", at)])
    held = sum(len(series.past[1]) for series in store.all() if not series.watched)
    assert 2**19 < held <= 2**20
    assert store.depth < 100
    assert len(store.get("watched").history()[1]) == 301


def test_memory_is_flat_once_the_history_is_full():
    store = store_of(*(forecast("a", T0 + 60 * step) for step in range(FULL_DEPTH)))
    later = [forecast("a", T0 + 60 * step) for step in range(FULL_DEPTH, 5 * FULL_DEPTH)]
    tracemalloc.start()
    store.take_forecasts(later)
    grown, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert grown < 1.3 * len(store.get("a").past[1])
    assert len(store.get("a").history()[1]) == FULL_DEPTH


def test_past_the_limit_only_stale_series_make_room():
    store = store_of(forecast("old", T0), forecast("kept", T0), serve_series=2)
    store.get("old").heard -= 3600
    store.take_forecasts([forecast("new", T0), forecast("refused", T0)])
    assert [series.name for series in store.all()] == ["kept", "new"]
    assert store.skipped == {"too many series": 1}
