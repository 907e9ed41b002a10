"""example.html: a page that runs each entry on made-up inputs, and shows its results and its time."""

import json
from collections.abc import Callable, Sequence
from typing import Any

from rushlight.emit.companions.example import typical_count
from rushlight.emit.companions.templates import fill
from rushlight.emit.interface import Interface, Port
from rushlight.ir.sizes import typical


def example_page(interfaces: Sequence[Interface], array_of: Callable[[Port], str]) -> str:
    """`array_of` names the typed array that holds a port's values."""

    def described(port: Port) -> dict[str, Any]:
        return {"name": port.name, "variable": port.identifier, "dtype": port.description()["dtype"]}

    def made_up(port: Port) -> dict[str, Any]:
        value = {} if port.typical is None else {"value": str(port.typical)}  # A number would lose an int64's digits.
        shape = [typical(size) for size in port.room()]
        return described(port) | {"array": array_of(port), "shape": shape, "count": typical_count(port)} | value

    entries = [
        {"name": each.entry, "inputs": [*map(made_up, each.inputs)], "outputs": [*map(described, each.outputs)]}
        for each in interfaces
    ]
    data = json.dumps(entries, indent=2).replace("<", "\\u003c")
    return fill("example.html", name=interfaces[0].name, entries=data)
