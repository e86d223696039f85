import io
import json

import numpy as np
import pandas as pd
import pytest

from stream_gnm import Engine, backtest
from stream_gnm.backtesting import runner
from stream_gnm.core.errors import UserError
from stream_gnm.engine.settings import EngineSettings
from tests.support import run_cli

CELLS = ["arima", "holt_winters"]


def daily_cycles(steps=300, names="abc"):
    random = np.random.default_rng(3)
    cycle = 50 + 10 * np.sin(2 * np.pi * np.arange(steps) / 24)
    values = cycle[:, None] + random.normal(size=(steps, len(names)))
    return pd.DataFrame(values, pd.date_range("2024-01-01", periods=steps, freq="h"), list(names))


@pytest.mark.parametrize("warmup", [0, 50])
def test_errors_equal_those_worked_out_from_a_live_engine(monkeypatch, warmup):
    monkeypatch.setattr(runner, "_BATCH_FIGURES", 30 * 37)
    frame = daily_cycles()
    frame.iloc[100:140, 0] = frame.iloc[30::17, 1] = np.nan
    settings = {"horizon": 30, "cells": CELLS, "levels": [50, 90], "seasons": [24], "step": "1h"}
    errors = backtest(frame, warmup=warmup, **settings).set_index(["series", "cell", "horizon"])
    assert len(errors) == 3 * 5 * 30

    for name, column in frame.items():
        out = Engine(keep_cells=True, **settings).update(name, column.index, column)
        origins, filled = np.flatnonzero(column.notna()), column.ffill().to_numpy()
        for h in (1, 7, 24, 25, 30):
            actual = column.shift(-h).to_numpy()[origins]
            scored = np.isfinite(actual) & (origins >= warmup)
            a_season_back = np.where(origins >= 23, origins - 23 + (h - 1) % 24, origins)
            forecasts = {
                "ensemble": out.mean[:, h - 1],
                "holt_winters": out.cell_mean[:, 1, h - 1],
                "last_value": filled[origins],
                "seasonal_naive": filled[a_season_back],
            }
            for cell, forecast in forecasts.items():
                miss, row = pd.Series(forecast - actual)[scored].dropna(), errors.loc[name, cell, h]
                assert row["count"] == len(miss)
                assert row["rmse"] == pytest.approx(np.sqrt((miss**2).mean()))
                if cell == "ensemble":
                    miss = pd.Series(out.median[:, h - 1] - actual)[miss.index]
                assert row["mae"] == pytest.approx(miss.abs().mean())
            lower, upper = out.lower[:, 1, h - 1], out.upper[:, 1, h - 1]
            inside = ((lower <= actual) & (actual <= upper))[scored & np.isfinite(lower)]
            assert errors.loc[name, "ensemble", h]["coverage_90"] == pytest.approx(inside.mean())


def test_the_ensembles_mae_is_that_of_its_median(monkeypatch):
    ingest = Engine.ingest

    def skewed(*arguments):
        out = ingest(*arguments)
        out.median = out.mean - 3
        return out

    monkeypatch.setattr(Engine, "ingest", skewed)
    errors = backtest(daily_cycles(50, "a") * 0 + 7, horizon=2, cells=["level"]).set_index("cell")
    assert errors.loc["ensemble", ["rmse", "mae"]].to_numpy().tolist() == [[0, 3]] * 2
    assert errors.loc["level", "mae"].tolist() == [0, 0]


def test_horizons_count_weekdays():
    prices = pd.Series(np.arange(120.0), pd.bdate_range("2024-01-01", periods=120))
    errors = backtest(prices, horizon=5, warmup=40, cells=CELLS, seasons=[]).set_index("cell")
    assert errors.loc["last_value", "rmse"].tolist() == [1, 2, 3, 4, 5]
    assert errors.loc["seasonal_naive", "rmse"].tolist() == [5] * 5


def test_alerts_are_those_of_one_engine(monkeypatch):
    monkeypatch.setattr(runner, "_GROUP_SERIES", 1)
    monkeypatch.setattr(runner, "_WORTH_FORKING", 0)
    frame = daily_cycles()
    frame.iloc[200, 0], frame.iloc[250:, 1], frame.iloc[80:100, 2] = 500, np.nan, np.nan
    rules = [{"name": "odd", "kind": "anomaly"}, {"name": "quiet", "kind": "silent", "for": "5h"}]
    found = []
    backtest(frame, cells=CELLS, alerts=rules, on_alert=found.append)

    live = Engine.from_settings(EngineSettings(cells=CELLS, alerts=rules), data_clock=True)
    out = live.update(list(frame) * len(frame), frame.index.repeat(3), frame.to_numpy().ravel())

    def facts(alerts):
        return [(one.timestamp, one.series, one.rule, one.state, one.summary) for one in alerts]

    assert facts(found) == sorted(facts([*out.alerts, *live.flush().alerts]))
    assert {(one.series, one.rule) for one in found} >= {
        ("a", "odd"),
        ("b", "quiet"),
        ("c", "quiet"),
    }


def test_refusals():
    with pytest.raises(UserError, match="did you mean 'horizon'"):
        backtest(daily_cycles(), horizn=3)
    with pytest.raises(UserError, match="nothing to score"):
        backtest(daily_cycles(1))


def test_the_command_writes_errors_alerts_and_a_report(tmp_path):
    frame = daily_cycles(names=["=a", "banana"])
    frame.iloc[200, 1] = 500
    data, config, page = tmp_path / "d.csv", tmp_path / "c.toml", tmp_path / "r.html"
    frame.to_csv(data)
    config.write_text('horizon = 4\n[[alerts]]\nname = "odd"\nkind = "anomaly"\n')
    done = run_cli("backtest", str(data), "--config", str(config), "--report", str(page))
    assert done.returncode == 0, done.stderr
    expected = backtest(frame, horizon=4).replace("=a", "'=a")
    written = pd.read_csv(io.StringIO(done.stdout))
    pd.testing.assert_frame_equal(written, expected, check_dtype=False, rtol=1e-3)
    alerts = [json.loads(line) for line in done.stderr.splitlines() if line.startswith("{")]
    assert [alert["state"] for alert in alerts] == ["firing", "resolved"]
    assert "seasonal_naive" in done.stderr
    assert "banana" in page.read_text()
