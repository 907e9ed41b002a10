"""Gives each scope a `self`, and turns each reference into attribute reads from the nearest `self` that has it."""

from __future__ import annotations

from rushlight.ir.nodes import ATTRIBUTE, REFERENCE, Call, Constant, Function, Value, Var
from rushlight.ir.program import Program
from rushlight.ir.rewriter import Replacements, Rewriter, rewrite
from rushlight.ir.types import ModuleType, Type


def explicit_self(program: Program) -> Program:
    if "module" in program.entry.attrs:
        return program.with_entry(_Scope(program.entry, None, {}).rewritten_scope())

    def as_constant(rewriter: Rewriter, call: Call) -> Constant | None:
        """A plain function has no `self`, so the tensors that it closes over are constants."""
        return Constant(program.weights[call.attrs["path"]], call.attrs["path"]) if call.callee is REFERENCE else None

    return program.with_entry(rewrite(program.entry, as_constant))


class _Scope(Rewriter):
    def __init__(self, scope: Function, parent: _Scope | None, replacements: Replacements) -> None:
        super().__init__(replacements=replacements)
        self.scope, self.parent = scope, parent
        self.path: str = scope.attrs["module"]
        self.module = Var(ModuleType(self.path), "self")
        self.known: dict[str, Value] = {self.path: self.module}

    def rewritten_scope(self) -> Function:
        for call in self.scope.body:
            self.span = call.span
            if call.callee is REFERENCE:
                self.replacements[call] = self.read(call.attrs["path"], call.type)
            elif isinstance(call.callee, Function):
                inner = _Scope(call.callee, self, self.replacements)
                module = self.read(inner.path, inner.module.type)
                self.apply(inner.rewritten_scope(), module)
            else:
                self.replacements[call] = self.append(self.copy(call))
        result = self.rewritten(self.scope.result)
        return Function((self.module, *self.scope.params), self.body, result, self.scope.attrs)

    def read(self, path: str, type: Type) -> Value:
        if path not in self.known:
            if self.parent and not path.startswith(f"{self.path}."):
                return self.parent.read(path, type)
            owner, _, name = path.rpartition(".")
            call = Call(type, name, ATTRIBUTE, (self.read(owner, ModuleType(owner)),), {"name": name}, self.span)
            self.known[path] = self.append(call)
        return self.known[path]
