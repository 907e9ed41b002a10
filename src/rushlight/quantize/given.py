"""Models that come quantized. Their own integers and scales are kept, and their layers go to the integer kernels."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import torch

from rushlight.ir.fused import Fused, clamp_bounds
from rushlight.ir.nodes import ENTRY, Call, Function, Operand, Value, is_call
from rushlight.ir.program import Program, Programs
from rushlight.ir.quantized import DEQUANTIZE, GROUP, QUANT_MAX, ROUND, QuantParams, Rounded, Scheme
from rushlight.ir.stepped import Stepped, spread
from rushlight.ir.walk import find_users
from rushlight.kernels.quantized.layers import FULL_PRODUCT
from rushlight.machine.processors import Machine
from rushlight.ops.registry import QUANTIZED
from rushlight.passes.split_complex import without_complex
from rushlight.quantize.report import Judge, Sample, describe, example_samples, layer_row
from rushlight.quantize.rewrite import QuantizedOperand, Quantizer, as_bytes
from rushlight.quantize.roles import Kind, Role, Storage, role_of
from rushlight.quantize.weights import Layer, tap_depth
from rushlight.torch_api import OpOverload

aten = torch.ops.aten
_LARGEST_GROUP = 4 * GROUP


def may_come_quantized(traced: Program) -> bool:
    calls = (call for function in traced.functions.values() for call in function.body)
    has_bytes = any(each.dtype == torch.int8 and each.dim() > 1 for each in traced.weights.values())
    return has_bytes or any("quantize" in str(call.callee) for call in calls if isinstance(call.callee, OpOverload))


def comes_quantized(programs: Programs) -> bool:
    """Of optimized programs."""
    calls = (call for program in programs.values() for each in program.functions.values() for call in each.body)
    return any(call.callee is ROUND or _has_integer_weights(Fused.of(call)) for call in calls)


def _has_integer_weights(fused: Fused) -> bool:
    is_layer = bool(fused.roles) and fused.main.callee in QUANTIZED
    return is_layer and any(isinstance(each, Stepped) for each in fused.args[:2])


def as_given(traced: Programs, programs: Programs, machine: Machine) -> tuple[Programs, dict[str, Any]]:
    """A runtime that lacks the kernels computes it all in floats."""
    rewritten, rows, rounded = {}, list[dict[str, Any]](), dict[object, Rounded]()
    for entry, program in programs.items():
        functions = dict(program.functions)
        for name, function in program.functions.items():
            roles = {call: role for call in function.body if (role := role_of(call, machine))}
            layers: dict[Call, Layer] = {}
            if machine.holds(FULL_PRODUCT.name):
                functions[name] = _Keeper(function, roles, layers, rounded, has_integers=name == ENTRY).quantized()
            for call, role in roles.items():
                if isinstance(role.weight, Stepped):
                    in_floats = layer_row(role, "float32") | {"activations": "float32"}
                    row = describe(layers[call]) if call in layers else in_floats
                    is_dynamic = row["activations"] == "static" and _has_run_time_scale(role.inputs[0])
                    rows.append(row | {"error": 0.0} | ({"activations": "dynamic"} if is_dynamic else {}))
        rewritten[entry] = replace(program, functions=functions).without_dead_code()
    samples = example_samples(programs)
    cost = Judge(programs, samples, _own_answers(traced, samples)).cost(rewritten)
    return rewritten, {"quantization": {"mode": "given", **cost, "samples": 0, "layers": rows, "widened": []}}


def _own_answers(traced: Programs, samples: Sequence[Sample]) -> list[Sequence[torch.Tensor]]:
    """Those of the model itself, if it is at hand, keeps no state and runs. The self-check explains a failure."""
    programs = [traced[each.entry] for each in samples]
    if all(each.eager and not each.updates for each in programs) and not any(each.state for each in samples):
        with suppress(Exception):
            return [without_complex(each.eager(*each.examples or ())) for each in programs if each.eager]
    return []


def _has_run_time_scale(value: Operand) -> bool:
    """A model may multiply bare levels, and scale the sums afterwards."""
    while isinstance(value, Call) and is_call(value, DEQUANTIZE, aten.reshape.default, aten.permute.default):
        value = value.args[0]
    return isinstance(value, Call) and value.callee is ROUND and isinstance(value.args[1], Value)


class _Keeper(Quantizer):
    """Holds quantized what the model dequantizes, for as long as its readers can take that.

    `qparams_of` has those values whose scale is a number, and `tops` their highest levels.
    """

    def __init__(
        self,
        function: Function,
        roles: dict[Call, Role],
        layers: dict[Call, Layer],
        rounded: dict[object, Rounded],
        has_integers: bool,
    ) -> None:
        super().__init__(function, roles, layers, Storage(set(), {}))
        self._layers, self._rounded, self._has_integers = layers, rounded, has_integers
        self._users, self._tops = find_users(function), dict[Value, int]()

    def visit(self, call: Call) -> None:
        role, source = self.roles.get(call), (*call.args, None)[0]
        if role and isinstance(role.weight, Stepped) and (layer := self._layer(role, role.weight)):
            self._layers[call] = layer
        if call.callee is DEQUANTIZE and self._has_integers:
            top = source.attrs.get("top", QUANT_MAX) if isinstance(source, Call) else QUANT_MAX
            self._hold(call, self.floats(call.args), top)
        elif call.callee is ROUND and self._is_on_levels(source, call):
            self._floats[call] = self._qvalues[source][0]
        elif role and role.kind is Kind.VIEW and (moved := self._moved(call, role.inputs[0])):
            self._hold(call, moved, self._tops[role.inputs[0]])
        elif role and self._is_static(call, role) and (levels := self._levels_of_result(call, role)):
            qparams, top = levels
            is_limited = top < QUANT_MAX and not self._stays_within(role, *levels)
            highest = (top - qparams.zero) * qparams.scale if is_limited else math.inf
            self._hold(call, (self._group(call, qparams, highest), *qparams), top)
        else:
            super().visit(call)

    def _hold(self, call: Call, qvalues: QuantizedOperand, top: int) -> None:
        self.held_quantized.add(call)
        self._qvalues[call], self._tops[call] = qvalues, top
        if isinstance(qvalues[2], int):
            self.qparams_of[call] = QuantParams(qvalues[1], qvalues[2])

    def _is_on_levels(self, value: Any, rounding: Call) -> bool:
        return self.qparams_of.get(value) == rounding.args[1:] and self._tops[value] <= rounding.attrs["top"]

    def _moved(self, view: Call, x: Value) -> QuantizedOperand | None:
        """Scales by row follow only a reshape that keeps the rows."""
        if x not in self.held_quantized:
            return None
        qvalues, scale, zero = self._qvalues[x]
        shape = view.tensor_type.shape
        if isinstance(scale, Value) and scale.tensor_type.count != 1:
            if view.callee is not aten.reshape.default or shape[-1:] != x.tensor_type.shape[-1:]:
                return None
            scale, zero = (self.call(aten.reshape.default, each, (*shape[:-1], 1)) for each in (scale, zero))
        return self.append(replace(view, type=as_bytes(view), args=(qvalues,))), scale, zero

    def _is_static(self, call: Call, role: Role) -> bool:
        if role.kind is Kind.CARRIER:
            return all(each in self.qparams_of for each in role.inputs)
        return call in self._layers and self._layers[call].activations == "static"

    def _levels_of_result(self, call: Call, role: Role) -> tuple[QuantParams, int] | None:
        """Those that the model rounds it to next, if its kernel can."""
        is_relu = not role.fused.activation and clamp_bounds([role.fused.main]) == (0, math.inf)
        if role.keeps_qparams or is_relu:  # Zero is always a level.
            return self.qparams_of[role.inputs[0]], self._tops[role.inputs[0]]
        user, *others = self._users[call]
        if others or not isinstance(user, Call) or user.callee is not ROUND or not isinstance(user.args[2], int):
            return None
        levels = QuantParams(user.args[1], user.args[2]), user.attrs["top"]
        can_limit = role.weight or is_call(role.fused.main, aten.add.Tensor)
        return levels if can_limit or levels[1] == QUANT_MAX or self._stays_within(role, *levels) else None

    def _stays_within(self, role: Role, qparams: QuantParams, top: int) -> bool:
        """Whether it only picks or averages values that are on those levels."""
        main = role.fused.main
        may_grow = (
            role.weight or is_call(main, aten.add.Tensor, aten.clamp.default) or main.attrs.get("divisor_override")
        )
        return not may_grow and all(
            self.qparams_of[each] == qparams and self._tops[each] <= top for each in role.inputs
        )

    def _layer(self, role: Role, weight: Stepped) -> Layer | None:
        x, bias, activations = role.inputs[0], (*role.fused.args, None)[2], "float32"
        if role.kind is Kind.INTEGER_LAYER and x in self.qparams_of:
            activations = "static"
        elif role.kind is Kind.INTEGER_LAYER and x in self.held_quantized and self._can_be_dynamic(role):
            activations = "dynamic"
        if not (scheme := _scheme(role, weight, activations)):
            return None
        if (key := (weight, scheme, tap_depth(role))) not in self._rounded:
            self._rounded[key] = _as_rounded(weight, *key[1:])
        return Layer(role, self._rounded[key], bias, "float32" if scheme == "symmetric int4" else activations)

    def _can_be_dynamic(self, role: Role) -> bool:
        """A convolution needs one scale, and the floats that were rounded, in order to pad them."""
        x, scale = role.inputs[0], self._qvalues[role.inputs[0]][1]
        is_direct = isinstance(x, Call) and is_call(x.args[0], ROUND) and x.args[0].args[1:] == x.args[1:]  # type: ignore[union-attr]
        has_one = isinstance(scale, Value) and scale.tensor_type.count == 1
        return role.is_linear or (is_direct and has_one and not role.needs_calibration)

    def _at_run_time(self, x: Value, axes: tuple[int, ...], pad: tuple[int, ...], is_mixed: bool) -> QuantizedOperand:
        qvalues, *qparams = self._qvalues[x]
        if any(pad) and isinstance(qvalues, Call):
            padded = self._padded(qvalues.args[0], pad)
            qvalues = self.add(as_bytes(padded), ROUND, padded, *qparams, **qvalues.attrs)
        return qvalues, qparams[0], qparams[1]


def _scheme(role: Role, weight: Stepped, activations: str) -> Scheme | None:
    """How its kernel stores it. No kernel takes int8 in groups, or zero points that put a weight beyond its bits."""
    integers, steps = weight.integers, weight.steps
    if integers.dtype != torch.int8 or not steps.isfinite().all():
        return None
    is_by_channel, depth = steps.numel() == len(steps), integers.shape[1]
    is_int4 = (
        integers.dim() == 2 and depth // steps.shape[1] % GROUP == 0 and -8 <= integers.min() <= integers.max() <= 7
    )
    if is_int4 and not (is_by_channel and activations == "static"):
        return "dot int4" if activations == "dynamic" else "symmetric int4"
    if not is_by_channel:
        return None
    return "int8" if activations == "float32" or role.is_depthwise else "full"


def _as_rounded(weight: Stepped, scheme: Scheme, tap_depth: int) -> Rounded:
    (rows, depth, *_), integers = weight.integers.shape, weight.integers.contiguous()
    if "int4" in scheme:
        group = math.gcd(depth // weight.steps.shape[1], _LARGEST_GROUP)
        rounded = Rounded(scheme, integers, spread(weight.steps, (rows, depth // group)).contiguous(), group=group)
    else:
        rounded = Rounded(scheme, integers, spread(weight.steps.flatten(), (rows,)).contiguous(), tap_depth=tap_depth)
    rounded.is_given = True
    return rounded
