"""What an exported model takes and returns."""

import math
from collections import namedtuple
from collections.abc import Iterator
from typing import Any

import sympy
import torch
from torch.export import ExportedProgram

from rushlight.capture.parameters import with_calling_rules
from rushlight.capture.shapes.dimension_names import dimension_name
from rushlight.errors import Error
from rushlight.ir.sizes import Dimension
from rushlight.structure import Structure
from rushlight.torch_api import TreeSpec, children_of, example_sizes, expression_of, shape_env_of


def input_structure(exported: ExportedProgram, examples: list[Any], function: object) -> Structure:
    """The parameters, given an example of each leaf, and the `function` that was exported if it is at hand."""
    args, kwargs = _structure(exported.call_spec.in_spec, iter(examples))["items"]
    signature = exported.module_call_graph[0].signature
    names = (signature and signature.forward_arg_names) or []
    positional = [names[index] if index < len(names) else f"input{index}" for index in range(len(args["items"]))]
    inputs = {"kind": "dict", "keys": positional + kwargs["keys"], "items": args["items"] + kwargs["items"]}
    return with_calling_rules(inputs, function, len(positional))


def output_structure(exported: ExportedProgram, examples: list[Any]) -> Structure:
    return _structure(exported.call_spec.out_spec, iter(examples))


def _structure(spec: TreeSpec, examples: Iterator[Any]) -> Structure:
    if spec.is_leaf():
        return _leaf(next(examples))
    items = [_structure(child, examples) for child in children_of(spec)]
    if spec.type is namedtuple:
        return {"kind": "namedtuple", "keys": list(spec.context._fields), "items": items}
    if hasattr(spec.type, "_fields") or hasattr(spec.type, "n_fields"):
        return {"kind": "namedtuple", "keys": list(spec.type.__match_args__), "items": items}
    # A mapping's context is its keys. A dataclass's and a defaultdict's hold the keys beside other things.
    candidates = [spec.context, *spec.context] if isinstance(spec.context, list) else []
    for keys in candidates:
        if isinstance(keys, list) and len(keys) == len(items) and all(isinstance(key, str | int) for key in keys):
            return {"kind": "dict", "keys": list(keys), "items": items}
    if issubclass(spec.type, dict):
        raise Error(f"a dict of inputs or outputs needs strings or integers as keys, not {spec.context}")
    return {"kind": "list" if spec.type is list else "tuple", "items": items}


def _leaf(example: Any) -> Structure:
    if isinstance(example, torch.Tensor):
        return {"kind": "tensor"}
    if isinstance(example, bool | int | float | str | None):
        return {"kind": "constant", "value": example}
    varies = isinstance(example, torch.SymInt | torch.SymFloat | torch.SymBool)
    found = "a Python number that varies, such as .item() or a dynamic size" if varies else type(example).__name__
    raise Error(f"inputs and outputs must be tensors or constants, not {found}: use a tensor")


def dimensions(exported: ExportedProgram) -> dict[sympy.Symbol, Dimension]:
    """A Dimension for each symbol in the shapes of the inputs."""
    found: dict[sympy.Symbol, Dimension] = {}
    for node in exported.graph.find_nodes(op="placeholder"):
        example = node.meta.get("val")
        if isinstance(example, torch.Tensor):
            shape: tuple[object, ...] = example.shape
            for size in (size for size in shape if isinstance(size, torch.SymInt)):
                shapes = shape_env_of(size)
                for symbol in sorted(expression_of(size).free_symbols - found.keys(), key=str):
                    bounds = exported.range_constraints.get(symbol) or shapes.var_to_range[symbol]
                    high = None if math.isinf(float(bounds.upper)) else int(bounds.upper)
                    hint = int(example_sizes(shapes)[symbol])
                    name = dimension_name(shapes, symbol, [each.name for each in found.values()])
                    found[symbol] = Dimension(name, _lowest(exported, symbol, bounds), high, hint)
    return found


def _lowest(exported: ExportedProgram, symbol: sympy.Symbol, bounds: Any) -> int:
    """Where only sizes such as 2 * d are given, they alone have kept the minimum that was asked for."""
    derived = {size: each for size, each in exported.range_constraints.items() if size.free_symbols == {symbol}}
    may_be_one = [size.subs(symbol, 1) >= max(each.lower, 1) for size, each in derived.items() if size != symbol]
    return 1 if bounds.lower == 2 and may_be_one and all(may_be_one) else max(int(bounds.lower), 1)
