"""Accuracy and cost of configs/paper.toml beside the default, on the ends of a file's series.

python -m benchmarks.paper_config FILE... [--series N] [--steps N]
"""

import time
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import typer

from stream_gnm import backtest
from stream_gnm.files.dataset import open_dataset
from stream_gnm.files.settings import FileSettings

PAPER = tomllib.loads((Path(__file__).parents[1] / "configs/paper.toml").read_text())


def tails(path: Path, series: int, steps: int) -> pd.DataFrame:
    frames = []
    with open_dataset(path, FileSettings()) as dataset:
        for end, count in list(zip(np.cumsum(dataset.counts), dataset.counts, strict=True))[
            :series
        ]:
            for part in dataset.by_series(end - min(count, steps), end):
                times = part.micros.view("datetime64[us]")
                frames.append(pd.DataFrame({"series": part.series, "ds": times, "y": part.values}))
    return pd.concat(frames)


def main(files: list[Path], series: int = 1, steps: int = 1000) -> None:
    """RMSE over the seasonal naive's, in each series' second half: geometric mean over series."""
    frame = pd.concat([tails(path, series, steps) for path in files])
    for name, settings in ("default", {}), ("paper.toml", PAPER):
        backtest(frame.head(40), **settings)  # imports and compiles
        start = time.process_time()
        errors = backtest(frame, warmup=steps // 2, **settings)
        micros = (time.process_time() - start) / len(frame) * 1e6
        rmse = (errors["rmse"] ** 2).groupby(
            [errors["series"], errors["cell"]]
        ).mean().unstack() ** 0.5
        ratios = np.exp(np.log(rmse.div(rmse["seasonal_naive"], axis=0)).mean())
        print(f"{name}: {micros:,.0f} µs a reading; RMSE {ratios.round(3).to_dict()}")


if __name__ == "__main__":
    typer.run(main)
