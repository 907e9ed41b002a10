"""A library's functions by name."""

from typing import NoReturn, TypeVar

from rushlight.errors import UnknownNameError

T = TypeVar("T")


class Entries(dict[str, T]):
    def __missing__(self, name: object) -> NoReturn:
        raise UnknownNameError(f"the library has no entry {name!r}: choose from {', '.join(self)}")
