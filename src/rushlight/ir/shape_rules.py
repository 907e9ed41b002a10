"""The result types of operators for which PyTorch's own rule would fix a dynamic size.

Each rule takes the operator's arguments, and returns empty results.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from rushlight.torch_api import OpOverload, schema_of

aten = torch.ops.aten
_CELLS = (aten.lstm, aten.gru, aten.rnn_tanh, aten.rnn_relu)


def _recurrent(x: Tensor, hidden: Tensor | Sequence[Tensor], *others: Any) -> Any:
    *_, bidirectional, _ = others
    states = [hidden] if isinstance(hidden, Tensor) else hidden
    output = x.new_empty((*x.shape[:-1], states[0].shape[2] * (2 if bidirectional else 1)))
    return output, *(x.new_empty(state.shape) for state in states)


def _packed_recurrent(data: Tensor, batch_sizes: Tensor, *others: Any) -> Any:
    return _recurrent(data, *others, False)


def _pooled(axes: int, x: Tensor, taps: Any, stride: Any, padding: Any, dilation: Any, ceil_mode: bool) -> Tensor:
    def size(axis: int) -> Any:
        length, reach = x.shape[axis - axes], (taps[axis % len(taps)] - 1) * dilation[axis % len(dilation)] + 1
        step, pad = (each[axis % len(each)] for each in (stride or taps, padding))
        if not ceil_mode:
            return (length + 2 * pad - reach) // step + 1
        # The last window may hang over, but must start ahead of the padding.
        return torch.sym_min((length + 2 * pad - reach + step - 1) // step, (length + pad - 1) // step) + 1

    return x.new_empty((*x.shape[:-axes], *map(size, range(axes))))


def _average_pool(
    axes: int, x: Tensor, taps: Any, stride: Any = (), padding: Any = (0,), ceil_mode: bool = False, *divisor: Any
) -> Tensor:
    return _pooled(axes, x, taps, stride, padding, (1,), ceil_mode)


def _max_pool(
    axes: int,
    x: Tensor,
    taps: Any,
    stride: Any = (),
    padding: Any = (0,),
    dilation: Any = (1,),
    ceil_mode: bool = False,
) -> Tensor:
    return _pooled(axes, x, taps, stride, padding, dilation, ceil_mode)


def _max_pool_with_indices(axes: int, *args: Any) -> tuple[Tensor, Tensor]:
    maxima = _max_pool(axes, *args)
    return maxima, torch.empty_like(maxima, dtype=torch.int64)


def _inverse_short_time(
    spectra: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool | None = None,
    length: int | None = None,
    return_complex: bool = False,
) -> Tensor:
    if length is None:
        length = n_fft + (hop_length or n_fft // 4) * (spectra.shape[-1] - 1) - n_fft // 2 * 2 * center
    dtype = spectra.dtype if return_complex else spectra.dtype.to_real()
    return spectra.new_empty((*spectra.shape[:-2], length), dtype=dtype)


def _windows(x: Tensor, axis: int, size: int, step: int) -> Tensor:
    shape = list(x.shape)
    shape[axis] = (shape[axis] - size) // step + 1
    return x.new_empty((*shape, size))


# PyTorch unrolls these, which is also slow.
RECURRENT: dict[OpOverload, Callable[..., Any]] = {each.input: _recurrent for each in _CELLS}
RECURRENT |= {each.data: _packed_recurrent for each in _CELLS}
# These take a size as a plain integer.
SIZED: dict[OpOverload, Callable[..., Any]] = {aten.istft.default: _inverse_short_time, aten.unfold.default: _windows}
for _triangle in (aten.tril.default, aten.triu.default):
    if "SymInt" not in str(schema_of(_triangle)):
        SIZED[_triangle] = lambda x, diagonal=0: x.new_empty(x.shape)
for _axes in (1, 2, 3):
    SIZED[getattr(aten, f"avg_pool{_axes}d").default] = partial(_average_pool, _axes)
    SIZED[getattr(aten, f"max_pool{_axes}d").default] = partial(_max_pool, _axes)
    SIZED[getattr(aten, f"max_pool{_axes}d_with_indices").default] = partial(_max_pool_with_indices, _axes)
