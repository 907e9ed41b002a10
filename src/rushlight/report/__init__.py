"""Sizes and profiles of a built folder."""
