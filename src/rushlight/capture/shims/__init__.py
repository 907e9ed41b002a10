"""Calls and layers that export refuses or gets wrong, each in an equal form that it can follow."""
