"""The result of a backtest, as a frame, as CSV and as a summary for the terminal."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from operator import add
from typing import TYPE_CHECKING, TextIO

import numpy as np

from stream_gnm.backtesting.scoring import LAST_VALUE
from stream_gnm.core.setup import scored_horizons
from stream_gnm.files.spreadsheet import text_field

if TYPE_CHECKING:
    import pandas as pd
    from rich.table import Table


@dataclass(frozen=True)
class Errors:
    """Figures by series, model and horizon. The first model is the ensemble."""

    series: Sequence[str]
    models: Sequence[str]
    levels: Sequence[float]
    count: np.ndarray  # (series, models, horizon)
    rmse: np.ndarray
    mae: np.ndarray
    coverage: np.ndarray  # (series, levels, horizon), of the ensemble's intervals

    def _coverage_names(self) -> list[str]:
        return [f"coverage_{level:g}" for level in self.levels]

    def to_frame(self) -> "pd.DataFrame":
        """A row for each series, cell and horizon."""
        import pandas as pd

        columns = {"count": self.count, "rmse": self.rmse, "mae": self.mae}
        for index, name in enumerate(self._coverage_names()):
            columns[name] = np.full(self.count.shape, np.nan)
            columns[name][:, 0] = self.coverage[:, index]
        horizons = range(1, self.count.shape[2] + 1)
        rows = pd.MultiIndex.from_product(
            [self.series, self.models, horizons], names=["series", "cell", "horizon"]
        )
        return pd.DataFrame(
            {key: cube.ravel() for key, cube in columns.items()}, rows
        ).reset_index()

    def write_csv(self, out: TextIO) -> None:
        """The rows of `to_frame`."""
        print("series,cell,horizon,count,rmse,mae", *self._coverage_names(), sep=",", file=out)
        horizon, levels = self.count.shape[2], len(self.levels)
        keys = [f"{m},{h + 1}" for m, h in product(map(text_field, self.models), range(horizon))]
        # One format for all of a series' figures is several times as fast as one for each row.
        row = ",%d,%.7g,%.7g"
        ensemble_rows = f"{row}{',%.4g' * levels}\n" * horizon
        layout = ensemble_rows + f"{row}{',' * levels}\n" * (len(keys) - horizon)
        for s, name in enumerate(map(text_field, self.series)):
            errors = np.stack([self.count[s], self.rmse[s], self.mae[s]], axis=-1)
            figures = np.append(np.hstack([errors[0], self.coverage[s].T]), errors[1:])
            rows = (layout % tuple(figures.tolist())).replace("nan", "").splitlines(keepends=True)
            out.write(f"{name},".join(["", *map(add, keys, rows)]))

    def summary(self) -> "Table":
        """RMSE at a few horizons. Several series share no unit, so theirs are ratios."""
        from rich import box
        from rich.table import Column, Table
        from rich.text import Text

        *shorter, longest = scored_horizons(self.count.shape[2])
        horizons = [*shorter[:: 1 + len(shorter) // 7], longest]  # as many as fit a terminal
        shown = np.array(horizons) - 1
        rmse, title = self.rmse[..., shown], "RMSE by steps ahead"
        if len(self.series) > 1:
            naive = rmse[:, [list(self.models).index(LAST_VALUE)]]
            rmse = rmse / np.where(naive > 0, naive, np.nan)
            title += f", over the last value's: median of {len(self.series):,} series"
        with warnings.catch_warnings(action="ignore"):  # of figures that no series has
            medians = np.nanmedian(rmse, axis=0)
            coverage = np.nanmean(self.coverage[..., shown], axis=0)
        columns = (Column(str(horizon), justify="right") for horizon in horizons)
        table = Table("cell", *columns, title=title, box=box.SIMPLE_HEAD, title_justify="left")
        for names, rows in (self.models, medians), (self._coverage_names(), coverage):
            for name, row in zip(names, rows, strict=True):
                table.add_row(Text(name), *(f"{x:#.3g}".replace("nan", "-") for x in row))
            table.add_section()
        return table
