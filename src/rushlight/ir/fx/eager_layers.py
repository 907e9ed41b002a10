"""Finds the torch.nn layer that a method was traced from, if calling it on the method's tensors means the same."""

import copy
from typing import Any, NamedTuple

import torch
from torch import nn

from rushlight.ir.interpreter import Interpreter
from rushlight.ir.leaves import is_torch_layer
from rushlight.ir.nodes import Call, Function, Value, values_in
from rushlight.ir.program_data import ProgramData
from rushlight.ir.sizes import typical
from rushlight.ir.types import ModuleType
from rushlight.torch_api import has_forward_hooks, tree_flatten_with_path, tree_leaves


class Layer(NamedTuple):
    """`results` has the indices that lead to each of the method's results in what the module returns."""

    module: nn.Module
    results: list[tuple[int, ...]]


def eager_layer(program: ProgramData, call: Call, method: Function) -> Layer | None:
    """A trace forgets keywords and arguments that are not tensors, so the layer is tried beside the method."""
    path = method.attrs["module"]
    module = program.modules.get(path)
    if module is None or program.eager is None or not is_torch_layer(method.attrs.get("class", "")):
        return None
    if any(map(has_forward_hooks, module.modules())):
        return None
    now = module.state_dict(prefix=f"{path}.")
    if not all(torch.equal(now[name], program.weights[name]) for name in now.keys() & program.weights.keys()):
        return None
    if getattr(module, "inplace", False):  # Values never change.
        module = copy.copy(module)
        vars(module)["inplace"] = False
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.default_generator.manual_seed(0)
        try:
            return Layer(module, _results(program, call, method, copy.deepcopy(module)))
        except Exception:  # Whatever the layer objects to, the traced method still serves.
            return None


def _results(program: ProgramData, call: Call, method: Function, module: nn.Module) -> list[tuple[int, ...]]:
    """Raises unless the two agree."""
    samples = {value: _sample(value) for value in values_in(call.args)}
    args = [samples[value] for value in values_in(call.args)]
    expected = tree_leaves(Interpreter(program.functions, program.weights).run(method, *args))
    returned: list[Any] = tree_flatten_with_path(module(*(each for each in args if not isinstance(each, str))))[0]
    tensors = {tuple(key.idx for key in keys): each for keys, each in returned if each is not None}
    torch.testing.assert_close(list(tensors.values()), expected)
    return list(tensors)


def _sample(value: Value) -> torch.Tensor | str:
    if isinstance(value.type, ModuleType):
        return value.type.path
    type = value.tensor_type
    shape = [typical(size) for size in type.shape]
    return (torch.randn(shape) if type.dtype.is_floating_point else torch.randint(2, shape)).to(type.dtype)
