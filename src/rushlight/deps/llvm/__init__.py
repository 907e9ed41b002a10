"""Reads LLVM IR as text, since the printed module is the one form that shows initializers and constant expressions."""
