"""Chooses how each layer's weights are stored, and rounds each of them once."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import partial
from math import gcd

import torch
from torch import Tensor

from rushlight.ir.nodes import Call, Constant, Operand, Value
from rushlight.ir.quantized import GROUP, HADAMARD_BLOCK, QuantParams, Rounded, mixed
from rushlight.ir.sizes import quotient
from rushlight.kernels.convolution.whole_rows import takes_whole_rows
from rushlight.kernels.quantized.layers import INT4_MULTIPLES, INT4_PRODUCT, PAIRED_DYNAMIC
from rushlight.kernels.sparse import wins_over_dense
from rushlight.kernels.sparse.weights import sparse_bytes
from rushlight.machine.processors import Machine
from rushlight.quantize.compensation import to_dot_int4
from rushlight.quantize.roles import Kind, Role
from rushlight.quantize.rounding import to_float16, to_fours, to_int4, to_int8, to_pairs

Rounding = Callable[[Tensor], Rounded]
_LARGEST = {"float16": torch.finfo(torch.float16).max, "int8": 2.0**120, "int4": 2.0**120}
_BYTES_EACH = {"float16": 2, "int8": 1, "int4": 5 / 8}
_LARGEST_BIAS = 2.0**29  # in steps of the sums, which leaves them room in 32 bits
_ALONE: dict[str, Rounding] = {"float16": to_float16, "int8": to_int8, "int4": to_int4}


@dataclass(frozen=True)
class Layer:
    """A call whose weights are rounded, and its role. `activations` is "static", "dynamic" or "float32"."""

    role: Role
    weight: Rounded
    bias: Operand
    activations: str


def is_worth_rounding(role: Role, mode: str, machine: Machine) -> bool:
    """Not if the mode cannot hold its weights, or if the sparse kernels, which are exact, store them in less."""
    if not role.weight:
        return True
    weight, main = role.weight.tensor, role.fused.main
    if not all(abs(each) <= _LARGEST[mode] for each in weight.aminmax()):
        return False
    if role.is_embedding or any(role.fused.padding):
        return True
    attrs = main.attrs
    if attrs and (weight[0, 0].numel() > 1 or attrs["groups"] > 1 or attrs["transposed"] or any(attrs["padding"])):
        return True
    matrix, rows = weight.flatten(1).numpy(force=True), quotient(main.tensor_type.count, len(weight))
    return not (wins_over_dense(matrix, rows, machine) and sparse_bytes(matrix) < _BYTES_EACH[mode] * matrix.size)


def tap_depth(role: Role) -> int:
    """The run of a layer's weights that lie side by side in its input."""
    assert role.weight
    shape, attrs = role.weight.tensor_type.shape, role.fused.main.attrs
    is_by_rows = len(shape) > 2 and takes_whole_rows(attrs["groups"], shape[1], attrs["dilation"])
    return int(shape[1] * (shape[-1] if is_by_rows else 1))


