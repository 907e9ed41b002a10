"""The quantized tensors of torch.ao, which export cannot trace. A float tensor on the same levels stands for each."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

from rushlight.capture.shapes.stand_ins import has_dynamic_size
from rushlight.capture.shims.quantized_operators import (
    RESCALED,
    WITH_FLOAT_RESULTS,
    Packed,
    QuantizedTensorError,
    on_levels,
)
from rushlight.capture.state.known_values import KnownValues, outside_export
from rushlight.torch_api import tree_leaves, tree_map_only

_MOVES = """view reshape flatten unflatten squeeze unsqueeze permute transpose t T mT contiguous clone detach expand
__getitem__ narrow select chunk split unbind flip repeat index_select view_as reshape_as expand_as movedim to cpu
max min repeat_interleave channel_shuffle pixel_shuffle pixel_unshuffle
dropout dropout2d relu relu_ max_pool1d max_pool2d max_pool3d"""
_ON_SAME_LEVELS = """avg_pool1d avg_pool2d avg_pool3d adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d mean
interpolate upsample hardtanh hardtanh_ relu6 clamp clamp_ cat concat stack pad leaky_relu gelu"""
_ON_OWN_LEVELS = "sigmoid tanh hardsigmoid"
_WITH_NUMBER: dict[str, Callable[..., Tensor]] = {"add_scalar": torch.add, "mul_scalar": torch.mul}
_RANGES = {torch.quint8: (0, 255), torch.qint8: (-128, 127)}


class _Levels(NamedTuple):
    scale: float
    zero: int
    dtype: torch.dtype


class StandingForQuantized(TorchFunctionMode):
    def __init__(self, known: KnownValues) -> None:
        super().__init__()
        self._known, self._levels = known, WeakIdKeyDictionary()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if torch.compiler.is_dynamo_compiling():
            return func(*args, **kwargs)
        if func is torch.fused_moving_avg_obs_fake_quant:
            return self._observed(*args, **kwargs)
        if func is torch.fake_quantize_per_tensor_affine and len(args) == 5 and has_dynamic_size(args[0].shape):
            return on_levels(args[0], *self._numbers(*args[1:3]) or args[1:3], *args[3:])
        if func is torch.quantize_per_tensor:
            return self._rounded(*args, **kwargs)
        name, leaves = _name_of(func), tree_leaves((args, kwargs))
        is_operator = str(getattr(func, "overloadpacket", func)).startswith("quantized.")
        if name in WITH_FLOAT_RESULTS and (is_operator or name.startswith("quantized_")):
            return WITH_FLOAT_RESULTS[name](*args, **kwargs)
        if held := [self._levels[each] for each in leaves if self.stands_in(each)]:
            return (self._operator if is_operator else self._function)(func, name, held[0], args, kwargs)
        if any(isinstance(each, Packed) for each in leaves):
            raise _refusal(name)
        return func(*args, **kwargs)

    def stands_in(self, value: object) -> bool:
        return isinstance(value, Tensor) and value in self._levels

    def _operator(self, func: Any, name: str, levels: _Levels, args: Any, kwargs: dict[str, Any]) -> Tensor:
        """One of torch.ops.quantized. Most are given the scale and zero point of their result."""
        has_relu = name.endswith("_relu") and name not in RESCALED
        base = name.removesuffix("_relu") if has_relu else name
        names = [key for key in kwargs if key.endswith(("scale", "zero_point"))]
        rest = {key: value for key, value in kwargs.items() if key not in names}
        if base in ("add", "mul") and len(args) == 2 and not names:
            base = f"{base}_scalar"
        if base in _WITH_NUMBER:
            x, number = args if self.stands_in(args[0]) else args[::-1]
            if base == "add_scalar":
                number = round(float(number) / levels.scale) * levels.scale
            result, levels = _WITH_NUMBER[base](x, number), _levels_after(func, levels, number)
        elif base in RESCALED:
            given = [*args, *(kwargs[key] for key in sorted(names))]  # The scale sorts ahead of the zero point.
            at = 1 if base in ("elu", "celu") and not names else len(given) - 2  # where those two stand
            qparams = given[at : at + 2] if None not in given[at : at + 2] else levels[:2]
            result = RESCALED[base](*given[:at], *given[at + 2 :], **rest)
            levels = _Levels(qparams[0], qparams[1], levels.dtype)
        elif base == "relu6":
            result = args[0].clamp(0, 6)
        else:
            raise _refusal(f"quantized::{name}")
        return self._rounded(result.relu() if has_relu else result, *levels)

    def _function(self, func: Any, name: str, levels: _Levels, args: Any, kwargs: dict[str, Any]) -> Any:
        answers = {"is_quantized": True, "dtype": levels.dtype, "q_scale": levels.scale, "q_zero_point": levels.zero}
        if name in answers:
            return answers[name]
        if name == "dequantize":
            return args[0].clone()
        if name == "int_repr":
            whole = (args[0] / levels.scale).round() + levels.zero
            return whole.to(torch.uint8 if levels.dtype is torch.quint8 else torch.int8)
        result = func(*args, **kwargs)
        if name in _MOVES.split() or not any(isinstance(each, Tensor) for each in tree_leaves(result)):
            return tree_map_only(
                Tensor, lambda each: self._noted(each, levels) if each.is_floating_point() else each, result
            )
        if name in _ON_OWN_LEVELS.split():
            return self._rounded(result, *_levels_after(func, levels))
        if name not in _ON_SAME_LEVELS.split():
            raise _refusal(name)
        rounded = self._rounded(result, *levels)
        return result.copy_(rounded) if result is args[0] else rounded

    def _rounded(self, input: Tensor, scale: Any, zero_point: Any, dtype: torch.dtype) -> Tensor:
        if not (numbers := self._numbers(scale, zero_point)) or dtype not in _RANGES:
            raise _refusal(f"quantize_per_tensor to {dtype}, or by a scale that changes,")
        levels = _Levels(*numbers, dtype)
        return self._noted(on_levels(input, *levels[:2], *_RANGES[dtype]), levels)

    def _numbers(self, scale: Any, zero: Any) -> tuple[float, int] | None:
        known = self._known.values((scale, zero))
        with outside_export():
            return (float(known[0]), int(known[1])) if known else None

    def _noted(self, tensor: Tensor, levels: _Levels) -> Tensor:
        self._levels[tensor] = levels
        return tensor

    def _observed(self, x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        """With its observer off, it still derives the scale from the range that it saw. So it is run, on copies."""
        known = self._known.values(args)
        with outside_export():
            if known is None or known[0].any():
                raise QuantizedTensorError(
                    "the model's observers are on, so its scales change with each call: "
                    "call model.apply(torch.ao.quantization.disable_observer) first"
                )
            copies = tree_map_only(Tensor, torch.clone, known)
            _, is_on, _, _, scale, zero, _, low, high, axis, *flags = copies
            is_by_channel, is_on = kwargs.get("per_row_fake_quant", any(flags[:1])), bool(is_on)
            sizes = [len(scale) if is_by_channel and place == axis else 1 for place in range(x.dim())]
            torch.fused_moving_avg_obs_fake_quant(torch.zeros(sizes), *copies, **kwargs)
            numbers = float(scale.flatten()[0]), int(zero.flatten()[0])
        if not is_on:
            return x.clone()
        if is_by_channel:
            return torch.fake_quantize_per_channel_affine(x, scale, zero, axis, low, high)
        return on_levels(x, *numbers, low, high)


def _name_of(function: Any) -> str:
    """Without its overload. A property goes by its own name."""
    named = function.__self__ if getattr(function, "__name__", "") == "__get__" else function
    return str(getattr(named, "__name__", "")).partition(".")[0]


def _levels_after(function: Callable[..., Tensor], levels: _Levels, *args: Any) -> _Levels:
    """Those that PyTorch gives the result."""
    with outside_export():
        result = function(torch.quantize_per_tensor(torch.zeros(1), *levels), *args)
        return _Levels(result.q_scale(), result.q_zero_point(), result.dtype)


def _refusal(name: str) -> QuantizedTensorError:
    return QuantizedTensorError(
        f"{name} cannot be compiled on quantized tensors: leave its module in float, with a qconfig of None"
    )
