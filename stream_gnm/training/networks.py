"""The torch side of the recurrent cells: the same networks, and the loop that fits them."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from stream_gnm.cells.recurrent import (
    COEFFICIENTS,
    HIDDEN,
    INPUTS,
    OUTPUTS,
    WEIGHTS_FORMAT,
    head_mix,
)
from stream_gnm.core.rows import CONTEXT
from stream_gnm.core.types import Array
from stream_gnm.training.examples import HORIZONS, Example

BATCH = 24
WARM_UP = 24  # rows that fill the hidden state before errors count


class Network(nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name
        self.recurrence = (nn.LSTM if name == "lstm" else nn.RNN)(INPUTS, HIDDEN, batch_first=True)
        self.head = nn.Linear(HIDDEN, OUTPUTS)
        with torch.no_grad():
            self.head.weight *= 0.05
            self.head.bias.zero_()
            if name == "lstm":  # some units start with a long memory
                bias = self.recurrence.get_parameter("bias_hh_l0")
                bias[HIDDEN : 2 * HIDDEN] = torch.linspace(0, 4, HIDDEN)
                bias[:HIDDEN] = -torch.linspace(0, 3, HIDDEN)

    def forward(self, context: Tensor, terms: Tensor, horizons: Array = HORIZONS) -> Tensor:
        """What the cell adds to its baseline at each horizon, in spreads."""
        hidden, _ = self.recurrence(context / (1 + context.abs() / 4))
        heads = self.head(hidden).unflatten(-1, (-1, COEFFICIENTS))
        mix = torch.from_numpy(head_mix(horizons))
        from_context = (heads[..., :CONTEXT] * context[..., None, :CONTEXT]).sum(-1) @ mix.T
        of_terms = (heads[..., CONTEXT:].transpose(-1, -2) @ mix.T).transpose(-1, -2)
        return from_context + (of_terms * terms).sum(-1)

    def matrices(self) -> dict[str, Array]:
        """The weights as the kernel reads them, each matrix with its bias as a last column."""
        of_input, of_hidden, bias, more_bias = self.recurrence.parameters()
        recurrence = torch.column_stack([of_input, of_hidden, bias + more_bias])
        head = torch.column_stack([self.head.weight, self.head.bias])
        return {
            f"{self.name}.recurrence": recurrence.detach().numpy(),
            f"{self.name}.head": head.detach().numpy(),
        }

    def start_from(self, path: Path) -> None:
        with np.load(path) as stored, torch.no_grad():
            recurrence = torch.from_numpy(stored[f"{self.name}.recurrence"])
            head = torch.from_numpy(stored[f"{self.name}.head"])
            parts = (
                *(recurrence[:, :INPUTS], recurrence[:, INPUTS:-1], recurrence[:, -1]),
                *(torch.zeros(()), head[:, :-1], head[:, -1]),
            )
            for parameter, part in zip(self.parameters(), parts, strict=True):
                parameter.copy_(part)


def _loss(forecast: Tensor, targets: Tensor, spread: Tensor) -> Tensor:
    """The log of each example's MAE and RMSE, so that every series counts alike."""
    known = targets.isfinite()[:, WARM_UP:]
    errors = ((forecast - targets.nan_to_num()) * spread[..., None])[:, WARM_UP:] * known
    count = known.sum(1).clamp(min=1)
    mae, mse = errors.abs().sum(1) / count, errors.square().sum(1) / count
    return ((mae + 0.02).log() + (mse + 0.02**2).log() / 2).mean() / 2


def new_network(name: str, seed: int, weights: Path | None) -> Network:
    torch.set_num_threads(1)  # the result would depend on their number
    torch.set_flush_denormal(True)  # fading gradients would otherwise slow the processor
    torch.manual_seed(seed)
    network = Network(name)
    if weights:
        network.start_from(weights)
    return network


def fit(network: Network, examples: Sequence[Example], steps: int, rate: float) -> Iterator[float]:
    """Train a network, yielding the loss at each step."""
    optimiser = torch.optim.AdamW(network.parameters(), rate, weight_decay=0.01)
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = rate * min((step + 1) / 50, 1) * (1 - step / steps)
        batch = [examples[i] for i in torch.randint(len(examples), (BATCH,)).tolist()]
        context, terms, targets, spread = (
            torch.from_numpy(np.stack(part)) for part in zip(*batch, strict=True)
        )
        loss = _loss(network(context, terms), targets, spread)
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 0.5)
        optimiser.step()
        yield loss.item()


def save(networks: Sequence[Network], path: Path) -> None:
    matrices = {name: matrix for each in networks for name, matrix in each.matrices().items()}
    with path.open("wb") as file:
        np.savez(file, allow_pickle=False, format=WEIGHTS_FORMAT, **matrices)
