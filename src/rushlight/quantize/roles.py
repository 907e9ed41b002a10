"""What each call of a function could do in a quantized graph, and which values are held quantized."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple

import torch

from rushlight.capture.module_tree import tensor_identity
from rushlight.ir.fused import Fused, clamp_bounds
from rushlight.ir.nodes import Call, Constant, Function, Recomputed, Value, is_call, values_in
from rushlight.ir.quantized import QuantParams
from rushlight.ir.sizes import lower_bound, product, upper_bound
from rushlight.ir.walk import find_users, reads
from rushlight.kernels.quantized.bands import PRODUCT_3D
from rushlight.machine.processors import Machine
from rushlight.ops.pooling import MAXIMA
from rushlight.ops.registry import QUANTIZED

aten = torch.ops.aten
_LAYERS = (aten.linear.default, aten.convolution.default)
_VIEWS = (aten.reshape.default, aten.permute.default, aten.slice.Tensor, aten.select.int)
_DEEPEST = 1 << 15  # Longer sums could overflow 32 bits.
_LARGEST_POOL = 1 << 23
_COARSEST_VIEW = 2  # A slice with a much smaller range than the whole is taken from floats.


class Kind(Enum):
    INTEGER_LAYER = auto()
    WEIGHTS_ONLY = auto()  # an embedding, or a layer that has no integer kernel
    CARRIER = auto()  # reads and writes quantized values
    VIEW = auto()


@dataclass(frozen=True)
class Role:
    """`inputs` are those that it could read as quantized values, but for a layer's residual."""

    kind: Kind
    fused: Fused
    inputs: list[Value]
    weight: Constant | None = None
    is_on_tokens: bool = False  # of a language model

    @property
    def key(self) -> Hashable:
        """Equal for tied weights, and for the same weight in several entries."""
        assert self.weight
        return self.weight if isinstance(self.weight, Recomputed) else tensor_identity(self.weight.tensor)

    @property
    def is_linear(self) -> bool:
        return self.fused.main.callee is aten.linear.default

    @property
    def channel_axis(self) -> int:
        return -1 if self.is_linear else 1

    @property
    def is_embedding(self) -> bool:
        return self.fused.main.callee is aten.embedding.default

    @property
    def is_depthwise(self) -> bool:
        groups = self.fused.main.attrs.get("groups", 1)
        return bool(self.weight and groups != 1 and self.weight.tensor_type.shape[:2] == (groups, 1))

    @property
    def needs_calibration(self) -> bool:
        """Whether it has no kernel for inputs whose scale is found at run time."""
        return self.is_depthwise or bool(self.weight and self.weight.tensor_type.rank > 4)

    @property
    def keeps_qparams(self) -> bool:
        return self.kind is Kind.VIEW or self.fused.main.callee is MAXIMA


def role_of(call: Call, machine: Machine) -> Role | None:
    fused = Fused.of(call)
    if not fused.roles or not (fused.main.callee in QUANTIZED or fused.main.callee in _VIEWS):
        return None
    main, operands = fused.main, list(values_in(fused.args))
    floats = operands[:1] if main.callee is aten.embedding.default else operands
    if any(each.tensor_type.dtype != torch.float32 or each.tensor_type.count == 0 for each in (main, call, *floats)):
        return None
    if main.callee in (*_LAYERS, aten.embedding.default):
        return _with_weight(fused, machine)
    if main.callee in _VIEWS:
        return Role(Kind.VIEW, fused, operands)
    return Role(Kind.CARRIER, fused, operands) if _can_carry(fused, operands) else None


def with_tokens_noted(function: Function, roles: dict[Call, Role]) -> dict[Call, Role]:
    """Tokens come from a table whose rows a linear layer scores, whether or not the two are tied."""
    shapes = {call: role.weight.tensor_type.shape for call, role in roles.items() if role.weight}
    scored = {shape for call, shape in shapes.items() if roles[call].is_linear and shape[0] > shape[1]}
    tokens: set[Value] = {call for call, shape in shapes.items() if roles[call].is_embedding and shape in scored}
    for call in function.body:
        if not tokens.isdisjoint(reads(call)):
            tokens.add(call)
    return {call: replace(role, is_on_tokens=not tokens.isdisjoint(role.inputs)) for call, role in roles.items()}


