"""Marks in the exported graph where each module call, fork and wrapped function begins and ends.

A mark is a call of an operator that does nothing but read the scope's arguments or results. Unlike export's own
record of modules, it survives functionalization in its place, in modules that compute nothing or nothing useful too.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, ParamSpec, TypeVar

import torch
from torch import nn
from torch.export import ExportedProgram
from torch.nn.modules import module as all_modules

from rushlight.capture.eager import tensors_in
from rushlight.capture.module_tree import called_modules, recorded_classes
from rushlight.capture.parameters import in_signature_order
from rushlight.capture.spans import module_stack
from rushlight.errors import Error
from rushlight.ir.leaves import class_name
from rushlight.ir.nodes import DEEPEST_NESTING
from rushlight.torch_api import PROXY_MODULE, is_functorch_wrapper

P = ParamSpec("P")
R = TypeVar("R")

_library = torch.library.Library("rushlight", "FRAGMENT")
_library.define("mark(int scope, Tensor[] tensors) -> ()")
_library.impl("mark", lambda scope, tensors: None, "CompositeExplicitAutograd")
MARK = torch.fx.node.has_side_effect(torch.ops.rushlight.mark.default)
END = -1

_recording: ContextVar["Scopes | None"] = ContextVar("recording", default=None)


class NestingError(Error):
    pass


class Scopes:
    """`attrs[n]` describes the scope that mark n begins."""

    def __init__(self) -> None:
        self.attrs: list[dict[str, Any]] = []
        self.open: list[object] = []  # the module or function of each

    def number(self, attrs: dict[str, Any], depth: int) -> int:
        if depth > DEEPEST_NESTING:
            raise NestingError(f"modules, forks and wrapped functions nest more than {DEEPEST_NESTING} deep")
        self.attrs.append(attrs)
        return len(self.attrs) - 1

    def begin(self, owner: object, attrs: dict[str, Any], arguments: object) -> None:
        MARK(self.number(attrs, len(self.open) + 2), _plain_tensors(arguments))
        self.open.append(owner)

    def end(self, owner: object, results: object) -> None:
        """A module's hook also runs when its scope never began: the model's own, or after an error."""
        if self.open and self.open[-1] is owner:
            self.open.pop()
            MARK(END, _plain_tensors(results))


def _plain_tensors(nested: object) -> list[torch.Tensor]:
    """Under vmap and its kin a tensor is a wrapper, which a mark cannot read."""
    return [each for each in tensors_in(nested) if not is_functorch_wrapper(each)]


def current_scopes() -> Scopes | None:
    """The branches of torch.cond are traced apart, by Dynamo, and have no scopes."""
    return None if torch.compiler.is_dynamo_compiling() else _recording.get()


def in_scope(attrs: dict[str, Any], function: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
    scopes, result = current_scopes(), None
    if scopes is None:
        return function(*args, **kwargs)
    scopes.begin(function, attrs, (args, in_signature_order(function, kwargs)))
    try:
        return (result := function(*args, **kwargs))
    finally:
        scopes.end(function, result)


def _before(
    known: Mapping[str, str], module: nn.Module, args: object, kwargs: Mapping[str, object] | None = None
) -> None:
    if scopes := current_scopes():
        cls = next(each for each in type(module).__mro__ if not each.__module__.startswith(PROXY_MODULE))
        attrs = {"module": cls.__name__, "class": class_name(cls), **known}
        scopes.begin(module, attrs, (args, in_signature_order(module, kwargs or {})))


def _after(module: nn.Module, args: object, results: object) -> None:
    if scopes := current_scopes():
        scopes.end(module, results)


@contextmanager
def recording(model: object, scopes: Scopes) -> Iterator[None]:
    """Marks the scopes of the model that is being exported. A plain function has no tree, so modules go by class."""
    with ExitStack() as hooks:
        hooks.callback(_recording.reset, _recording.set(scopes))
        if isinstance(model, nn.Module):
            modules = called_modules(model)
            classes = recorded_classes(modules)
            for path, module in list(modules.items())[1:]:
                before = partial(_before, {"module": path} | ({"class": classes[path]} if path in classes else {}))
                hooks.enter_context(module.register_forward_pre_hook(before, prepend=True, with_kwargs=True))
                hooks.enter_context(module.register_forward_hook(_after, always_call=True))
        else:
            hooks.enter_context(all_modules.register_module_forward_pre_hook(partial(_before, {})))
            hooks.enter_context(all_modules.register_module_forward_hook(_after, always_call=True))
        yield


@contextmanager
def marked(exported: ExportedProgram) -> Iterator[Scopes]:
    """Marks a graph that is already exported, for a while, by export's own record of the modules around each node."""
    scopes, graph, marks = Scopes(), exported.graph, []
    open_calls: list[str] = []

    def mark(node: torch.fx.Node, number: int) -> None:
        with graph.inserting_before(node):
            marks.append(graph.call_function(MARK, (number, [])))
        marks[-1].meta = {**node.meta, "val": None, "unbacked_bindings": None}

    try:
        for node in list(graph.nodes):
            stack = {} if node.op == "output" else module_stack(node)
            if stack is None or node.op in ("placeholder", "get_attr"):
                continue
            while open_calls != list(stack)[: len(open_calls)]:
                open_calls.pop()
                mark(node, END)
            for call, (path, cls) in list(stack.items())[len(open_calls) :]:
                open_calls.append(call)
                mark(node, scopes.number({"module": path, "class": cls}, len(open_calls) + 1))
        yield scopes
    finally:
        for node in marks:
            graph.erase_node(node)
