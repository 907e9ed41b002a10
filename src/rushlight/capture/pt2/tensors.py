"""Reads an archive's tensors: weights from raw bytes, and example inputs through PyTorch's restricted unpickler."""

import functools
import io
import zipfile
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind

from rushlight.capture.pt2 import strings
from rushlight.errors import Error
from rushlight.torch_api import pt2_schema, pt2_serialize, pytree


def read_tensors(index: pt2_schema.PayloadConfig, folder: zipfile.Path) -> dict[str, torch.Tensor]:
    """The tensors that `index` lists, by name. Those that were tied share their memory again."""

    @functools.cache
    def read_bytes(file: str) -> torch.Tensor:
        data = np.frombuffer((folder / file).read_bytes(), np.uint8)
        memory = torch.empty(len(data), dtype=torch.uint8)
        memory.numpy()[:] = data
        return memory

    tensors = {}
    for name, payload in index.config.items():
        layout = payload.tensor_meta
        if payload.use_pickle or layout is None:
            raise Error(
                f"{name!r} is a pickled object, such as a tensor subclass, and loading one can run any code. "
                "Export the model with plain tensors, or pass it as file.py:function."
            )
        tensor = _view(name, read_bytes(payload.path_name), layout)
        tensors[name] = torch.nn.Parameter(tensor, layout.requires_grad) if payload.is_param else tensor
    return tensors


def _view(name: str, memory: torch.Tensor, layout: pt2_schema.TensorMeta) -> torch.Tensor:
    dtype = pt2_serialize.deserialize_scalar_type(layout.dtype)
    sizes, strides = pt2_serialize.deserialize_size(layout.sizes), pt2_serialize.deserialize_stride(layout.strides)
    offset = pt2_serialize.deserialize_storage_offset(layout.storage_offset)
    if 0 in sizes:
        return torch.empty(sizes, dtype=dtype)
    if len(memory) == 0:
        raise Error(f"the weight {name!r} was saved without data. Export the model with real tensors, not fake ones.")
    last = offset + sum((size - 1) * stride for size, stride in zip(sizes, strides, strict=True))
    if min((offset, *sizes, *strides)) < 0 or (last + 1) * dtype.itemsize > len(memory):
        raise Error(f"the weight {name!r} reaches outside its {len(memory)} bytes. Export the model again.")
    return torch.empty(0, dtype=dtype).set_(memory.untyped_storage(), offset, sizes, strides)


class _Record:
    """Stands in for every class and function that a pickle names. It keeps its arguments and does nothing."""

    __slots__ = ("__dict__", "arguments")
    arguments: tuple[object, ...]

    def __new__(cls, *arguments: object) -> Self:
        record = super().__new__(cls)
        record.arguments = arguments
        return record


def read_examples(pickled: bytes, program: ExportedProgram) -> tuple[tuple[object, ...], dict[str, object]]:
    """The example inputs, nested as the program expects them."""
    foreign: list[str] = []
    try:
        foreign = sorted(torch.serialization.get_unsafe_globals_in_checkpoint(io.BytesIO(pickled)))
        stand_ins: list[Callable[..., Any] | tuple[Callable[..., Any], str]] = [(_Record, name) for name in foreign]
        with torch.serialization.safe_globals(stand_ins):
            examples = torch.load(io.BytesIO(pickled), map_location="cpu", weights_only=True)
        given = list(zip(_leaves(examples), _declared_inputs(program), strict=True))
        vetted = {id(leaf): _vet_leaf(leaf, declared) for leaf, declared in given}
        leaves = [vetted[id(leaf)] for leaf, _ in given]  # A tensor that was given twice stays one.
    except Exception as error:  # The unpickler has no one type of failure.
        contents = f" (they name {', '.join(map(repr, foreign))})" if foreign else ""
        raise Error(
            f"its example inputs are not plain data that fits the program{contents}, and unpickling them could run "
            "code. Set `program.example_inputs = None` before saving it, and pass inputs to rushlight.build."
        ) from error
    args, kwargs = pytree.tree_unflatten(leaves, program.call_spec.in_spec)
    return args, kwargs


def _leaves(value: object) -> Iterator[object]:
    """Flattens as pytree flattened the originals: a namedtuple by its arguments, a dataclass by its attributes."""
    for leaf in pytree.tree_leaves(value):
        if isinstance(leaf, _Record):
            yield from _leaves([leaf.arguments, list(vars(leaf).values())])
        else:
            yield leaf


def _declared_inputs(program: ExportedProgram) -> list[object]:
    pairs = zip(program.graph_signature.input_specs, program.graph.find_nodes(op="placeholder"), strict=True)
    return [node.meta["val"] for spec, node in pairs if spec.kind is InputKind.USER_INPUT]


def _vet_leaf(leaf: object, declared: object) -> object:
    if not isinstance(declared, torch.Tensor):
        if isinstance(leaf, str):
            return strings.quotable(leaf)
        if leaf is None or isinstance(leaf, int | float):
            return leaf
    elif isinstance(leaf, torch.Tensor):
        tensor = torch.Tensor.detach(leaf)  # Sheds any attributes that the pickle set.
        sizes = zip(tensor.shape, declared.shape, strict=True)
        if tensor.dtype == declared.dtype and all(size == fixed for size, fixed in sizes if isinstance(fixed, int)):
            return tensor
    raise ValueError("an example differs from the input that the graph declares")
