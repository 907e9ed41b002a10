"""Tells whether further keyword inputs change what a model computes, whatever values its own inputs hold.

The model runs on inputs that have no values. What depends on them is written down, and all else is computed. Two runs
that write down the same operators, on equal constants, are the same function.
"""

import hashlib
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from rushlight.capture.eager import EagerModel, tensors_in
from rushlight.capture.state.copied_state import held_tensors
from rushlight.capture.state.loans import is_plain
from rushlight.errors import quietly
from rushlight.ir.noise.stream import Stream
from rushlight.ir.types import TensorType
from rushlight.torch_api import FakeTensor, FakeTensorMode, TorchDispatchMode, pytree, schema_of, storage_id

aten = torch.ops.aten
_FILLS = (aten.zeros_like, aten.ones_like, aten.full_like, aten.new_zeros, aten.new_ones, aten.new_full)

Extras = Mapping[str, int | None]  # the value that fills each, or None for one that the model must not touch
Types = tuple[TensorType, ...]


class Rehearsals:
    """Use it inside `eager.on_its_state()`. The extra inputs are shaped like the input at `place`."""

    def __init__(self, eager: EagerModel, place: int) -> None:
        self.eager, self.place = eager, place
        self.weights = {storage_id(each) for each in held_tensors(eager.model) if is_plain(each)}
        self.fakes = FakeTensorMode(allow_non_fake_inputs=True)
        self.usual: dict[Types, list[object] | None] = {}

    def change_nothing(self, extras: Extras, types: Types) -> bool:
        if (events := self.events(extras, types)) and types not in self.usual:
            self.usual[types] = self.events({}, types)
        return bool(events) and events == self.usual[types]

    def events(self, extras: Extras, types: Types) -> list[object] | None:
        """None if the run shows nothing."""
        with self.fakes:
            inputs = [torch.empty(type.shape, dtype=type.dtype) for type in types]
        script, touched, like = _Script(self.weights, inputs), list[object](), types[self.place]

        class Untouchable(Tensor):
            @classmethod
            def __torch_function__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
                touched.append(function)  # The model may catch the error.
                raise LookupError

        keywords = {
            name: torch.empty(0).as_subclass(Untouchable) if fill is None else torch.full(like.shape, fill)
            for name, fill in extras.items()
        }
        try:
            with quietly(), script:
                outputs = self.eager.run(inputs, Stream(), keywords)
            script.note("return", outputs)
        except Exception:  # The model may object in any way, or need its inputs' values.
            return None
        return None if touched else script.events


class _Script(TorchDispatchMode):
    """A tensor that depends on the inputs is fake, and goes by a number."""

    def __init__(self, weights: set[int], inputs: list[Tensor]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.weights = weights
        self.numbers = {tensor: number for number, tensor in enumerate(inputs)}
        self.events: list[object] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func.overloadpacket in _FILLS and isinstance(args[0], FakeTensor):
            args = (torch.empty((), dtype=args[0].dtype).expand(args[0].shape), *args[1:])
        is_variable = any(isinstance(each, FakeTensor) for each in tensors_in((args, kwargs)))
        if func.namespace != "prim" and (is_variable or torch.Tag.nondeterministic_seeded in func.tags):
            self.note(func, (args, kwargs))
        if is_variable and schema_of(func).is_mutable and not isinstance(args[0], FakeTensor):
            raise NotImplementedError("a constant would come to depend on the inputs")
        result = func(*args, **kwargs)
        for tensor in tensors_in(result):
            if isinstance(tensor, FakeTensor):
                self.numbers.setdefault(tensor, len(self.numbers))
        return result

    def note(self, what: object, operands: object) -> None:
        self.events.append((what, pytree.tree_map(self.described, operands)))

    def described(self, operand: object) -> str:
        if not isinstance(operand, Tensor):
            return repr(operand)
        if isinstance(operand, FakeTensor):
            return f"%{self.numbers[operand]}"
        if storage_id(operand) in self.weights:
            content: object = storage_id(operand), operand.storage_offset(), operand.stride()
        else:
            content = hashlib.sha256(operand.detach().reshape(-1).contiguous().view(torch.uint8).numpy().data).digest()
        return repr((operand.dtype, operand.shape, content))
