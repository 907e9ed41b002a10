"""Tells which of some weights each result of a run was computed from."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from torch import Tensor
from torch.multiprocessing.reductions import StorageWeakRef

from rushlight.torch_api import TorchDispatchMode, tree_leaves


class Provenance(TorchDispatchMode):
    """It follows storages and not values, so a weight counts even where this run's numbers hide its effect."""

    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._by_storage: dict[StorageWeakRef, set[str]] = defaultdict(set)
        self._read_by_python: set[str] = set()  # These may have steered anything that followed.
        for name, weight in weights.items():
            self._sources(weight).add(name)

    def of(self, tensor: Tensor) -> set[str]:
        return self._sources(tensor) | self._read_by_python

    def _sources(self, tensor: Tensor) -> set[str]:
        return self._by_storage[StorageWeakRef(tensor.untyped_storage())]

    def __torch_dispatch__(self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, Tensor)]
        sources = set[str]().union(*map(self._sources, tensors))
        for each in tree_leaves(result):
            (self._sources(each) if isinstance(each, Tensor) else self._read_by_python).update(sources)
        return result
