import numpy as np
import pandas as pd
import pytest

from stream_gnm import Engine
from stream_gnm.core.types import SeriesInfo
from tests.grid.timing import DAY, on_grid
from tests.kinds.feeds import fired, random, run

STEADY = 600.0 * np.arange(1, 401)  # 10 a second


def placed(values, name="hits_total", step=60, **options):
    return on_grid(np.arange(len(values)) * step, values, name=name, **options)


def with_values(at, *values):
    changed = STEADY.copy()
    changed[at : at + len(values)] = values
    return changed


GAUGES = {
    "mem_total": np.full(300, 16e9),
    "swap_total": np.repeat([16e9, 32e9], 150),
    "replica_count": np.repeat([5.0, 6, 5, 4, 5, 7], 50),
    "node_count": np.repeat([0.0, 3, 4, 5, 6, 7], 50),
    "job_count": random().poisson(0.3, 300),
    "revenue_total": 1000 + 2 * np.arange(300) + random().normal(0, 5, 300),
    "bytes_in_flight_total": random().lognormal(8, 1, 300),
    "session_count": 500 + 300 * np.sin(np.arange(3000) * np.pi / 360),
}


@pytest.mark.parametrize("name", GAUGES)
def test_a_name_alone_does_not_make_a_rate(name):
    out, half = placed(GAUGES[name], name), len(GAUGES[name]) // 2
    assert out.values[-half:] == GAUGES[name][-half:].tolist()
    assert out.restarts <= 1


def test_monthly_totals_that_rise_are_not_a_counter():
    months = pd.date_range("2025-01-01", periods=14, freq="MS")
    out = Engine().update("sales_total", months, 1e3 + 40 * np.arange(14))
    assert set(out.kind) == {"gauge"}
    assert out.mean[-1, 0] == pytest.approx(1560, rel=0.05)


@pytest.mark.parametrize("name", ["hits_total", "latency_count", "latency_bucket"])
@pytest.mark.parametrize("idle_at", [0, 5000])
def test_a_counter_that_starts_flat_is_a_rate_within_three_rises(name, idle_at):
    out = placed(idle_at + np.r_[np.zeros(100), STEADY], name)
    assert out.values[-398:] == [10] * 398
    assert out.steps["is_rate"].all() == (idle_at == 0)


def test_a_rare_event_is_counted():
    out = placed(np.cumsum(random().random(2000) < 0.01), "errors_total")
    assert out.steps["is_rate"].all()


TROUBLES = {
    "crash loop": np.r_[STEADY[:100], 600 * np.array([50, 40, 30, 20]), STEADY[20:]],
    "long crash loop": np.r_[STEADY[:100], random().uniform(0, 900, 300), STEADY[1:]],
    "zero and then a dip": with_values(200, 0, STEADY[150]),
    "restarts all along": STEADY % 2400,
    "stray zero": with_values(200, 0),
    "stray zeros": with_values(200, 0, 0, 0, 0),
    "early stray zero": with_values(3, 0),
    "dip": with_values(200, STEADY[190]),
    "long dip": with_values(200, *STEADY[100:110]),
    "many dips": STEADY - 700 * (np.arange(400) % 25 == 24),
    "stray zero after a reset": np.r_[1e9 + STEADY, with_values(200, 0)],
    "set back": np.r_[1e9 + STEADY, 9e8 + STEADY],
}


@pytest.mark.parametrize("info", [None, SeriesInfo(counter=True)])
@pytest.mark.parametrize("trouble", TROUBLES)
def test_a_counter_survives(trouble, info):
    out = placed(TROUBLES[trouble], info=info)
    assert out.steps["is_rate"].all()
    assert 0 <= min(out.values) <= max(out.values) <= 15
    assert np.median(out.values) == 10


@pytest.mark.parametrize("bits", [16, 32])
def test_nothing_is_lost_where_a_counter_wraps(bits):
    assert placed((STEADY + 2**bits - 100_000) % 2**bits).values == [10] * 399


def test_a_burst_is_published_in_full():
    assert max(placed(STEADY + 6e6 * (np.arange(400) > 200)).values) == 100_010


def test_a_change_of_kind_leaves_nothing_in_the_old_unit():
    rules = [{"name": "busy", "above": 100}, {"name": "odd", "kind": "anomaly"}]
    out = run(1e9 + np.r_[np.zeros(30), STEADY], "hits_total", alerts=rules)
    first = out.is_rate.argmax()
    assert set(out.kind[:first]) == {"gauge"}
    assert set(out.kind[first:]) == {"counter"}
    assert out.advance[first] == 0
    assert out.upper[first:].max() < 11
    assert np.nanmax(out.rmse[first:]) < 1
    assert not out.alerts


def test_an_unsettled_series_alerts_on_what_it_crosses():
    high, low = [{"name": "high", "above": 10}], [{"name": "low", "below": 10}]
    assert fired(run([5] * 20 + [12] * 5, "mem_total", alerts=high))[0] <= 22
    assert not fired(run([50, 52, 51, 49, 50], "seat_count", alerts=low))


def test_a_gap_of_days_does_not_unseat_a_counter():
    seconds = np.r_[np.arange(200) * 60, DAY + np.arange(200, 400) * 60]
    assert on_grid(seconds, 10.0 * seconds, name="hits_total").values == [10] * 399


def test_a_stray_second_reading_only_delays_a_counter():
    assert placed(1e6 * (np.arange(400) != 1) + with_values(1, 0)).values[-390:] == [10] * 390


@pytest.mark.parametrize(("name", "is_rate"), [("hits_total", True), ("seat_count", False)])
def test_readings_faster_than_the_step_settle_a_name_too(name, is_rate):
    values = STEADY + 5000 if is_rate else random().normal(600, 5, 400)
    out = on_grid(np.arange(400), values, name=name, step="10s")
    assert set(out.steps["is_rate"][1:]) == {is_rate}
    assert out.values[1:] == pytest.approx([600] * (len(out.values) - 1), abs=15)
