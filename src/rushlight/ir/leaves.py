"""Which modules a caller means, by class, by path or by a predicate."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import TypeAlias

from torch import nn

from rushlight.errors import Error
from rushlight.ir.nodes import Function

Leaves: TypeAlias = Iterable[type | str] | type | str | Callable[..., bool] | None


def class_name(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"


def is_torch_layer(name: str) -> bool:
    return name.startswith(("torch.nn.", "torch.ao.nn.")) and not name.startswith("torch.nn.modules.container.")


def choose_modules(leaves: Leaves, functions: Mapping[str, Function], modules: Mapping[str, nn.Module]) -> set[str]:
    """Their paths. Where `modules` lacks one, a class matches by its name alone and its subclasses do not.

    A GraphModule has only an empty nn.Module for one that it inlined, and nothing if that had no weights.
    """
    classes = {
        each.attrs["module"]: each.attrs.get("class", "") for each in functions.values() if each.attrs.get("module")
    }
    if leaves is None:
        return {path for path, name in classes.items() if is_torch_layer(name)}
    if callable(leaves) and not isinstance(leaves, type | nn.Module):
        if classes and not modules:
            raise Error("a predicate needs the eager model, which this Program lacks: give classes or paths")
        params = inspect.signature(leaves).parameters.values()
        count = 2 if sum(each.default is each.empty for each in params) > 1 else 1
        return {path for path in classes if leaves(*(modules.get(path, nn.Module()), path)[:count])}

    chosen = set()
    for leaf in [leaves] if isinstance(leaves, type | str) or not isinstance(leaves, Iterable) else leaves:
        if isinstance(leaf, type):
            chosen |= {p for p, name in classes.items() if name == class_name(leaf) or isinstance(modules.get(p), leaf)}
        elif isinstance(leaf, str) and (leaf in classes or leaf in modules):
            chosen |= {
                path for path in classes if path == leaf or (path in modules and modules[path] is modules.get(leaf))
            }
        else:
            raise Error(f"{leaf!r} is neither a class nor the path of a module: {', '.join(map(repr, classes))}")
    return chosen
