"""What the source of one Python function names."""

import ast
import linecache
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from types import CodeType, FunctionType, ModuleType
from typing import Any

import torch

from rushlight.errors import Error
from rushlight.torch_api import DECOMPOSITION_MODULES, OpOverloadPacket

_UNKNOWN = object()


@dataclass
class References:
    objects: list[Any] = field(default_factory=list)  # globals, closures and imports, and their attributes
    words: set[str] = field(default_factory=set)  # string literals
    attributes: set[str] = field(default_factory=set)  # of values that are not known until it runs
    syntax: set[type[ast.AST]] = field(default_factory=set)


@cache
def references_of(function: FunctionType, dtype: torch.dtype) -> References:
    """Leaves out the branches that a test such as `x.dtype == torch.float64` rules out for tensors of this dtype."""
    reader, code = _Reader(function, dtype), function.__code__
    for definition in _definitions(code.co_filename)[code.co_firstlineno, code.co_name]:
        reader.visit(definition)
    return reader.found


@cache
def _definitions(file: str) -> dict[tuple[int, str], list[ast.AST]]:
    """By first line and name. Lambdas that share a line cannot be told apart."""
    if not (lines := linecache.getlines(file)) and not file.startswith("<"):
        raise Error(f"the closure of operators is read from Python sources, and {file} is missing")
    found: dict[tuple[int, str], list[ast.AST]] = defaultdict(list)
    for node in ast.walk(ast.parse("".join(lines))):
        if isinstance(node, ast.FunctionDef):
            found[min([node.lineno, *(each.lineno for each in node.decorator_list)]), node.name].append(node)
        elif isinstance(node, ast.Lambda):
            found[node.lineno, "<lambda>"].append(node)
    return found


def closure_of(function: FunctionType) -> dict[str, Any]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # It was never assigned.
            values[name] = cell.cell_contents
    return values


def _outer_names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _outer_names(inner)


class _Reader(ast.NodeVisitor):
    """It skips what computes nothing: annotations, messages, keys, and whatever is only compared with."""

    def __init__(self, function: FunctionType, dtype: torch.dtype) -> None:
        names = function.__globals__.keys() & set(_outer_names(function.__code__))
        self.scope = {name: function.__globals__[name] for name in names} | closure_of(function)
        self.dtype, self.found = dtype, References()

    def resolve(self, node: ast.AST) -> Any:
        if isinstance(node, ast.Name):
            return self.scope.get(node.id, _UNKNOWN)
        if isinstance(node, ast.Attribute):
            owner = self.resolve(node.value)
            if isinstance(owner, ModuleType | OpOverloadPacket) or owner is torch.Tensor:
                return getattr(owner, node.attr, _UNKNOWN)
        return _UNKNOWN

    def is_dtype(self, node: ast.AST) -> bool:
        return isinstance(self.resolve(node), torch.dtype)

    def outcome(self, test: ast.expr) -> bool | None:
        """None unless the dtype settles it."""
        match test:
            case ast.Compare(ast.Attribute(attr="dtype"), [ast.Eq() | ast.NotEq() as relation], [other]):
                if (dtype := self.resolve(other)) in (torch.float32, torch.float64):
                    return (dtype is self.dtype) == isinstance(relation, ast.Eq)
        return None

    def read_block(self, statements: list[ast.stmt]) -> bool:
        """Returns whether it always leaves the function."""
        return any(self.visit(each) or isinstance(each, ast.Return | ast.Raise) for each in statements)

    def generic_visit(self, node: ast.AST) -> None:
        self.found.syntax.add(type(node))
        super().generic_visit(node)

    def visit_If(self, node: ast.If) -> bool:
        self.visit(node.test)
        branches = {True: [node.body], False: [node.orelse], None: [node.body, node.orelse]}[self.outcome(node.test)]
        leaves = [self.read_block(branch) for branch in branches]
        return all(leaves)

    def visit_IfExp(self, node: ast.IfExp) -> None:
        branches = {True: [node.body], False: [node.orelse], None: [node.body, node.orelse]}[self.outcome(node.test)]
        for each in (node.test, *branches):
            self.visit(each)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> None:
        self.visit(node.args)
        self.read_block(node.body)

    def visit_arg(self, node: ast.arg) -> None:
        pass

    def visit_Raise(self, node: ast.Raise) -> None:
        pass

    def visit_JoinedStr(self, node: ast.JoinedStr) -> None:
        pass

    def visit_Call(self, node: ast.Call) -> None:
        if self.resolve(node.func) is not torch.finfo:
            self.generic_visit(node)

    def visit_Assign(self, node: ast.Assign) -> None:
        match node:
            case ast.Assign([ast.Name()], ast.Tuple(items)) if all(self.is_dtype(each) for each in items):
                pass  # It says which are allowed.
            case _:
                self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value:
            self.visit(node.value)

    def visit_Dict(self, node: ast.Dict) -> None:
        for value in node.values:
            self.visit(value)

    def visit_Subscript(self, node: ast.Subscript) -> None:
        self.found.syntax.add(ast.Subscript)
        self.visit(node.value)
        if not isinstance(node.slice, ast.Constant):
            self.visit(node.slice)

    def visit_Compare(self, node: ast.Compare) -> None:
        self.found.syntax.update(map(type, node.ops))
        for side in (node.left, *node.comparators):
            for each in side.elts if isinstance(side, ast.Tuple | ast.List | ast.Set) else [side]:
                if not isinstance(each, ast.Constant) and self.resolve(each) is _UNKNOWN:
                    self.visit(each)

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        if node.module and node.module.startswith(("rushlight", *DECOMPOSITION_MODULES)):
            module = import_module(node.module)
            self.scope |= {each.asname or each.name: getattr(module, each.name) for each in node.names}

    def visit_Constant(self, node: ast.Constant) -> None:
        if isinstance(node.value, str):
            self.found.words.add(node.value)

    def visit_Name(self, node: ast.Name) -> None:
        if node.id in self.scope:
            self.found.objects.append(self.scope[node.id])

    def visit_Attribute(self, node: ast.Attribute) -> None:
        if (value := self.resolve(node)) is _UNKNOWN:
            self.found.attributes.add(node.attr)
            self.visit(node.value)
        else:
            self.found.objects.append(value)
