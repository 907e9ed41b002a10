"""A library's task, from Python."""
