"""Reads a `.pt2` archive as data."""
