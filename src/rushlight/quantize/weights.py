"""Chooses how each layer's weights are stored, and rounds each of them once."""

from collections.abc import Callable
from functools import partial

import torch

from rushlight.capture.module_tree import tensor_identity
from rushlight.ir.nodes import Constant, Recomputed
from rushlight.ir.quantized import BYTES_EACH, QuantParams, Rounded
from rushlight.ir.sizes import quotient
from rushlight.kernels.convolution.whole_rows import takes_whole_rows
from rushlight.kernels.quantized.layers import is_depthwise
from rushlight.kernels.sparse import wins_over_dense
from rushlight.kernels.sparse.weights import sparse_bytes
from rushlight.machine.processors import Machine
from rushlight.quantize.roles import Role
from rushlight.quantize.rounding import to_dot, to_float16, to_int4, to_int8

aten = torch.ops.aten
_LARGEST = {"float16": torch.finfo(torch.float16).max, "int8": 2.0**126, "int4": 2.0**120}
_LARGEST_BIAS = 2.0**29  # in steps of the sums, which leaves them room in 32 bits


class Weights:
    def __init__(self, mode: str, machine: Machine) -> None:
        self.mode, self._machine = mode, machine
        self._rounded: dict[object, Rounded] = {}
        self._of_linear: dict[object, Rounded] = {}

    def can_hold(self, role: Role) -> bool:
        return role.weight is None or all(abs(each) <= _LARGEST[self.mode] for each in role.weight.tensor.aminmax())

    def is_smaller_sparse(self, role: Role) -> bool:
        """Such a layer is left to the sparse kernels, which are also exact."""
        main = role.fused.main
        if not role.weight or main.callee is aten.embedding.default or any(role.fused.padding):
            return False
        weight, attrs = role.weight.tensor, main.attrs
        if attrs and (weight[0, 0].numel() > 1 or attrs["groups"] > 1 or attrs["transposed"] or any(attrs["padding"])):
            return False
        matrix, rows = weight.flatten(1).numpy(force=True), quotient(main.tensor_type.count, len(weight))
        rounded_bytes = BYTES_EACH[self.mode] * matrix.size
        return wins_over_dense(matrix, rows, self._machine) and sparse_bytes(matrix) < rounded_bytes

    def alone(self, role: Role) -> Rounded:
        """For a layer that computes in floats. An embedding takes those of a linear layer that it is tied to."""
        assert role.weight
        if role.fused.main.callee is aten.embedding.default and (tied := self._of_linear.get(_identity(role.weight))):
            tied.is_tied = True
            return tied
        scheme = "int8" if self.mode == "int4" and role.weight.tensor_type.rank > 2 else self.mode
        return self._once(role, scheme, {"float16": to_float16, "int8": to_int8, "int4": to_int4}[scheme])

    def for_integers(self, role: Role, qparams: QuantParams | None) -> tuple[Rounded, Constant | None]:
        """With the bias. With a fixed scale that is a whole number of the sums' steps."""
        assert role.weight
        weight, attrs, bias = role.weight.tensor, role.fused.main.attrs, role.fused.args[2]
        assert isinstance(bias, Constant | None)
        smallest = bias.tensor.abs() / qparams.scale / _LARGEST_BIAS if qparams and bias else torch.zeros(())
        is_by_rows = weight.dim() > 2 and takes_whole_rows(attrs["groups"], weight.shape[1], attrs["dilation"])
        depth = weight.shape[1] * (weight.shape[-1] if is_by_rows else 1)
        rounding = to_int8 if is_depthwise(weight, attrs.get("groups", 1)) else partial(to_dot, tap_depth=depth)
        rounded = self._once(role, (depth, rounding is to_int8), rounding)
        if (rounded.scales < smallest).any():
            rounded = rounding(weight, smallest=smallest)
        if qparams and bias:
            steps = (rounded.scales * qparams.scale).double()
            bias = Constant(((bias.tensor / steps).nan_to_num(0, 0, 0).round() * steps).float())
        return rounded, bias

    def _once(self, role: Role, scheme: object, rounding: Callable[[torch.Tensor], Rounded]) -> Rounded:
        assert role.weight
        identity = _identity(role.weight)
        if (identity, scheme) not in self._rounded:
            self._rounded[identity, scheme] = rounding(role.weight.tensor)
        if role.fused.main.callee is aten.linear.default:
            self._of_linear.setdefault(identity, self._rounded[identity, scheme])
        return self._rounded[identity, scheme]


def _identity(weight: Constant) -> object:
    """Equal for tied weights, and for the same weight in several entries."""
    return weight if isinstance(weight, Recomputed) else tensor_identity(weight.tensor)
