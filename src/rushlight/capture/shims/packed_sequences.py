"""Packs and unpacks sequences with operators that export can follow. PyTorch's own two read the lengths in C++."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

from rushlight.capture.refusals import RefusedHereError
from rushlight.capture.state.known_values import KnownValues, outside_export
from rushlight.torch_api import assert_async, assume, pack_padded_sequence, pad_packed_sequence, replacing


class PackingSequences(TorchFunctionMode):
    """A packed tensor has a row for each step of each sequence, by step. `batch_sizes` counts the rows of each step."""

    def __init__(self, known: KnownValues) -> None:
        super().__init__()
        self._known = known
        self._batches = WeakIdKeyDictionary()  # the first of each `batch_sizes`, as a size

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is pack_padded_sequence:
            return self._pack(*args)
        if func is pad_packed_sequence:
            return self._unpack(*args)
        if func is Tensor.__getitem__ and type(args[1]) is int and args[1] == 0 and _is_a_layers_batch_sizes(args[0]):
            return self._batch(args[0])
        return func(*args, **kwargs or {})

    def _pack(self, x: Tensor, lengths: Tensor, batch_first: bool) -> tuple[Tensor, Tensor]:
        x = x.transpose(0, 1) if batch_first else x
        if (known := self._known.values(lengths)) is not None:
            with outside_export():
                places = torch.stack(torch.meshgrid(torch.arange(known.max()), torch.arange(len(known)), indexing="ij"))
                rows, counts = (each.tolist() for each in pack_padded_sequence(places.movedim(0, -1), known, False))
            data, batch_sizes = x[torch.tensor(rows).unbind(1)], torch.tensor(counts)
        else:
            longest = lengths[0].item()
            assume(longest >= 1)
            assume(longest <= x.shape[0])
            assert_async((lengths > 0).all() & (lengths.cummin(0).values == lengths).all(), "bad lengths")
            data = x[torch.arange(x.shape[0])[:, None] < lengths]
            assume(data.shape[0] >= 1)
            batch_sizes = (torch.arange(longest)[:, None] < lengths).sum(1)
        self._batches[batch_sizes] = x.shape[1]
        return data, batch_sizes

    def _unpack(
        self, data: Tensor, batch_sizes: Tensor, batch_first: bool, padding: float, total_length: int
    ) -> tuple[Tensor, Tensor]:
        columns = torch.arange(self._batch(batch_sizes))
        counts = F.pad(batch_sizes, (0, total_length - batch_sizes.shape[0]))[:, None]
        is_valid = columns < counts
        padded = data[(counts.cumsum(0) - counts + columns) * is_valid]
        padded = padded.masked_fill(~is_valid[..., *[None] * (data.dim() - 1)], padding)
        return padded.transpose(0, 1) if batch_first else padded, is_valid.sum(0)

    def _batch(self, batch_sizes: Tensor) -> Any:
        if batch_sizes in self._batches:
            return self._batches[batch_sizes]
        if (known := self._known.values(batch_sizes)) is None:
            raise RefusedHereError(
                "uses a PackedSequence from elsewhere: pass the padded tensor and its lengths instead"
            )
        with outside_export():
            return int(known[0])


def _is_a_layers_batch_sizes(tensor: Tensor) -> bool:
    """A recurrent layer uses the first of them as a size."""
    frame: Any = sys._getframe(1)
    while frame.f_code.co_name == "__torch_function__":
        frame = frame.f_back
    return frame.f_globals is vars(nn.modules.rnn) and frame.f_locals.get("batch_sizes") is tensor


@contextmanager
def trusting_packed_sequences() -> Iterator[None]:
    """A layer's check of its hidden state would fix a dynamic batch. The eager model still makes it."""

    def check(original: Any, layer: nn.RNNBase, x: Tensor, hidden: Any, batch_sizes: Tensor | None) -> None:
        if batch_sizes is None:
            original(layer, x, hidden, batch_sizes)

    with replacing(nn.RNNBase, "check_forward_args", check), replacing(nn.LSTM, "check_forward_args", check):
        yield
