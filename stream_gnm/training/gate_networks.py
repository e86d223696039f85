"""The torch side of the gate and the intervals: the same networks, and their losses."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from stream_gnm.gates import adaptive, quantiles
from stream_gnm.gates.adaptive import (
    CELL_INPUTS,
    IDENTITY,
    PULLS,
    SHIFTS,
    UNIT_BIASES,
    UNITS,
)
from stream_gnm.gates.conformal import ANCHOR_LEVELS, NORMAL_MEAN_ERROR, deviate, tail
from stream_gnm.gates.errors import LASTING, RECENT, USUAL
from stream_gnm.gates.horizons import knot_shares
from stream_gnm.gates.quantiles import ANCHORS, LOG_WIDTH, REFERENCE, SHAPES, SIDE
from stream_gnm.gates.situation import INPUTS
from stream_gnm.gates.standings import CREDITS, LEAST_WEIGHT, MEAN, MEDIAN, NEARER
from stream_gnm.jit.layers import STRIP
from stream_gnm.training.fitting import Network
from stream_gnm.training.gate_examples import HORIZONS, KNOTS, Examples

# For each horizon, its share of each knot.
BETWEEN_KNOTS = torch.from_numpy(knot_shares(KNOTS, HORIZONS).T)
# The untrained gate weighs by powers of the losses, so that its first examples are sensible ones.
FIRST_COEFFICIENTS = {RECENT: -1.0, USUAL: -2.0, LASTING: -3.0, NEARER + 1: -1.5}
FIRST_CREDIT = 2.0
NAMELESS_SHARE = 0.1  # of cells whose identity is hidden, so that the gate can do without
LEVEL_WEIGHTS = (0.5, 1.0, 1.0, 2.0)  # of each anchor in the loss
GREATEST_GATE_LOSS, GREATEST_PINBALL_LOSS = 15.0, 200.0
LEAST_DISTANCE = 1e-4  # in typical errors, which keeps the gradient finite
LEAK = 0.1  # of a forecast past a bound, which keeps a gradient there


class Perceptron(nn.Module):
    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(INPUTS, STRIP), nn.Linear(STRIP, STRIP)
        self.last = nn.Linear(STRIP, outputs)
        nn.init.zeros_(self.last.weight)
        nn.init.zeros_(self.last.bias)

    def forward(self, inputs: Tensor) -> Tensor:
        hidden = self.first(inputs).relu()
        return self.last(self.second(hidden).relu() + hidden)


class _PerceptronNetwork(Network):
    rate, decay, batch_size = 0.005, 0.1, 256
    perceptron: Perceptron

    def parts(self) -> dict[str, Sequence[Tensor]]:
        layers = self.perceptron.first, self.perceptron.second, self.perceptron.last
        return {f"layer{n}": (each.weight, each.bias[:, None]) for n, each in enumerate(layers)}


def _within(values: Tensor, bounds: Tensor) -> Tensor:
    floor, ceiling = bounds.T.reshape(2, -1, *[1] * (values.dim() - 1))
    return torch.lerp(values.clamp(floor, ceiling), values, LEAK)


def _mean_loss(losses: Tensor, batch: Examples, greatest: float) -> Tensor:
    """Past `greatest`, a row's loss grows only as its logarithm, so no one event decides."""
    is_known = batch.actual.isfinite()
    by_row = (losses * is_known).sum(1) / is_known.sum(1)
    return ((by_row / greatest).log1p() * greatest * batch.importance).mean()


def _blend(weights: Tensor, moves: Tensor, pulls: Tensor) -> Tensor:
    centre = (weights * moves).sum(-1, keepdim=True)
    departures = moves - centre
    distance = (weights * departures.abs()).sum(-1, keepdim=True)
    weights = weights / (departures.abs() + distance + LEAST_DISTANCE)
    return centre[..., 0] + pulls * (weights * departures).sum(-1) / weights.sum(-1)


