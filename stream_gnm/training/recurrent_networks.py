"""The torch side of the recurrent cells: the same networks, and their loss."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from stream_gnm.cells.recurrent import COEFFICIENTS, HIDDEN, INPUTS, OUTPUTS, head_mix
from stream_gnm.core.rows import CONTEXT
from stream_gnm.core.types import Array
from stream_gnm.jit.layers import INPUT_LIMIT
from stream_gnm.training.fitting import Network
from stream_gnm.training.recurrent_examples import HORIZONS, Examples

RATES = {"lstm": 0.01, "rnn": 0.004}
WARM_UP = 16  # rows that fill the hidden state before errors count
LEAST_ERROR = 0.02  # in spreads


class RecurrentNetwork(Network):
    decay, batch_size = 0.01, 24

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name, self.rate = name, RATES[name]
        self.recurrence = (nn.LSTM if name == "lstm" else nn.RNN)(INPUTS, HIDDEN, batch_first=True)
        self.head = nn.Linear(HIDDEN, OUTPUTS)
        with torch.no_grad():
            self.head.weight *= 0.05
            self.head.bias.zero_()
            # The stored form has one bias where torch has two.
            self.recurrence.get_parameter("bias_ih_l0").zero_().requires_grad_(False)
            if name == "lstm":  # some units start with a long memory
                bias = self.recurrence.get_parameter("bias_hh_l0")
                bias[HIDDEN : 2 * HIDDEN] = torch.linspace(0, 4, HIDDEN)
                bias[:HIDDEN] = -torch.linspace(0, 3, HIDDEN)

    def forward(self, context: Tensor, terms: Tensor, horizons: Array = HORIZONS) -> Tensor:
        """What the cell adds to its baseline at each horizon, in spreads."""
        hidden, _ = self.recurrence(context / (1 + context.abs() / INPUT_LIMIT))
        heads = self.head(hidden).unflatten(-1, (-1, COEFFICIENTS))
        mix = torch.from_numpy(head_mix(horizons))
        from_context = (heads[..., :CONTEXT] * context[..., None, :CONTEXT]).sum(-1) @ mix.T
        of_terms = (heads[..., CONTEXT:].transpose(-1, -2) @ mix.T).transpose(-1, -2)
        return from_context + (of_terms * terms).sum(-1)

    def parts(self) -> dict[str, Sequence[Tensor]]:
        of_input, of_hidden, _, bias = self.recurrence.parameters()
        return {
            "recurrence": (of_input, of_hidden, bias[:, None]),
            "head": (self.head.weight, self.head.bias[:, None]),
        }

    def loss(self, batch: Examples) -> Tensor:
        """The log of each example's MAE and RMSE, so that every series counts alike."""
        known = batch.targets.isfinite()[:, WARM_UP:]
        errors = self(batch.context, batch.terms) - batch.targets.nan_to_num()
        errors = (errors * batch.spread[..., None])[:, WARM_UP:] * known
        count = known.sum(1).clamp(min=1)
        mae, mse = errors.abs().sum(1) / count, errors.square().sum(1) / count
        return ((mae + LEAST_ERROR).log() + (mse + LEAST_ERROR**2).log() / 2).mean() / 2
