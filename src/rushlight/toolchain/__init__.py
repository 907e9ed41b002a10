"""Targets, and the compiler that comes with the ziglang package."""
