"""A backtest as one HTML file: the dashboard's own page, with its documents saved inside."""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from stream_gnm.core.errors import UserError
from stream_gnm.core.types import Forecasts
from stream_gnm.formats import Encoder, encode_alert
from stream_gnm.formats.encoder import FutureTimes
from stream_gnm.formats.settings import FormatSettings
from stream_gnm.web import documents
from stream_gnm.web.series import FULL_DEPTH
from stream_gnm.web.settings import STATIC, WebSettings
from stream_gnm.web.store import Store

MOST_SERIES = 100
MOST_ROWS = 25_000  # of history, in all; some 6 MB


class Report:
    """Collects forecasts as a backtest makes them, and keeps what the charts show."""

    def __init__(self, title: str, future_times: FutureTimes) -> None:
        self._title = title
        self._store = Store(WebSettings())
        self._encoder = Encoder(FormatSettings.model_validate({}), future_times)

    def add(self, forecasts: Forecasts) -> None:
        """Take a batch, in which each series is in time order."""
        still_to_come = Counter(forecasts.series.tolist())
        shown = np.zeros(len(forecasts), bool)
        for row, name in enumerate(forecasts.series.tolist()):
            shown[row] = still_to_come[name] <= FULL_DEPTH
            still_to_come[name] -= 1
        self._store.take_forecasts(self._encoder.encode(forecasts, shown))
        self._store.take_alerts(map(encode_alert, forecasts.alerts))

    def write(self, path: Path, errors: pd.DataFrame) -> None:
        """Write the page, with the backtest's `errors` by series, cell and horizon."""
        # "<" is escaped so that no name can close the script element.
        saved = documents.dump(self._documents(errors)).decode().replace("<", r"\u003c")
        data = f'<script id="saved" type="application/json">{saved}</script>\n</head>'
        try:
            Path(path).write_text(_page().replace("</head>", data), encoding="utf-8")
        except OSError as error:
            raise UserError(f"cannot write {path}: {error.strerror}") from None

    def _documents(self, errors: pd.DataFrame) -> documents.Document:
        store = self._store
        errors = _at_shown_horizons(errors)
        relative = _relative_to_last_value(errors)
        first = relative[(relative["cell"] == "ensemble") & (relative["horizon"] == 1)]
        ratios = dict(zip(first["series"], first["rmse"].fillna(0), strict=True))
        for series in store.all():
            series.error_ratio = ratios.get(series.name) or None

        rows = documents.series_list(store, "", MOST_SERIES)["series"]
        pages = []
        for series in filter(None, (store.get(row["series"]) for row in rows)):
            series.trim(MOST_ROWS // len(rows))
            table = _table(errors[errors["series"] == series.name])
            pages.append(documents.series_document(store, series) | {"errors": table})
        alerts = documents.alert_list(store, "", 1000)["alerts"]
        status = {"title": self._title, "series": len(store), "firing": store.alerts.firing_count}
        return {
            "status": status | {"errors": _table(relative) if len(store) > 1 else None},
            "list": rows,
            "alerts": alerts,
            "series": pages,
        }


def _at_shown_horizons(errors: pd.DataFrame) -> pd.DataFrame:
    """1, 2, 4, ... steps ahead, and the last."""
    horizon = errors["horizon"].to_numpy(np.int64)
    return errors[(horizon & (horizon - 1) == 0) | (horizon == horizon.max(initial=0))]


def _relative_to_last_value(errors: pd.DataFrame) -> pd.DataFrame:
    naive = errors["rmse"].where((errors["cell"] == "last_value") & (errors["rmse"] > 0))
    naive = naive.groupby([errors["series"], errors["horizon"]]).transform("max")
    return errors.assign(rmse=errors["rmse"] / naive)


def _table(errors: pd.DataFrame) -> documents.Document:
    """RMSE by cell and horizon, and the intervals' coverage. Of several series, the median."""
    columns = ["rmse", *errors.filter(regex="^coverage_")]
    table = errors.groupby(["cell", "horizon"], observed=True)[columns].median()
    horizons = sorted(errors["horizon"].unique().tolist())

    def across(column: str, cell: str) -> list[float]:
        return [float(table[column].get((cell, horizon), np.nan)) for horizon in horizons]

    return {
        "horizons": horizons,
        "rmse": {cell: across("rmse", cell) for cell in errors["cell"].unique()},
        "coverage": {c.removeprefix("coverage_"): across(c, "ensemble") for c in columns[1:]},
    }


def _page() -> str:
    """The dashboard with its styles and scripts inside, reading saved documents."""

    def text(name: str) -> str:
        return (STATIC / name).read_text(encoding="utf-8")

    page = text("index.html").replace("static/live.js", "static/saved.js")
    page = page.replace("<head>", f"<head>\n<!-- Charts by uPlot.\n{text('uplot/LICENSE')}\n-->")
    page = re.sub(r'<link [^>]*"static/(.+?)">', lambda m: f"<style>{text(m[1])}</style>", page)
    return re.sub(r'<script src="static/(.+?)">', lambda m: f"<script>{text(m[1])}", page)
