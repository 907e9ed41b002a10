"""The hand-written kernels, a folder for each family: its C, its reach checks, and the records in `__init__.py`."""

from importlib import import_module
from pkgutil import iter_modules

for _family in iter_modules(__path__):
    import_module(f"{__name__}.{_family.name}")
