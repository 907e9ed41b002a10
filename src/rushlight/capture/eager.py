"""Runs the user's model without changing it."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from functools import partial
from typing import Any

import torch
from torch import nn
from torch.utils import _pytree as pytree

from rushlight.ir.nodes import Span


@contextmanager
def on_copied_state(model: object) -> Iterator[None]:
    """Gives every module copies of its tensors and containers for a while, then puts the originals back.

    A deep copy would fail on models that hold locks, files or tensors with a history.
    """
    modules = list(model.modules()) if isinstance(model, nn.Module) else []
    originals = [dict(vars(module)) for module in modules]
    clones: dict[int, Any] = {}

    def copied(value: Any) -> Any:
        if id(value) not in clones:
            if type(value) in (torch.Tensor, nn.Parameter):
                clone = value.detach().clone()
                clones[id(value)] = nn.Parameter(clone, False) if isinstance(value, nn.Parameter) else clone
            elif isinstance(value, list | dict | set):
                container = clones[id(value)] = copy(value)
                if not isinstance(value, set):
                    for key in value if isinstance(value, dict) else range(len(value)):
                        container[key] = copied(value[key])  # type: ignore[index]
        return clones.get(id(value), value)

    try:
        for module, attributes in zip(modules, originals, strict=True):
            vars(module).update({name: copied(value) for name, value in attributes.items()})
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        for module, attributes in zip(modules, originals, strict=True):
            vars(module).clear()
            vars(module).update(attributes)


class EagerModel:
    """The model, called with the same tensors in the same order as its Program's entry."""

    def __init__(self, model: Callable[..., Any], args: tuple[object, ...], kwargs: dict[str, object]) -> None:
        self.model = model
        self._leaves, self._nesting = pytree.tree_flatten((args, kwargs))

    def __call__(self, *tensors: torch.Tensor) -> list[torch.Tensor]:
        with on_copied_state(self.model):
            return self._run(tensors)

    def module_outputs(self, *tensors: torch.Tensor) -> list[tuple[Span, list[torch.Tensor]]]:
        """What each module call returns, in the order in which they finish. A span points at the module's forward."""
        outputs = []

        def record(path: str, module: nn.Module, args: object, output: object) -> None:
            code = getattr(inspect.unwrap(module.forward), "__code__", None)
            span = Span(path, code.co_filename, code.co_firstlineno) if code else Span(path)
            outputs.append((span, [tensor.clone() for tensor in tensors_in(output)]))

        with on_copied_state(self.model):  # The hooks go with the copied state.
            for path, module in self.model.named_modules() if isinstance(self.model, nn.Module) else ():
                module.register_forward_hook(partial(record, path))
            self._run(tensors)
        return outputs

    def _run(self, tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        remaining = iter(tensors)
        leaves = [next(remaining).clone() if isinstance(leaf, torch.Tensor) else leaf for leaf in self._leaves]
        args, kwargs = pytree.tree_unflatten(leaves, self._nesting)
        with torch.no_grad():
            return tensors_in(self.model(*args, **kwargs))


def tensors_in(nested: object) -> list[torch.Tensor]:
    return [leaf for leaf in pytree.tree_leaves(nested) if isinstance(leaf, torch.Tensor)]
