"""`self.buffer = new` becomes a write into the buffer once the model has returned.

Export does so too, but one buffer after another, and after taking the outputs. That is wrong for a model that swaps
two buffers, or returns the old value of one.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import torch
from torch import nn

from rushlight.capture.state.python_state import attributes
from rushlight.errors import Error
from rushlight.torch_api import buffers_of, replacing_buffer_watch, tree_leaves


class StateError(Error):
    pass


class Slot(NamedTuple):
    path: str
    owner: nn.Module
    tensor: torch.Tensor

    @property
    def name(self) -> str:
        return self.path.rpartition(".")[2]

    def present(self) -> torch.Tensor | None:
        return buffers_of(self.owner).get(self.name)


def buffer_slots(root: nn.Module) -> list[Slot]:
    return [
        Slot(name, owner, tensor)
        for path, owner in root.named_modules()
        if not isinstance(owner, torch.jit.ScriptModule)  # TorchScript can only write into its buffers.
        for name, tensor in owner.named_buffers(path, recurse=False, remove_duplicate=False)
    ]


def reassignments(slots: list[Slot]) -> list[tuple[torch.Tensor, torch.Tensor]]:
    """Puts each buffer back in its place. Returns those that were replaced, each with its new value."""
    changes = []
    for slot, new in [(slot, new) for slot in slots if (new := slot.present()) is not slot.tensor]:
        if new is None or new.dtype != slot.tensor.dtype or str(new.shape) != str(slot.tensor.shape):
            raise StateError(
                f"the model replaces the buffer {slot.path!r} by one of another shape or type. State has a fixed size: "
                "allocate the largest, and write into it"
            )
        buffers_of(slot.owner)[slot.name] = slot.tensor
        changes.append((slot.tensor, new.detach()))
    return changes


def write_back(changes: list[tuple[torch.Tensor, torch.Tensor]]) -> None:
    """As if all at once."""
    for tensor, value in [(tensor, new.clone()) for tensor, new in changes]:
        tensor.copy_(value)


def sharing_memory(model: object, slots: Sequence[Slot]) -> set[str]:
    """Assigning to such a buffer parts it from the other tensor, whereas a write into it would change both."""
    if not slots or not isinstance(model, nn.Module):
        return set()
    holders = Counter(_memory(each) for held in attributes(model) for each in tree_leaves(held.value))
    return {slot.path for slot in slots if (memory := _memory(model.get_buffer(slot.path))) and holders[memory] > 1}


def _memory(value: Any) -> int:
    is_dense = type(value) in (torch.Tensor, nn.Parameter) and value.layout == torch.strided
    return value.untyped_storage().data_ptr() if is_dense else 0


def untie(model: Any, paths: Iterable[str]) -> dict[str, torch.Tensor]:
    """Gives each of these buffers memory of its own."""
    clones = {path: model.get_buffer(path).clone() for path in paths}
    for path, clone in clones.items():
        owner, _, name = path.rpartition(".")
        buffers_of(model.get_submodule(owner))[name] = clone
    return clones


def unseen_by_export() -> AbstractContextManager[object]:
    def watch_nothing(*_: object) -> object:
        return nn.modules.module.register_module_buffer_registration_hook(lambda *_: None)

    return replacing_buffer_watch(watch_nothing)
