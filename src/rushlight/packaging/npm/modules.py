"""A package's JavaScript, written anew from the manifest so that an earlier release's folder gets today's module."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from rushlight.emit.companions.javascript import beside_the_module, library_script, library_types
from rushlight.emit.template import fill_from
from rushlight.loader.manifest import Manifest
from rushlight.tasks.sources import task_javascript

_fill = partial(fill_from, __package__)

_MOST_INLINED_BYTES = 256_000_000  # In base64, and with an application, these fit V8's limit of 512 MiB on a script.
# esbuild sets no condition of its own. Of the tools that set "module", the others also set one of these.
_NOT_ESBUILD = ("webpack", "development", "production", "bun")
_AS_BYTES = '{\n  type: "bytes", // Upgrade esbuild to 0.25.11 or later.\n}'  # An earlier one prints that line.


def modules(package: str, manifest: Manifest, sizes: Mapping[str, int]) -> tuple[dict[str, str], dict[str, Any]]:
    """The text of each file, and their `exports`. `sizes` has the bytes of each file that the module loads."""

    def installed(file: str) -> str:
        """Before version 8, Vite's dev server moves a package's module into its cache, and leaves the files."""
        return f'{beside_the_module(file)}.href.replace("/node_modules/.vite/deps/", "/node_modules/{package}/")'

    name, (task, task_types) = manifest["name"], _task(manifest)
    module = f"./{name}.mjs"
    texts = {
        f"{name}.mjs": library_script(manifest, task, installed),
        f"{name}.d.mts": library_types(manifest, task_types),
        "README.md": _fill("README.md", package=package, name=name),
    }
    conditions = {"types": f"./{name}.d.mts"}
    if sum(sizes.values()) <= _MOST_INLINED_BYTES:
        texts |= _for_esbuild(manifest, task, list(sizes))
        conditions |= dict.fromkeys(_NOT_ESBUILD, module) | {"module": "./esbuild/index.mjs"}
    return texts, {".": conditions | {"default": module}, module: module}


def _task(manifest: Manifest) -> tuple[str, str]:
    if not (task := manifest.get("task")):
        return "", ""
    return task_javascript(task["kind"], task["functions"])


def _for_esbuild(manifest: Manifest, task: str, loaded: list[str]) -> dict[str, str]:
    """esbuild copies no file that a URL names, but it puts those that are imported as bytes into the bundle."""
    imports = [f'import file{i} from "../{file}" with {_AS_BYTES};' for i, file in enumerate(loaded)]
    by_name = ", ".join(f'"{file}": file{i}' for i, file in enumerate(loaded))
    return {
        "esbuild/index.mjs": library_script(manifest, task, _inlined),
        "esbuild/files.mjs": _fill("files.mjs", imports="\n".join(imports), files=by_name),
        "esbuild/base64.mjs": _fill("base64.mjs"),
    }


def _inlined(file: str) -> str:
    return f'import("./files.mjs").then(({{ files }}) => files["{file}"])'
