import csv
import io
from datetime import datetime

import numpy as np
import pandas as pd
import pytest

from stream_gnm import Engine
from stream_gnm.backtesting import runner
from stream_gnm.backtesting.backtest import BacktestSettings
from stream_gnm.backtesting.forecast import last_forecasts, write_csv
from stream_gnm.core.errors import UserError
from stream_gnm.files.dataset import open_dataset
from tests.files.samples import hours, table
from tests.support import run_cli


def forecast(source, **given):
    settings, out = BacktestSettings(**given), io.StringIO()
    with open_dataset(source, settings) as dataset:
        write_csv(last_forecasts(dataset, settings), settings, out)
    return list(csv.DictReader(io.StringIO(out.getvalue(), newline="")))


def test_it_is_the_last_forecast_of_one_engine_fed_in_time_order(monkeypatch):
    monkeypatch.setattr(runner, "_GROUP_READINGS", 250)
    monkeypatch.setattr(runner, "_WORTH_FORKING", 0)
    monkeypatch.setattr(runner, "_BATCH_FIGURES", 130)
    values = np.random.default_rng(0).normal(size=(100, 7)).cumsum(axis=0)
    frame = pd.DataFrame(values, pd.DatetimeIndex(hours(100)), list("abcdefg"))
    live = Engine(horizon=3, levels=[80, 99.5]).update_frame(frame).tail(21)
    rows = forecast(frame, horizon=3, levels=[80, 99.5])
    assert [row["series"] for row in rows] == live["series"].tolist()
    for column in ("mean", "median", "lower_80", "upper_80", "lower_99.5", "upper_99.5"):
        assert [float(row[column]) for row in rows] == live[column].tolist()
    assert [row["kind"] for row in rows] == live["kind"].tolist()


@pytest.mark.parametrize("frequency", ["250ms", "D", "B", "W-SUN", "MS", "ME", "QS", "YS"])
def test_forecasts_fall_on_the_right_dates(frequency):
    dates = pd.date_range("1990-01-01", periods=48, freq=frequency, tz="UTC")
    rows = forecast(pd.Series(np.arange(40.0), dates[:40]), horizon=8)
    assert [pd.Timestamp(row["timestamp"]) for row in rows] == dates[40:].tolist()


def test_local_days_keep_their_dates():
    days = pd.Series(1.0, pd.date_range("2024-03-01", "2024-03-30"))
    rows = forecast(days, horizon=2, timezone="Europe/Berlin")
    stamps = [row["timestamp"] for row in rows]
    assert stamps == ["2024-03-31T00:00:00+01:00", "2024-04-01T00:00:00+02:00"]


def test_one_reading_needs_a_step():
    lone = pd.Series([5.0], [datetime(2024, 1, 1)])
    with pytest.raises(UserError, match="--step"):
        forecast(lone)
    assert forecast(lone, step="1h")[0]["timestamp"] == "2024-01-01T01:00:00Z"


def test_names_stay_text_in_a_spreadsheet():
    formulas = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", " =1", '=HYPERLINK("a","b")']
    awkward = ["a,=1", "a;=1", "a\n=1", 'a"b', "banana"]
    frame = pd.DataFrame(1.0, pd.DatetimeIndex(hours(5)), formulas + awkward)
    names = {row["series"] for row in forecast(frame, horizon=1)}
    assert names == {*awkward, *(f"'{name}" for name in formulas)}


def test_the_command_reads_a_pipe_and_imports_only_what_it_uses():
    text = table(["Zeit", "Größe"], [[f"{time:%d.%m.%Y %H:%M}", "2,5"] for time in hours(9)], ";")
    done = run_cli(
        "forecast", "-", "--horizon", "1", stdin=text, env={"PYTHONPROFILEIMPORTTIME": "1"}
    )
    header, row = done.stdout.splitlines()
    assert header == "series,timestamp,mean,lower_90,upper_90,median,kind"
    assert row.startswith("Größe,2024-03-10T09:00:00Z,2.5,")
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "duckdb" in imported
    assert not imported & {"pandas", "pyarrow", "torch", "river", "statsmodels", "kafka"}
