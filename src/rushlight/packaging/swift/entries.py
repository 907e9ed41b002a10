"""A Swift method for each entry of a model."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rushlight.emit.text import indented
from rushlight.packaging.swift.names import identifiers, literal
from rushlight.size_formulas import Formula, names_in

Port = Mapping[str, Any]

_ELEMENTS = {"float32": "Float", "float64": "Double", "complex64": "Float", "complex128": "Double", "bool": "Bool"}
_ELEMENTS |= {f"{kind.lower()}{bits}": f"{kind}{bits}" for kind in ("Int", "UInt") for bits in (8, 16, 32, 64)}
_SIGNS = {"add": " + ", "multiply": " * ", "floor_divide": " / ", "modulo": " % "}
_MEMBERS = ("engine", "reset", "seed", "bytes", "findSizes")  # A method would hide these from the others.


def methods(name: str, entries: Mapping[str, Mapping[str, Any]]) -> str:
    named = zip(identifiers(entries, "entry", _MEMBERS), entries.items(), strict=True)
    return "\n\n".join(
        "\n".join(indented(_Method(entry).lines(method, f"{name}_{in_c}"))) for method, (in_c, entry) in named
    )


def _shape(port: Port) -> list[Formula]:
    return [*port["shape"], *[2] * port["dtype"].startswith("complex")]


def _is_flat(port: Port) -> bool:
    """Whether the number of its values tells its shape, so that a plain array will do."""
    fixed = [size for size in _shape(port) if not names_in(size)]
    dynamic = len(_shape(port)) - len(fixed)
    return dynamic == 0 or (dynamic == 1 and math.prod(fixed) > 0)


def _in_words(size: Formula) -> str:
    if not isinstance(size, list):
        return str(size)
    operator, *operands = size
    return f"{'' if operator in _SIGNS else operator}({_SIGNS.get(operator, ', ').join(map(_in_words, operands))})"


def _shape_in_words(port: Port) -> str:
    bounds = ["up to " * (axis in port.get("reported", ())) for axis in range(len(_shape(port)))]
    return f"[{', '.join(bound + _in_words(size) for bound, size in zip(bounds, _shape(port), strict=True))}]"


class _Method:
    def __init__(self, entry: Mapping[str, Any]) -> None:
        self.dimensions, self.inputs, self.outputs = entry["dimensions"], entry["inputs"], entry["outputs"]
        self.places = {each["name"]: place for place, each in enumerate(self.dimensions)}
        self.labels = identifiers((port["name"] for port in self.inputs), "input")
        self.results = identifiers((port["name"] for port in self.outputs), "output")

    def lines(self, method: str, function: str) -> Iterator[str]:
        for label, port in zip(self.labels, self.inputs, strict=True):
            yield f"/// - Parameter {label}: {self.rule(port)}"
        if self.outputs:
            shapes = zip(self.results, map(_shape_in_words, self.outputs), strict=True)
            yield f"/// - Returns: {', '.join(f'{result} {shape}' for result, shape in shapes)}"
        yield f"public func {method}({', '.join(self.parameters())}) throws{self.result_type()} {{"
        yield from indented(self.body(function))
        yield "}"

    def rule(self, port: Port) -> str:
        own = {name for size in port["shape"] for name in names_in(size)}
        ranges = [f"{d['name']} from {d['min']} to {d['max']}" for d in self.dimensions if d["name"] in own]
        return _shape_in_words(port) + f" with {' and '.join(ranges)}" * bool(ranges)

    def parameters(self) -> Iterator[str]:
        """A lone input needs no label."""
        for number, (label, port) in enumerate(zip(self.labels, self.inputs, strict=True)):
            type = ("[{}]" if _is_flat(port) else "Tensor<{}>").format(_ELEMENTS[port["dtype"]])
            yield f"{label if len(self.inputs) > 1 else '_'} in_{number}: {type}"

    def result_type(self) -> str:
        types = [f"Tensor<{_ELEMENTS[port['dtype']]}>" for port in self.outputs]
        if len(types) > 1:
            return f" -> ({', '.join(f'{result}: {type}' for result, type in zip(self.results, types, strict=True))})"
        return "".join(f" -> {type}" for type in types)

    def body(self, function: str) -> Iterator[str]:
        yield "var inputs: [Input] = []" if self.inputs else "let inputs: [Input] = []"
        arguments, returned, reported = [f"sizes[{place}]" for place in self.places.values()], [], list[str]()
        for number, (label, port) in enumerate(zip(self.labels, self.inputs, strict=True)):
            agreed = " (dynamic sizes must agree between inputs)" * (len(self.inputs) > 1 and bool(self.dimensions))
            rule = literal(f"{label} must have shape {self.rule(port)}{agreed}")
            yield f"inputs.append(Input(in_{number}, {self.sizes(_shape(port))}, {rule}))"
            values = f"in_{number}" if _is_flat(port) else f"in_{number}.values"
            arguments.append(f"bytes({values})" if port["dtype"] == "bool" else values)
        ranges = ", ".join(f"{each['min']}...{each['max']}" for each in self.dimensions)
        yield f"{'let sizes' if self.dimensions or self.outputs else '_'} = try findSizes([{ranges}], inputs)"
        for number, port in enumerate(self.outputs):
            is_bool, real = (
                port["dtype"] == "bool",
                {axis: f"size_{number}_{axis}" for axis in port.get("reported", ())},
            )
            element = "UInt8" if is_bool else _ELEMENTS[port["dtype"]]
            yield f"var out_{number} = Tensor<{element}>(room: {self.sizes(_shape(port))}, sizes)"
            yield from (f"var {size} = 0" for size in real.values())
            cut = f".cut(to: [{', '.join(f'{axis}: {size}' for axis, size in real.items())}])" * bool(real)
            arguments.append(f"&out_{number}.values")
            reported += (f"&{size}" for size in real.values())
            returned.append(f"out_{number}{cut}{'.bools' * is_bool}")
        yield f"try engine.call {{ {function}({', '.join(['$0', *arguments, *reported])}) }}"
        if returned:
            yield f"return {returned[0]}" if len(returned) == 1 else f"return ({', '.join(returned)})"

    def sizes(self, formulas: Sequence[Formula]) -> str:
        return f"[{', '.join(map(self.size, formulas))}]"

    def size(self, formula: Formula) -> str:
        if isinstance(formula, list):
            return f".{identifiers(formula[:1], '')[0]}({self.sizes(formula[1:])})"
        return f".dynamic({self.places[formula]})" if isinstance(formula, str) else f".fixed({formula})"
