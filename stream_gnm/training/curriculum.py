"""The order of training. Each network learns from engines that run those trained before it."""

import logging
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from rich.progress import Progress

from stream_gnm.cells import DEFAULT
from stream_gnm.core.types import Array, Readings
from stream_gnm.core.weights import read_weights, write_weights
from stream_gnm.engine.settings import EngineSettings
from stream_gnm.training import gate_examples, recurrent_examples
from stream_gnm.training.fitting import Network, fit, seed_torch
from stream_gnm.training.gate_examples import Recorder, Stranger
from stream_gnm.training.gate_networks import GateNetwork, QuantileNetwork
from stream_gnm.training.pieces import pieces
from stream_gnm.training.recurrent_networks import RecurrentNetwork
from stream_gnm.training.synthetic import synthetic_series

log = logging.getLogger(__name__)

STEPS_FROM_NOTHING, STEPS_TO_TUNE = 8000, 400
MOST_SERIES = 8000  # whose examples take about 5 GB
TUNING_RATE = 0.1  # of each network's own
# Real series are few, so a network that saw more of them would learn them by heart.
REAL_SHARE, REAL_SHARE_IN_TUNING = 0.2, 0.6
# Of every so many ensembles that the gate sees, a few have so many default cells and strangers.
ENSEMBLES = 44
UNUSUAL_ENSEMBLES = [(0, 2), (0, 3), (1, 0), (1, 1), (2, 0), (3, 0), (3, 1), (5, 0), (7, 1)]
UNUSUAL_ENSEMBLES += [(len(DEFAULT), 1)] * 2


class Curriculum:
    """With `settings`, the shipped weights are tuned to the sources. Without, all start afresh."""

    def __init__(
        self,
        sources: Sequence[Sequence[Readings]],
        settings: EngineSettings | None,
        steps: int | None,
        seed: int,
        progress: Progress,
    ) -> None:
        self._sources, self._seed, self._progress = sources, seed, progress
        self._is_tuning, self._settings = settings is not None, settings or EngineSettings()
        self._steps = steps or (STEPS_TO_TUNE if self._is_tuning else STEPS_FROM_NOTHING)
        seed_torch(seed)
        self._recurrent = [RecurrentNetwork("lstm"), RecurrentNetwork("rnn")]
        self._gate, self._quantiles = GateNetwork(DEFAULT), QuantileNetwork()
        self.arrays: dict[str, Array] = {}
        for network in *self._recurrent, self._gate, self._quantiles:
            if self._is_tuning:
                network.start_from(read_weights(None))
            self.arrays |= network.matrices()

    def train_recurrent_cells(self) -> None:
        examples = recurrent_examples.make_examples(self._series(0), self._settings)
        for network in self._recurrent:
            self._fit(network, examples)

    def train_gate(self) -> None:
        self._fit(self._gate, self._gate_examples(1))

    def train_intervals(self) -> None:
        self._fit(self._quantiles, self._gate_examples(2))

    def _fit(self, network: Network, examples: Any) -> None:
        rate = network.rate * (TUNING_RATE if self._is_tuning else 1)
        fitting = fit(network, examples, self._steps, rate)
        losses = list(
            self._progress.track(fitting, self._steps, description=f"Training {network.name}")
        )
        log.info(
            "%s: mean loss %.3f at the end", network.name, np.mean(losses[-len(losses) // 10 :])
        )
        self.arrays |= network.matrices()

    def _series(self, draw: int) -> Iterable[Readings]:
        """Each draw gives other series."""
        count, seed = min(self._steps, MOST_SERIES), (self._seed, draw)
        share = REAL_SHARE_IN_TUNING if self._is_tuning else REAL_SHARE
        real = int(np.ceil(count * share)) if self._sources else 0
        series = chain(
            synthetic_series(count - real, seed),
            pieces(self._sources, real, seed, coarsen=not self._is_tuning),
        )
        return self._progress.track(series, count, description="Running series")

    def _gate_examples(self, draw: int) -> gate_examples.Examples:
        rng = np.random.default_rng([self._seed, draw])
        with TemporaryDirectory() as folder:
            write_weights(path := Path(folder, "weights.npz"), self.arrays)
            so_far = {"weights": str(path), "recurrent_weights": None}
            recorders = [
                Recorder(self._settings.model_copy(update=so_far | {"cells": cells}), DEFAULT)
                for cells in _ensembles(rng, path)
            ]
        drawn = (
            recorders[rng.integers(len(recorders))].examples(s, rng) for s in self._series(draw)
        )
        return gate_examples.join(list(chain.from_iterable(drawn)))


def _ensembles(rng: np.random.Generator, weights: Path) -> list[tuple[Any, ...]]:
    unusual = [
        (
            *rng.choice(DEFAULT, size, replace=False).tolist(),
            *(Stranger(n, weights) for n in range(strangers)),
        )
        for size, strangers in UNUSUAL_ENSEMBLES
    ]
    return [*unusual, *[DEFAULT] * (ENSEMBLES - len(unusual))]
