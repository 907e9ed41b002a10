"""Compiles a PyTorch model into a tiny, fast C library."""

from rushlight.errors import Error

__all__ = ["Error"]
