"""The source of the package's class. All that it needs is nested in it, so two models can share a Java package."""

from collections.abc import Iterator
from typing import Any

from rushlight import c_source
from rushlight.checksums import file_checksum
from rushlight.errors import Error
from rushlight.loader.api import MOST_THREADS
from rushlight.packaging.aar.entries import entry_methods
from rushlight.packaging.aar.jni_library import c_functions
from rushlight.packaging.aar.names import Names
from rushlight.packaging.aar.templates import fill, string
from rushlight.packaging.builds import Contents


def java_source(contents: Contents, names: Names) -> str:
    manifest, weights = contents.manifest, contents.weights
    conditions = {"weights" if weights else "embedded", *["noise"] * bool(manifest.get("has_noise"))}
    values = {
        "package": names.package,
        "model": names.model,
        "library": names.library,
        "asset": names.asset,
        "functions": ", ".join(map(string, c_functions(manifest))),
        "most_threads": MOST_THREADS,
        "ask_processor": c_source.read("emit/companions/templates/AskProcessor.java"),
        "weights_bytes": weights.stat().st_size if weights else 0,
        # A folder from before there were checksums gets one here.
        "checksum": (manifest.get("weights_crc32") or file_checksum(weights)) if weights else 0,
    }
    classes = ["Status", "Native", "Memory", "Weights", "Session", "Call", "Struct", "Element"]
    classes += ["Assets"] * bool(weights)
    if task := manifest.get("task"):
        members = [*_task_members(task)]
    else:
        classes += ["Tensor", "Size", "Port", "Entry"]
        members = [*entry_methods(manifest["entries"], names.model)]
    members += [fill(f"{each}.java", conditions, **values) for each in classes]
    return fill("Model.java", conditions, **values, members="\n".join(members))


def _task_members(task: dict[str, Any]) -> Iterator[str]:
    """The model's own entries belong to the task, and get no methods."""
    functions = task["functions"]
    if "tokenize" in functions:
        yield fill("tasks/text.java", **{name: int(each) for name, each in task["text"].items()})
    too_long = f"is empty, or has too many tokens: the model's context is {task.get('context', 0):,}"
    match task["task"]:
        case "embed":
            yield fill("tasks/embed.java", functions, width=int(task["width"]), too_long=too_long)
        case "classify":
            yield fill("tasks/labels.java", labels=len(task["labels"]))
            if task["kind"] == "classify_image":
                yield fill("tasks/classify_image.java", most_side=int(task["most_side"]))
            else:
                yield fill("tasks/classify_text.java", functions, too_long=too_long)
        case "generate":
            defaults = {name: float(each) for name, each in task["defaults"].items()}
            yield fill("tasks/generate.java", functions, chat_bytes=int(task["chat_bytes"]), too_long=too_long)
            yield fill("tasks/Answer.java") + fill("tasks/sampling.java", **defaults)
        case "transcribe":
            yield fill(
                "tasks/transcribe.java",
                languages=", ".join(map(string, task["languages"])),
                language=string(task["language"]),
                translates=str(bool(task["translates"])).lower(),
            )
        case other:
            raise Error(f"the library has the task {other!r}, which this release cannot package: upgrade rushlight")
