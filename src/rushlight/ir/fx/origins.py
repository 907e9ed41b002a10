"""Writes on each FX node where it came from, in the fields that FX's own tracer fills."""

from collections import Counter

from torch import fx

from rushlight.ir.nodes import Function, InlinedCall, Span
from rushlight.torch_api import IS_WRAPPED, MODULE_STACK, stack_trace_at


class Origins:
    """For the graph of the module at `path`, which knows the modules inside it by their paths from there."""

    def __init__(self, path: str) -> None:
        self.prefix = f"{path}." if path else ""
        self.keys: dict[InlinedCall, str] = {}
        self.calls_so_far: Counter[str] = Counter()

    def note(self, node: fx.Node, span: Span, callee: Function | None = None) -> fx.Node:
        calls = [(each, each.module.removeprefix(self.prefix)) for each in span.inlined if self.is_inside(each)]
        if callee and node.op == "call_module":
            calls.append((InlinedCall(callee.attrs["module"], callee.attrs.get("class", "")), str(node.target)))
        node.meta[MODULE_STACK] = {self.key(each, path): (path, each.cls) for each, path in calls}
        if span.file:
            node.stack_trace = stack_trace_at(span.file, span.line)
        if callee and "function" in callee.attrs:
            node.meta[IS_WRAPPED] = True
        return node

    def is_inside(self, call: InlinedCall) -> bool:
        return call.module.startswith(self.prefix)

    def key(self, call: InlinedCall, path: str) -> str:
        """FX tells a module's calls apart as `path`, `path@1` and so on."""
        if call not in self.keys:
            self.keys[call] = f"{path}@{self.calls_so_far[path]}".removesuffix("@0")
            self.calls_so_far[path] += 1
        return self.keys[call]
