"""The fixed parts of the generated files."""

from importlib.resources import files
from string import Template


def fill(template: str, **values: object) -> str:
    return Template(files(__package__).joinpath("templates", template).read_text(encoding="utf-8")).substitute(values)
