"""Gives each module scope a `self`, and turns each reference into attribute reads from the nearest `self`."""

from __future__ import annotations

from dataclasses import replace

from rushlight.ir.nodes import ATTRIBUTE, REFERENCE, Call, Constant, Function, Operand, Value, Var
from rushlight.ir.program import Program
from rushlight.ir.rewriter import Replacements, Rewriter, rewrite
from rushlight.ir.types import ModuleType, Type


def explicit_self(program: Program) -> Program:
    if "module" in program.entry.attrs:
        return program.with_entry(_Scope(program.entry, None, {}).with_self())

    # A plain function has no `self`, so the tensors that it closes over are constants.
    constants = {path: Constant(weight, path) for path, weight in program.weights.items()}

    def as_constant(rewriter: Rewriter, call: Call) -> Operand:
        return constants[call.attrs["path"]] if call.callee is REFERENCE else None

    return replace(program.with_entry(rewrite(program.entry, as_constant)), weights={}, embedded=frozenset())


class _Scope(Rewriter):
    """What lives outside a scope's module is read by a scope around it, and is a free variable here."""

    def __init__(self, scope: Function, parent: _Scope | None, replacements: Replacements) -> None:
        super().__init__(replacements=replacements)
        self.scope, self.parent = scope, parent
        self.path: str | None = scope.attrs.get("module")  # Forks and wrapped functions belong to no module.
        self.known: dict[str, Value] = {}

    def with_self(self) -> Function:
        params = self.scope.params
        if self.path is not None:
            params = (Var(ModuleType(self.path), "self"), *params)
            self.known[self.path] = params[0]
        for call in self.scope.body:
            self.span = call.span
            if call.callee is REFERENCE:
                self.replacements[call] = self.read(call.attrs["path"], call.type)
            elif isinstance(call.callee, Function):
                inner = _Scope(call.callee, self, self.replacements)
                module = () if inner.path is None else (self.read(inner.path, ModuleType(inner.path)),)
                self.call(inner.with_self(), *module, *self.rewritten(call.args))
            else:
                self.replacements[call] = self.append(self.copy(call))
        return Function(params, self.body, self.rewritten(self.scope.result), self.scope.attrs)

    def read(self, path: str, type: Type) -> Value:
        if path not in self.known:
            if self.parent and not (self.path and path.startswith(f"{self.path}.")):
                return self.parent.read(path, type)
            owner, _, name = path.rpartition(".")
            call = Call(type, name, ATTRIBUTE, (self.read(owner, ModuleType(owner)),), {"name": name}, self.span)
            self.known[path] = self.append(call)
        return self.known[path]
