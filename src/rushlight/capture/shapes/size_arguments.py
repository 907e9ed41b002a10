"""Functions that would fix a dynamic size that is passed to them. Each is made from others that keep it dynamic."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

from rushlight.capture.shapes.stand_ins import has_dynamic_size


def _float64(number: Any) -> Tensor:
    return number.double() if isinstance(number, Tensor) else torch.scalar_tensor(number, dtype=torch.float64)


def _spaced(start: Any, end: Any, steps: Any, dtype: torch.dtype) -> Tensor:
    """As in PyTorch, each half counts from its own end."""
    start, end, index = _float64(start).to(dtype), _float64(end).to(dtype), torch.arange(steps)
    step = (end - start) / _float64(steps - 1).clamp(min=1).to(dtype)
    from_start = index < torch.sym_max(steps // 2, 1)
    return torch.where(from_start, start + step * index, end - step * (steps - 1 - index))


def _linspace(dtype: torch.dtype, start: Any, end: Any, steps: Any) -> Tensor:
    return _spaced(start, end, steps, dtype)


def _logspace(dtype: torch.dtype, start: Any, end: Any, steps: Any, base: float = 10.0) -> Tensor:
    return base ** _spaced(start, end, steps, torch.float64)


def _window(shape: Callable[[Tensor], Tensor], window_length: Any, periodic: bool) -> Tensor:
    """`shape` takes positions from -1 to 1. A window of one sample is 1."""
    period = _float64(window_length - int(not periodic)).clamp(min=1)
    return shape(torch.arange(window_length) * 2 / period - 1).where(_float64(window_length) > 1, 1)


def _cosines(terms: Sequence[float], dtype: torch.dtype, window_length: Any, periodic: bool = True) -> Tensor:
    def shape(x: Tensor) -> Tensor:
        return sum((term * (order * math.pi * x).cos() for order, term in enumerate(terms)), torch.zeros(()))

    return _window(shape, window_length, periodic)


def _hamming(
    dtype: torch.dtype, window_length: Any, periodic: bool = True, alpha: float = 0.54, beta: float = 0.46
) -> Tensor:
    return _cosines((alpha, beta), dtype, window_length, periodic)


def _bartlett(dtype: torch.dtype, window_length: Any, periodic: bool = True) -> Tensor:
    return _window(lambda x: 1 - x.abs(), window_length, periodic)


def _kaiser(dtype: torch.dtype, window_length: Any, periodic: bool = True, beta: float = 12.0) -> Tensor:
    return _window(
        lambda x: (beta * (1 - x * x).clamp(min=0).sqrt()).i0() / _float64(beta).i0(), window_length, periodic
    )


def _frequencies(dtype: torch.dtype, n: Any, d: float = 1.0) -> Tensor:
    index = torch.arange(n)
    return index.where(index < (n + 1) // 2, index - n) / (_float64(n) * d)


def _real_frequencies(dtype: torch.dtype, n: Any, d: float = 1.0) -> Tensor:
    return torch.arange(n // 2 + 1) / (_float64(n) * d)


def _norm_pool(
    axes: int, input: Tensor, norm_type: float, kernel_size: Any, stride: Any = None, ceil_mode: bool = False
) -> Tensor:
    taps = [kernel_size] * axes if not isinstance(kernel_size, Sequence) else kernel_size
    mean: Tensor = getattr(F, f"avg_pool{axes}d")(input.pow(norm_type), taps, stride or taps, 0, ceil_mode)
    return (mean * math.prod(taps)).pow(1 / norm_type)


_NORM_POOLS: dict[Any, int] = {F.lp_pool1d: 1, F.lp_pool2d: 2, F.lp_pool3d: 3}
# Each takes the result's dtype first, and may return a wider one.
_FACTORIES: dict[Any, Callable[..., Tensor]] = {
    torch.linspace: _linspace,
    torch.logspace: _logspace,
    torch.hann_window: partial(_cosines, (0.5, 0.5)),
    torch.blackman_window: partial(_cosines, (0.42, 0.5, 0.08)),
    torch.hamming_window: _hamming,
    torch.bartlett_window: _bartlett,
    torch.kaiser_window: _kaiser,
    torch.fft.fftfreq: _frequencies,
    torch.fft.rfftfreq: _real_frequencies,
}
_PLACEMENT = ("dtype", "device", "layout", "pin_memory", "requires_grad")


class KeepingSizesDynamic(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func in _NORM_POOLS and has_dynamic_size(args, kwargs):
            return _norm_pool(_NORM_POOLS[func], *args, **kwargs)
        if func in _FACTORIES and has_dynamic_size(args, kwargs) and kwargs.get("out") is None:
            dtype = kwargs.get("dtype") or torch.get_default_dtype()
            if dtype.is_floating_point:  # Integers depend on how PyTorch's build rounds.
                options = {name: each for name, each in kwargs.items() if name not in _PLACEMENT}
                return _FACTORIES[func](dtype, *args, **options).to(dtype)
        return func(*args, **kwargs)
