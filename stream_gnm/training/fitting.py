"""What the torch side of every network shares: its stored form, and the loop that fits it."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from stream_gnm.core.types import Array
from stream_gnm.core.weights import Weights

WARM_UP_STEPS = 50
GREATEST_GRADIENT = 0.5


class Network(nn.Module):
    name: str
    rate: float  # the optimiser's, when training from nothing
    decay: float  # of the matrices
    batch_size: int

    def parts(self) -> dict[str, Sequence[Tensor]]:
        """For each stored matrix, the tensors that lie side by side in it."""
        raise NotImplementedError

    def loss(self, batch: Any) -> Tensor:
        raise NotImplementedError

    def matrices(self) -> dict[str, Array]:
        return {
            f"{self.name}.{key}": torch.cat(list(tensors), -1).detach().numpy()
            for key, tensors in self.parts().items()
        }

    @torch.no_grad()
    def start_from(self, weights: Weights) -> None:
        for key, tensors in self.parts().items():
            if (stored := weights.arrays.get(f"{self.name}.{key}")) is not None:
                columns = torch.from_numpy(stored).split([each.shape[-1] for each in tensors], -1)
                for tensor, part in zip(tensors, columns, strict=True):
                    tensor.copy_(part)


def seed_torch(seed: int) -> None:
    torch.set_num_threads(1)  # the result would depend on their number
    torch.set_flush_denormal(True)  # fading gradients would otherwise slow the processor
    torch.manual_seed(seed)


def as_tensors(examples: Any, chosen: Any) -> Any:
    """Some rows of a named tuple of arrays."""
    tensors = (torch.from_numpy(array[chosen]) for array in examples)
    return type(examples)(*(each.float() if each.is_floating_point() else each for each in tensors))


def fit(network: Network, examples: Any, steps: int, rate: float) -> Iterator[float]:
    """Train a network on a named tuple of arrays, yielding the loss at each step."""
    groups = [
        {"params": [p for p in network.parameters() if p.dim() > 1], "weight_decay": network.decay},
        {"params": [p for p in network.parameters() if p.dim() == 1], "weight_decay": 0.0},
    ]
    optimiser = torch.optim.AdamW(groups, rate, betas=(0.9, 0.99))
    for step in range(steps):
        for group in optimiser.param_groups:
            group["lr"] = rate * min((step + 1) / WARM_UP_STEPS, 1) * (1 - step / steps)
        chosen = torch.randint(len(examples[0]), (network.batch_size,)).numpy()
        loss = network.loss(as_tensors(examples, chosen))
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), GREATEST_GRADIENT)
        optimiser.step()
        yield loss.item()
