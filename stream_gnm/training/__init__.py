"""Training the networks that all series share: the recurrent cells, the gate and the intervals."""

import logging
import os
from importlib.util import find_spec
from pathlib import Path

from rich.console import Console
from rich.progress import Progress

from stream_gnm.core.errors import UserError
from stream_gnm.core.weights import write_weights
from stream_gnm.engine.settings import EngineSettings
from stream_gnm.files.dataset import Dataset
from stream_gnm.training.pieces import whole_series

log = logging.getLogger(__name__)


def train_weights(
    dataset: Dataset | None,
    settings: EngineSettings,
    output: Path,
    steps: int | None,
    seed: int,
    corpus: tuple[Dataset, ...] = (),
) -> None:
    """Tune the shipped weights to a dataset. With none, train on synthetic series and a corpus."""
    if not find_spec("torch"):
        raise UserError("training needs torch; install this package with its `train` extra")
    if output.is_dir() or not os.access(output.parent, os.W_OK):
        raise UserError(f"cannot write {output}; choose another file with --output")
    from stream_gnm.training.curriculum import Curriculum

    sources = [whole_series(each) for each in ([dataset] if dataset else corpus)]
    with Progress(console=Console(stderr=True), transient=True) as progress:
        curriculum = Curriculum(sources, settings if dataset else None, steps, seed, progress)
        curriculum.train_recurrent_cells()
        curriculum.train_gate()
        curriculum.train_intervals()
    write_weights(output, curriculum.arrays)
    log.info('wrote the weights; use them with weights = "%s"', output)
