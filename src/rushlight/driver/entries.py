"""Traces the entry points of one model, which share its weights and state."""

import inspect
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from torch import nn

from rushlight.driver.trace import Request, open_model, trace_together
from rushlight.emit.text import check_entry_name
from rushlight.errors import Error
from rushlight.ir.nodes import ENTRY
from rushlight.ir.program import Program
from rushlight.passes.order import STRUCTURE


def trace_entries(
    model: Any, inputs: Any, entries: Any, dynamic_shapes: Any, copies_layers: bool = False
) -> dict[str, Program]:
    """`forward` is an entry too if it has example inputs."""
    if not isinstance(entries, Mapping) or not entries:
        raise Error('entries gives example inputs by the name of a method, as in entries={"decode": (token,)}')
    source = open_model(model, inputs)
    if not isinstance(source.model, nn.Module):
        raise Error("entries are methods of an nn.Module: a function, an exported model or a Program has only forward")
    sources = {} if source.args is None else {ENTRY: source}
    for name, examples in entries.items():
        check_entry_name(name)
        if name == ENTRY and inputs is not None:
            raise Error("forward has example inputs twice, in inputs and in entries: keep one")
        sources[name] = open_model(source.model, examples)

    shapes = _shapes_by_entry(dynamic_shapes, list(sources))
    requests = [
        Request(each, shapes.get(name), _method(source.model, name), copies_layers) for name, each in sources.items()
    ]
    programs = dict(zip(sources, trace_together(STRUCTURE, requests), strict=True))
    state = frozenset(name for program in programs.values() for name in program.updates)
    return {name: replace(program, shared_state=state) for name, program in programs.items()}


def _method(model: nn.Module, name: str) -> str | None:
    """None is forward. Where that is the model's only method, any name stands for it, on other inputs."""
    if name != ENTRY and callable(getattr(model, name, None)):
        return name
    methods = inspect.getmembers(type(model), inspect.isfunction)
    own = [each for each, method in methods if not str(method.__module__).startswith("torch.")]
    public = [each for each in own if not (each.startswith("_") or hasattr(nn.Module, each))]
    if name != ENTRY and public:
        raise Error(f"{type(model).__name__} has no method {name!r}: it has {', '.join([ENTRY, *public[:12]])}")
    return None


def _shapes_by_entry(dynamic_shapes: Any, names: list[str]) -> Mapping[str, Any]:
    if dynamic_shapes is None or (isinstance(dynamic_shapes, Mapping) and dynamic_shapes.keys() <= set(names)):
        return dynamic_shapes or {}
    if ENTRY in names or len(names) == 1:
        return {ENTRY if ENTRY in names else names[0]: dynamic_shapes}
    raise Error(f"with several entries, dynamic_shapes goes by entry, as in dynamic_shapes={{{names[0]!r}: ...}}")
