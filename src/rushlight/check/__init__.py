"""Compares a library with its oracle, and says where they part."""
