"""Runs an fx.GraphModule with the modules, wrapped functions and source lines that its nodes remember.

FX inlines most modules, so no hook sees them. While it is traced, a GraphModule runs a copy of its code that stops
before each node to begin and end their scopes.
"""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial, wraps
from itertools import takewhile
from operator import attrgetter, getitem
from typing import Any, NamedTuple

from torch.fx import GraphModule, Node

from rushlight.capture.eager import tensors_in
from rushlight.capture.module_tree import called_modules
from rushlight.capture.scopes import Scopes, current_scopes
from rushlight.capture.spans import module_stack, source_line
from rushlight.capture.wrapping import kept_whole
from rushlight.ir.leaves import class_name, is_torch_layer
from rushlight.ir.nodes import join_path
from rushlight.torch_api import FX_SOURCE, GUARDS_MODULE, IS_WRAPPED, REGION_OPERATORS, tracing_as_from


class _ModuleCall(NamedTuple):
    key: str
    path: str
    cls: str


_Stack = tuple[_ModuleCall, ...]


@contextmanager
def following_graphs(model: object) -> Iterator[None]:
    """For each GraphModule in the model, which may be one itself."""
    with ExitStack() as undo:
        for path, module in called_modules(model).items():
            if isinstance(module, GraphModule) and "forward" not in vars(module):
                vars(module)["forward"] = _Follower(path, module).forward()
                undo.callback(vars(module).pop, "forward")
        yield


class _Follower:
    def __init__(self, path: str, module: GraphModule) -> None:
        self.path, self.module = path, module
        nodes = list(_in_order(module))
        self.stacks = dict(zip(nodes, _filled(list(map(_recorded_stack, nodes))), strict=True))
        self.open: list[_ModuleCall] = []
        self.line = ExitStack()

    def forward(self) -> Callable[..., Any]:
        run = self.stopping_at_nodes(self.module)

        @wraps(run)
        def forward(*args: object, **kwargs: object) -> object:
            try:
                return run(*args, **kwargs)
            finally:
                if scopes := current_scopes():
                    self.line.close()
                    self.move_to((), scopes)

        return forward

    def stopping_at_nodes(self, module: GraphModule) -> Callable[..., Any]:
        """An fx.Interpreter would take no keywords, and would match the items of a dict by their order."""
        graph, nodes = copy.deepcopy(module.graph), list(module.graph.nodes)
        regions = {name: self.stopping_at_nodes(getattr(module, name)) for name in _regions(nodes)}

        def before(place: int) -> None:
            if scopes := current_scopes():
                self.arrive_at(nodes[place], scopes)

        def region(name: str) -> object:
            return regions[name]

        for place, node in enumerate(list(graph.nodes)):
            if node.op == "get_attr" and node.target in regions:
                node.op, node.target, node.args = "call_function", region, (node.target,)
            elif node.op.startswith("call_"):
                with graph.inserting_before(node):
                    graph.call_function(before, (place,))
            if node.meta.pop(IS_WRAPPED, False):
                node.target = kept_whole(node.target)
        code = graph.python_code("self")
        exec(compile(code.src, FX_SOURCE, "exec", dont_inherit=True), code.globals)
        return partial(code.globals["forward"], module)

    def arrive_at(self, node: Node, scopes: Scopes) -> None:
        self.line.close()
        file, line = source_line(node)
        with tracing_as_from(file, line):
            self.move_to(self.stacks[node], scopes)
        if not _has_lines_of_its_own(node):
            self.line.enter_context(tracing_as_from(file, line))

    def move_to(self, stack: _Stack, scopes: Scopes) -> None:
        """What a scope reads and what is read of it afterwards become its arguments and results later."""
        while tuple(self.open) != stack[: len(self.open)]:
            scopes.end(self.open.pop(), ())
        for call in stack[len(self.open) :]:
            scopes.begin(call, {"module": join_path(self.path, call.path), "class": call.cls}, ())
            self.open.append(call)


def _regions(nodes: Sequence[Node]) -> list[str]:
    """Export makes a graph of its own of each `with torch.no_grad()` and `with torch.autocast()`."""
    inputs = (each for node in nodes if node.target in REGION_OPERATORS for each in node.all_input_nodes)
    return [str(each.target) for each in inputs if each.op == "get_attr" and isinstance(_target(each), GraphModule)]


def _in_order(module: GraphModule) -> Iterator[Node]:
    for node in module.graph.nodes:
        if node.op.startswith("call_"):
            yield node
        for name in _regions([node]):
            yield from _in_order(getattr(module, name))


def _target(node: Node) -> Any:
    return attrgetter(str(node.target))(node.graph.owning_module)


def _recorded_stack(node: Node) -> _Stack | None:
    """None where there is no record, or no true one: export moves checks and sizes away from their modules."""
    source = node.args[0] if node.target is getitem else node
    is_region = isinstance(source, Node) and source.target in REGION_OPERATORS
    if is_region or node.target == GUARDS_MODULE or ("val" in node.meta and not tensors_in(node.meta["val"])):
        return None
    if (recorded := module_stack(node)) is None:
        return None
    stack = tuple(_ModuleCall(key, *module) for key, module in recorded.items())
    # A module that is still called has hooks that mark its scope.
    is_own = node.op == "call_module" and stack and not str(node.target).startswith(f"{stack[-1].path}.")
    return stack[:-1] if is_own else stack


def _filled(stacks: Sequence[_Stack | None]) -> list[_Stack]:
    """A node with no record, such as one that a pass added, is in the calls that both its neighbours are in."""
    before, after = _carried_on(stacks), _carried_on(stacks[::-1])[::-1]
    return [_shared(a, b) for a, b in zip(before, after, strict=True)]


def _carried_on(stacks: Sequence[_Stack | None]) -> list[_Stack]:
    latest: _Stack = ()
    return [latest := latest if stack is None else stack for stack in stacks]


def _shared(a: _Stack, b: _Stack) -> _Stack:
    return tuple(call for call, _ in takewhile(lambda pair: pair[0] == pair[1], zip(a, b, strict=False)))


def _has_lines_of_its_own(node: Node) -> bool:
    if node.op == "call_module":
        module = _target(node)
        return not (isinstance(module, GraphModule) or is_torch_layer(class_name(type(module))))
    return bool(node.meta.get(IS_WRAPPED))
