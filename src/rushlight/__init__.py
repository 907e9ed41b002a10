"""Compiles a PyTorch model into a tiny, fast C library."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rushlight.errors import Error
from rushlight.loader.library import load

if TYPE_CHECKING:
    from rushlight.driver.build import build
    from rushlight.driver.trace import trace

__all__ = ["Error", "build", "load", "trace"]

# These import torch, which running a built library must not.
_LAZY = {"build": "rushlight.driver.build", "trace": "rushlight.driver.trace"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
