"""Gathers what a task adds to a library: C, declarations, constants, tables and memory."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from rushlight import c_source
from rushlight.emit.extension import Extension
from rushlight.loader.tasks.methods import VERSION
from rushlight.tasks.tables import Tables

_DECLARED = re.compile(r"^int NAME_(\w+)\(([^;]*)\);", re.MULTILINE)
_NAME_OR_COMMENT = re.compile(r"/\*.*?\*/|\w+", re.DOTALL)
SESSION_BYTES = c_source.constants("tasks/c/task.h")["RL_SESSION_BYTES"]


def template(file: str, values: Mapping[str, object]) -> str:
    """A place is marked as @name@."""
    return re.sub("@([a-z_]+)@", lambda place: str(values[place[1]]), c_source.read(f"tasks/templates/{file}"))


def task_javascript(kind: str, functions: Collection[str]) -> tuple[str, str]:
    """Its methods and their types. A line before each paragraph of types names its kinds and its C function."""
    kept = []
    for paragraph in template("task.d.mts", {}).strip().split("\n\n"):
        condition, _, text = paragraph.partition("\n")
        *kinds, function = condition.split()[1:]
        kept += [text] * (function in functions and (not kinds or kind in kinds))
    return template("task.mjs", {}), "\n".join(kept) + "\n"


@dataclass
class Sources:
    """`kind` names the templates. `description` goes into the manifest, for the loaders, and also fills templates."""

    kind: str
    description: dict[str, Any]
    tables: Tables = field(default_factory=Tables)
    constants: dict[str, int] = field(default_factory=lambda: {"HAS_TOKENIZER": 0})  # RL_NAME in the C
    buffers: dict[str, int] = field(default_factory=dict)  # the bytes of each, which the C finds at RL_NAME_AT
    scratch_bytes: int = 0
    headers: list[str] = field(default_factory=list)
    declarations: list[str] = field(default_factory=list)

    def need_scratch(self, count: int) -> None:
        self.scratch_bytes = max(self.scratch_bytes, count)

    def declare(self, file: str, without: Collection[str] = (), **values: object) -> None:
        """Adds the paragraphs of a template to the header, but for those whose code names one of `without`."""
        paragraphs = template(file, self.description | values).strip().split("\n\n")
        absent = {f"NAME_{name}" for name in without}
        self.declarations += [each for each in paragraphs if absent.isdisjoint(_NAME_OR_COMMENT.findall(each))]

    def extension(self) -> Extension:
        declarations = "\n\n".join(self.declarations)
        functions = {name: parameters.count(",") + 1 for name, parameters in _DECLARED.findall(declarations)}
        constants = "".join(f"#define RL_{name} ({value:d})\n" for name, value in self.constants.items())
        return Extension(
            {"version": VERSION, "kind": self.kind, **self.description, "functions": functions},
            bytes(self.tables.data),
            self.buffers,
            self.scratch_bytes,
            declarations,
            constants + c_source.Headers().paste(*(f"tasks/c/{each}" for each in self.headers)),
            self._examples(functions),
            *task_javascript(self.kind, functions),
        )

    def _examples(self, functions: Collection[str]) -> dict[str, str]:
        """A task on token ids keeps the model's plain examples."""
        if self.description["task"] not in functions:
            return {}
        own = "transcribe" if self.description["task"] == "transcribe" else self.kind
        program = template("example.c", {"task": template(f"{own}_example.c", {}).rstrip()})
        page = template("example.html", {"kind": own, "has_chat": int("chat" in functions)})
        return {"example.c": program, "example.html": page}
