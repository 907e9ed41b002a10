"""Traces one of a model's equal layers, and copies its trace for the others."""
