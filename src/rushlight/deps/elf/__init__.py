"""Reads a built x86-64 library without loading it."""
