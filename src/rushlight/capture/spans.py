"""Which module and source line a traced node came from."""

import inspect
import re
import sysconfig
from collections.abc import Sequence
from contextlib import AbstractContextManager
from itertools import groupby
from pathlib import Path
from traceback import StackSummary, walk_stack
from types import CodeType, FrameType

import numpy as np
import sympy
import torch
from torch import nn
from torch.fx import GraphModule, Node

from rushlight.ir.leaves import class_name
from rushlight.ir.nodes import Span
from rushlight.torch_api import FX_SOURCE, LOST_MODULE_STACK, MODULE_STACK, replacing_frame_filter

_FRAME = re.compile(r'^\s*File "(.*?)", line (\d+), in ', re.MULTILINE | re.DOTALL)
_RUSHLIGHT = f"{Path(__file__).parents[1]}/"
_COMMANDS = (f"{_RUSHLIGHT}cli/", f"{_RUSHLIGHT}__main__.py")
_FRAMEWORK = (
    *(f"{Path(each.__file__ or '').parent}/" for each in (torch, np, sympy)),
    _RUSHLIGHT,
    FX_SOURCE,
    "<frozen",
)
_PYTHON = f"{sysconfig.get_path('stdlib')}/"
_EXPORT_WRAPPER = ("<string>", 1)
_OVERLOAD = re.compile(r"\w+\.\w+\.\w+")
_CALLED = "rushlight_called"

Frame = tuple[str, int]
NO_LINE: Frame = ("", 0)


def _is_users(frame: Frame) -> bool:
    file = frame[0]
    is_python = file.startswith(_PYTHON) and "site-packages" not in file
    return not (is_python or file.startswith(_FRAMEWORK) or frame == _EXPORT_WRAPPER)


def user_frame(frames: Sequence[Frame]) -> Frame | None:
    """The innermost frame of the model's own code."""
    return next(filter(_is_users, reversed(frames)), None)


def first_line_of(function: object) -> Frame:
    """Where the user's own function is defined."""
    code = getattr(inspect.unwrap(function), "__code__", None) if callable(function) else None
    return (code and user_frame([(code.co_filename, code.co_firstlineno)])) or NO_LINE


def running_line() -> Frame | None:
    """The line of the model's own code that is running now."""
    stack = [(frame.f_code.co_filename, line) for frame, line in walk_stack(inspect.currentframe())][::-1]
    return user_frame(stack[_start_of_model([file for file, _ in stack]) :])


def running_place(model: object) -> Span:
    """The same with its module."""
    stack = list(walk_stack(inspect.currentframe()))[:0:-1]  # Holding this very frame would make a cycle.
    return user_place(stack[_start_of_model([frame.f_code.co_filename for frame, _ in stack]) :], model)


def user_place(stack: Sequence[tuple[FrameType, int]], model: object) -> Span:
    """The innermost module, and the innermost line of the model's own code. Export's proxies share a module's dict."""
    modules = model.named_modules() if isinstance(model, nn.Module) else ()
    paths = {id(vars(module)): path for path, module in modules}
    # Reading a frame's locals keeps them alive, and export loses track of a result that is still held elsewhere.
    callers = (each for each, line in reversed(stack) if _may_be_module(each.f_code, line))
    selves = (frame.f_locals.get("self") for frame in callers)
    inside = (paths[id(vars(each))] for each in selves if isinstance(each, nn.Module) and id(vars(each)) in paths)
    return Span(next(inside, ""), *(user_frame([(frame.f_code.co_filename, line) for frame, line in stack]) or NO_LINE))


def _may_be_module(code: CodeType, line: int) -> bool:
    return code.co_name == "forward" or _is_users((code.co_filename, line))


def _start_of_model(files: Sequence[str]) -> int:
    """Whatever comes before the compiler on the stack is its caller."""
    ours = (place for place, file in enumerate(files) if file.startswith(_RUSHLIGHT))
    return next((place for place in ours if not files[place].startswith(_COMMANDS)), 0)


def recording_every_function() -> AbstractContextManager[object]:
    """Export records only functions named `forward`, which loses the lines of helpers and of plain functions."""

    def models_frames(original: object, tracer: object, stack: StackSummary) -> StackSummary:
        start = _start_of_model([frame.filename for frame in stack])
        return StackSummary.from_list(
            [each for each in stack[start:] if each.name == "forward" or _is_users((each.filename, each.lineno or 0))]
        )

    return replacing_frame_filter(models_frames)


def source_line(node: Node, otherwise: Frame = NO_LINE) -> Frame:
    """A model made only of PyTorch's layers, such as a Sequential, has no line of its own."""
    frames = [(file, int(line)) for file, line in _FRAME.findall(node.meta.get("stack_trace") or "")]
    return user_frame(frames) or otherwise


def note_called_operators(retraced: GraphModule, original: GraphModule) -> None:
    """A node's own record of its source can be from any earlier trace, so it is read right after ours."""
    views = {node.target for node in _nodes(original) if getattr(node.target, "is_view", False)}
    for source, group in groupby(_nodes(retraced), _source_of):
        *before, last = group
        # A view of a tensor that has since been updated is made again, as if by its reader.
        for node in (*(each for each in before if each.target not in views), last):
            if source and _OVERLOAD.fullmatch(source[1]) and source[1] != str(node.target):
                node.meta[_CALLED] = source[1].removesuffix(".default")


def _nodes(module: GraphModule) -> list[Node]:
    return [node for each in module.modules() if isinstance(each, GraphModule) for node in each.graph.nodes]


def _source_of(node: Node) -> tuple[str, str] | None:
    """The name and target of the node that it was traced from."""
    return next(((each.name, each.target) for each in reversed(node.meta.get("from_node", []))), None)


def called_operator(node: Node) -> str:
    """The operator that the model called, if functionalization replaced it."""
    return str(node.meta.get(_CALLED, ""))


def module_stack(node: Node) -> dict[str, tuple[str, str]] | None:
    """(path, class name) for each module call around a node, outermost first. None if PyTorch lost them."""
    stack = node.meta.get(MODULE_STACK)
    if not stack or LOST_MODULE_STACK in stack:
        return None
    return {
        call: (path, cls if isinstance(cls, str) else class_name(cls)) for call, (path, cls) in stack.items() if path
    }
