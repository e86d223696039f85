"""One of torch's recurrent layers as a cell, trained afresh on the series itself at each refit."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from stream_gnm.cells.adapters.regressor import LagCell
from stream_gnm.cells.contract import Array
from stream_gnm.cells.fingerprint import in_order


class TorchCell(LagCell):
    """`layer(1, **params)` reads the lags, oldest first; a linear layer gives the next value."""

    def __init__(
        self,
        layer: type[torch.nn.RNNBase],
        params: dict[str, Any] | None = None,
        epochs: int = 60,
        learning_rate: float = 0.02,
        **options: Any,
    ) -> None:
        options.setdefault("name", f"torch_{layer.__name__.lower()}")
        super().__init__(layer, **options)
        self.params = in_order({"hidden_size": 16} | (params or {}))
        self.epochs, self.learning_rate = epochs, learning_rate

    def _train(self, features: Array, targets: Array) -> torch.nn.ModuleList:
        with _one_thread(), torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            layer = self.regressor(1, batch_first=True, **self.params)
            net = torch.nn.ModuleList([layer, torch.nn.Linear(layer.hidden_size, 1)])
            optimiser = torch.optim.Adam(net.parameters(), self.learning_rate)
            for _ in range(self.epochs):
                optimiser.zero_grad()
                (_run(net, features) - torch.tensor(targets).float()).square().mean().backward()
                optimiser.step()
        return net.eval()

    def _predict(self, regressor: torch.nn.ModuleList, features: Array) -> float:
        with _one_thread(), torch.inference_mode():
            return float(_run(regressor, features[None]))


@contextmanager
def _one_thread() -> Iterator[None]:
    """More threads only slow so small a net, and would make its sums depend on the machine."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def _run(net: torch.nn.ModuleList, features: Array) -> torch.Tensor:
    layer, read_out = net
    states, _ = layer(torch.tensor(features).float().flip(1)[..., None])
    return read_out(states[:, -1])[:, 0]
