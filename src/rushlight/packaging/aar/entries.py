"""The Java methods of a model's entries."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

from rushlight.loader.inputs import Port
from rushlight.packaging.aar.names import TAKEN_METHODS, member_names
from rushlight.packaging.aar.templates import fill, string
from rushlight.size_formulas import Formula, names_in

# Java has no unsigned numbers, so those keep their bits in a signed type.
_ELEMENTS = {
    "bool": "boolean",
    **dict.fromkeys(("int8", "uint8"), "byte"),
    **dict.fromkeys(("int16", "uint16"), "short"),
    **dict.fromkeys(("int32", "uint32"), "int"),
    "int64": "long",
    **dict.fromkeys(("float32", "complex64"), "float"),
    **dict.fromkeys(("float64", "complex128"), "double"),
}
_MOST_PARAMETERS = 254  # of a Java method


def entry_methods(entries: dict[str, Any], model: str) -> Iterator[str]:
    methods = member_names(sorted(entries), "entry", TAKEN_METHODS, twin="Into")
    for place, (name, method) in enumerate(zip(sorted(entries), methods, strict=True)):
        inputs, outputs = ([*map(Port.from_manifest, entries[name][side])] for side in ("inputs", "outputs"))
        yield _description(entry := f"ENTRY_{place}", name, entries[name]["dimensions"], inputs, outputs)
        if len(inputs) + len(outputs) > _MOST_PARAMETERS:
            yield fill("many_tensors.java", entry=entry, method=method)
            continue
        results = f"{method[0].upper()}{method[1:]}Outputs"
        results += "_" * (results == model)  # Java forbids a class the name of the one around it.
        yield _methods(entry, method, results, inputs, outputs)
        if len(outputs) > 1:
            yield _results_class(results, outputs)


def _array(port: Port) -> str:
    return f"{_ELEMENTS[port.dtype.name]}[]"


def _length_tells_shape(port: Port) -> bool:
    dynamic_axes = sum(not isinstance(size, int) for size in port.shape)
    return dynamic_axes == 0 or (dynamic_axes == 1 and 0 not in port.shape)


def _methods(entry: str, method: str, results: str, inputs: Sequence[Port], outputs: Sequence[Port]) -> str:
    given = member_names((port.name for port in inputs), "input")
    rooms = member_names((port.name for port in outputs), "output", given)
    arrays = [*map(_array, inputs)]

    def parameters(types: Sequence[str], names: Sequence[str]) -> str:
        return ", ".join(f"{type} {name}" for type, name in zip(types, names, strict=True))

    run = f"{entry}.run(this.session{''.join(f', {each}' for each in given)})"
    match outputs:
        case []:
            returned, body, flat_returned, flat_body = "void", run, "void", "{}"
        case [only]:
            returned, flat_returned = f"Tensor<{_array(only)}>", _array(only)
            body, flat_body = f"return ({returned}) {run}[0]", "return {}.data"
        case _:
            returned, body, flat_returned, flat_body = results, f"return new {results}({run})", results, "return {}"
    shaped = [f"{entry}.inputs[{place}].shaped({each})" for place, each in enumerate(given)]
    buffers = ["Buffer"] * len(outputs)
    return fill(
        "entry_methods.java",
        {"flat"} if inputs and all(map(_length_tells_shape, inputs)) else (),
        entry=entry,
        method=method,
        returned=returned,
        tensors=parameters([f"Tensor<{each}>" for each in arrays], given),
        body=body,
        flat_returned=flat_returned,
        arrays=parameters(arrays, given),
        flat_body=flat_body.format(f"this.{method}({', '.join(shaped)})"),
        buffer_tensors=parameters(["Tensor<? extends Buffer>"] * len(inputs) + buffers, given + rooms),
        buffers=parameters(["Buffer"] * len(inputs) + buffers, given + rooms),
        given=", ".join(given),
        rooms=", ".join(rooms),
        flat_buffers=", ".join(shaped + rooms),
    )


def _results_class(results: str, outputs: Sequence[Port]) -> str:
    names = member_names((port.name for port in outputs), "output")
    fields = [*zip(count(), (f"Tensor<{_array(port)}>" for port in outputs), names)]
    return fill(
        "Outputs.java",
        results=results,
        fields=" ".join(f"public final {type} {name};" for _, type, name in fields),
        assignments=" ".join(f"this.{name} = ({type}) tensors[{place}];" for place, type, name in fields),
        components=" ".join(f"public {type} component{at + 1}() {{ return {name}; }}" for at, type, name in fields),
    )


def _description(
    entry: str, name: str, dimensions: Sequence[dict[str, Any]], inputs: Sequence[Port], outputs: Sequence[Port]
) -> str:
    """Each port has a method of its own, since the code of one method must fit in 64 KB."""
    order = [each["name"] for each in dimensions]
    solvers = [
        f"new Dimension({(place := order.index(each))}, {dimensions[place]['min']}L, {dimensions[place]['max']}L, "
        f"{input}, {axis})"
        for each, (input, axis) in _where_to_read(inputs).items()
    ]
    makers = [f"{entry}_port{place}()" for place in range(len(inputs) + len(outputs))]
    lists = {"Dimension": [solvers], "Port": [makers[: len(inputs)], makers[len(inputs) :]]}
    arrays = [f"new {type}[] {{{', '.join(each)}}}" for type, several in lists.items() for each in several]
    lines = [f"private static final Entry {entry} = new Entry({string(name)}, {', '.join(arrays)});"]
    for place, port in enumerate([*inputs, *outputs]):
        arguments = [
            string(f"{'input' if place < len(inputs) else 'output'} {port.name[:200]!r}"),
            f"Element.{_ELEMENTS[port.dtype.name].upper()}",
            "2" if port.dtype.kind == "c" else "1",
            f"new int[] {{{', '.join(map(str, port.reported))}}}",
            *(_size(each, order) for each in port.shape),
        ]
        lines.append(f"private static Port {makers[place]} {{ return new Port({', '.join(arguments)}); }}")
    return "\n".join(lines) + "\n"


def _where_to_read(inputs: Sequence[Port]) -> dict[str, tuple[int, int]]:
    """The input and axis that settle each dimension. A sum of sizes comes after its parts."""
    axes = [(names_in(size), at, axis) for at, port in enumerate(inputs) for axis, size in enumerate(port.shape)]
    found: dict[str, tuple[int, int]] = {}
    for names, input, axis in sorted(axes, key=lambda each: len(each[0])):
        found |= dict.fromkeys(sorted(names - found.keys()), (input, axis))
    return found


def _size(formula: Formula, dimensions: Sequence[str]) -> str:
    if isinstance(formula, list):
        return f"Size.apply({string(formula[0])}, {', '.join(_size(each, dimensions) for each in formula[1:])})"
    return f"Size.dimension({dimensions.index(formula)})" if isinstance(formula, str) else f"Size.of({formula:d}L)"
