"""Runs a built folder. It imports NumPy, and never torch."""