class GateNetwork(_PerceptronNetwork):
    name = "gate"

    def __init__(self, cells: Sequence[str]) -> None:
        super().__init__()
        self.cells, self.perceptron = cells, Perceptron(adaptive.OUTPUTS)
        self.identities = nn.Parameter(0.5 * torch.randn(len(cells), IDENTITY))
        self.into_units = nn.Parameter(0.2 * torch.randn(UNITS, CELL_INPUTS))
        self.from_units = nn.Parameter(torch.zeros(2, UNITS))
        with torch.no_grad():
            first = self.perceptron.last.bias
            for blend in MEAN, MEDIAN:
                for trait, power in (FIRST_COEFFICIENTS | {CREDITS + blend: FIRST_CREDIT}).items():
                    first[blend * CELL_INPUTS + trait] = power

    def parts(self) -> dict[str, Sequence[Tensor]]:
        own = {f"identity.{name}": [self.identities[c]] for c, name in enumerate(self.cells)}
        return (
            super().parts()
            | own
            | {"into_units": [self.into_units], "from_units": [self.from_units]}
        )

    def forward(self, batch: Examples) -> Tensor:
        """(rows, horizons, 2): the moves of the mean and the median."""
        outputs, cells = self.perceptron(batch.gate_inputs), batch.cells
        if self.training:
            cells = cells * (torch.rand(cells.shape) > NAMELESS_SHARE)
        identities = nn.functional.pad(self.identities, (0, 0, 1, 0))[cells]
        traits = torch.cat([batch.traits, identities[:, None].expand(-1, len(KNOTS), -1, -1)], -1)
        units = (traits @ self.into_units.T + outputs[..., None, UNIT_BIASES:SHIFTS]).relu()
        coefficients = outputs[..., :UNIT_BIASES].unflatten(-1, (2, -1))
        merits = coefficients @ traits.mT + (units @ self.from_units.T).mT
        merits = merits.masked_fill(~batch.is_ready[:, None, None], -1e4)
        weights = (merits * np.log(2)).softmax(-1)
        if not self.training:
            weights = nn.functional.normalize((weights - LEAST_WEIGHT).relu(), 1, -1)
        largest = adaptive.LARGEST_SHIFT * batch.gate_units * (batch.is_ready.sum(1, True) > 1)
        shifts = BETWEEN_KNOTS @ (largest[..., None] * outputs[..., SHIFTS:PULLS].tanh())
        weights = (BETWEEN_KNOTS @ weights.flatten(2)).unflatten(-1, (2, -1))
        pulls = BETWEEN_KNOTS @ (2 * outputs[..., PULLS : PULLS + 2].tanh())
        return _blend(weights, batch.moves[:, :, None], pulls) + shifts * batch.swing[..., None]

    def loss(self, batch: Examples) -> Tensor:
        """Its slope is that of log RMSE + log MAE."""
        errors = _within(self(batch), batch.bounds) - batch.actual.nan_to_num()[..., None]
        squares = errors[..., MEAN].square() / batch.typical_square
        sizes = errors[..., MEDIAN].abs() / batch.typical_size
        return _mean_loss(squares / 2 + sizes, batch, GREATEST_GATE_LOSS)


class QuantileNetwork(_PerceptronNetwork):
    name = "quantiles"
    decay, batch_size = 0.2, 1024

    def __init__(self) -> None:
        super().__init__()
        self.perceptron = Perceptron(quantiles.OUTPUTS)
        with torch.no_grad():
            self.perceptron.last.bias[LOG_WIDTH::SIDE] = -np.log2(NORMAL_MEAN_ERROR)

    def forward(self, batch: Examples) -> Tensor:
        """(rows, horizons, sides, anchors): the widths."""
        outputs = self.perceptron(batch.inputs).unflatten(-1, (2, SIDE))
        powers = outputs[..., ANCHORS : ANCHORS + len(ANCHOR_LEVELS)]
        powers = powers * (torch.arange(len(ANCHOR_LEVELS)) != REFERENCE)
        factors = torch.tensor([deviate(level) for level in ANCHOR_LEVELS]) * powers.exp2()
        both = torch.cat([outputs[..., :ANCHORS], factors], -1)
        both = (BETWEEN_KNOTS @ both.flatten(2)).unflatten(-1, (2, -1))
        power = both[..., LOG_WIDTH] + (both[..., :SHAPES] * batch.shapes[:, :, None]).sum(-1)
        return (batch.units[..., None] * power.exp2())[..., None] * both[..., ANCHORS:]

    def loss(self, batch: Examples) -> Tensor:
        """The pinball loss."""
        direction = torch.tensor([[-1.0], [1.0]])
        edges = _within(
            batch.blends[..., MEDIAN, None, None] + direction * self(batch), batch.bounds
        )
        beyond = direction * (batch.actual.nan_to_num()[..., None, None] - edges)
        pinball = beyond.relu() - beyond * torch.tensor([tail(level) for level in ANCHOR_LEVELS])
        losses = (pinball @ torch.tensor(LEVEL_WEIGHTS)).sum(-1) / batch.typical_size
        return _mean_loss(losses, batch, GREATEST_PINBALL_LOSS)
