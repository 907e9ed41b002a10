"""A Program and a Machine to a Plan."""
