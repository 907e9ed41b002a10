"""Checks that a program's functions are well formed."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter

import sympy
import torch

from rushlight.errors import Error
from rushlight.ir import nodes
from rushlight.ir.fake import infer_type
from rushlight.ir.nodes import (
    DEEPEST_NESTING,
    Call,
    Function,
    Global,
    Operand,
    Span,
    Value,
    Var,
    is_operand,
    join_path,
    type_of,
)
from rushlight.ir.schema import parameters, tensor_attribute
from rushlight.ir.sizes import Dimension, dimensions_in
from rushlight.ir.types import (
    FunctionType,
    FutureType,
    ModuleType,
    NoneType,
    NumberType,
    TensorType,
    TupleType,
    Type,
    sizes_in,
    with_sizes,
)
from rushlight.ir.walk import Visitor, free_vars, globals_used
from rushlight.torch_api import OpOverload, schema_of, tree_leaves

_MOST_CALLS = 2_000_000


class InvalidProgramError(Error):
    def __init__(self, function: str, call: Call | None, problem: str) -> None:
        super().__init__(f"in @{function}{f', at %{call.name}' if call and call.name else ''}: {problem}")
        self.function, self.call = function, call


def verify_functions(
    functions: Mapping[str, Function], weights: Mapping[str, torch.Tensor], infer_operators: bool = True
) -> None:
    """Inferring each operator's type is the slow part, and needless where PyTorch has just given it."""
    depths = {}
    for name, function in functions.items():
        verifier = _Verifier(name, functions, weights, infer_operators)
        verifier.visit_function(function)
        depths[name] = verifier.deepest
    _check_call_graph(functions, depths)


def _check_call_graph(functions: Mapping[str, Function], depths: dict[str, int]) -> None:
    callees = {name: globals_used(function) for name, function in functions.items()}
    sizes: dict[str, int] = {}
    try:
        for name in TopologicalSorter(callees).static_order():
            depths[name] += max((depths[callee] for callee in callees[name]), default=0)
            sizes[name] = len(functions[name].body) + sum(sizes[callee] for callee in callees[name])
            if depths[name] > DEEPEST_NESTING:
                raise InvalidProgramError(name, None, f"calls nest more than {DEEPEST_NESTING} deep")
            if sizes[name] > _MOST_CALLS:
                raise InvalidProgramError(name, None, f"it makes more than {_MOST_CALLS:,} calls")
    except CycleError as cycle:
        raise InvalidProgramError(cycle.args[1][0], None, "it calls itself, which could never end") from None


