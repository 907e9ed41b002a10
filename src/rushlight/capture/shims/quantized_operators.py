"""What the operators of torch.ao's quantized modules compute, in floats, ahead of rounding their results."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from rushlight.capture.state.copied_state import state_owners
from rushlight.capture.state.known_values import outside_export
from rushlight.errors import Error
from rushlight.torch_api import register_quantized_operators, save_plain_state, script_class

_SMALLEST_SCALE = 6.1e-5  # PyTorch finds none smaller at run time.


class QuantizedTensorError(Error):
    pass


class Packed:
    """Stands for a module's packed weights while it is traced, since export would fail on those."""

    def __init__(self, original: Any) -> None:
        self._original = original

    @cached_property
    def parts(self) -> Any:
        with outside_export():
            return self._unpacked(self._original)

    @staticmethod
    def _unpacked(original: Any) -> Any:
        if "Conv" in script_class(original):
            names = ("stride", "padding", "dilation", "groups", *["output_padding"] * original.transpose())
            return *_with_levels(*original.unpack()), {name: getattr(original, name)() for name in names}
        if "Embedding" in script_class(original):
            table = torch.ops.quantized.embedding_bag_unpack(original)
            scales, zeros = table.q_per_channel_scales().float(), table.q_per_channel_zero_points().float()
            floats = table.dequantize()
            return (
                (floats / scales[:, None] + zeros[:, None] - 128).round().to(torch.int8),
                scales,
                (128 - zeros) * scales,
            )
        state = original.__getstate__()[0]
        if isinstance(state[0], Tensor):
            return _with_levels(*state[:2])
        _kind, _biases, _floats, reduce_range, matrices = state  # of a recurrent layer
        return [*map(Packed._unpacked, matrices)], any(reduce_range)


def _with_levels(weight: Tensor, bias: Tensor | None) -> tuple[Callable[[], Tensor], Tensor | None]:
    """The weight comes as a function that puts its rounding in the trace."""
    floats, bias = weight.dequantize() if weight.is_quantized else weight, None if bias is None else bias.detach()
    if not weight.is_quantized:
        return lambda: floats, bias
    if weight.qscheme() in (torch.per_tensor_affine, torch.per_tensor_symmetric):
        qparams: tuple[Any, ...] = weight.q_scale(), weight.q_zero_point()
        return partial(torch.fake_quantize_per_tensor_affine, floats, *qparams, -128, 127), bias
    qparams = (
        weight.q_per_channel_scales().float(),
        weight.q_per_channel_zero_points().int(),
        weight.q_per_channel_axis(),
    )
    return partial(torch.fake_quantize_per_channel_affine, floats, *qparams, -128, 127), bias


def has_packed_weights(model: object) -> bool:
    return any(_is_packed(value) for module in state_owners(model) for value in vars(module).values())


def _is_packed(value: object) -> bool:
    return isinstance(value, torch.ScriptObject) and script_class(value).split(".")[-2] in ("quantized", "rnn")


def hide_packed_weights(model: object) -> None:
    """Use it on copied state."""
    for module in (each for each in state_owners(model) if isinstance(each, nn.Module)):
        own = vars(module)
        for name, value in own.items():
            if _is_packed(value):
                own[name] = Packed(value)
        if type(module).__module__.startswith("torch.ao.nn.") and "quantized" in type(module).__module__:
            save_plain_state(module)


def _linear(x: Tensor, packed: Packed) -> Tensor:
    return F.linear(x, packed.parts[0](), packed.parts[1])


def _convolution(function: Callable[..., Tensor], x: Tensor, packed: Packed) -> Tensor:
    """PyTorch packs one of one dimension as one of two."""
    weight, bias, options = packed.parts
    if function not in (F.conv1d, F.conv_transpose1d):
        return function(x, weight(), bias, **options)
    options = {name: value[1:] if isinstance(value, list) else value for name, value in options.items()}
    return function(x, weight().squeeze(2), bias, **options)


def on_levels(x: Tensor, scale: Any, zero: Any, low: int, high: int) -> Tensor:
    """Fake quantization, in operators that export can trace at dynamic sizes."""
    register_quantized_operators("quantized_decomposed")
    operators, levels = torch.ops.quantized_decomposed, (scale, zero, low, high, torch.int32)
    form = "tensor" if isinstance(scale, Tensor) else "default"
    whole = getattr(operators.quantize_per_tensor, form)(x, *levels)
    return getattr(operators.dequantize_per_tensor, form)(whole, *levels)  # type: ignore[no-any-return]


def _on_own_range(x: Tensor, reduce_range: bool) -> Tensor:
    top = 127 if reduce_range and torch.backends.quantized.engine != "qnnpack" else 255
    least, most = x.amin().clamp(max=0), x.amax().clamp(min=0)
    scale = torch.where(most > least, (most - least) / top, 0.1)
    zero = (-least / scale).round().int()
    return on_levels(x, scale.clamp(min=_SMALLEST_SCALE), zero, 0, 255)


def _dynamic(x: Tensor, parts: Any, reduce_range: bool = False) -> Tensor:
    weight, bias = parts
    has_integers = isinstance(weight, partial)  # and not float16
    return F.linear(_on_own_range(x, reduce_range) if has_integers else x, weight(), bias)


def _dynamic_linear(x: Tensor, packed: Packed, reduce_range: bool = False) -> Tensor:
    return _dynamic(x, packed.parts, reduce_range)


