"""A loaded model, callable from Python."""

import copy
import math
import secrets
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from numbers import Integral
from typing import Any, NoReturn, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from rushlight.errors import Error, UnknownNameError
from rushlight.loader.api import BAD_INDEX, describe_status
from rushlight.loader.inputs import Port, Shape, as_array, find_sizes, is_tensor
from rushlight.loader.memory import allocator
from rushlight.loader.tasks.methods import TaskMethods
from rushlight.structure import bind_inputs, describe_inputs, is_flat, nest_outputs

_SHAPES_KEPT = 1024


class AnyContext(Protocol):
    description: dict[str, Any]  # the manifest, or its like in a model file

    def call(self, entry: str, sizes: list[int], arrays: list[NDArray[Any]]) -> int: ...

    def reset(self) -> None: ...

    def seed(self, seed: int) -> None:
        """Takes a signed number of 64 bits. The model must have noise."""


class Entry:
    """One function of a library."""

    def __init__(self, context: AnyContext, name: str, description: dict[str, Any]) -> None:
        self.context, self.name, self.description = context, name, description
        self._inputs = list(map(Port.from_manifest, description["inputs"]))
        self._outputs = list(map(Port.from_manifest, description["outputs"]))
        self._ranges = {each["name"]: range(each["min"], each["max"] + 1) for each in description["dimensions"]}
        self._parameters, self._results = description["input_structure"], description["output_structure"]
        self._reported = sum(len(port.reported) for port in self._outputs)
        self._is_flat, self._is_one_result = is_flat(self._parameters), self._results["kind"] == "tensor"
        # Working out dynamic sizes takes longer than running a small model.
        self._sizes_for = lru_cache(_SHAPES_KEPT)(partial(_sizes_for, self._inputs, self._outputs, self._ranges))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        in_order = self._is_flat and not kwargs and len(args) == len(self._inputs)
        given = args if in_order else bind_inputs(self._parameters, args, kwargs)
        outputs = self.run(given)
        if any(map(is_tensor, given)):
            outputs = [*map(sys.modules["torch"].from_numpy, outputs)]
        return outputs[0] if self._is_one_result else nest_outputs(self._results, iter(outputs))

    def run(self, given: Sequence[object]) -> list[NDArray[Any]]:
        """Runs on the input arrays, in order and without their nesting."""
        if len(given) != len(self._inputs):
            raise Error(f"{describe_inputs([port.name for port in self._inputs])}, not {len(given)}")
        arrays, shapes = [], []  # On lists this short, plain loops take half the time of maps.
        for place, port in enumerate(self._inputs):
            arrays.append(array := as_array(given[place], port))
            shapes.append(array.shape)
        dynamic, results = self._sizes_for(*shapes)
        for allocate in results:
            arrays.append(allocate())
        outputs = arrays[len(given) :]
        reported = list(np.empty((self._reported, 1), np.uintp)) if self._reported else []
        if status := self.context.call(self.name, dynamic, arrays + reported):
            raise Error(self._explain(status))
        return list(map(partial(_cut, iter(reported)), outputs, self._outputs)) if reported else outputs

    def __reduce__(self) -> tuple[Any, ...]:
        return Entry, (self.context, self.name, self.description)

    def _explain(self, status: int) -> str:
        suspects = [repr(port.name) for port in self._inputs if port.dtype.kind in "iu" and status == BAD_INDEX]
        return describe_status(status) + f": check the values of input {' and '.join(suspects)}" * bool(suspects)


def _sizes_for(
    inputs: list[Port], outputs: list[Port], ranges: dict[str, range], *shapes: Shape
) -> tuple[list[int], list[Callable[[], NDArray[Any]]]]:
    """The dynamic sizes, and what makes room for each output, that go with inputs of these shapes."""
    sizes = find_sizes(shapes, inputs, ranges)
    return [sizes[name] for name in ranges], [allocator(port.shape_at(sizes), port.dtype) for port in outputs]


def _cut(reported: Iterator[NDArray[Any]], room: NDArray[Any], port: Port) -> NDArray[Any]:
    """The part of an output's room that the data filled."""
    shape = [int(next(reported)[0]) if axis in port.reported else size for axis, size in enumerate(room.shape)]
    return room.reshape(-1)[: math.prod(shape)].reshape(shape)


class Entries(dict[str, Entry]):
    def __missing__(self, name: object) -> NoReturn:
        raise UnknownNameError(f"the library has no entry {name!r}: choose from {', '.join(self)}")


class Model(TaskMethods):
    """Call it as the PyTorch model is called. Arrays in give arrays out, and tensors give tensors.

    Calls from several threads take turns. A copy shares the weights and has its own state, so it runs beside this one.
    """

    def __init__(self, context: AnyContext, seed: int = 0) -> None:
        self._context: AnyContext = context
        described, self._seed = context.description, seed
        self.quantization: dict[str, Any] | None = described.get("quantization")
        self.entries = Entries({name: Entry(context, name, each) for name, each in described["entries"].items()})

    def __getstate__(self) -> tuple[AnyContext, int]:
        return self._context, self._seed

    def __setstate__(self, state: tuple[AnyContext, int]) -> None:
        Model.__init__(self, *state)

    def __copy__(self) -> Self:
        return copy.deepcopy(self)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return (self.entries.get("forward") or self.entry(None))(*args, **kwargs)

    def entry(self, name: str | None) -> Entry:
        """With no name: forward, or the only one."""
        if name is None:
            name = next(iter(self.entries)) if len(self.entries) == 1 else "forward"
        return self.entries[name]

    def reset(self) -> None:
        """Puts the model's state, if it has any, back to its initial values. Its noise starts again from its seed."""
        self._answer = None
        self._context.reset()
        if self._seed:  # A shared runtime goes back to the seed 0.
            self._context.seed(self._seed)

    def seed(self, seed: int | None = None) -> None:
        """Starts the model's noise, if it has any, again from this seed. With none, the system gives a fresh one."""
        number: Any = secrets.randbits(64) if seed is None else seed
        if not (isinstance(number, Integral) and -(2**63) <= int(number) < 2**64):
            raise Error(f"seed must be a whole number of 64 bits, and not {seed!r}")
        if self._context.description.get("has_noise"):
            self._seed = (int(number) + 2**63) % 2**64 - 2**63
            self._context.seed(self._seed)
