"""The module that holds the weights and submodules of an FX graph."""

import keyword
import re
from collections.abc import Sequence

import torch
from torch import fx, nn

from rushlight.torch_api import PARAMETERS

_RESERVED = {*dir(fx.GraphModule), *vars(nn.Module()), "meta", "self"}


def identifier(name: str) -> str:
    """FX pastes names into Python source."""
    name = re.sub(r"[^A-Za-z0-9_]", "_", name)
    return f"{name}_" if keyword.iskeyword(name) or name == "self" else name


def place(root: nn.Module, path: str, thing: object) -> str:
    """Puts a thing at its own path if that is free, and else under a flat name. Returns its target."""
    names = [f"{name}_" if name in _RESERVED else identifier(name) for name in path.split(".")]
    while not _put(root, names, thing):
        names = [f"{'_'.join(names)}_"]
    return ".".join(names)


def _put(owner: object, names: Sequence[str], thing: object) -> bool:
    """Only the bare modules that are made here gain attributes: a layer is the user's."""
    name, *rest = names
    if type(owner) is nn.Module and not hasattr(owner, name):
        setattr(owner, name, nn.Module() if rest else thing)
    found = getattr(owner, name, None)
    return _put(found, rest, thing) if rest else _is_same(found, thing)


def _is_same(a: object, b: object) -> bool:
    """Repeated calls of a module share a target if they were traced alike."""
    if isinstance(a, fx.GraphModule) and isinstance(b, fx.GraphModule):
        return a.code == b.code and all(map(_is_same, a.buffers(), b.buffers()))
    if isinstance(a, torch.Tensor) and isinstance(b, torch.Tensor):
        return a is b or (a.dtype == b.dtype and torch.equal(a, b))
    if isinstance(a, nn.Module) and type(a) is type(b):  # A layer that wrote in place is copied for each call.
        return vars(a)[PARAMETERS] is vars(b)[PARAMETERS]
    return False
