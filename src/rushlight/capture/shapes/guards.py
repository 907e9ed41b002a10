"""Export may assume things of dynamic sizes that do not hold over their whole range, such as a branch not taken."""

import ast
import itertools
import operator
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import sympy
import torch
from torch.export import ExportedProgram

from rushlight import accuracy, torch_api
from rushlight.capture.signature import dimensions
from rushlight.capture.varied_inputs import boldly_varied, is_inexact, resized_examples
from rushlight.errors import Error
from rushlight.ir.exact_ranges import in_integers, values_at
from rushlight.ir.nodes import Call
from rushlight.ir.program import Program
from rushlight.ir.sizes import Dimension, dimensions_in, is_from_data, substitute, typical
from rushlight.ir.types import TensorType
from rushlight.torch_api import FloorDiv, Max, Min, PythonMod, expression_of

Point = dict[Dimension, int]

ARCHIVED_GUARDS = "rushlight_guards"  # Kept in the graph's metadata, where PyTorch will not run them.
_MOST_POINTS = 10_000
_OPERATORS: dict[Any, Any] = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul}
_OPERATORS |= {ast.FloorDiv: FloorDiv, ast.Mod: PythonMod, ast.USub: operator.neg, ast.And: sympy.And, ast.Or: sympy.Or}
_OPERATORS |= {ast.Eq: sympy.Eq, ast.NotEq: sympy.Ne, ast.Lt: sympy.Lt, ast.LtE: sympy.Le}
_OPERATORS |= {ast.Gt: sympy.Gt, ast.GtE: sympy.Ge, "min": Min, "max": Max}


class _InPython(torch_api.PythonReferenceAnalysis):
    """PyTorch's own leaves these two to SymPy, and then rejects the result."""

    @staticmethod
    def trunc_to_int(x: float, dtype: torch.dtype) -> int:
        return int(x)

    @staticmethod
    def int_truediv(a: int, b: int) -> float:
        return a / b


def check_guards(exported: ExportedProgram, program: Program) -> None:
    """Most that fail concern only strides. The eager model shows which; without it, only a size of 1 is let pass."""
    tried: list[Point] = []
    for guard, place in _guards(exported, program):
        failing = _failing_points(guard)
        at_one = [point for point in failing if 1 in point.values()]
        elsewhere = [point for point in failing if 1 not in point.values()]
        if program.eager:
            doubtful = [point for point in (*_ends(at_one), *_ends(elsewhere)) if point not in tried]
            tried += doubtful
        else:  # The self-check runs the graph at 1.
            doubtful = [] if isinstance(guard, sympy.Ne) and 1 in guard.args else elsewhere
        for point in doubtful:
            if not (program.eager and _holds_at(program, point)):
                where = ", ".join(f"{_describe(program, each)} is {size}" for each, size in point.items())
                raise Error(
                    f"the trace assumes {guard}, and does not hold where {where}. Narrow the range of the dynamic "
                    f"size, or remove the Python code that depends on it{f' in {place}' * bool(place)}"
                )


def _failing_points(guard: sympy.Basic) -> list[Point]:
    """NumPy takes all points at once, but only for integers."""
    points = list(_points(guard))
    holds = values_at(in_integers(guard), {each: np.array([point[each] for point in points]) for each in points[0]})
    if holds is None:
        holds = [torch_api.sympy_interp(_InPython, point, guard) for point in points]
    return [point for point, held in zip(points, np.broadcast_to(holds, len(points)), strict=True) if not held]


def _ends(points: list[Point]) -> list[Point]:
    return points[:2] + points[2:][-1:]


def _guards(exported: ExportedProgram, program: Program) -> Iterator[tuple[sympy.Basic, str | None]]:
    """Each with the place in the model that it came from, if that is known."""
    ours = {
        each.name: each for param in program.inputs for size in param.tensor_type.shape for each in dimensions_in(size)
    }
    symbols = {symbol: ours[each.name] for symbol, each in dimensions(exported).items() if each.name in ours}
    tensors = {node.name: node.meta.get("val") for node in exported.graph.find_nodes(op="placeholder")}
    shapes = {_plain(name): each.shape for name, each in tensors.items() if isinstance(each, torch.Tensor)}
    dynamic: list[Any] = [size for shape in shapes.values() for size in shape if isinstance(size, torch.SymInt)]
    if not dynamic:
        return
    recorded = torch_api.shape_env_of(dynamic[0])
    guards = [(recorded.replace(guard.expr), guard.sloc.maybe_user_loc) for guard in recorded.guards]
    if not guards:  # A graph that was saved has only their source.
        for source in (*torch_api.guard_sources(exported), *exported.graph_module.meta.get(ARCHIVED_GUARDS, ())):
            try:
                guards.append((_read(ast.parse(source, mode="eval").body, shapes), None))
            except (SyntaxError, KeyError, IndexError, TypeError, ValueError) as error:
                raise Error(
                    f"the graph holds only if {source!r:.200}, which cannot be checked: pass the model itself"
                ) from error
    for guard, place in guards:
        known = guard.xreplace(symbols)
        is_on_inputs = known.free_symbols and guard.free_symbols <= symbols.keys()
        if is_on_inputs and all(each.high for each in dimensions_in(known)):
            yield known, place


