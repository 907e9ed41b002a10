"""Spells the random operators in draws from the library's generator, whose seed and count become state.

The count passes through branches and loops as one more value, so each turn of a loop draws new noise.
"""

from dataclasses import replace
from typing import Any

import torch

from rushlight.capture.eager import EagerModel
from rushlight.ir.builder import Builder
from rushlight.ir.nodes import COND, CONTROL_FLOW, REFERENCE, WHILE, Call, Function, Operand, Value, Var, values_in
from rushlight.ir.noise.distributions import is_draw, sample
from rushlight.ir.noise.generator import DRAWS, SEED, WORD, Generator
from rushlight.ir.program import Program
from rushlight.ir.rewriter import Rewriter
from rushlight.ir.schema import operator_name
from rushlight.ir.types import TupleType
from rushlight.ir.walk import all_calls
from rushlight.passes.resolve_strides import resolve_strides
from rushlight.torch_api import OpOverload


def without_unread_noise(program: Program) -> Program:
    """Drops dead code. If no result depends on a draw, the library will make none, and so the model's do not count."""
    if isinstance(program.eager, EagerModel) and not program.has_noise:
        program = replace(program, eager=program.eager.without_noise())
    return program.without_dead_code()


def draw_noise(program: Program) -> Program:
    """For a frozen program."""
    if not program.has_noise:
        return program.without_dead_code()
    start = Builder()
    drawer = _Drawer(*(start.add(WORD, REFERENCE, path=name) for name in (SEED, DRAWS)))
    entry = drawer.function(resolve_strides(program.entry))  # Only PyTorch's operators show how results lie in memory.
    result = (*values_in(entry.result), drawer.generator.draws)
    entry = Function(entry.params, start.body + entry.body, result, {"updates": (*program.updates, DRAWS)})
    weights = {**program.weights, SEED: torch.tensor(0), DRAWS: torch.tensor(0)}
    drawing = replace(program.with_entry(entry), weights=weights, shared_state=program.shared_state | {SEED})
    return drawing.without_dead_code()


def _draws(operand: Operand) -> bool:
    return isinstance(operand, Function) and any(map(is_draw, all_calls(operand)))


class _Drawer(Rewriter):
    def __init__(self, seed: Value, draws: Value) -> None:
        super().__init__()
        self.generator = Generator(self, seed, draws)

    def visit(self, call: Call) -> Operand:
        if isinstance(call.callee, OpOverload) and is_draw(call):
            self.span = replace(call.span, origin=(*call.span.origin, operator_name(call.callee)))
            return sample(self.generator, call.tensor_type, call.callee, call.args, call.attrs)
        if call.callee not in CONTROL_FLOW or not any(map(_draws, call.args)):
            return super().visit(call)
        if call.callee is COND:
            return self._cond(call, *call.args)
        return self._while(call, *call.args) if call.callee is WHILE else self._scan(call, *call.args)

    def _cond(self, call: Call, test: Any, yes: Any, no: Any, args: Any) -> Operand:
        return self._counted(call, test, self._branch(yes), self._branch(no), args)

    def _scan(self, call: Call, body: Any, carried: Any, sequences: Any, args: Any) -> Operand:
        return self._counted(call, self._carrying(body), (self.generator.draws, *carried), sequences, args)

    def _while(self, call: Call, test: Any, body: Any, carried: Any, args: Any) -> Operand:
        """A test returns no count. So what follows it repeats it, and of that only the counting stays alive."""
        functions = self._testing(test), self._carrying(body, test)
        results = self._counted(call, *functions, (self.generator.draws, *carried), args)
        if _draws(test):
            self.inline(test, (*results, *args))
        return results

    def _testing(self, test: Function) -> Function:
        drawer = _Drawer(self.generator.seed, draws := Var(WORD, "draws"))
        result = drawer.inline(test, test.params)
        return Function((draws, *test.params), drawer.body, result)

    def _carrying(self, body: Function, test: Function | None = None) -> Function:
        """The body of a loop, which takes the count and returns it ahead of all else."""
        params = [Var(each.type, each.name) for each in body.params]
        drawer = _Drawer(self.generator.seed, draws := Var(WORD, "draws"))
        if test and _draws(test):
            drawer.inline(test, params)
        results = values_in(drawer.inline(body, params))
        return Function((draws, *params), drawer.body, (drawer.generator.draws, *results))

    def _branch(self, branch: Function) -> Function:
        drawer = _Drawer(self.generator.seed, self.generator.draws)
        results = values_in(drawer.inline(branch, branch.params))
        return Function(branch.params, drawer.body, (drawer.generator.draws, *results))

    def _counted(self, call: Call, *args: Operand) -> tuple[Value, ...]:
        """Makes the call on operands that give the count first, and returns its other results."""
        assert isinstance(call.type, TupleType)
        self.span = call.span
        counted = self.append(replace(call, type=TupleType((WORD, *call.type.items)), args=args))
        self.generator.draws, *results = (self.item(counted, index) for index in range(len(counted.type.items)))
        return tuple(results)
