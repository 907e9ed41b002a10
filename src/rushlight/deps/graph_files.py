"""Writes an operator graph as YAML, JSON or Graphviz, and reads its own files and PyTorch's."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from rushlight.deps.graph import Graph
from rushlight.deps.names import BASE, ROOT, without_overload
from rushlight.errors import Error

_BAZEL_START = re.compile(r"^\w+ = (?=\{)", re.MULTILINE)
_BARE_FUNCTION = re.compile(r"""^(    - )(?!name: |["'])(.*)""", re.MULTILINE)
_SHAPE = "a list of entries, each with a `name` and perhaps `depends`"


def write_graph(graph: Graph, path: Path) -> None:
    """The suffix picks the format."""
    entries = _entries(graph)
    with path.open("w", encoding="utf-8") as stream:
        if path.suffix.lower() == ".json":
            json.dump(entries, stream, indent=1)
            stream.write("\n")
        elif path.suffix.lower() in (".dot", ".gv"):
            stream.writelines(f"{line}\n" for line in _graphviz(entries))
        else:
            yaml.dump(entries, stream, yaml.CSafeDumper, sort_keys=False, width=1 << 30, allow_unicode=True)


def _entries(graph: Graph) -> list[dict[str, Any]]:
    entries = []
    for name in sorted(graph, key=lambda name: (name != ROOT, name != BASE, name)):
        depends = [{"name": callee} | ({"path": path} if path else {}) for callee, path in sorted(graph[name].items())]
        entries.append({"name": name} | ({"depends": depends} if depends else {}))
    return entries


def _graphviz(entries: list[dict[str, Any]]) -> list[str]:
    def quoted(*lines: str) -> str:
        return '"' + r"\n".join(re.sub(r'["\\]', r"\\\g<0>", line).replace("&", "&amp;") for line in lines) + '"'

    lines = ["digraph operators {", "  rankdir=LR;", "  node [shape=box];"]
    for entry in entries:
        lines.append(f"  {quoted(entry['name'])};")
        for edge in entry.get("depends", ()):
            tooltip = f" [tooltip={quoted(*edge['path'])}]" if "path" in edge else ""
            lines.append(f"  {quoted(entry['name'])} -> {quoted(edge['name'])}{tooltip};")
    return [*lines, "}"]


def read_graph(path: Path) -> Graph:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise Error(f"{path} is not UTF-8 text: give a graph that `rushlight deps` wrote, as YAML or JSON") from error
    if text.lstrip().startswith("digraph"):
        raise Error(f"{path} is for Graphviz, which is only written: give the graph as YAML or JSON")
    try:
        return _graph_in(_BAZEL_START.sub("", text, count=1), path)
    except Error as error:
        try:  # PyTorch's analyzer wrote the functions of a path without quotes, whatever was in them.
            return _graph_in(_BARE_FUNCTION.sub(lambda line: line[1] + json.dumps(line[2]), text), path)
        except Error:
            raise error from None


def _parsed(text: str, path: Path) -> Any:
    with suppress(ValueError):  # YAML has no surrogate pairs, so not all JSON is YAML.
        return json.loads(text)
    try:
        return yaml.load(text, yaml.CBaseLoader)  # Every scalar stays a string.
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        lines = text.split("\n")[mark.line : mark.line + 1] if mark else []
        where = f" at line {mark.line + 1}, {lines[0][:60]!r}" if mark and lines else ""
        raise Error(f"{path} is not YAML or JSON{where}: {getattr(error, 'problem', error)}") from error


def _graph_in(text: str, path: Path) -> Graph:
    entries = _parsed(text, path)
    if isinstance(entries, dict) and all(isinstance(each, list) for each in entries.values()):
        entries = [{"name": name, "depends": depends} for name, depends in entries.items()]
    if not entries or not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise Error(f"{path} is not an operator graph, which is {_SHAPE}")
    graph: Graph = {}
    for number, entry in enumerate(entries, 1):
        where = f"entry {number} of {path}"
        name, depends = _name_and_list(entry, "depends", where)
        edges = graph.setdefault(name, {})
        for edge in depends:
            callee, functions = _name_and_list({"name": edge} if isinstance(edge, str) else edge, "path", where)
            if not all(isinstance(function, str) for function in functions):
                raise Error(f"in {where}, the `path` to {callee} is not a list of strings")
            edges.setdefault(callee, functions)
            graph.setdefault(callee, {})
    return graph


def _name_and_list(entry: object, key: str, where: str) -> tuple[str, list[Any]]:
    if not isinstance(entry, dict) or not isinstance(entry.get("name"), str) or not entry["name"].strip():
        raise Error(f"{where} lacks a `name`: a graph is {_SHAPE}")
    if unknown := entry.keys() - {"name", key}:  # A misspelled key would drop edges without a word.
        raise Error(f"{where} has the key {min(unknown)!r}, where only `name` and `{key}` are known")
    items = entry.get(key, "")
    if items not in (None, "", "null", "~") and not isinstance(items, list):
        raise Error(f"in {where}, `{key}` is not a list")
    return without_overload(entry["name"].strip()), items if isinstance(items, list) else []