def _plain(name: str) -> str:
    """Export calls the input ['pair'][0] pair_0."""
    return "_".join(re.findall("[a-z0-9]+", name.lower()))


def _read(node: ast.expr, shapes: Mapping[str, Any]) -> Any:
    match node:
        case ast.Constant(int(value)):
            return sympy.Integer(value)
        case ast.Subscript(ast.Call(ast.Attribute(tensor, "size")), ast.Constant(int(axis))):
            size = shapes[_plain(ast.unparse(tensor).removeprefix("L"))][axis]
            return expression_of(size) if isinstance(size, torch.SymInt) else sympy.Integer(size)
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
            return _OPERATORS[type(op)](_read(left, shapes), _read(right, shapes))
        case ast.UnaryOp(op, operand):
            return _OPERATORS[type(op)](_read(operand, shapes))
        case ast.BoolOp(op, operands):
            return _OPERATORS[type(op)](*(_read(each, shapes) for each in operands))
        case ast.Call(ast.Name(name), operands):
            return _OPERATORS[name](*(_read(each, shapes) for each in operands))
    raise ValueError(node)


def _points(guard: sympy.Basic) -> Iterator[Point]:
    """Every size if they are few; else both ends, an even spread and the neighbours of the guard's own numbers."""
    varying = dimensions_in(guard)
    most = max(round(_MOST_POINTS ** (1 / len(varying))), 2)
    numbers = {abs(int(number)) + step for number in guard.atoms(sympy.Integer) for step in (-1, 0, 1)}
    axes = []
    for each in varying:
        sizes = range(each.low, (each.high or 0) + 1)
        spread = {*sizes[:: -(-len(sizes) // most)], *sizes[:4], *sizes[-2:], *(n for n in numbers if n in sizes)}
        axes.append(sorted(spread))
    return (dict(zip(varying, point, strict=True)) for point in itertools.product(*axes))


def _holds_at(program: Program, point: Point) -> bool:
    """Two branches may agree on the examples alone. Other values count, unless they differ at the traced sizes too."""
    inputs = resized_examples(program, point)
    if not _agrees(program, point, inputs):
        return False
    if any(map(is_inexact, inputs)) and _differs(program, boldly_varied(inputs, 0)):
        return any(_differs(program, boldly_varied(program.examples or (), seed)) for seed in range(3))
    return True


def _differs(program: Program, inputs: Sequence[torch.Tensor]) -> bool:
    assert program.eager
    try:
        return accuracy.worst_error(program.run(inputs), program.eager(*inputs)) > accuracy.LIMIT
    except Exception:  # The user never promised that it takes these values.
        return False


def _agrees(program: Program, point: Point, inputs: Sequence[torch.Tensor]) -> bool:
    """The interpreter lets each operator find its own shape, but compiled code goes by the types. Both must agree."""

    def check_type(call: Call, result: Any) -> None:
        if isinstance(call.type, TensorType):
            for size, actual in zip(call.type.shape, result.shape, strict=True):
                if not is_from_data(size) and typical(substitute(size, point)) != actual:
                    raise ValueError(call)

    assert program.eager
    try:
        return accuracy.worst_error(program.run(inputs, check_type), program.eager(*inputs)) <= accuracy.LIMIT
    except Exception:  # Whatever the model raises, it does not take these sizes.
        return False


def _describe(program: Program, dimension: Dimension) -> str:
    axes = (
        (each.name, axis) for each in program.inputs for axis, n in enumerate(each.tensor_type.shape) if n == dimension
    )
    return next((f"{dimension} (axis {axis} of {name})" for name, axis in axes), str(dimension))
