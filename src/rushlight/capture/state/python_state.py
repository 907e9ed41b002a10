"""Notices which of its attributes a model rebinds or refills as it runs. A trace cannot follow that."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from rushlight.capture.module_tree import tensor_identity
from rushlight.capture.state.copied_state import state_owners
from rushlight.ir.nodes import join_path
from rushlight.torch_api import BUFFERS, PARAMETERS, RNN_WEIGHT_MIRRORS

_PYTORCHS = {*vars(nn.Module()), *RNN_WEIGHT_MIRRORS}


class Attribute(NamedTuple):
    label: str
    owner: object
    name: str
    value: Any


def attributes(model: object) -> Iterator[Attribute]:
    """Of every object in the model. Those that are not its modules go by their class."""
    paths = {id(module): path for path, module in model.named_modules()} if isinstance(model, nn.Module) else {}
    for owner in state_owners(model):
        held = vars(owner)
        if isinstance(owner, nn.Module):
            registered = {name: value for table in (BUFFERS, PARAMETERS) for name, value in held.get(table, {}).items()}
            held = {name: value for name, value in held.items() if name not in _PYTORCHS} | registered
        path = paths.get(id(owner), type(owner).__name__)
        yield from (Attribute(join_path(path, name), owner, name, value) for name, value in held.items())


class Snapshot:
    """A write into a tensor is no change here, since export does see that."""

    def __init__(self, model: object) -> None:
        self.attributes = {(id(each.owner), each.name): each for each in attributes(model)}
        self._alive: list[object] = []  # Or a new object could get the id of one that is gone.
        self._marks = {key: self._mark(each.value, frozenset()) for key, each in self.attributes.items()}

    def changed_since(self, before: "Snapshot") -> set[str]:
        known = before.attributes | self.attributes
        return {each.label for key, each in known.items() if self._marks.get(key) != before._marks.get(key)}

    def _mark(self, value: Any, outer: frozenset[int]) -> object:
        if isinstance(value, int | float | str | None):
            return repr(value)
        if isinstance(value, np.ndarray | np.generic):
            return value.tobytes()
        if isinstance(value, dict | list | tuple | set | deque) and id(value) not in outer:
            inner = outer | {id(value)}
            parts = (*value, *value.values()) if isinstance(value, Mapping) else value
            return [self._mark(part, inner) for part in parts]
        self._alive.append(value)
        return id(value), type(value) in (torch.Tensor, nn.Parameter) and tensor_identity(value)


def advance_counters(history: Sequence[Snapshot], steps: int) -> bool:
    """Moves each number that has changed evenly through the last snapshots on by more steps, if there is one."""
    found = False
    for key, last in history[-1].attributes.items():
        values = [each.attributes[key].value for each in history[-3:] if key in each.attributes]
        if [type(value) for value in values] in ([int] * 3, [float] * 3):
            first, second, third = values
            if third != second and abs((third - second) - (second - first)) <= 1e-9 * abs(third - second):
                vars(last.owner)[last.name] = third + steps * (third - second)
                found = True
    return found
