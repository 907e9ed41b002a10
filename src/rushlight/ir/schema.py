"""Between a Call's arguments and attributes and the way that ATen's schemas spell them."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import torch

from rushlight.errors import Error
from rushlight.ir.nodes import Call, Value
from rushlight.torch_api import OpOverload, schema_of

OWN_GENERATOR = "own"  # as the attribute `generator`: the model passed one, which no program can hold


class Parameter(NamedTuple):
    name: str
    is_tensor: bool
    keyword_only: bool
    default: Any


@cache
def parameters(operator: OpOverload) -> tuple[Parameter, ...]:
    return tuple(
        Parameter(each.name, "Tensor" in str(each.type), each.kwarg_only, frozen(each.default_value))
        for each in schema_of(operator).arguments
    )


def aten_operator(name: str) -> Any:
    """From a name such as "exp" or "sum.dim_IntList"."""
    return attrgetter(name if "." in name else f"{name}.default")(torch.ops.aten)


def operator_name(operator: object) -> str:
    return str(operator).removesuffix(".default")


def given_args(call: Call) -> tuple[Any, ...]:
    """The arguments without the absent tensors at their end."""
    args = call.args
    while isinstance(call.callee, OpOverload) and args and args[-1] is None:
        args = args[:-1]
    return args


def with_absent_tensors(operator: OpOverload, args: tuple[Any, ...]) -> tuple[Any, ...]:
    """The reverse of `given_args`, as far as the tensors left out are optional."""
    left_out = [each.type for each in schema_of(operator).arguments if "Tensor" in str(each.type)][len(args) :]
    return args + (None,) * len(left_out) if all(isinstance(each, torch.OptionalType) for each in left_out) else args


def given_attrs(call: Call) -> dict[str, Any]:
    """The attributes that differ from their defaults."""
    if not isinstance(call.callee, OpOverload):
        return dict(call.attrs)
    defaults = {each.name: repr(each.default) for each in parameters(call.callee)}
    return {name: value for name, value in call.attrs.items() if repr(value) != defaults.get(name)}


def frozen(value: Any) -> Any:
    return tuple(map(frozen, value)) if isinstance(value, list | tuple) else value


def split_arguments(
    operator: OpOverload, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """ATen's arguments as (tensors, attributes). Defaults are filled in, so that no lowering can overlook one."""
    schema = parameters(operator)
    given = {each.name: value for each, value in zip(schema, args, strict=False)} | dict(kwargs)
    if len(args) > len(schema) or not given.keys() <= {each.name for each in schema}:
        raise Error(f"these are not the arguments of {schema_of(operator)}")
    values = [(each, frozen(given.get(each.name, each.default))) for each in schema]
    tensors = tuple(value for each, value in values if each.is_tensor)
    return tensors, {each.name: value for each, value in values if not each.is_tensor}


def argument_names(call: Call) -> list[str]:
    """The schema's name for each of a call's `args`."""
    if not isinstance(call.callee, OpOverload):
        return ["tuple"]
    return [each.name for each in parameters(call.callee) if each.is_tensor]


def tensor_attribute(attrs: Mapping[str, Any]) -> str | None:
    """The name of an attribute that holds a tensor. No pass would see it there."""
    for name, value in attrs.items():
        for each in value if isinstance(value, tuple) else (value,):
            if isinstance(each, Value | torch.Tensor | np.ndarray):
                return name
    return None


def invoke(
    operator: OpOverload, tensors: Sequence[Any], attrs: Mapping[str, Any], through: Callable[..., Any] | None = None
) -> Any:
    """Runs the operator in PyTorch, or `through` a function that takes the same arguments."""
    remaining = iter(tensors)
    values = [(each, next(remaining) if each.is_tensor else attrs[each.name]) for each in parameters(operator)]
    args = [value for each, value in values if not each.keyword_only]
    kwargs = {each.name: value for each, value in values if each.keyword_only and value != each.default}
    if "generator" in {each.name for each, _ in values if each.keyword_only}:  # Some overloads have no default for it.
        kwargs["generator"] = None
    return frozen((through or operator)(*args, **kwargs))


def is_random(call: Call) -> bool:
    """Attention and dropout are tagged as random, but are not once their dropout is off."""
    if not isinstance(call.callee, OpOverload) or torch.Tag.nondeterministic_seeded not in call.callee.tags:
        return False
    return all(call.attrs.get(name) not in (0, False) for name in ("dropout_p", "train", "training"))
