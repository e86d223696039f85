"""The experiments of the two papers: `python -m benchmarks.papers gnm` and `... game`."""

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
import pandas as pd
import typer
from rich import box
from rich.console import Console
from rich.table import Table

from benchmarks.accuracy import following
from benchmarks.engine import PAPER_CELLS
from benchmarks.harness import HORIZON, START
from stream_gnm import Engine
from stream_gnm.core.types import Forecasts

app = typer.Typer(add_completion=False)
Seeds = Annotated[int, typer.Option(min=1, help="Series drawn of each kind.")]

# Equation 9, for which the paper gives no parameters.
DAYS, SLOPE, AMPLITUDE, DEVIATION = 1095, 0.02, 10.0, 1.0
PERIODS = (7, 30, 365)

STEPS, LEARNING = 3000, 2000
NOISE = 0.1  # of a signal's standard deviation
HORIZONS = [1, 2, 5, 10, HORIZON]


def print_table(frame: pd.DataFrame, decimals: int = 2) -> None:
    """Print as Markdown, with the index as the first columns and blanks for NaN."""
    frame = frame.reset_index()
    table = Table(*map(str, frame.columns), box=box.MARKDOWN)
    for row in frame.itertuples(index=False):
        texts = (f"{each:.{decimals}f}" if isinstance(each, float) else str(each) for each in row)
        table.add_row(*("" if text == "nan" else text for text in texts))
    Console(width=200, markup=False).print(table)


def stream(values: np.ndarray, step: np.timedelta64, **settings: Any) -> Forecasts:
    engine = Engine(horizon=HORIZON, step=step.item(), keep_cells=True, **settings)
    return engine.update("series", START + np.arange(len(values)) * step, values)


def rms(errors: np.ndarray, axis: int | tuple[int, ...]) -> np.ndarray:
    return np.sqrt(np.mean(np.square(errors), axis))


