"""Finds the layers that repeat an earlier one, and stands in for them while the model is exported.

Two layers are equal if their settings are, and if a run shows them making the same calls, each on its own weights.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from rushlight.capture.eager import EntryPoint, tensors_in
from rushlight.capture.module_tree import weights_by_name
from rushlight.capture.state.copied_state import on_copied_state
from rushlight.torch_api import DisableTorchFunction, pytree, writes_to

_READ_BY_PYTHON = {"item", "tolist", "numpy", "__bool__", "__int__", "__float__", "__index__", "equal", "allclose"}
_PLAIN = (bool, int, float, str, tuple, list, slice, torch.dtype, torch.device, torch.memory_format, type(None))


class Copy(NamedTuple):
    original: str
    weights: Mapping[str, str]  # the copy's name for each weight and buffer that the original reads


Copies = Mapping[str, Copy]  # by the layer's path


@dataclass
class _Log:
    """What one call of a layer did. Tensors go by the order in which it met them."""

    events: list[object] = field(default_factory=list)
    numbers: dict[Tensor, int] = field(default_factory=dict)
    held: list[Sequence[str]] = field(default_factory=list)  # the names of each weight, in that order
    can_be_copied: bool = True


class _Recorder(TorchFunctionMode):
    def __init__(self, model: nn.Module) -> None:
        self.names: dict[Tensor, list[str]] = {}
        for name, tensor in weights_by_name(model).items():
            self.names.setdefault(tensor, []).append(name)
        self.logs: dict[str, _Log] = {}
        self.open: _Log | None = None
        self.versions: list[tuple[Tensor, int]] = []

    def note(self, log: _Log, nested: object, is_new: bool) -> None:
        leaves, structure = pytree.tree_flatten(nested)
        log.events.append(str(structure))
        for leaf in leaves:
            if not isinstance(leaf, Tensor):
                log.events.append(repr(leaf) if isinstance(leaf, _PLAIN) else type(leaf))
                continue
            if leaf not in log.numbers and not is_new:
                log.held.append(self.names.get(leaf, ()))
                log.can_be_copied &= leaf in self.names
            with DisableTorchFunction():
                log.events.append((log.numbers.setdefault(leaf, len(log.numbers)), leaf.shape, leaf.dtype))

    def begin(self, path: str, layer: nn.Module, args: object, kwargs: object) -> None:
        log = _Log([_settings(layer)], can_be_copied=path not in self.logs and bool(tensors_in((args, kwargs))))
        self.versions = [(each, writes_to(each)) for each in tensors_in((args, kwargs))]
        self.note(log, (args, kwargs), is_new=True)
        self.logs[path] = self.open = log

    def end(self, layer: nn.Module, args: object, results: object) -> None:
        log, self.open = self.open, None
        assert log
        self.note(log, results, is_new=False)
        log.can_be_copied &= all(writes_to(each) == version for each, version in self.versions)
        log.numbers.clear()

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        if log := self.open:
            log.events.append(name := getattr(function, "__name__", ""))
            log.can_be_copied &= name not in _READ_BY_PYTHON
            self.note(log, (args, kwargs), is_new=False)
            self.note(log, result, is_new=True)
        return result


def _settings(layer: nn.Module) -> list[object]:
    """They may matter only at other sizes than those of the run. A layer's own number only finds its cache."""
    pairs = (each for module in layer.modules() for each in (("class", str(type(module))), *vars(module).items()))
    return [(key, repr(value)) for key, value in pairs if isinstance(value, _PLAIN) and not key.startswith("layer_id")]


def _layers(module: nn.Module, path: str = "") -> Iterator[tuple[str, nn.Module]]:
    """The members of the outermost lists."""
    for name, child in module.named_children():
        yield from [(path + name, child)] if isinstance(module, nn.ModuleList) else _layers(child, f"{path}{name}.")


def find_copies(entry: EntryPoint, args: Any, kwargs: Any) -> Copies:
    model = entry.model
    assert isinstance(model, nn.Module)
    with on_copied_state(model, entry.loans), torch.no_grad(), _Recorder(model) as recorder:  # Hooks go with the state.
        for path, layer in _layers(model):
            layer.register_forward_pre_hook(partial(recorder.begin, path), with_kwargs=True)
            layer.register_forward_hook(recorder.end)
        entry.function()(*args, **kwargs)
    logs = {path: log for path, log in recorder.logs.items() if log.can_be_copied}
    originals: list[str] = []
    copies: dict[str, Copy] = {}
    for path, log in logs.items():
        if original := next((each for each in originals if logs[each].events == log.events), None):
            pairs = zip(logs[original].held, log.held, strict=True)
            copies[path] = Copy(original, {name: own[0] for names, own in pairs for name in names})
        else:
            originals.append(path)
    return copies


@contextmanager
def standing_in(model: Any, copies: Copies) -> Iterator[None]:
    """Each copy only makes empty results, like those of its original."""
    calls: dict[str, tuple[list[Tensor], object]] = {}

    def remember(path: str, layer: nn.Module, args: object, kwargs: object, results: object) -> None:
        calls[path] = tensors_in((args, kwargs)), results

    def stand_in(original: str, *args: object, **kwargs: object) -> object:
        (theirs, results), own = calls[original], tensors_in((args, kwargs))
        passed = {id(each): mine for each, mine in zip(theirs, own, strict=True)}

        def like(result: Tensor) -> Tensor:
            return passed[id(result)] if id(result) in passed else own[0].new_empty(result.shape, dtype=result.dtype)

        return pytree.tree_map_only(Tensor, like, results)

    with ExitStack() as undo:
        for path in {each.original for each in copies.values()}:
            undo.enter_context(
                model.get_submodule(path).register_forward_hook(partial(remember, path), with_kwargs=True)
            )
        for path, copy in copies.items():
            layer = model.get_submodule(path)
            forward = partial(stand_in, copy.original)
            vars(forward)["__wrapped__"] = layer.forward  # Its arguments are put in the order of its signature.
            vars(layer)["forward"] = forward
            undo.callback(lambda layer: vars(layer).pop("forward"), layer)
        yield
        calls.clear()
