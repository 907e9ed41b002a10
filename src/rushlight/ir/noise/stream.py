"""The noise that a library draws, computed here and now for its oracles."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from rushlight.ir.builder import Builder
from rushlight.ir.nodes import Call, Constant, map_values
from rushlight.ir.noise.distributions import sample
from rushlight.ir.noise.generator import DRAW, DRAWS, SEED, Generator
from rushlight.ir.schema import invoke, split_arguments
from rushlight.ir.types import TensorType
from rushlight.torch_api import OpOverload


class Stream:
    """Goes on from the generator's part of a model's `state`, or else starts as a library does after init."""

    def __init__(self, state: Mapping[str, torch.Tensor] | None = None) -> None:
        seed, draws = (Constant((state or {}).get(name, torch.tensor(0))) for name in (SEED, DRAWS))
        self._generator = Generator(_Computing(), seed, draws)

    @property
    def draws(self) -> torch.Tensor:
        assert isinstance(self._generator.draws, Constant)
        return self._generator.draws.tensor

    def __call__(self, operator: OpOverload, /, *args: Any, **kwargs: Any) -> torch.Tensor:
        """The operator itself checks the arguments and makes the result, in place or not. Only its values change."""
        tensors, attrs = split_arguments(operator, args, kwargs)
        before = [Constant(each.detach().clone()) for each in tensors]
        with torch.random.fork_rng(devices=[]):
            result: torch.Tensor = operator(*args, **kwargs)
        noise = sample(self._generator, TensorType(result.dtype, tuple(result.shape)), operator, before, attrs)
        assert isinstance(noise, Constant)
        return result.copy_(noise.tensor)


class _Computing(Builder):
    """Makes each call at once, so all of its values are constants."""

    def call(self, callee: Any, /, *args: Any, type_args: Sequence[Any] = (), **kwargs: Any) -> Any:
        return self._computed(callee, *split_arguments(callee, args, kwargs))

    def append(self, call: Call) -> Any:
        if call.callee is DRAW and DRAW.meaning:
            return Constant(DRAW.meaning(call.type, *map_values(call.args, _tensor_of)))
        return self._computed(call.callee, call.args, call.attrs)

    def _computed(self, operator: Any, operands: tuple[Any, ...], attrs: Mapping[str, Any]) -> Any:
        result = invoke(operator, map_values(operands, _tensor_of), attrs)
        return Constant(result) if isinstance(result, torch.Tensor) else tuple(map(Constant, result or ()))


def _tensor_of(constant: Any) -> Any:
    return constant.tensor
