"""The fixed parts of the generated files."""

from importlib.resources import files
from string import Template


def fill(template: str, **values: object) -> str:
    return fill_from(__package__, template, **values)


def fill_from(owner: str, template: str, /, **values: object) -> str:
    """Takes the template from the folder `templates` of the Python package `owner`."""
    return Template(files(owner).joinpath("templates", template).read_text(encoding="utf-8")).substitute(values)
