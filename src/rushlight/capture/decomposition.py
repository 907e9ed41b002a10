"""Traces PyTorch's own decomposition of one call."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import sympy
import torch
from torch.fx import GraphModule

from rushlight import torch_api
from rushlight.capture.fx_graph import NodeReader
from rushlight.capture.parameters import accepts
from rushlight.errors import quietly
from rushlight.ir.exact_ranges import exact_range
from rushlight.ir.fake import FakeWorld, as_number
from rushlight.ir.nodes import Call, Constant, Function, Span, Value, Var, type_of, values_in
from rushlight.ir.schema import invoke, is_random, parameters
from rushlight.ir.sizes import Dimension, is_from_data, lower_bound
from rushlight.torch_api import OpOverload, pytree, schema_of


def pytorch_decomposition(call: Call, span: Span, own: Callable[..., Any] | None = None) -> Function | None:
    """A function of the call's tensors that computes the same, or None if PyTorch has none that holds here.

    `own` is traced in place of PyTorch's.
    """
    assert isinstance(call.callee, OpOverload)
    operator, world = call.callee, FakeWorld()
    decomposition = own or find_decomposition(operator)
    if decomposition is None or is_random(call):
        return None
    leaves, nesting = pytree.tree_flatten((call.args, dict(call.attrs)))
    varying = [index for index, leaf in enumerate(leaves) if isinstance(leaf, Value | sympy.Expr)]

    def run(*fakes: Any) -> Any:
        given = dict(zip(varying, fakes, strict=True))
        args, attrs = pytree.tree_unflatten([given.get(index, leaf) for index, leaf in enumerate(leaves)], nesting)
        return invoke(operator, args, attrs, through=with_known_arguments)

    def with_known_arguments(*args: Any, **kwargs: Any) -> Any:
        """A decomposition may lack its operator's newest argument, which can be left out while it has its default."""
        if not accepts(decomposition, args, kwargs) and args[-1] == parameters(operator)[len(args) - 1].default:
            args = args[:-1]
        return decomposition(*args, **kwargs)

    try:
        fakes = [world.fake(leaves[index]) for index in varying]
        with quietly(), _without_onednn(), world.mode:
            traced = torch_api.make_fx(run, tracing_mode="symbolic")(*fakes)
            if _writes(traced):  # Functionalization sees inside a composite operator only once it is traced.
                traced = torch_api.make_fx(torch.func.functionalize(traced), tracing_mode="symbolic")(*fakes)
    except Exception:  # Decompositions reject arguments in every way there is. The call is then refused by name.
        return None
    if not _hold_throughout([guard.expr.xreplace(world.symbols) for guard in world.shapes.guards]):
        return None
    function = _read(traced, [leaves[index] for index in varying], world, span)
    return function if type_of(function.result) == call.type and not _writes(traced) else None


def has_decomposition(operator: OpOverload) -> bool:
    return find_decomposition(operator) is not None


def _hold_throughout(guards: list[sympy.Basic]) -> bool:
    """Whether the guards hold at all of the dynamic sizes, leaving aside those at which a size is 1."""
    about_one = list(filter(_only_excludes_one, guards))
    return all(guard in about_one or _holds(guard, about_one) for guard in guards)


def _holds(guard: sympy.Basic, given: list[sympy.Basic]) -> bool:
    if not all(side.is_integer for relation in guard.atoms(sympy.Rel) for side in relation.args):
        return False
    excuses = (1 - as_number(each) for each in given if each.free_symbols <= guard.free_symbols)
    truths = exact_range(sympy.Add(as_number(guard), *excuses))
    return truths is not None and truths[0] > 0


def _only_excludes_one(guard: sympy.Basic) -> bool:
    """PyTorch asks this of every size, for the sake of strides. The self-check tries each size at its least."""
    if not isinstance(guard, sympy.Rel) or not all(isinstance(each, Dimension) for each in guard.free_symbols):
        return False
    size = guard.lhs
    is_about_one = (type(guard), guard.rhs) in ((sympy.Ne, 1), (sympy.Gt, 1), (sympy.Ge, 2))
    return is_about_one and not is_from_data(size) and lower_bound(size) >= 1


def _without_onednn() -> AbstractContextManager[None]:
    """With it, an LSTM decomposes into oneDNN's kernel and no further."""
    return torch.backends.mkldnn.flags(enabled=False, deterministic=None, allow_tf32=None, fp32_precision=None)


@cache
def find_decomposition(operator: OpOverload) -> Callable[..., Any] | None:
    found: Callable[..., Any] | None = _core_table().get(operator) or torch_api.decomposition_table.get(operator)
    return found or (operator.decompose if torch_api.can_decompose(operator) else None)


@cache
def _core_table() -> dict[Any, Callable[..., Any]]:
    with quietly():
        return dict(torch_api.core_aten_decompositions().items())


def _read(traced: GraphModule, arguments: list[Any], world: FakeWorld, span: Span) -> Function:
    reader = NodeReader(world.symbols)
    placeholders = traced.graph.find_nodes(op="placeholder")
    for node, argument in zip(placeholders, arguments, strict=True):
        reader.operands[node] = Var(argument.type, "") if isinstance(argument, Value) else argument
    params = tuple(value for value in values_in(tuple(reader.operands.values())) if isinstance(value, Var))
    body = []
    for node in traced.graph.nodes:
        if node.op == "get_attr":
            reader.operands[node] = Constant(getattr(traced, str(node.target)))
        elif call := reader.call(node, span):
            reader.operands[node] = call
            body.append(call)
    return Function(params, body, reader.operand(traced.graph.output_node().args[0]))


def _writes(traced: GraphModule) -> bool:
    return any(isinstance(node.target, OpOverload) and schema_of(node.target).is_mutable for node in traced.graph.nodes)
