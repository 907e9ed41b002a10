"""Lets Python read a tensor that depends on no input, as in `if self.flag` or `int(self.count)`.

Export knows no values. So the part of its graph that made the tensor is run on the model's real weights.
"""

import operator
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.fx import Node
from torch.fx.node import map_aggregate, map_arg
from torch.overrides import TorchFunctionMode

from rushlight import torch_api
from rushlight.capture.shims.mended_calls import is_lone_integer, slice_ends
from rushlight.capture.state.loans import is_plain, storage_key
from rushlight.torch_api import OpOverload, schema_of, tree_leaves, tree_map_only

aten = torch.ops.aten
_TO_PYTHON = "__bool__ __int__ __float__ __complex__ __index__ __contains__ __array__ item tolist numpy"
_READERS = {getattr(Tensor, name) for name in _TO_PYTHON.split()}
_READERS |= {getattr(owner, name) for owner in (torch, Tensor) for name in ("equal", "allclose", "is_nonzero")}
# These read a size out of a tensor by themselves.
_TAKE_SIZES = {torch.zeros, torch.ones, torch.empty, torch.arange, torch.eye, torch.nn.functional.pad}
_TAKE_SIZES |= {getattr(Tensor, name) for name in ("view", "expand", "repeat", "new_zeros", "new_ones")}
_TAKE_SIZES |= {getattr(owner, name) for owner in (torch, Tensor) for name in ("reshape", "narrow", "topk", "chunk")}
# By operator, the operand of which only the shape and dtype matter.
_SHAPE_ONLY: dict[object, int] = dict.fromkeys((aten.type_as, aten.expand_as, aten.view_as, aten.reshape_as), 1)
_SHAPE_ONLY |= dict.fromkeys((aten.new_zeros, aten.new_ones, aten.new_full), 0)
_SHAPE_ONLY |= dict.fromkeys((aten.zeros_like, aten.ones_like, aten.full_like), 0)


class Assumptions:
    """Which weights the traces of a model have `read` as constants, and which are `changing`, and so are none.

    `untied` has the paths of the buffers that share memory with another tensor, and that some entry reassigns.
    """

    def __init__(self) -> None:
        self.read: set[object] = set()
        self.changing: set[object] = set()
        self.untied: set[str] = set()
        self._places: dict[object, object] = {}

    def note_copies(self, held: Iterable[tuple[object, Tensor]]) -> None:
        """Each trace has its own copies of the model's tensors. Each comes with a label that all traces agree on."""
        self._places |= {storage_key(each): label for label, each in held if is_plain(each)}

    def key(self, weight: Tensor) -> object:
        return self._places.get(storage_key(weight), storage_key(weight))


class _UnknownError(Exception):
    pass


def node_of(tensor: Tensor) -> Node | None:
    """What stands for a tensor in the running export."""
    slot = (mode := torch_api.get_proxy_mode()) and torch_api.get_proxy_slot(tensor, mode.tracer, None)
    return slot.proxy.node if slot else None


@contextmanager
def outside_export() -> Iterator[None]:
    with torch_api.disable_dispatch_modes(), torch_api.DisableTorchFunction():
        yield


