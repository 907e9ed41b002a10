"""Binds part of a program to the user's C function. The part becomes a function marked `extern`."""

from rushlight.ir.binding.parts import bind, imported_functions

__all__ = ["bind", "imported_functions"]
