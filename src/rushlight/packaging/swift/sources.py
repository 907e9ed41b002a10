"""The Swift in a package. In its templates, NAME stands for the library's name, and MODEL for the class."""

import re
from collections.abc import Mapping, Set
from typing import Any

from rushlight.loader.api import MOST_THREADS
from rushlight.packaging.builds import Contents
from rushlight.packaging.swift.entries import methods
from rushlight.packaging.swift.names import TEMPLATES, Names, literal
from rushlight.toolchain.systems import OLDEST_IOS, OLDEST_MACOS

_TASK_FILES = {
    "embed": ["Tokens", "Embed"],
    "classify_text": ["Tokens", "Labels", "ClassifyText"],
    "classify_image": ["Labels", "ClassifyImage"],
    "generate": ["Tokens", "Generate"],
    "whisper": ["Transcribe"],
    "ctc": ["Transcribe"],
}
_PLACE = re.compile(r"\bNAME(?![A-Z])|\bC?MODEL\b|@([a-z_]+)@")
# Only some libraries have these functions. A paragraph that calls one is left out for the others.
_OPTIONAL = re.compile(r"\bNAME_(seed|verify_weights|embed|classify|generate|chat)\(")


def package_manifest(contents: Contents, names: Names) -> str:
    oldest = {"ios": f".iOS(.v{OLDEST_IOS})", "macos": f".macOS(.v{OLDEST_MACOS})"}
    platforms = sorted({oldest[each.target.system.name.removesuffix("-simulator")] for each in contents.builds})
    resources = f'.copy("{contents.name}.weights")' * bool(contents.weights)
    values = {"version": contents.version, "platforms": ", ".join(platforms), "resources": resources}
    return _fill("Package", names, values)


def sources(contents: Contents, names: Names) -> dict[str, str]:
    """By file. A task's entries are its own affair, and get no methods."""
    name, task = contents.name, contents.manifest.get("task")
    bundled = f'Engine.map(Bundle.module.url(forResource: "{name}", withExtension: "weights"))'
    values = {"own_weights": bundled if contents.weights else "nil", "most_threads": MOST_THREADS}
    if task:
        templates = [*_TASK_FILES[task["kind"]], *["Text"] * ("text" in task)]
        values |= _settings(task)
    else:
        templates, values["methods"] = ["Tensor", "Entries"], methods(name, contents.manifest["entries"])
    functions = {"seed"} if contents.manifest.get("has_noise") else set()
    functions |= {"verify_weights"} if "weights_crc32" in contents.manifest else set()
    functions |= set(task["functions"] if task else ())
    return {f"{each}.swift": _fill(each, names, values, functions) for each in ("Model", "Engine", *templates)}


def _settings(task: Mapping[str, Any]) -> dict[str, object]:
    """Those that the header has only in macros which Swift cannot read, or not at all."""
    return {
        **task.get("text", {}),
        **task.get("defaults", {}),
        "chat_bytes": task.get("chat_bytes"),
        "languages": ", ".join(map(literal, task.get("languages", ()))),
        "language": literal(task.get("language", "")),
        "translates": str(bool(task.get("translates"))).lower(),
    }


def _fill(template: str, names: Names, values: Mapping[str, object], functions: Set[str] = frozenset()) -> str:
    paragraphs = TEMPLATES.joinpath(f"{template}.swift").read_text(encoding="utf-8").rstrip().split("\n\n")
    text = "\n\n".join(each for each in paragraphs if set(_OPTIONAL.findall(each)) <= functions) + "\n"
    words = {"NAME": names.module, "MODEL": names.model, "CMODEL": names.c_module}
    return _PLACE.sub(lambda place: str(values[place[1]]) if place[1] else words[place[0]], text)
