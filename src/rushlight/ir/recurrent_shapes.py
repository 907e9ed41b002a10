"""The result types of recurrent layers. PyTorch finds them by unrolling, which is slow and fixes the length."""

from collections.abc import Sequence
from typing import Any

import torch

aten = torch.ops.aten
RECURRENT = (aten.lstm.input, aten.gru.input, aten.rnn_tanh.input, aten.rnn_relu.input)


def empty_results(x: torch.Tensor, hidden: torch.Tensor | Sequence[torch.Tensor], *others: Any) -> Any:
    """Takes the arguments of any of those operators."""
    *_, bidirectional, _ = others
    states = [hidden] if isinstance(hidden, torch.Tensor) else hidden
    output = x.new_empty((*x.shape[:2], states[0].shape[2] * (2 if bidirectional else 1)))
    return output, *(x.new_empty(state.shape) for state in states)