class Weights:
    """`moments` and `means` are those of layers' inputs, as in a Calibration."""

    def __init__(
        self,
        machine: Machine,
        moments: Mapping[Hashable, Tensor],
        means: Mapping[tuple[Value, int], Tensor],
    ) -> None:
        self.machine, self._moments, self._means = machine, moments, means
        self._rounded: dict[Hashable, Rounded] = {}

    def layers(
        self,
        roles: Mapping[Call, Role],
        modes: Mapping[Hashable, str],
        qparams_of: Mapping[Value, QuantParams],
        has_integers: bool,
    ) -> dict[Call, Layer]:
        """Embeddings go last, so that one which is tied takes its linear layer's weights."""
        layers, of_linear = {}, dict[Hashable, Rounded]()
        for call, role in sorted(roles.items(), key=lambda pair: pair[1].is_embedding):
            if role.is_embedding and (tied := of_linear.get(role.key)):
                layers[call], tied.is_tied = Layer(role, tied, None, "float32"), True
            elif role.weight:
                layers[call] = self._layer(role, modes[role.key], qparams_of.get(role.inputs[0]), has_integers)
                of_linear |= {role.key: layers[call].weight} if role.is_linear else {}
        return layers

    def _layer(self, role: Role, mode: str, qparams: QuantParams | None, has_integers: bool) -> Layer:
        assert role.weight
        bias, depth = (*role.fused.args, None)[2], role.weight.tensor_type.shape[1]
        if has_integers and role.kind is Kind.INTEGER_LAYER:
            if mode == "int8" and qparams:
                return self._static(role, qparams)
            if mode == "int8" and not role.needs_calibration:
                is_fine = self._is_fine(role)
                rounded = self._once(role, "pairs", to_pairs, can_mix=True) if is_fine else self._fours(role)
                return Layer(role, rounded, bias, "dynamic")
            if mode == "int4" and role.is_linear and depth % GROUP == 0 and self.machine.holds(INT4_PRODUCT.name):
                return Layer(role, self._once(role, "dot int4", partial(self._int4, role), True), bias, "dynamic")
        scheme = "int8" if mode == "int4" and role.weight.tensor_type.rank > 2 else mode
        rounded = self._once(role, scheme, _ALONE[scheme])
        return Layer(role, rounded, self._corrected_bias(role, rounded), "float32")

    def _corrected_bias(self, role: Role, rounded: Rounded) -> Operand:
        """Less what the weights' errors add to the average input. A layer with no bias keeps its exact zeros."""
        bias, means = (*role.fused.args, None)[2], self._means.get((role.inputs[0], role.channel_axis))
        if not (role.weight and isinstance(bias, Constant)) or means is None or role.fused.main.attrs.get("transposed"):
            return bias
        errors, groups = rounded.tensor.sub_(role.weight.tensor), role.fused.main.attrs.get("groups", 1)
        by_channel = errors.reshape(groups, len(errors) // groups, errors.shape[1], -1).sum(-1)
        return Constant(bias.tensor - (by_channel @ means.reshape(groups, -1, 1)).flatten())

    def _static(self, role: Role, qparams: QuantParams) -> Layer:
        """The bias becomes a whole number of the sums' steps."""
        assert role.weight
        bias, scale = role.fused.args[2], qparams.scale
        rounded = self._once(role, "int8", to_int8) if role.is_depthwise else self._fours(role)
        if isinstance(bias, Constant):
            scale = scale.tensor.flatten() if isinstance(scale, Constant) else scale
            if (rounded.scales < (smallest := bias.tensor.abs() / scale / _LARGEST_BIAS)).any():
                rounding = to_int8 if role.is_depthwise else partial(to_fours, tap_depth=tap_depth(role))
                rounded = rounding(role.weight.tensor, smallest=smallest)
            bias = self._corrected_bias(role, rounded)
            assert isinstance(bias, Constant)
            steps = (rounded.scales * scale).double()
            bias = Constant(((bias.tensor / steps).nan_to_num(0, 0, 0).round() * steps).float())
        return Layer(role, rounded, bias, "static")

    def _fours(self, role: Role) -> Rounded:
        return self._once(role, tap_depth(role), partial(to_fours, tap_depth=tap_depth(role)))

    def _int4(self, role: Role, weight: Tensor) -> Rounded:
        """Mixing evens out the weights too, so that more of them can share a scale."""
        moments, is_mixed = self._moments.get(role.key), self._mixes(role)
        moments = mixed(mixed(moments).T) if moments is not None and is_mixed else moments
        may_narrow = self.machine.holds(INT4_MULTIPLES.name) and not self.machine.is_compact  # It needs a scratch.
        return to_dot_int4(weight, gcd(weight.shape[1], GROUP * (4 if is_mixed else 2)), moments, may_narrow)

    def _is_fine(self, role: Role) -> bool:
        """A language model's inputs have outliers, and its scores need all the precision that a byte has."""
        return role.is_on_tokens and role.is_linear and self.machine.holds(PAIRED_DYNAMIC.name)

    def _mixes(self, role: Role) -> bool:
        return bool(self._is_fine(role) and role.inputs[0].tensor_type.shape[-1] % HADAMARD_BLOCK == 0)

    def _once(self, role: Role, scheme: Hashable, rounding: Rounding, can_mix: bool = False) -> Rounded:
        assert role.weight
        is_mixed = can_mix and self._mixes(role)
        if (key := (role.key, scheme, is_mixed)) not in self._rounded:
            self._rounded[key] = rounding(mixed(role.weight.tensor) if is_mixed else role.weight.tensor)
            self._rounded[key].is_mixed = is_mixed
        return self._rounded[key]