def equation_9(period: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """A history and the days after it: as observed, and without the noise."""
    random, days = np.random.default_rng([period, seed]), np.arange(DAYS + HORIZON)
    clean = SLOPE * days + AMPLITUDE * np.sin(2 * np.pi * (days / period + random.random()))
    return clean + random.normal(0, DEVIATION, len(days)), clean


def last_errors(period: int, seed: int) -> dict[str, np.ndarray]:
    """Each model's misses over the days after the history."""
    values, clean = equation_9(period, seed)
    history, day = values[:DAYS], np.timedelta64(1, "D")
    published = stream(history, day, cells=PAPER_CELLS, gate="paper")
    paths = dict(zip(PAPER_CELLS, published.cell_mean[-1], strict=True)) | {
        "five, paper gate": published.mean[-1],
        "five, adaptive gate": stream(history, day, cells=PAPER_CELLS).mean[-1],
        "default ensemble": stream(history, day).mean[-1],
        "noise alone": clean[DAYS:],
    }
    return {name: path - values[DAYS:] for name, path in paths.items()}


@app.command()
def gnm(seeds: Seeds = 100) -> None:
    """RMSE on equation 9's daily series, forecast 20 days ahead by each cell and gate."""
    runs = [[last_errors(period, seed) for seed in range(seeds)] for period in PERIODS]
    models = pd.Index(runs[0][0], name="Model")
    errors = np.array([[list(run.values()) for run in each] for each in runs])  # by period first
    by_period, by_day = rms(errors, (1, 3)), rms(errors, (0, 1)).T
    table = pd.DataFrame(
        {f"Period {period}": column for period, column in zip(PERIODS, by_period, strict=True)}
        | {f"Day {day}": by_day[day - 1] for day in HORIZONS}
        | {"All": rms(errors, (0, 1, 3))},
        models,
    )
    print_table(table)
    contest = errors[:, :, : len(PAPER_CELLS) + 1]  # Table I's six columns, the gate last
    days_won = np.mean(np.abs(contest).argmin(axis=2) == len(PAPER_CELLS))
    series_won = np.mean(rms(contest, 3).argmin(axis=2) == len(PAPER_CELLS))
    print(f"The paper gate beats all five cells on {days_won:.0%} of days", end=" ")
    print(f"and over all {HORIZON} days on {series_won:.0%} of series.")


def turns(random: np.random.Generator, period: float) -> np.ndarray:
    return 2 * np.pi * (np.arange(STEPS) / period + random.random())


def sine(random: np.random.Generator) -> np.ndarray:
    return np.sin(turns(random, 24))


def two_tides(random: np.random.Generator) -> np.ndarray:
    return np.sin(turns(random, 12.42)) + 0.5 * np.sin(turns(random, 25.82))


def daylight(random: np.random.Generator) -> np.ndarray:
    """Flat nights and days of varying height, like the water that a tree draws."""
    angle = turns(random, 48)
    day = (angle // (2 * np.pi)).astype(int)
    return np.maximum(np.sin(angle), 0) * random.uniform(0.5, 1, day[-1] + 1)[day]


def random_walk(random: np.random.Generator) -> np.ndarray:
    return np.cumsum(random.normal(size=STEPS))


def autoregression(random: np.random.Generator) -> np.ndarray:
    """A smooth wander about a fixed mean: AR(2) with roots 0.9 and 0.6."""
    values = random.normal(size=STEPS)
    for t in range(2, STEPS):
        values[t] += 1.5 * values[t - 1] - 0.54 * values[t - 2]
    return values


def mackey_glass(random: np.random.Generator) -> np.ndarray:
    """The chaotic delay equation with a delay of 17, read every 3 units of time."""
    dt, delay, stride = 0.25, 68, 12
    x = [random.uniform(0.5, 1.3)] * (delay + 1)
    for _ in range((STEPS + 200) * stride):
        delayed = x[-1 - delay]
        x.append(x[-1] + dt * (0.2 * delayed / (1 + delayed**10) - 0.1 * x[-1]))
    return np.array(x[::stride][-STEPS:])


def henon(random: np.random.Generator) -> np.ndarray:
    """The chaotic map, whose next value is a polynomial in the last two."""
    x = random.uniform(0, 0.1, 2).tolist()
    for _ in range(STEPS + 200):
        x.append(1 - 1.4 * x[-1] ** 2 + 0.3 * x[-2])
    return np.array(x[-STEPS:])


Signal = Callable[[np.random.Generator], np.ndarray]
SIGNALS: dict[str, Signal] = {
    "sine": sine,
    "two tides": two_tides,
    "daylight": daylight,
    "random walk": random_walk,
    "AR(2)": autoregression,
    "Mackey-Glass": mackey_glass,
    "Hénon": henon,
}


def errors_by_horizon(signal: Signal, seed: int) -> np.ndarray:
    """(model, horizon) RMSE of `game`, `analogues` and the last value."""
    random = np.random.default_rng(seed)
    clean = signal(random)
    values = (clean - clean.mean()) / clean.std() + random.normal(0, NOISE, STEPS)
    cells = stream(values, np.timedelta64(1, "s"), cells=["game", "analogues"]).cell_mean
    paths = np.hstack([cells, np.tile(values[:, None, None], HORIZON)])
    return rms((paths[:-HORIZON] - following(values, HORIZON)[:, None])[LEARNING:], 0)


@app.command()
def game(seeds: Seeds = 20) -> None:
    """RMSE by horizon of `game` and `analogues`, on periodic and aperiodic signals."""
    rows = []
    for name, signal in SIGNALS.items():
        errors = rms(np.array([errors_by_horizon(signal, seed) for seed in range(seeds)]), 0)
        overall = rms(errors, 1)
        for model, path, mean in zip(
            ("game", "analogues", "last value"), errors, overall, strict=True
        ):
            rows.append(
                {"Signal": name, "Model": model}
                | {f"h = {h}": path[h - 1] for h in HORIZONS}
                | {f"1 to {HORIZON}": mean, "Over analogues": mean / overall[1]}
            )
    print_table(pd.DataFrame(rows).set_index(["Signal", "Model"]))


if __name__ == "__main__":
    app()
