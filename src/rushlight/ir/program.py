"""A traced model: its functions, its weights and the way that it is called."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import torch

from rushlight.errors import Error
from rushlight.ir.builder import as_operand
from rushlight.ir.dead_code import without_dead_code
from rushlight.ir.flatten import flatten
from rushlight.ir.fx.to_fx import to_fx
from rushlight.ir.fx.view import format_table
from rushlight.ir.inline import inline_calls
from rushlight.ir.inputs import checked_inputs, resized
from rushlight.ir.interpreter import Interpreter
from rushlight.ir.leaves import Leaves, choose_modules
from rushlight.ir.nodes import ENTRY, Call, Constant, Function, Operand, type_of, values_in
from rushlight.ir.noise.distributions import is_draw
from rushlight.ir.noise.generator import DRAWS
from rushlight.ir.noise.stream import Stream
from rushlight.ir.program_data import ProgramData
from rushlight.ir.rewriter import Rule, rewrite
from rushlight.ir.sizes import Dimension, substitute
from rushlight.ir.text.printer import format_program
from rushlight.ir.types import ModuleType, TensorType
from rushlight.ir.verifier import InvalidProgramError, verify_functions
from rushlight.ir.walk import all_calls
from rushlight.structure import Structure, bind_inputs, nest_outputs, tensor_names


@dataclass(frozen=True, eq=False, repr=False)
class Program(ProgramData):
    """Call it to run it in the interpreter, or print it. Rewrites return a new one."""

    _state: dict[str, torch.Tensor] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, entry: Function, functions: Mapping[str, Function] | None = None) -> Self:
        """A program whose entry takes tensors and returns tensors, or tuples of them. It may call `functions`."""
        entry = entry.with_body(entry.body, as_operand(entry.result))
        names = [param.name or f"input{number}" for number, param in enumerate(entry.params)]
        inputs = {"kind": "dict", "keys": names, "items": [{"kind": "tensor"}] * len(names)}
        flat = entry.with_body(entry.body, tuple(values_in(entry.result)))
        program = cls({ENTRY: flat, **(functions or {})}, {}, inputs, _structure_of(entry.result))
        program.verify()
        return program

    def with_entry(self, entry: Function) -> Self:
        return replace(self, functions={**self.functions, ENTRY: entry})

    def with_own_state(self) -> Self:
        """Copies the weights that it updates, which the model that they came from would go on changing."""
        return replace(self, weights={**self.weights, **{name: self.weights[name].clone() for name in self.updates}})

    def with_functions(self, change: Callable[[Function], Function]) -> Self:
        return replace(self, functions={name: change(function) for name, function in self.functions.items()})

    def rewrite(self, rule: Rule) -> Self:
        """Offers every call to `rule(rewriter, call)`, drops dead code and verifies the result.

        A rule may change what the program computes, so a build checks the result against the interpreter.
        """
        program = self.with_functions(lambda function: rewrite(function, lambda *given: as_operand(rule(*given))))
        program.verify()
        return replace(program.without_dead_code(), eager=None)

    def without_dead_code(self) -> Self:
        return self.with_functions(lambda function: without_dead_code(function, self.functions, self.has_noise))

    @cached_property
    def calls_random_operators(self) -> bool:
        return any(is_draw(call) for function in self.functions.values() for call in all_calls(function))

    @cached_property
    def has_noise(self) -> bool:
        """Whether any result depends on a random operator."""
        if not self.calls_random_operators:
            return False
        flat = inline_calls(self.entry, self.functions, keep=lambda _: False)
        return any(map(is_draw, all_calls(without_dead_code(flat, keeps_draws=False))))

    def flatten(self, leaves: Leaves = None) -> Self:
        """Inlines all modules but the leaves: classes, paths or a predicate. The default is torch.nn's layers."""
        return replace(self, functions=flatten(self.functions, choose_modules(leaves, self.functions, self.modules)))

    def verify(self, infer_operators: bool = True) -> None:
        """Raises rushlight.Error, naming the function and the call, unless the program is well formed."""
        if ENTRY not in self.functions:
            raise InvalidProgramError(ENTRY, None, "there is no such function, and every program starts there")
        verify_functions(self.functions, self.weights, infer_operators)
        params, result = [param.type for param in self.entry.params], self.entry.result
        results = list(map(type_of, result)) if isinstance(result, tuple) else [None]
        for types, names, what in (
            (params[params[:1] == [ModuleType("")] :], [*tensor_names(self.input_structure)], "take"),
            (results, [*tensor_names(self.output_structure), *self.updates], "return"),
        ):
            if len(types) != len(names) or not all(isinstance(each, TensorType) for each in types):
                raise InvalidProgramError(ENTRY, None, f"it must {what} a tuple of {len(names)} tensor(s)")
        for name, type in zip(self.updates, results[len(self.outputs) :], strict=True):
            if name not in self.weights or Constant(self.weights[name]).type != type:
                raise InvalidProgramError(ENTRY, None, f"it updates {name!r}, which is not a weight of type {type}")

    def table(self) -> str:
        """The entry as torch.fx lists a graph: opcode, name, target, args and kwargs."""
        return format_table(self.entry, self.functions)

    def to_fx(self) -> torch.fx.GraphModule:
        self.require_weights()
        return to_fx(self)

    def require_weights(self) -> None:
        if missing := [name for name, weight in self.weights.items() if weight.is_meta]:
            raise Error(f"the weight {missing[0]!r} has no values: pass a state dict as rushlight.parse(text, weights)")

    def methods(self) -> dict[str, list[str]]:
        """The names of each module's methods, by module path."""
        methods: dict[str, list[str]] = {}
        for name, function in self.functions.items():
            if "module" in function.attrs:
                methods.setdefault(function.attrs["module"], []).append(name.rpartition(".")[2])
        return methods

    def run(
        self,
        tensors: Sequence[torch.Tensor],
        observe: Callable[[Call, Any], Any] = lambda call, result: None,
        state: dict[str, torch.Tensor] | None = None,
    ) -> tuple[torch.Tensor, ...]:
        """Runs on the input tensors, in order and without their nesting. It draws the noise that a library would.

        `state` holds the changed weights, and how far the generator has come.
        """
        stream = Stream({**self.weights, **(state or {})})
        outputs = self._run(tensors, {} if state is None else state, observe, stream)
        if state is not None and self.has_noise:
            state[DRAWS] = stream.draws
        return outputs

    def _run(
        self,
        tensors: Sequence[torch.Tensor],
        state: dict[str, torch.Tensor],
        observe: Callable[[Call, Any], Any] = lambda call, result: None,
        stream: Stream | None = None,
    ) -> tuple[torch.Tensor, ...]:
        self.require_weights()
        module = [""] * (len(self.entry.params) - len(self.inputs))
        interpreter, count = Interpreter(self.functions, {**self.weights, **state}, observe, stream), len(self.outputs)
        with torch.no_grad():
            results = interpreter.run(self.entry, *module, *tensors)
        state.update((name, value.clone()) for name, value in zip(self.updates, results[count:], strict=True))
        return tuple(results[:count])

    def reset(self) -> None:
        """Puts back the buffers that calls have changed."""
        self._state.clear()

    def examples_at(self, sizes: Mapping[Dimension, int]) -> list[torch.Tensor]:
        """The examples with some dynamic sizes changed. They are repeated or cut, so that their values stay valid."""
        assert self.examples is not None
        shapes = ([substitute(each, sizes) for each in param.tensor_type.shape] for param in self.inputs)
        return [*map(resized, self.examples, shapes)]

    def bind(self, args: Sequence[object], kwargs: Mapping[str, object]) -> list[torch.Tensor]:
        """The input tensors of one call, in order, once they are found to fit."""
        given = bind_inputs(self.input_structure, args, kwargs)
        return checked_inputs(given, [*tensor_names(self.input_structure)], [each.tensor_type for each in self.inputs])

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        outputs = self._run(self.bind(args, kwargs), self._state)
        return nest_outputs(self.output_structure, map(torch.clone, outputs))  # One may be a view of a weight.

    def __str__(self) -> str:
        return format_program(self)


Programs = Mapping[str, Program]  # by entry


def _structure_of(result: Operand) -> Structure:
    return (
        {"kind": "tuple", "items": list(map(_structure_of, result))}
        if isinstance(result, tuple)
        else {"kind": "tensor"}
    )
