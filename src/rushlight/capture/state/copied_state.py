"""Lets a model run and then puts it back as it was.

A deep copy would fail on models that hold locks, files or tensors with a history.
"""

import sys
from collections import OrderedDict, defaultdict, deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from copy import copy
from functools import partial
from types import FunctionType, MethodType, SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import nn

from rushlight.capture.shims.sparse_tensors import is_sparse, made_dense
from rushlight.capture.spans import user_frame
from rushlight.capture.state.loans import Loans, copied_storage, is_plain, storage_key

State = list[tuple[object, dict[str, Any]]]  # the attributes of each object in a model

# By exact type, since a subclass may refuse to be written to.
_MAPPINGS, _SEQUENCES = (dict, OrderedDict, defaultdict), (list, deque)


@contextmanager
def on_copied_state(
    model: object, loans: Loans, saved: State | None = None, all_dense: bool = False
) -> Iterator[list[torch.Tensor]]:
    """Gives each object of the model copies of its tensors and containers for a while. Narrow floats become float32.

    They are copies of its present state, or of one that was `saved`. Yields the tensors, in the same order each time.
    """
    owners = state_owners(model) if saved is None else [owner for owner, _ in saved]
    originals = [(owner, dict(vars(owner))) for owner in owners]
    sparse = (each for each in _reachable(model) if all_dense and is_sparse(each))
    copies: dict[object, Any] = {id(each): _copied(made_dense(each), {}) for each in sparse}
    copies |= loans.storages if saved is None else loans.for_runs()
    # TorchScript keeps its buffers in C++, where no copy can take their place.
    scripts = (owner for owner in owners if isinstance(owner, torch.jit.ScriptModule))
    in_scripts = [(each, each.clone()) for script in scripts for each in script.buffers(recurse=False)]
    try:
        _install(_copied_state(saved or originals, copies))
        with torch.random.fork_rng(devices=[]), loans.undoing_writes():
            yield [each for key, each in copies.items() if isinstance(key, int) and isinstance(each, torch.Tensor)]
    finally:
        _install(originals)
        for buffer, before in in_scripts:
            buffer.detach().copy_(before)


def saved_state(model: object, loans: Loans) -> State:
    """The model's state, apart from the model."""
    return _copied_state([(owner, vars(owner)) for owner in state_owners(model)], dict(loans.storages))


def namespaces(model: object) -> list[dict[str, Any]]:
    """The globals of the user's own functions in the model."""
    found = [each for each in _reachable(model) if isinstance(each, FunctionType | nn.Module)]
    methods = (method for each in set(map(type, found)) for cls in each.__mro__ for method in vars(cls).values())
    functions = (each for each in (*found, *methods) if isinstance(each, FunctionType))
    return [each.__globals__ for each in functions if user_frame([(each.__code__.co_filename, 0)])]


def state_owners(model: object) -> list[object]:
    return list(filter(_keeps_state, _reachable(model)))


def _copied_state(state: State, copies: dict[object, Any]) -> State:
    return [(owner, {name: _copied(value, copies) for name, value in held.items()}) for owner, held in state]


def _install(state: State) -> None:
    for owner, attributes in state:
        vars(owner).update(attributes)
        for name in vars(owner).keys() - attributes.keys():
            del vars(owner)[name]


def held_tensors(model: object) -> list[torch.Tensor]:
    return [each for each in _reachable(model) if isinstance(each, torch.Tensor)]


def _keeps_state(value: object) -> bool:
    """A module, or an object of the user's own such as a cache. Loggers, files and the like are left alone."""
    if isinstance(value, nn.Module | SimpleNamespace):
        return True
    package = str(type(value).__module__).partition(".")[0]
    is_users = package not in sys.stdlib_module_names and package != "torch"
    return is_users and type(getattr(value, "__dict__", None)) is dict


def _reachable(model: object) -> Iterable[object]:
    found, pending = {}, [model]
    while pending:
        value = pending.pop()
        if id(value) not in found:
            found[id(value)] = value
            pending += _parts(value)
    return found.values()


def _parts(value: Any) -> Iterable[object]:
    """Past a function or a plain object little is followed, or the walk would take in the whole program."""
    if isinstance(value, nn.Module):
        return vars(value).values()
    if type(value) in (*_MAPPINGS, *_SEQUENCES, tuple):
        return value.values() if isinstance(value, dict) else value
    if isinstance(value, MethodType):
        return [value.__self__, value.__func__]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, FunctionType):
        return [each for each in _variables_of(value) if isinstance(each, nn.Module)]
    if not _keeps_state(value):
        return []
    # The layers of a cache are objects from the cache's own file.
    held = [item for each in vars(value).values() for item in (each if type(each) in (list, tuple) else [each])]
    home = type(value).__module__
    return [each for each in held if isinstance(each, nn.Module | torch.Tensor) or type(each).__module__ == home]


def _variables_of(function: FunctionType) -> Iterator[object]:
    yield from map(function.__globals__.get, function.__code__.co_names)
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # It has no value yet.
            yield cell.cell_contents


def _cloned(tensor: torch.Tensor, copies: dict[object, Any]) -> torch.Tensor:
    """Tensors that are views of one storage stay so."""
    if not is_plain(tensor):
        return tensor.clone()
    if (key := storage_key(tensor)) not in copies:
        copies[key] = copied_storage(tensor)
    copy: torch.Tensor = copies[key].new_empty(0)
    return copy.set_(copies[key].untyped_storage(), tensor.storage_offset(), tensor.shape, tensor.stride())


def _copied(value: Any, copies: dict[object, Any]) -> Any:
    """`copies` keeps shared values shared."""
    if id(value) in copies:
        return copies[id(value)]
    if type(value) in (torch.Tensor, nn.Parameter):
        clone = _cloned(value.detach(), copies)
        copies[id(value)] = nn.Parameter(clone, requires_grad=False) if type(value) is nn.Parameter else clone
        vars(copies[id(value)]).update(vars(value))
    elif type(value) is tuple:
        copies[id(value)] = tuple(_copied(item, copies) for item in value)
    elif type(value) in (set, np.ndarray):
        copies[id(value)] = copy(value)
    elif type(value) in (*_MAPPINGS, *_SEQUENCES):
        container = copies[id(value)] = copy(value)
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            container[key] = _copied(item, copies)
    return copies.get(id(value), value)
