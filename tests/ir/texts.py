"""Programs from the few lines of text that a test cares about."""

import re
import textwrap

import rushlight


def program_text(functions, declarations=""):
    """Adds the header for an entry that takes tensors and returns one."""
    functions = textwrap.dedent(functions).strip()
    names = re.findall(r"%(\w+):", re.search(r"fn @forward\((.*?)\) ->", functions)[1])
    inputs = ", ".join(f"{name!r}: tensor" for name in names)
    head = ["rushlight 1", *textwrap.dedent(declarations).strip().splitlines(), f"inputs dict({inputs})"]
    return "\n".join([*head, "outputs tensor", "", functions, ""])


def parse(functions, declarations=""):
    return rushlight.parse(program_text(functions, declarations))