def _lstm_step(from_input: Tensor, from_hidden: Tensor, state: Sequence[Tensor]) -> tuple[Tensor, ...]:
    entering, forgetting, new, leaving = (from_input + from_hidden).chunk(4, -1)
    cell = forgetting.sigmoid() * state[1] + entering.sigmoid() * new.tanh()
    return leaving.sigmoid() * cell.tanh(), cell


def _gru_step(from_input: Tensor, from_hidden: Tensor, state: Sequence[Tensor]) -> tuple[Tensor, ...]:
    given, held = from_input.chunk(3, -1), from_hidden.chunk(3, -1)
    new = (given[2] + (given[0] + held[0]).sigmoid() * held[2]).tanh()
    return ((state[0] - new) * (given[1] + held[1]).sigmoid() + new,)


def _cell(step: Callable[..., Any], x: Tensor, hidden: Any, *packed: Any) -> Any:
    state = [hidden] if isinstance(hidden, Tensor) else hidden
    state = step(_dynamic(x, packed[0].parts, True), _dynamic(state[0], packed[1].parts, True), state)
    return state[0] if isinstance(hidden, Tensor) else state


def _recurrent(
    step: Callable[..., Any], x: Tensor, hidden: Any, layers: Sequence[Packed], *flags: Any, **_: Any
) -> Any:
    """It is unrolled, since each step finds its own scale."""
    if not all(isinstance(each, Packed) for each in layers):
        raise QuantizedTensorError("a quantized recurrent layer cannot be compiled on a packed sequence: pad it")
    *_flags, is_bidirectional, is_batch_first = flags
    starts, ends, ways = [hidden] if isinstance(hidden, Tensor) else hidden, [], 1 + is_bidirectional
    x = x.transpose(0, 1) if is_batch_first else x
    for first in range(0, len(layers), ways):
        outputs = []
        for number, direction in zip(range(first, first + ways), (1, -1), strict=False):
            (of_input, of_hidden), reduce_range = layers[number].parts
            state, rows = [each[number] for each in starts], []
            for row in _dynamic(x, of_input, reduce_range).unbind()[::direction]:
                state = step(row, _dynamic(state[0], of_hidden, reduce_range), state)
                rows.append(state[0])
            outputs.append(torch.stack(rows[::direction]))
            ends.append(state)
        x = torch.cat(outputs, -1)
    return x.transpose(0, 1) if is_batch_first else x, *map(torch.stack, zip(*ends, strict=True))


def _rows(packed: Packed, indices: Tensor) -> Tensor:
    """A row's zero point is no integer, so its offset is added apart."""
    integers, scales, offsets = packed.parts
    rows: Tensor = F.embedding(indices, integers.float()) * F.embedding(indices, scales[:, None])
    return rows + F.embedding(indices, offsets[:, None])


def _bag(packed: Packed, indices: Tensor, offsets: Any, *options: Any) -> Tensor:
    """It always sums."""
    _by_frequency, _mode, _is_pruned, weights, _mapping, has_last = options
    rows, places = _rows(packed, indices.flatten()), torch.arange(indices.numel()).reshape(indices.shape)
    return F.embedding_bag(places, rows, offsets, mode="sum", per_sample_weights=weights, include_last_offset=has_last)


def _batch_norm(x: Tensor, weight: Tensor, bias: Tensor, mean: Tensor, variance: Tensor, eps: float) -> Tensor:
    return F.batch_norm(x, mean, variance, weight, bias, eps=eps)


# By name, without the scale and zero point of the result.
RESCALED: dict[str, Callable[..., Tensor]] = {
    **{"add": torch.add, "mul": torch.mul, "matmul": torch.matmul, "cat": torch.cat, "linear": _linear},
    **{
        f"{kind}{n}d": partial(_convolution, getattr(F, f"{kind}{n}d"))
        for kind in ("conv", "conv_transpose")
        for n in "123"
    },
    **{"hardswish": F.hardswish, "sigmoid": torch.sigmoid, "softmax": torch.softmax, "elu": F.elu, "celu": F.celu},
    **{"layer_norm": F.layer_norm, "group_norm": F.group_norm},
    **dict.fromkeys(("batch_norm", "batch_norm1d", "batch_norm2d", "batch_norm3d"), _batch_norm),
    "leaky_relu": lambda x, slope, inplace: F.leaky_relu(x, slope),
    "instance_norm": lambda x, weight, bias, eps: F.instance_norm(x, weight=weight, bias=bias, eps=eps),
    "conv2d_add": lambda x, other, packed: _convolution(F.conv2d, x, packed) + other,
}
WITH_FLOAT_RESULTS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("linear_dynamic", "linear_dynamic_fp16"), _dynamic_linear),
    **dict.fromkeys(
        ("linear_relu_dynamic", "linear_relu_dynamic_fp16"), lambda *a, **k: _dynamic_linear(*a, **k).relu()
    ),
    **{"quantized_lstm": partial(_recurrent, _lstm_step), "quantized_gru": partial(_recurrent, _gru_step)},
    **{
        "quantized_lstm_cell_dynamic": partial(_cell, _lstm_step),
        "quantized_gru_cell_dynamic": partial(_cell, _gru_step),
    },
    "quantized_rnn_tanh_cell_dynamic": partial(_cell, lambda a, b, _: [(a + b).tanh()]),
    "quantized_rnn_relu_cell_dynamic": partial(_cell, lambda a, b, _: [(a + b).relu()]),
    **dict.fromkeys(("embedding_byte", "embedding_4bit"), _rows),
    **dict.fromkeys(("embedding_bag_byte", "embedding_bag_4bit"), _bag),
}
