"""Lends a model's large weights to its copies. A copy for each trace and run would multiply a build's memory."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from rushlight import torch_api
from rushlight.ir.narrow_floats import NARROW
from rushlight.torch_api import tree_leaves

_FEWEST_BYTES = 1 << 16  # Anything smaller costs little to copy.
_AUGMENTED = "add sub mul div truediv floordiv mod pow and or xor lshift rshift"
_WRITERS = {"__setitem__", "__array__", "numpy", *(f"__i{name}__" for name in _AUGMENTED.split())}


def is_plain(tensor: Tensor) -> bool:
    is_dense = type(tensor) in (Tensor, nn.Parameter) and tensor.layout == torch.strided and tensor.is_cpu
    is_wrapper = torch_api.is_functorch_wrapper(tensor) or torch_api.is_functional_wrapper(tensor)
    return is_dense and not (is_wrapper or tensor.is_quantized or tensor.is_conj() or tensor.is_neg())


def storage_key(tensor: Tensor) -> object:
    return torch_api.storage_id(tensor), tensor.dtype


def whole_storage(tensor: Tensor) -> Tensor:
    return torch.empty(0, dtype=tensor.dtype).set_(tensor.untyped_storage())


def copied_storage(tensor: Tensor) -> Tensor:
    """Narrow floats become float32."""
    return whole_storage(tensor).to(torch.float32 if tensor.dtype in NARROW else tensor.dtype, copy=True)


class Loans:
    """`storages` has what to use in place of a copy, by the `storage_key` of the weight and by its own.

    With `are_snapshots` it has one copy of each, so that what was traced stays the same when the model changes.
    """

    def __init__(self, are_snapshots: bool = False) -> None:
        self.are_snapshots = are_snapshots
        self.storages: dict[object, Tensor] = {}
        self._recalled: set[object] = set()

    def take(self, weights: Iterable[Tensor]) -> None:
        for weight in weights:
            if is_plain(weight) and weight.nbytes >= _FEWEST_BYTES and storage_key(weight) not in self.storages:
                loan = copied_storage(weight) if self.are_snapshots or weight.dtype in NARROW else whole_storage(weight)
                self.storages[storage_key(weight)] = self.storages[storage_key(loan)] = loan

    def recall(self, written: Iterable[Tensor]) -> None:
        self._recalled.update(map(storage_key, filter(is_plain, written)))

    def for_runs(self) -> dict[object, Tensor]:
        """An eager run gets its own copy of what a trace is known to write."""
        return {key: loan for key, loan in self.storages.items() if key not in self._recalled}

    @contextmanager
    def undoing_writes(self) -> Iterator[None]:
        """For the writes that no trace has shown."""
        log = _UndoLog(self.storages)
        try:
            with log if self.storages else nullcontext():
                yield
        finally:
            for loan, before in log.saved.values():
                if not torch.equal(loan.view(torch.uint8), before.view(torch.uint8)):  # It may be read-only memory.
                    loan.copy_(before)


class _UndoLog(TorchFunctionMode):
    def __init__(self, loans: dict[object, Tensor]) -> None:
        super().__init__()
        self.loans = loans
        self.saved: dict[object, tuple[Tensor, Tensor]] = {}

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not torch.compiler.is_dynamo_compiling() and _may_write(func, kwargs or {}):
            for tensor in (each for each in tree_leaves((args, kwargs)) if isinstance(each, Tensor)):
                if is_plain(tensor) and (key := storage_key(tensor)) in self.loans and key not in self.saved:
                    with torch_api.disable_dispatch_modes():
                        self.saved[key] = self.loans[key], self.loans[key].clone()
        return func(*args, **kwargs or {})


def _may_write(func: Any, kwargs: dict[str, Any]) -> bool:
    name = getattr(func, "__name__", "").partition(".")[0]
    is_asked = kwargs.get("inplace") or kwargs.get("max_norm") or kwargs.get("out") is not None
    return bool(is_asked) or name in _WRITERS or (name.endswith("_") and not name.endswith("__"))
