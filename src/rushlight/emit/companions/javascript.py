"""The ES module that loads NAME.wasm, its TypeScript types, and a page that uses it."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from rushlight import weights_file
from rushlight.emit.companions.templates import fill
from rushlight.emit.companions.web_page import example_page
from rushlight.emit.extension import Extension, named
from rushlight.emit.interface import Interface, Port
from rushlight.emit.text import comment, identifiers, indented
from rushlight.errors import Error
from rushlight.loader.api import BAD_KERNEL, BAD_MODEL, STATUSES
from rushlight.loader.packed import DTYPES, SEEDING, TENSOR_WORDS
from rushlight.model_file import SEAL_AT, SEAL_END, SEAL_TAG, WORDS
from rushlight.toolchain.wasm_stamp import STAMP_BYTES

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
    name = interfaces[0].name
    if "then" in manifest["entries"]:
        raise Error("JavaScript would take a model with the entry 'then' for a promise: give the method another name")
    return {
        f"{name}.mjs": library_script(manifest, task.javascript if task else ""),
        f"{name}.d.mts": library_types(manifest, task.typescript if task else ""),
        "example.html": example_page(interfaces, _array),
    }


def beside_the_module(file: str) -> str:
    """Bundlers look for this very form."""
    return f'new URL("./{file}", import.meta.url)'


def library_script(manifest: Mapping[str, Any], task: str, locate: Callable[[str], str] = beside_the_module) -> str:
    """`task` is the task's JavaScript, and `locate` gives the expression that finds a file."""
    name, is_embedded = manifest["name"], manifest["embeds_weights"]
    entries = {
        entry: {part: each[part] for part in ("dimensions", "inputs", "outputs")}
        for entry, each in manifest["entries"].items()
    }
    header = weights_file.header(manifest["weights_bytes"], bytes.fromhex(manifest["fingerprint"]))
    weights = {"header": list(header), "bytes": manifest["weights_bytes"], "embedded": is_embedded}
    module = fill(
        "library.mjs",
        name=name,
        entries=_as_data(entries),
        task=f" ...taskMethods(heap, context, {_as_data(manifest['task'])})," if task else "",
        seed=_SEED.format(name=name) * ("has_noise" in manifest),
        memory_bytes=manifest["memory_bytes"],
        weights=_as_data(weights if is_embedded else weights | {"checksum": manifest["weights_crc32"]}),
    )
    files = {file: locate(file) for file in (*manifest["wasm_crc32"], *[f"{name}.weights"] * (not is_embedded))}
    return module + _core(manifest, files, "{ wasm }" if is_embedded else "{ wasm, weights }") + named(task, name)


def library_types(manifest: Mapping[str, Any], task: str) -> str:
    methods = "\n".join(indented(line for name, each in manifest["entries"].items() for line in _method(name, each)))
    seed = _SEED_TYPE * ("has_noise" in manifest)
    return _types() + fill("library.d.mts", name=manifest["name"], methods=methods, seed=seed) + task


def runtime_module(manifest: Mapping[str, Any]) -> dict[str, str]:
    name = manifest["name"]
    module = fill(
        "runtime.mjs",
        name=name,
        tensor_words=TENSOR_WORDS,
        bad_kernel=BAD_KERNEL,
        dtypes=json.dumps(DTYPES),
        seeding=json.dumps(SEEDING),
        seal=json.dumps({"at": SEAL_AT, "end": SEAL_END, "tag": SEAL_TAG.decode()}),
        size_at=8 * WORDS.index("bytes"),
        description_at=8 * WORDS.index("description"),
    )
    files = {file: beside_the_module(file) for file in manifest["wasm_crc32"]}
    return {
        f"{name}.mjs": module + _core(manifest, files, "model, { wasm }"),
        f"{name}.d.mts": _types() + fill("runtime.d.mts", name=name),
    }


def _as_data(value: object) -> str:
    return f"JSON.parse({json.dumps(json.dumps(value, separators=(',', ':')))})"


def _core(manifest: Mapping[str, Any], files: Mapping[str, str], arguments: str) -> str:
    """`arguments` are those of `load` that stand in for the `files`."""
    loading = fill(
        "loading.mjs",
        name=manifest["name"],
        bad_model=BAD_MODEL,
        stamp_bytes=STAMP_BYTES,
        checksums=list(manifest["wasm_crc32"].values()),
        files="\n".join(f'  "{file}": () => {expression},' for file, expression in files.items()),
        arguments=arguments,
    )
    arrays = ", ".join(f"{dtype}: {array}" for dtype, array in _ARRAYS.items())
    return f"\n{loading}\n" + fill("core.mjs", arrays=arrays, statuses=json.dumps(STATUSES, indent=2))


def _types() -> str:
    return fill("core.d.mts", arrays=" | ".join(dict.fromkeys(_ARRAYS.values()))) + "\n"


def _array(port: Port) -> str:
    return _ARRAYS[port.description()["dtype"]]


def _method(name: str, entry: Mapping[str, Any]) -> list[str]:
    taken, given = _labelled("in", entry["inputs"]), _labelled("out", entry["outputs"])
    shapes = [f"{label}: {port['shape']}" for label, port in (taken | given).items()]
    inputs = ", ".join(f"{label}: Input<{_ARRAYS[port['dtype']]}>" for label, port in taken.items())
    outputs = ", ".join(f"{label}: Tensor<{_ARRAYS[port['dtype']]}>" for label, port in given.items())
    return ["/*" + comment("; ".join(shapes))[1:], f'"{name}"({inputs}): [{outputs}];']


def _labelled(prefix: str, ports: Sequence[Mapping[str, Any]]) -> dict[str, Mapping[str, Any]]:
    return dict(zip(identifiers(prefix, (port["name"] for port in ports)), ports, strict=True))
