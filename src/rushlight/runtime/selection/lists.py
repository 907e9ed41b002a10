"""Reads a list of operators, in any of the forms in which people keep one."""

import os
import re
import reprlib
import warnings
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import torch
import yaml

from rushlight.deps.names import find_name, pytorch_spelling
from rushlight.errors import Error, Note
from rushlight.runtime.selection.names import SCALAR_TYPES, known_operators, name_of
from rushlight.runtime.selection.needs import Selection, every_operator
from rushlight.runtime.selection.rules import has_rule, is_for_torchscript
from rushlight.torch_api import schemas_named

_COMMENT = re.compile(r"#.*")
_YAML = re.compile(r"\s*(?:[-\[{%]|\S+:(?:\s|$))")
_FILE_NAME = re.compile(r"[/\\]|\.(?:ya?ml|json|txt)$")


class _Entry(NamedTuple):
    spelling: Any
    dtypes: frozenset[torch.dtype] | None = None
    is_root: bool = True


def read_selection(source: str) -> Selection:
    """`source` is a file, names with commas between them, or "all"."""
    if os.path.isfile(source) or _FILE_NAME.search(source):  # noqa: PTH113 (Path fails on a very long list)
        return _selection(_entries_in_file(Path(source)), source)
    return _selection(_entries_in_words(source), "the list")


def _entries_in_words(text: str) -> list[_Entry]:
    words = text.replace(",", " ").split()
    if "all" in words and len(set(words)) > 1:
        raise Error("'all' beside other names is ambiguous: write it alone for every operator, or write aten::all")
    return list(map(_Entry, every_operator() if "all" in words else words))


def _entries_in_file(path: Path) -> list[_Entry]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        if not _YAML.match(bare := _COMMENT.sub("", text)):
            return _entries_in_words(bare)
        document = yaml.safe_load(text)
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise Error(f"{path} is not UTF-8 text, so it is not a list of operators") from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise Error(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if isinstance(document, dict):
        return _entries_in_pytorch_file(document, path)
    return [_Entry(each) for each in _part(document, list, path, "the file") if each is not None]


def _entries_in_pytorch_file(document: dict[Any, Any], path: Path) -> list[_Entry]:
    """A selected_operators.yaml, or what PyTorch's model tracer writes."""
    if document.get("include_all_operators") is True:
        return _entries_in_words("all")
    entries = list(map(_Entry, _part(document.get("root_operators"), list, path, "root_operators")))
    operators = document.get("operators")
    if isinstance(operators, list):
        return [*entries, *map(_Entry, operators)]
    metadata = _part(document.get("kernel_metadata"), dict, path, "kernel_metadata")
    for name, flags in _part(operators, dict, path, "operators").items():
        dtypes = _part(metadata.get(name_of(str(name))), list, path, f"kernel_metadata of {name}")
        is_root = _part(flags, dict, path, str(name)).get("is_root_operator") is not False
        entries.append(_Entry(name, frozenset(_dtype(each) for each in dtypes) or None, is_root))
    return entries


def _part(value: Any, kind: type, path: Path, what: str) -> Any:
    if not isinstance(value, kind | None):
        raise Error(f"in {path}, {what} must be a {'list' if kind is list else 'mapping'}")
    return value or kind()


def _dtype(name: Any) -> torch.dtype:
    dtypes = {spelling: dtype for dtype, spelling in SCALAR_TYPES.items()}
    return dtypes[find_name(str(name), dtypes, "the list of dtypes")]


def _selection(entries: Iterable[_Entry], where: str) -> Selection:
    """What is listed only because PyTorch's own kernels call it may be anything, since ours do not."""
    selection: dict[str, frozenset[torch.dtype] | None] = {}
    left_out = set()
    for spelling, dtypes, is_root in entries:
        if not isinstance(spelling, str):
            raise Error(f"{where} has {reprlib.repr(spelling)} where the name of an operator should be")
        name = _operator(spelling) if is_root else name_of(spelling)
        if name in known_operators() and has_rule(name):
            before = selection.get(name, frozenset())
            selection[name] = None if before is None or dtypes is None else before | dtypes
        elif is_root:
            left_out.add(name)
    if not selection:
        rest = f" that rushlight can compile: {', '.join(sorted(left_out))}" if left_out else ""
        raise Error(f"{where} names no operator{rest}")
    scripted = set(filter(is_for_torchscript, left_out))
    for names, reason in ((scripted, "only TorchScript runs them"), (left_out - scripted, "they cannot be compiled")):
        if names:
            warnings.warn(f"left out, since {reason}: {', '.join(sorted(names))}", Note, stacklevel=1)
    return dict(sorted(selection.items()))


def _operator(spelling: str) -> str:
    """Many of TorchScript's prim:: operators are instructions of its interpreter, and have no schema to look up."""
    if spelling.startswith("prim::"):
        return name_of(spelling)
    written = spelling.strip().removeprefix("torch.ops.")
    name = find_name(written, known_operators(), "PyTorch")
    overload = pytorch_spelling(written).rpartition("::")[2].partition(".")[2]
    if overload not in (known := _overload_names(name)) | {"", "default"}:
        raise Error(f"{name} has no overload {overload!r}: it has {', '.join(sorted(known))}")
    return name


@cache
def _overload_names(name: str) -> set[str]:
    return {schema.overload_name or "default" for schema in schemas_named(name)}