class _Verifier(Visitor):
    def __init__(
        self, name: str, functions: Mapping[str, Function], weights: Mapping[str, torch.Tensor], infer_operators: bool
    ) -> None:
        self.name, self.functions, self.weights, self.infer_operators = name, functions, weights, infer_operators
        self.visible: set[Value] = set()
        self.open: list[Function] = []
        self.deepest = 0
        self.call: Call | None = None

    def require(self, holds: object, problem: str) -> None:
        if not holds:
            raise InvalidProgramError(self.name, self.call, problem)

    def require_operand(self, operand: Operand, what: str) -> None:
        if isinstance(operand, tuple):
            for item in operand:
                self.require_operand(item, what)
        elif not is_operand(operand):
            advice = "give a value, a number, None or a tuple of them. ir.Constant makes a value of a tensor"
            self.require(False, f"{what} is a {type(operand).__name__}: {advice}")

    def visit_function(self, function: Function) -> None:
        self.open.append(function)
        self.deepest = max(self.deepest, len(self.open))
        self.require(self.deepest <= DEEPEST_NESTING, f"functions nest more than {DEEPEST_NESTING} deep")
        self.visible.update(function.params)
        super().visit_function(function)
        self.require_operand(function.result, "the result")
        self.visible.difference_update(function.params, function.body)
        self.open.pop()
        if "extern" in function.attrs or "composite" in function.attrs:
            self.require(not free_vars(function), "a composite or extern function has a free variable")

    def visit_call(self, call: Call) -> None:
        self.call = call
        super().visit_call(call)
        self.call = call
        self.require(call not in self.visible, "it is defined twice")
        self.require_operand(call.args, "an argument")
        self.require(not (name := tensor_attribute(call.attrs)), f"the attribute {name!r} holds a tensor")
        self.require(_is_span(call.span), "a span is an ir.Span of a module's path, a file's name and a line's number")
        result = self.result_type(call)
        self.require(result is None or _agree(result, call.type), f"the result is {result}, not {call.type}")
        self.visible.add(call)
        self.call = None

    def visit_operand(self, value: Value) -> None:
        if isinstance(value, Var | Call) and value not in self.visible:
            is_later = any(value in function.body for function in self.open)
            self.require(False, f"%{value.name} is {'used before its definition' if is_later else 'a free variable'}")
        if isinstance(value, Global):
            self.require(value.name in self.functions, f"there is no function @{value.name}")
            self.require(self.functions[value.name].type == value.type, f"@{value.name} is not a {value.type}")
        super().visit_operand(value)

    def result_type(self, call: Call) -> Type | None:
        """None where nothing says what it should be."""
        types = tuple(map(type_of, call.args))
        if isinstance(call.callee, Value):
            return self.applied(call.callee.type, types, call)
        if call.callee is nodes.FORK:
            self.require(types, "fork takes a function and its arguments")
            return FutureType(self.applied(types[0], types[1:], call))
        self.require(not call.type_args, f"{call.callee} takes no type arguments")
        if isinstance(call.callee, OpOverload):
            return self.operator_type(call, call.callee)
        if call.callee is nodes.REFERENCE:
            return self.weight_type(call.attrs.get("path"))
        if call.callee in (nodes.ITEM, nodes.ATTRIBUTE, nodes.WAIT):
            self.require(len(types) == 1, f"{call.callee} takes 1 argument, not {len(types)}")
            return self.projected(call, types[0])
        if call.callee in nodes.CONTROL_FLOW:
            return self.controlled(call, types)
        if call.callee is nodes.REQUIRE:
            self.require(types == (NumberType(),), "require takes one size")
            return NoneType()
        return None

    def controlled(self, call: Call, types: tuple[Type, ...]) -> Type | None:
        match call.callee, types:
            case nodes.COND, (test, yes, no, TupleType(args)) if _is_test(test):
                results = [self.applied(each, args, call) for each in (yes, no)]
                if any(each.depends_on_data for each in _dimensions(call.type)):  # The branches may differ in size.
                    return None
                self.require(_agree(*results), f"one branch gives {results[0]}, and the other {results[1]}")
                return results[0]
            case nodes.WHILE, (test, body, TupleType(carried), TupleType(args)):
                self.require(_is_test(self.applied(test, carried + args, call)), "the test must give one number")
                self.require(_agree(self.applied(body, carried + args, call), types[2]), f"it must carry {types[2]}")
                return types[2]
            case nodes.SCAN, (
                body,
                TupleType(carried),
                TupleType((TensorType(_, (length, *_)), *_) as sequences),
                TupleType(args),
            ):
                tensors = [each for each in sequences if isinstance(each, TensorType) and each.shape[:1] == (length,)]
                self.require(call.attrs.keys() == {"reverse"}, "scan has the attribute reverse")
                self.require(len(tensors) == len(sequences), "the sequences must be tensors of one length")
                step = self.applied(body, (*carried, *(TensorType(t.dtype, t.shape[1:]) for t in tensors), *args), call)
                items = step.items if isinstance(step, TupleType) else ()
                self.require(_agree(TupleType(items[: len(carried)]), types[1]), f"it must carry {types[1]}")
                rows = [each for each in items[len(carried) :] if isinstance(each, TensorType)]
                return TupleType((*carried, *(TensorType(row.dtype, (length, *row.shape)) for row in rows)))
        raise InvalidProgramError(self.name, call, f"{call.callee} does not apply to {TupleType(types)}")

    def applied(self, callee: Type, types: tuple[Type, ...], call: Call) -> Type:
        self.require(isinstance(callee, FunctionType), f"a {callee} cannot be called")
        assert isinstance(callee, FunctionType)
        for what, wanted, given in (
            ("type argument", callee.type_params, call.type_args),
            ("argument", callee.params, types),
        ):
            self.require(len(wanted) == len(given), f"a {callee} takes {len(wanted)} {what}(s), not {len(given)}")
        signature = callee.instantiated(call.type_args)
        for number, (param, type) in enumerate(zip(signature.params, types, strict=True), 1):
            self.require(param == type, f"argument {number} must be {param}, not {type}")
        return signature.result

    def projected(self, call: Call, whole: Type) -> Type:
        index, name = call.attrs.get("index"), call.attrs.get("name")
        if call.callee is nodes.WAIT and isinstance(whole, FutureType):
            return whole.result
        if call.callee is nodes.ITEM and isinstance(whole, TupleType) and isinstance(index, int):
            self.require(0 <= index < len(whole.items), f"a {whole} has no item {index}")
            return whole.items[index]
        if call.callee is nodes.ATTRIBUTE and isinstance(whole, ModuleType) and isinstance(name, str):
            path = join_path(whole.path, name)
            return ModuleType(path) if isinstance(call.type, ModuleType) else self.weight_type(path)
        raise InvalidProgramError(self.name, call, f"{call.callee} with {dict(call.attrs)} does not apply to a {whole}")

    def weight_type(self, path: object) -> Type:
        self.require(path in self.weights, f"there is no weight {path!r}")
        return TensorType(self.weights[str(path)].dtype, tuple(self.weights[str(path)].shape))

    def operator_type(self, call: Call, operator: OpOverload) -> Type | None:
        schema = parameters(operator)
        tensors, attrs = sum(each.is_tensor for each in schema), {each.name for each in schema if not each.is_tensor}
        self.require(len(call.args) == tensors, f"{operator} takes {tensors} argument(s), not {len(call.args)}")
        self.require(call.attrs.keys() == attrs, f"{operator} has the attributes {sorted(attrs)}")
        self.require(not schema_of(operator).is_mutable, f"{operator} writes in place, and values never change")
        depends_on_data = {torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output}.intersection(operator.tags)
        if not self.infer_operators or (depends_on_data and not _is_static(call.type)) or _has_data_sizes(call):
            return None
        try:
            return infer_type(operator, call.args, call.attrs)
        except Error as error:
            raise InvalidProgramError(self.name, call, str(error)) from error


