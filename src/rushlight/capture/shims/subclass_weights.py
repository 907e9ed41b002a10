"""Weights of a tensor subclass, which are traced through to the plain tensors inside them."""

import re
from collections.abc import Mapping

import torch
from torch import nn

from rushlight.errors import Error
from rushlight.torch_api import FakeTensor, dispatches_in_python, is_traceable_wrapper_subclass


class SubclassError(Error):
    pass


def is_wrapper(tensor: object) -> bool:
    """A subclass that has no memory of its own, and computes with the tensors inside it."""
    return dispatches_in_python(tensor) and not isinstance(tensor, FakeTensor)


def register_wrappers(model: object) -> None:
    """Export sees through parameters and buffers, but not through plain attributes. Use it on copied state."""
    for path, module in model.named_modules() if isinstance(model, nn.Module) else ():
        for name in [name for name, value in vars(module).items() if torch.is_tensor(value) and is_wrapper(value)]:
            module.register_buffer(name, vars(module).pop(name), persistent=False)
        for name, weight in (*module.named_parameters(path, False), *module.named_buffers(path, False)):
            if is_wrapper(weight) and not is_traceable_wrapper_subclass(weight):
                raise SubclassError(
                    f"{name!r} is a {type(weight).__name__}, a tensor subclass that does not show the tensors inside "
                    "it: give it __tensor_flatten__ and __tensor_unflatten__, or use a plain tensor"
                )


def inner_name(name: str, weights: Mapping[str | None, str]) -> str:
    """PyTorch calls the tensors inside `weight3` parametrizations.weight3.original0 and so on."""
    outer = re.search(r"parametrizations\.(weight\d+)\.", name)
    return ".".join([weights[outer[1]], *re.findall(r"original\d+", name)]) if outer else name
