"""The fixed parts of the files beside a library."""

import re
from importlib.resources import files


def read(template: str) -> str:
    return files(__package__).joinpath(template).read_text(encoding="utf-8")


def fill(template: str, **values: object) -> str:
    """A place is marked as @name@, since CMake and JavaScript have their own use for the dollar."""
    return re.sub("@([a-z_]+)@", lambda place: str(values[place[1]]), read(template))
