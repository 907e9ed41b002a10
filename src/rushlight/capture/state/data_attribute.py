"""Follows `tensor.data`. Export loses track of what is read from it, and drops what is assigned to it."""

from typing import Any, NamedTuple

from torch import Tensor
from torch.overrides import TorchFunctionMode

from rushlight.capture.refusals import RefusedHereError
from rushlight.capture.state.known_values import node_of, outside_export
from rushlight.torch_api import get_proxy_mode, get_proxy_slot, is_fake, set_proxy_slot, storage_id

_DATA: Any = Tensor.data


class _Original(NamedTuple):
    """A tensor that outlives the call, and an alias of what it held at the start."""

    tensor: Tensor
    memory: Tensor
    is_input: bool


class FollowingData(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.inputs: list[Tensor] = []
        self._originals: dict[int, _Original] = {}

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func == _DATA.__get__:
            return args[0].detach()
        if func == _DATA.__set__:
            return self._assign(*args)
        return func(*args, **kwargs or {})

    def _assign(self, tensor: Tensor, new: Tensor) -> None:
        """From here on the tensor is an alias of the new one. Views that were taken earlier keep the old values."""
        if _is_alias(tensor, new):  # As after `tensor.data += 1`.
            return
        node = node_of(tensor)
        if id(tensor) not in self._originals and (not is_fake(tensor) or (node and node.op == "placeholder")):
            is_input = any(tensor is each for each in self.inputs)
            self._originals[id(tensor)] = _Original(tensor, tensor.detach(), is_input)
        is_state = id(tensor) in self._originals and not self._originals[id(tensor)].is_input
        if is_state and (new.dtype, str(new.shape)) != (tensor.dtype, str(tensor.shape)):
            raise RefusedHereError("assigns another shape or type to the .data of a weight, and state has a fixed size")
        _rebind(tensor, new.detach())

    @property
    def has_changes(self) -> bool:
        return bool(self._originals)

    def changes(self) -> list[tuple[Tensor, Tensor]]:
        """Gives each weight and input its own memory again. Returns the weights, each with its new value."""
        changes = [(each.tensor, each.tensor.detach()) for each in self._originals.values() if not each.is_input]
        for each in self._originals.values():
            _rebind(each.tensor, each.memory)
        return changes


def _is_alias(a: Tensor, b: Tensor) -> bool:
    def place(tensor: Tensor) -> object:
        return storage_id(tensor), tensor.dtype, str((tensor.storage_offset(), tensor.shape, tensor.stride()))

    return place(a) == place(b)


def _rebind(tensor: Tensor, new: Tensor) -> None:
    mode = get_proxy_mode()
    assert mode
    set_proxy_slot(tensor, mode.tracer, get_proxy_slot(new, mode.tracer))
    if is_fake(tensor):
        with outside_export():
            tensor.data = new
