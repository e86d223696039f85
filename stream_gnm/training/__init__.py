"""Training the shared weights of the recurrent cells."""

import logging
import os
from importlib.util import find_spec
from pathlib import Path

from rich.console import Console
from rich.progress import Progress

from stream_gnm.cells.recurrent import SHIPPED_WEIGHTS
from stream_gnm.core.errors import UserError
from stream_gnm.engine.settings import EngineSettings
from stream_gnm.files.dataset import Dataset
from stream_gnm.training.examples import LENGTH, Example, make_examples
from stream_gnm.training.synthetic import synthetic_series

log = logging.getLogger(__name__)

STEPS_FROM_NOTHING, STEPS_TO_TUNE = 8000, 400
RATES = {"lstm": 0.01, "rnn": 0.004}
TUNING_RATE = 0.1  # of those rates
MOST_EXAMPLES = 20_000  # about 1.7 GB


def train_weights(
    dataset: Dataset | None, settings: EngineSettings, output: Path, steps: int | None, seed: int
) -> None:
    """Tune the shipped weights to a dataset, or with none, train them from synthetic series."""
    if not find_spec("torch"):
        raise UserError("training needs torch; install this package with its `train` extra")
    if output.is_dir() or not os.access(output.parent, os.W_OK):
        raise UserError(f"cannot write {output}; choose another file with --output")
    from stream_gnm.training import networks

    steps = steps or (STEPS_TO_TUNE if dataset else STEPS_FROM_NOTHING)
    with Progress(console=Console(stderr=True), transient=True) as progress:
        examples = _examples(dataset, settings, steps, seed, progress)
        trained = []
        for name, rate in RATES.items():
            network = networks.new_network(name, seed, SHIPPED_WEIGHTS if dataset else None)
            fitting = networks.fit(network, examples, steps, rate * (TUNING_RATE if dataset else 1))
            losses = list(progress.track(fitting, steps, description=f"Training {name}"))
            log.info("%s: mean loss %.3f at the end", name, sum(losses[-100:]) / len(losses[-100:]))
            trained.append(network)
    networks.save(trained, output)
    log.info('wrote the weights; use them with recurrent_weights = "%s"', output)


def _examples(
    dataset: Dataset | None, settings: EngineSettings, steps: int, seed: int, progress: Progress
) -> list[Example]:
    if dataset is None:
        count = min(steps, MOST_EXAMPLES // 2)
        series = progress.track(synthetic_series(count, seed), count, description="Making series")
        return list(make_examples(series, None, most_each=2))
    batches = progress.track(dataset.by_series(), description="Reading")
    stride = len(dataset) // (LENGTH * MOST_EXAMPLES) + 1
    examples = list(make_examples(batches, settings, stride=stride))
    if not examples:
        raise UserError(f"training needs a series that varies and has at least {LENGTH} steps")
    return examples
