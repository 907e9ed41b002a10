"""Finds where a pattern occurs, and makes each occurrence a composite function."""

from rushlight.ir.patterns.composites import group

__all__ = ["group"]
