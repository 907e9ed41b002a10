"""The ES module that loads NAME.wasm, its TypeScript types, and a page that uses it."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from rushlight.emit.companions.templates import fill
from rushlight.emit.companions.web_page import example_page
from rushlight.emit.extension import Extension, named
from rushlight.emit.interface import Interface, Port
from rushlight.emit.text import comment, indented
from rushlight.errors import Error
from rushlight.loader.api import BAD_KERNEL, STATUSES
from rushlight.loader.packed import DTYPES, SEEDING, TENSOR_WORDS
from rushlight.model_file import WORDS

_ARRAYS = {
    **{name: f"{name.title()}Array" for name in ("float32", "float64", "int32", "int16", "int8")},
    **{name: f"{name.title()}Array" for name in ("uint32", "uint16", "uint8")},
    **{"int64": "BigInt64Array", "bool": "Uint8Array", "complex64": "Float32Array", "complex128": "Float64Array"},
}
_SEED = " seed: (seed) => check(heap.exports.{name}_seed(context, seedOf(seed))),"
_SEED_TYPE = """
    /** Starts the model's noise again from this seed. With none, the system gives a fresh one. */
    seed(seed?: number | bigint): void;"""


def library_module(
    interfaces: Sequence[Interface], manifest: Mapping[str, Any], task: Extension | None
) -> dict[str, str]:
    name, has_noise = interfaces[0].name, "has_noise" in manifest
    if "then" in manifest["entries"]:
        raise Error("JavaScript would take a model with the entry 'then' for a promise: give the method another name")
    entries = {
        entry: {part: each[part] for part in ("dimensions", "inputs", "outputs")}
        for entry, each in manifest["entries"].items()
    }
    module = fill(
        "library.mjs",
        name=name,
        entries=_as_data(entries),
        task=f" ...taskMethods(heap, context, {_as_data(task.description)})," if task else "",
        seed=_SEED.format(name=name) * has_noise,
        memory_bytes=manifest["memory_bytes"],
        weights="null" if manifest["embeds_weights"] else f'new URL("{name}.weights", import.meta.url)',
    )
    methods = "\n".join(indented(line for each in interfaces for line in _method(each)))
    return {
        f"{name}.mjs": module + _core() + (named(task.javascript, name) if task else ""),
        f"{name}.d.mts": _types()
        + fill("library.d.mts", name=name, methods=methods, seed=_SEED_TYPE * has_noise)
        + (task.typescript if task else ""),
        "example.html": example_page(interfaces, _array),
    }


def runtime_module(name: str) -> dict[str, str]:
    api = {"tensor_words": TENSOR_WORDS, "bad_kernel": BAD_KERNEL, "dtypes": json.dumps(DTYPES)}
    api["seeding"] = json.dumps(SEEDING)
    return {
        f"{name}.mjs": fill("runtime.mjs", name=name, description_at=8 * WORDS.index("description"), **api) + _core(),
        f"{name}.d.mts": _types() + fill("runtime.d.mts"),
    }


def _as_data(value: object) -> str:
    return f"JSON.parse({json.dumps(json.dumps(value, separators=(',', ':')))})"


def _core() -> str:
    arrays = ", ".join(f"{dtype}: {array}" for dtype, array in _ARRAYS.items())
    return "\n" + fill("core.mjs", arrays=arrays, statuses=json.dumps(STATUSES, indent=2))


def _types() -> str:
    return fill("core.d.mts", arrays=" | ".join(dict.fromkeys(_ARRAYS.values()))) + "\n"


def _array(port: Port) -> str:
    return _ARRAYS[port.description()["dtype"]]


def _method(interface: Interface) -> list[str]:
    shapes = [f"{port.identifier}: {port.description()['shape']}" for port in interface.ports]
    inputs = ", ".join(f"{port.identifier}: Input<{_array(port)}>" for port in interface.inputs)
    outputs = ", ".join(f"{port.identifier}: Tensor<{_array(port)}>" for port in interface.outputs)
    return ["/*" + comment("; ".join(shapes))[1:], f'"{interface.entry}"({inputs}): [{outputs}];']
