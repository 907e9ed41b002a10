"""Rebuilds a function with quantized groups. Each dequantizes its operands, computes, and may quantize the result."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch

from rushlight.ir.builder import Builder
from rushlight.ir.fused import Part, clamp_bounds
from rushlight.ir.nodes import Call, Constant, Function, Operand, Value, Var, map_values, values_in
from rushlight.ir.quantized import DEQUANTIZE, HADAMARD, QUANTIZE, QUANTIZE_ROWS, QuantParams
from rushlight.ir.types import TensorType, TupleType
from rushlight.kernels.common.window import Window
from rushlight.quantize.roles import Kind, Role, Storage
from rushlight.quantize.weights import Layer

aten = torch.ops.aten
QuantizedOperand = tuple[Operand, Operand, Operand]  # with their scale and zero


class Quantizer(Builder):
    def __init__(
        self, function: Function, roles: dict[Call, Role], layers: Mapping[Call, Layer], storage: Storage
    ) -> None:
        super().__init__()
        self.function, self.roles, self.layers = function, roles, layers
        self.held_quantized, self.qparams_of = storage
        self._floats: dict[Value, Operand] = {}
        self._qvalues: dict[object, QuantizedOperand] = {}

    def quantized(self) -> Function:
        for call in self.function.body:
            self.span = call.span
            self.visit(call)
        return self.function.with_body(self.body, self.floats(self.function.result))

    def visit(self, call: Call) -> None:
        if call in self.held_quantized:
            self._qvalues[call] = (self._group(call, self.qparams_of[call]), *self.qparams_of[call])
        else:
            self._floats[call] = self._group(call, None) if call in self.layers else self._copy(call)

    def with_twins(self, twins: dict[Call, tuple[Call, Layer]]) -> Function:
        """The float function, in which each layer is followed by a quantized twin that nothing reads."""
        self.held_quantized = set()
        for call in self.function.body:
            self.span, self._floats[call] = call.span, (original := self._copy(call))
            if call in self.layers:
                twins[self._group(call, None)] = original, self.layers[call]
        return self.function.with_body(self.body, self.floats(self.function.result))

    def _copy(self, call: Call) -> Any:
        return self.append(replace(call, args=self.floats(call.args)))

    def floats(self, operand: Operand) -> Any:
        def of(value: Value) -> Operand:
            if value in self.held_quantized and value not in self._floats:
                self._floats[value] = self.add(value.type, DEQUANTIZE, *self._qvalues[value])
            return self._floats.get(value, value)

        return map_values(operand, of)

    def qvalues(self, value: Value) -> QuantizedOperand:
        if value not in self._qvalues:
            qparams = self.qparams_of[value]
            self._qvalues[value] = (self.add(as_bytes(value), QUANTIZE, self.floats(value), *qparams), *qparams)
        return self._qvalues[value]

    def _group(self, call: Call, qparams: QuantParams | None, highest: float = math.inf) -> Any:
        """A result that is quantized goes no higher than `highest`."""
        role, layer = self.roles[call], self.layers.get(call)
        if role.kind is Kind.VIEW:
            return self.append(replace(call, type=as_bytes(call), args=self.qvalues(role.inputs[0])[:1]))
        group, main, residual = _Group(), role.fused.main, role.fused.residual
        group.span = self.span = main.span
        inner: dict[Value, Operand] = {main: group.part("main", self._main_call(group, role, layer))}
        if residual in self.held_quantized and residual in self.qparams_of and layer and layer.activations == "static":
            inner[residual] = group.dequantized(self._qvalues[residual])
        for each in role.fused.calls("residual", "activation"):
            args = map_values(each.args, lambda value: inner.get(value) or group.parameter(self.floats(value)))
            inner[each] = group.part(role.fused.roles[each], replace(each, args=args))
        if highest < math.inf:
            group.limit(highest)
        if qparams:
            group.roles[group.add(as_bytes(call), QUANTIZE, group.body[-1], *qparams)] = "quantize"
        attrs = {"composite": "quantized", "roles": tuple(group.roles[each] for each in group.body)}
        function = Function(list(group.params.values()), group.body, group.body[-1], attrs)
        result = self.append(Call(group.body[-1].type, call.name, function, tuple(group.params), {}, call.span))
        return (
            self.add(result.type, HADAMARD, result) if layer and layer.weight.is_mixed and role.is_embedding else result
        )

    def _main_call(self, group: "_Group", role: Role, layer: Layer | None) -> Call:
        """Adds what comes ahead of it: its operands' decoding, and its padding."""
        main, x = role.fused.main, role.inputs[0]
        if layer is None:
            return replace(main, args=map_values(main.args, lambda v: group.dequantized(self.qvalues(v))))
        if main.callee is aten.embedding.default:
            return replace(main, args=(layer.weight, group.parameter(self.floats(x))))
        if layer.activations == "dynamic":
            qvalues, unpadded = self._qvalues_by_row(role, layer.weight.is_mixed)
            return replace(unpadded, args=(group.dequantized(qvalues), layer.weight, layer.bias))
        first = group.dequantized(self.qvalues(x)) if layer.activations == "static" else group.parameter(self.floats(x))
        for pad in role.fused.calls("padding"):
            first = group.part("padding", replace(pad, args=(first,)))
        return replace(main, args=(first, layer.weight, group.parameter(self.floats(layer.bias))))

    def _qvalues_by_row(self, role: Role, is_mixed: bool) -> tuple[QuantizedOperand, Call]:
        """A window spans pixels, so these share their image's scale. They are padded first, as its zero is not known.

        Also gives the layer without that padding.
        """
        main, x, rank = role.fused.main, role.inputs[0], role.fused.main.tensor_type.rank
        axes: tuple[int, ...] = (rank - 1,)
        pad = tuple(role.fused.padding)
        if role.weight and main.callee is aten.convolution.default:
            taps = role.weight.tensor.shape[2:]
            window = Window.of(rank - 2, taps, main.attrs["stride"], padding=main.attrs["padding"])
            own = [each for each in window.padding[::-1] for _ in range(2)]
            pad = tuple(a + b for a, b in zip(own, (*pad, 0, 0, 0, 0), strict=False))
            axes = (1,) if window == Window.of(rank - 2, (1,)) and not any(pad) else tuple(range(1, rank))
            main = replace(main, attrs={**main.attrs, "padding": (0,)})
        if (key := (x, axes, pad, is_mixed)) not in self._qvalues:
            self._qvalues[key] = self._at_run_time(x, axes, pad, is_mixed)
        return self._qvalues[key], main

    def _at_run_time(self, x: Value, axes: tuple[int, ...], pad: tuple[int, ...], is_mixed: bool) -> QuantizedOperand:
        floats = self.add(x.type, HADAMARD, self.floats(x)) if is_mixed else self._padded(self.floats(x), pad)
        by_row = TensorType(torch.float32, tuple(1 if a in axes else n for a, n in enumerate(floats.type.shape)))
        found = self.add(TupleType((as_bytes(floats), by_row, by_row)), QUANTIZE_ROWS, floats, axes=axes)
        return self.item(found, 0), self.item(found, 1), self.item(found, 2)

    def _padded(self, x: Operand, pad: tuple[int, ...]) -> Any:
        return self.call(aten.constant_pad_nd.default, x, pad) if any(pad) else x


