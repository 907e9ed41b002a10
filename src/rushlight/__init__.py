"""Compiles a PyTorch model into a tiny, fast C library."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rushlight.errors import Error
from rushlight.loader.library import load

if TYPE_CHECKING:
    from rushlight import ir
    from rushlight.capture.forks import fork, wait
    from rushlight.capture.wrapping import wrap
    from rushlight.driver.build import build
    from rushlight.driver.trace import trace
    from rushlight.ir.binding import bind
    from rushlight.ir.patterns.pattern import Pattern
    from rushlight.ir.text.parser import parse
    from rushlight.runtime.pack import pack

__all__ = ["Error", "Pattern", "bind", "build", "fork", "ir", "load", "pack", "parse", "trace", "wait", "wrap"]

# These import torch, which running a built library must not.
_LAZY = {
    "Pattern": "ir.patterns.pattern",
    "bind": "ir.binding",
    "build": "driver.build",
    "fork": "capture.forks",
    "pack": "runtime.pack",
    "parse": "ir.text.parser",
    "trace": "driver.trace",
    "wait": "capture.forks",
    "wrap": "capture.wrapping",
}


def __getattr__(name: str) -> Any:
    if name == "ir":
        return import_module("rushlight.ir")
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"rushlight.{_LAZY[name]}"), name)
