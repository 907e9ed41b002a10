"""One entry point of a model file. runtime/c/format.h says what each statement does."""

import math
from collections.abc import Mapping
from functools import reduce

import sympy

from rushlight import c_source
from rushlight.emit.interface import Interface, Port
from rushlight.emit.sizes import formula
from rushlight.emit.step_table import Slots
from rushlight.errors import Error
from rushlight.ir.sizes import Size, dimensions_in, largest, product, simplified, upper_bound
from rushlight.kernels.registry import BACKENDS
from rushlight.plan.steps import Block, Branch, Let, Plan, Repeat, Require, Statement, Step, While
from rushlight.plan.views import View
from rushlight.runtime.emit.numbering import DTYPES, PLACES, STATEMENTS, number_of
from rushlight.runtime.emit.recipes import Recipe
from rushlight.runtime.emit.steps import PackedStep, Word, operator_of
from rushlight.runtime.emit.words import Words
from rushlight.size_formulas import Formula, names_in

_HIGHEST = 2**62 - 1  # that an operand can hold
_MOST_AXES = c_source.constants("runtime/c/rushlight.h")["rushlight_MOST_AXES"]
_TARGET = 1  # the word of a jump that says where to


class EntryWriter:
    """`steps` has the packed form of each step, by its `id`."""

    def __init__(self, words: Words, slots: Slots, steps: Mapping[int, PackedStep]) -> None:
        self.words, self.slots, self.steps = words, slots, steps
        self.variables: dict[str, int] = {}
        self.settled: set[str] = set()  # the dimensions that the inputs set
        self.early: list[list[int]] = []  # what follows from those, and is computed once
        self.body: list[list[int]] = []
        self.recipes: dict[Recipe, int] = {}

    def entry(self, interface: Interface, plan: Plan) -> list[int]:
        self._read_shapes(interface)
        for place, port in enumerate(interface.ports, PLACES["in_tensor"]):
            _add(self.early, "room", place, self.operand(product(port.c_shape()) * _real_bytes(port)))
        self.block(plan.body)
        inputs = [self._port(port, [0] * len(port.c_shape())) for port in interface.inputs]
        outputs = [
            self._port(port, [*map(self.operand, view.shape)])
            for port, view in zip(interface.outputs, plan.outputs, strict=True)
        ]
        for statement in self.body:
            statement[_TARGET] += len(self.early) * (statement[0] == STATEMENTS["jump"])
        lists = map(self.words.list, (inputs, outputs, self.early + self.body))
        return [self.words.text(interface.entry), *lists]

    def _port(self, port: Port, sizes: list[int]) -> list[int]:
        most = [upper_bound(size) for size in port.c_shape()]
        if len(most) > _MOST_AXES:
            raise Error(f"{port.name!r} has {len(most)} axes, and a model file's tensors have at most {_MOST_AXES}")
        dtype, axes = DTYPES[port.type.dtype.to_real()], self.words.list(zip(most, sizes, strict=True))
        return [self.words.text(port.name), dtype, math.prod(most) * _real_bytes(port), axes]

    def _read_shapes(self, interface: Interface) -> None:
        """Finds each dimension from an axis that is a * d + b, and then requires every axis to fit."""
        axes = []
        for number, port in enumerate(interface.inputs):
            for axis, size in enumerate(port.c_shape()):
                name = f"axis {axis} of {number}"
                _add(self.early, "axis", self.variable(name), number, axis)
                self.settled.add(name)
                axes.append((name, size))
        for dimension in interface.dimensions:
            name, size = next((name, size) for name, size in axes if dimensions_in(size) == [dimension])
            slope, offset = map(int, sympy.Poly(size, dimension).all_coeffs())
            found = self._computed(["floor_divide", ["add", name, -offset], slope])
            _add(self.early, "add", self.variable(dimension.name), found, 0)
            _add(self.early, "require", found, _number(dimension.low), _number(dimension.high or 0), 1)
            self.settled.add(dimension.name)
        for name, size in axes:
            _add(self.early, "require", self._computed(name), self.operand(size), self.operand(size), 1)

    def variable(self, name: str) -> int:
        return self.variables.setdefault(name, len(self.variables))

    def operand(self, size: Size) -> int:
        return self._computed(formula(simplified(size)))

    def _computed(self, formula: Formula) -> int:
        if not isinstance(formula, list):
            return _variable(self.variable(formula)) if isinstance(formula, str) else _number(int(formula))
        is_early = names_in(formula) <= self.settled
        if not (is_early and str(formula) in self.variables):
            operands, target = [*map(self._computed, formula[1:])], self.variable(str(formula))

            def combine(a: int, b: int) -> int:
                _add(self.early if is_early else self.body, formula[0], target, a, b)
                return _variable(target)

            reduce(combine, operands)
        return _variable(self.variable(str(formula)))

    def block(self, statements: Block) -> None:
        for statement in statements:
            self.statement(statement)

    def statement(self, statement: Statement) -> None:
        match statement:
            case Step():
                kernel, backend, words = self.steps[id(statement)]
                work, arguments = self.operand(statement.work), self.words.list([*map(self.argument, words)])
                name = self.words.text(operator_of(statement))
                _add(self.body, "step", number_of(kernel), BACKENDS.index(backend), work, arguments, name)
            case Let(dimension, value):
                target = self.variable(dimension.name)
                if isinstance(value, View):
                    _add(self.body, "element", target, *self.argument(value), DTYPES[value.dtype])
                else:
                    _add(self.body, "add", target, self.operand(value), 0)
                high = _HIGHEST if dimension.high is None else dimension.high
                _add(self.body, "require", _variable(target), self.operand(dimension.low), self.operand(high))
            case Require(truth):
                _add(self.body, "require", self.operand(truth), _number(1), _number(_HIGHEST))
            case Branch(test, yes, no):
                to_no = self._jump_unless(test)
                self.block(yes)
                to_end = self._jump_unless(0)
                to_no[_TARGET] = len(self.body)
                self.block(no)
                to_end[_TARGET] = len(self.body)
            case Repeat(counter, count, body):
                _add(self.body, "add", self.variable(counter.name), 0, 0)
                self._loop([], largest(count - counter, 0), body, counter.name)
            case While(before, test, body):
                self._loop(before, test, body, None)

    def _loop(self, before: Block, test: Size, body: Block, counter: str | None) -> None:
        start = len(self.body)
        self.block(before)
        to_end = self._jump_unless(test)
        self.block(body)
        if counter:
            _add(self.body, "add", self.variable(counter), self._computed(counter), _number(1))
        self._jump_unless(0)[_TARGET] = start
        to_end[_TARGET] = len(self.body)

    def _jump_unless(self, test: Size) -> list[int]:
        """Its target is still to be filled in."""
        return _add(self.body, "jump", 0, self.operand(test))

    def argument(self, word: Word) -> tuple[int, int]:
        if isinstance(word, Recipe):
            index = self.recipes.get(word) or self.recipes.setdefault(word, self._recipe(word))
            return PLACES["recipe"], _number(index)
        if not isinstance(word, View):
            return PLACES["number"], self.operand(word)
        slot, offset = self.slots.address(word)
        return PLACES["in_file"] + slot, self.operand(offset)

    def _recipe(self, recipe: Recipe) -> int:
        numbers = recipe.numbered()
        parts = [
            self.words.list(
                [each.opcode.code, not each.target.varies, numbers[each.target]]
                + [numbers[register] if register else 0 for register in (*each.operands, None, None, None)[:3]]
                + [each.number]
                for each in part
            )
            for part in recipe.parts
        ]
        return self.words.list([[max(numbers.values()) + 1, *parts]])


def _number(value: int) -> int:
    return 2 * min(value, _HIGHEST)


def _variable(index: int) -> int:
    return 2 * index + 1


def _add(statements: list[list[int]], kind: str, *fields: int) -> list[int]:
    statements.append([STATEMENTS[kind], *fields, *[0] * (5 - len(fields))])
    return statements[-1]


def _real_bytes(port: Port) -> int:
    return port.type.dtype.to_real().itemsize