class _Group(Builder):
    """The body of a composite. Constants stay inside it, and other values from outside become its parameters."""

    def __init__(self) -> None:
        super().__init__()
        self.params: dict[Value, Var] = {}
        self.roles: dict[Operand, Part] = {}

    def part(self, role: Part, call: Call) -> Any:
        self.roles[added := self.append(call)] = role
        return added

    def limit(self, highest: float) -> None:
        """One clamp runs in registers, and two would not."""
        last, low, activation = (
            self.body[-1],
            -math.inf,
            [each for each in self.body if self.roles[each] == "activation"],
        )
        source: Operand = last
        if bounds := clamp_bounds(activation):
            source, low, highest = self.body.pop().args[0], min(bounds[0], highest), min(bounds[1], highest)
        self.roles[self.add(last.type, aten.clamp.default, source, min=low, max=highest)] = "activation"

    def parameter(self, operand: Operand) -> Any:
        for value in values_in(operand):
            if not isinstance(value, Constant):
                self.params.setdefault(value, Var(value.type, ""))
        return map_values(operand, lambda value: self.params.get(value, value))

    def dequantized(self, qvalues: QuantizedOperand) -> Any:
        assert isinstance(qvalues[0], Value)
        floats = self.add(replace(qvalues[0].tensor_type, dtype=torch.float32), DEQUANTIZE, *self.parameter(qvalues))
        self.roles[floats] = "dequantize"
        return floats


def as_bytes(value: Value) -> TensorType:
    return replace(value.tensor_type, dtype=torch.uint8)