def _dimensions(type: Type) -> list[Dimension]:
    return [each for size in sizes_in(type) for each in dimensions_in(size) if isinstance(each, Dimension)]


def _is_span(span: object) -> bool:
    if not isinstance(span, Span) or not isinstance(span.origin, tuple):
        return False
    return all(isinstance(each, str) for each in (span.module, span.file, *span.origin)) and isinstance(span.line, int)


def _is_test(type: Type) -> bool:
    return isinstance(type, NumberType) or (isinstance(type, TensorType) and type.count == 1)


def _is_static(type: Type) -> bool:
    return isinstance(type, TensorType) and not _dimensions(type)


def _has_data_sizes(call: Call) -> bool:
    """Whether it takes or gives a size that comes from the data, of which fake tensors know too little."""
    leaves = tree_leaves((call, call.args, dict(call.attrs)))
    sizes = [each for leaf in leaves if isinstance(leaf, sympy.Basic) for each in dimensions_in(leaf)]
    sizes += [each for leaf in leaves if isinstance(leaf, Value) for each in _dimensions(leaf.type)]
    return any(each.depends_on_data for each in sizes)


def _agree(a: Type, b: Type) -> bool:
    """Equal sizes can be spelled differently, so dynamic ones are compared at two points."""
    dimensions = _dimensions(a) + _dimensions(b)
    points = [{each: each.example + shift for each in dimensions} for shift in (0, 1)]
    return a == b or all(with_sizes(a, sizes) == with_sizes(b, sizes) for sizes in points)