def _with_weight(fused: Fused, machine: Machine) -> Role | None:
    main, is_layer = fused.main, fused.main.callee in _LAYERS
    x, weight, bias = fused.args if is_layer else (fused.args[1], fused.args[0], None)
    if not isinstance(x, Value) or not isinstance(weight, Constant):
        return None
    takes_volumes = main.attrs.get("groups") == 1 and machine.holds(PRODUCT_3D.name)
    has_kernel = is_layer and (weight.tensor_type.rank <= 4 or takes_volumes) and not main.attrs.get("transposed")
    has_fixed_bias = bias is None or (isinstance(bias, Constant) and bool(bias.tensor.isfinite().all()))
    is_integer = has_kernel and has_fixed_bias and product(weight.tensor_type.shape[1:]) <= _DEEPEST
    return Role(Kind.INTEGER_LAYER if is_integer else Kind.WEIGHTS_ONLY, fused, [x], weight)


def _can_carry(fused: Fused, operands: list[Value]) -> bool:
    main, x = fused.main, operands[0].tensor_type
    if any(lower_bound(each.tensor_type.count) == 0 for each in operands) or fused.residual or not x.rank:
        return False
    if main.callee is aten.add.Tensor:
        is_plain = main.attrs["alpha"] == 1 and [each.type for each in operands] == [main.type] * 2
        return is_plain and (not fused.activation or clamp_bounds(fused.activation) is not None)
    if fused.activation:
        return False
    if main.callee is aten.clamp.default:
        return clamp_bounds([main]) is not None
    if main.callee is aten.cat.default:
        return True
    if main.callee is aten.mean.dim:
        axes = sorted(axis % x.rank for axis in main.attrs["dim"] or ())
        is_over_places = axes == list(range(2, x.rank))
    else:
        pooled_axes = len(main.attrs["taps"]) if main.callee is MAXIMA else 2 if "2d" in str(main.callee) else 1
        is_over_places = pooled_axes == x.rank - 2
    return is_over_places and x.rank in (3, 4) and upper_bound(product(x.shape[2:])) < _LARGEST_POOL


def values_held_quantized(
    function: Function, roles: dict[Call, Role], has_qparams: Callable[[Value], bool]
) -> set[Value]:
    """The results that are held quantized: those on their way to an integer layer, which nothing needs as floats."""
    users, wanted = find_users(function), set[Value]()

    def wish(value: Value, user: Value) -> bool | None:
        """Whether the user asks for quantized values or merely takes them. None if it needs floats."""
        role = roles.get(user) if isinstance(user, Call) else None
        if role is None or role.kind is Kind.WEIGHTS_ONLY or not all(map(has_qparams, role.inputs)):
            return None
        if role.kind is Kind.INTEGER_LAYER:
            return value in role.inputs or user in wanted
        return user in wanted or None

    for call in reversed(function.body):
        wishes = {wish(call, user) for user in users[call]}
        if call in roles and True in wishes and None not in wishes and has_qparams(call):
            wanted.add(call)

    held_quantized: set[Value] = set()
    for call in filter(wanted.__contains__, function.body):
        role = roles[call]
        has_qvalues = role.kind is Kind.INTEGER_LAYER or not held_quantized.isdisjoint(role.inputs)
        if has_qvalues and role.kind is not Kind.WEIGHTS_ONLY and all(map(has_qparams, role.inputs)):
            held_quantized.add(call)
    return held_quantized


class Storage(NamedTuple):
    """Which results are held quantized, and the scale and zero point of each value that is ever quantized."""

    held_quantized: set[Value]
    qparams_of: dict[Value, QuantParams]


def settle_storage(function: Function, roles: dict[Call, Role], calibrated: Mapping[Value, QuantParams]) -> Storage:
    def would_be_too_coarse(call: Call, role: Role) -> bool:
        own, whole = calibrated.get(call), calibrated.get(role.inputs[0])
        return role.kind is Kind.VIEW and bool(own and whole and whole.scale > _COARSEST_VIEW * own.scale)

    roles = {call: role for call, role in roles.items() if not would_be_too_coarse(call, role)}
    held_quantized = values_held_quantized(function, roles, calibrated.__contains__)
    qparams_of, users = dict(calibrated), find_users(function)
    for call in filter(held_quantized.__contains__, function.body):
        user, *others = users[call]
        if roles[call].keeps_qparams:
            qparams_of[call] = qparams_of[roles[call].inputs[0]]
        elif not others and user in held_quantized and is_call(user, aten.cat.default):  # So it is rounded only once.
            qparams_of[call] = qparams_of[user]
    return Storage(held_quantized, qparams_of)
