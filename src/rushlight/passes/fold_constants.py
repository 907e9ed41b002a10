"""Runs at build time the calls that depend on no input. Decomposition does this as it goes."""

from typing import Any

import sympy
import torch

from rushlight.ir.interpreter import Interpreter
from rushlight.ir.nodes import Call, Constant, Function, Operand, map_values, sources_of, values_in
from rushlight.ir.schema import invoke, is_random
from rushlight.ir.stepped import Stepped
from rushlight.ir.types import TensorType, TupleType, Type
from rushlight.ops.registry import POINTWISE, UNFOLDED
from rushlight.torch_api import OpOverload, tree_leaves

# Past this many elements, a result that outgrows its operands is cheaper to compute than to store.
_SMALL = 1 << 14
_MOVES = {"t", "numpy_T", "mT", "transpose", "permute", "reshape", "squeeze", "unsqueeze", "slice", "select"}
_MOVES |= {"_to_copy", "to", "clone", "contiguous", "alias", "detach", "lift_fresh_copy"}


def fold(call: Call) -> Operand:
    """The call's result as constants, or None if it must or had better run later."""
    if not isinstance(call.callee, OpOverload) or call.callee.namespace != "aten":  # Others may have effects.
        return None
    if is_random(call) or "empty" in call.callee.name() or call.callee in UNFOLDED:
        return None
    constants = [value for value in values_in(call.args) if isinstance(value, Constant)]
    if len(constants) < len(list(values_in(call.args))) or not _is_static(call):
        return None
    if call.callee in POINTWISE and call.tensor_type.count > max(_SMALL, sum(map(_stored_count, constants))):
        return None
    if stepped := _as_stepped(call, call.callee, constants):
        return stepped
    with torch.no_grad():
        result = Interpreter({}, {}).run(Function((), [call], call))
    return _as_constants(result, sources_of(call.args))


def _as_stepped(call: Call, operator: OpOverload, constants: list[Constant]) -> Stepped | None:
    """The weights of a quantized model keep their integers."""
    if len(constants) != 1 or not isinstance(call.type, TensorType) or call.type.rank < 2 or not call.type.count:
        return None
    (source,), name = constants, operator.overloadpacket.__name__
    if name in ("_to_copy", "to") and call.type.dtype == torch.float32 and source.tensor_type.dtype == torch.int8:
        return Stepped(source.tensor, torch.ones((1,) * call.type.rank), source.sources)
    if isinstance(source, Stepped) and name in _MOVES and call.type.dtype == torch.float32:
        return source if name in ("_to_copy", "to") else source.moved(lambda x: invoke(operator, [x], call.attrs))
    return None


def _is_static(call: Call) -> bool:
    leaves = tree_leaves((map_values(call.args, lambda _: None), dict(call.attrs)))
    return _has_static_tensors(call.type) and not any(isinstance(leaf, sympy.Basic) for leaf in leaves)


def _has_static_tensors(type: Type) -> bool:
    if isinstance(type, TupleType):
        return all(map(_has_static_tensors, type.items))
    return isinstance(type, TensorType) and isinstance(type.count, int)


def _stored_count(constant: Constant) -> int:
    return min(constant.tensor.numel(), constant.tensor.untyped_storage().nbytes() // constant.tensor.itemsize)


def _as_constants(result: Any, sources: frozenset[str]) -> Operand:
    if isinstance(result, torch.Tensor):
        return Constant(result, sources=sources)
    return tuple(_as_constants(each, sources) for each in result)