class KnownValues(TorchFunctionMode):
    """`weights` has the real tensor of each placeholder that is no input."""

    def __init__(self, weights: Mapping[Node | None, Tensor], assumptions: Assumptions) -> None:
        super().__init__()
        self._weights, self._assumptions = weights, assumptions

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if torch.compiler.is_dynamo_compiling():
            return func(*args, **kwargs)
        if func in _READERS and (known := self.values((args, kwargs))):
            with outside_export():
                result = func(*known[0], **known[1])
            if hasattr(result, "setflags"):  # A write into the array would not reach the trace.
                result.setflags(write=False)
            return result
        if func in (Tensor.__getitem__, Tensor.__setitem__):
            parts = args[1] if isinstance(args[1], tuple) else [args[1]]
            if any(is_lone_integer(end) for each in parts for end in slice_ends(each)):
                index = (
                    slice(*map(self._size, slice_ends(each))) if isinstance(each, slice) else each for each in parts
                )
                args = (args[0], tuple(index), *args[2:])
        elif func in _TAKE_SIZES and args:
            first = 0 if func in (torch.zeros, torch.ones, torch.empty, torch.arange, torch.eye) else 1
            rest, kwargs = tree_map_only(Tensor, self._size, (args[first:], kwargs))
            args = (*args[:first], *rest)
        return func(*args, **kwargs)

    def _size(self, size: Any) -> Any:
        if not is_lone_integer(size) or (known := self.values(size)) is None:
            return size
        with outside_export():
            return int(known)

    def values(self, nested: Any) -> Any:
        """The same with real tensors, or None if one depends on an input, on state or on chance."""
        read: set[object] = set()
        try:
            known = tree_map_only(Tensor, lambda tensor: self._value(tensor, read), nested)
        except _UnknownError:
            return None
        self._assumptions.read |= read
        return known

    def _value(self, tensor: Tensor, read: set[object]) -> Tensor:
        last, mode = node_of(tensor), torch_api.get_proxy_mode()
        with outside_export():
            if last is None or mode is None:
                return self._weight(tensor, read)
            needed, results = _needed_for(last), dict[Node, Any]()
            if any(each.op == "placeholder" and each not in self._weights for each in needed):
                raise _UnknownError
            has_writes = any(map(_written, needed))
            for node in sorted(needed):
                if node.op == "call_function":
                    results[node] = _run(node, results)
                else:
                    weight = self._weights.get(node) if node.op == "placeholder" else _attribute(mode.tracer, node)
                    results[node] = self._weight(weight, read).clone() if has_writes else self._weight(weight, read)
            value: Tensor = results[last]
            return value

    def _weight(self, weight: Any, read: set[object]) -> Tensor:
        if not isinstance(weight, Tensor) or torch_api.is_fake(weight) or not is_plain(weight):
            raise _UnknownError
        if (key := self._assumptions.key(weight)) in self._assumptions.changing:
            raise _UnknownError
        read.add(key)
        return weight.detach()


def _attribute(tracer: Any, node: Node) -> Any:
    return operator.attrgetter(str(node.target))(tracer.root)


def _needed_for(last: Node) -> set[Node]:
    """What it reads, and all that has written into that."""
    writers = {node: memory for node in last.graph.nodes if (memory := _written(node))}
    needed, pending = set[Node](), [last]
    while pending:
        if (node := pending.pop()) not in needed:
            needed.add(node)
            pending += (each for each in node.all_input_nodes if each is not _shape_only_operand(node))
            memory = _memory(node)
            pending += (writer for writer, written in writers.items() if not written.isdisjoint(memory))
    return needed


def _shape_only_operand(node: Node) -> Any:
    place = _SHAPE_ONLY.get(getattr(node.target, "overloadpacket", None))
    return None if place is None or (place and node.args[0] is node.args[1]) else node.args[place]


def _memory(nodes: Any) -> set[int]:
    examples = tree_leaves(map_arg(nodes, lambda node: node.meta.get("val")))
    return {torch_api.storage_id(each) for each in examples if torch.is_tensor(each) and not each.is_sparse}


def _written(node: Node) -> set[int]:
    if not isinstance(node.target, OpOverload) or not schema_of(node.target).is_mutable:
        return set()
    declared = schema_of(node.target).arguments
    given = dict(zip((each.name for each in declared), node.args, strict=False)) | node.kwargs
    return _memory([given.get(each.name) for each in declared if each.alias_info and each.alias_info.is_write])


def _run(node: Node, results: Mapping[Node, Any]) -> Any:
    target: Any = node.target
    is_aten = isinstance(target, OpOverload) and target.namespace == "aten"
    if target is not operator.getitem and (not is_aten or torch.Tag.nondeterministic_seeded in target.tags):
        raise _UnknownError

    def operand(each: Any) -> Any:
        if not isinstance(each, Node) or each in results:
            return results[each] if isinstance(each, Node) else each
        example = each.meta["val"]
        is_static = all(isinstance(size, int) for size in example.shape)
        if not is_static and target.overloadpacket is not aten.type_as and "new_" not in target.name():
            raise _UnknownError
        return torch.empty(example.shape if is_static else (), dtype=example.dtype)

    args: Any = map_aggregate((node.args, node.kwargs), operand)
    return target(*args[0], **args[1])
