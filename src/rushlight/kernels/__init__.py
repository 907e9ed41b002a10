"""The hand-written kernels, a folder for each family: its C, its reach checks, and its records."""

from importlib import import_module
from pkgutil import walk_packages

for _module in walk_packages(__path__, f"{__name__}."):
    import_module(_module.name)
