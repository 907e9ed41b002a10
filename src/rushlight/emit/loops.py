"""A loop nest as a C kernel."""

from collections.abc import Iterator

import torch

from rushlight.emit.expressions import as_vector, define, statements
from rushlight.emit.reductions import Accumulator
from rushlight.emit.text import C_TYPES, block, indented
from rushlight.plan.nests import Nest


def nest_kernel(name: str, nest: Nest) -> str:
    return "\n".join(_Writer(nest).kernel(name))


class _Writer:
    def __init__(self, nest: Nest) -> None:
        self.nest = nest
        self.operations = nest.operations
        self.rank = nest.outer_rank + nest.reduced_rank

    def kernel(self, name: str) -> Iterator[str]:
        fields = list(self.fields())
        yield from ("typedef struct {", *indented(f"{type}{field};" for type, field in fields), f"}} {name}_args;", "")
        # Copied out, since the compiler must assume that a store may change the struct.
        copies = [f"{type}{field} = a->{field};" for type, field in fields]
        head = f"RL_FUNCTION int {name}(const {name}_args *a, rl_size begin, rl_size end)"
        yield from block(head, [*copies, *self.loops(range(self.nest.outer_rank), self.body()), "return RL_OK;"])

    def fields(self) -> Iterator[tuple[str, str]]:
        """In the order of the step's arguments."""
        yield from (("rl_size ", f"extent{axis}") for axis in range(1, self.rank))
        loads = {each.access: each.dtype for each in self.operations if each.op == "load"}
        for access, strides in enumerate(self.nest.strides):
            if access == 0:
                yield f"{C_TYPES[self.operations[-1].dtype]} *", "at0"
            else:
                yield f"const {C_TYPES[loads[access]]} *" if access in loads else "rl_size ", f"at{access}"
            yield from (("rl_size ", f"step{access}_{axis}") for axis, stride in enumerate(strides) if stride == "any")

    def loops(self, axes: range, lines: list[str]) -> list[str]:
        for axis in reversed(axes):
            start, end, step = *(("0", f"extent{axis}") if axis else ("begin", "end")), f"i{axis}++"
            if axis == self.nest.vector_axis:
                step, lines = f"i{axis} += RL_LANES", [f"rl_size lanes = rl_least({end} - i{axis}, RL_LANES);", *lines]
            lines = block(f"for (rl_size i{axis} = {start}; i{axis} < {end}; {step})", lines)
        return lines

    def body(self) -> list[str]:
        everything = range(len(self.operations))
        place = next((number for number in everything if self.operations[number].op.startswith("reduce_")), None)
        if place is None:
            return [*self.compute(everything), self.store()]
        accumulator = Accumulator(self.nest, place)
        step = [*self.compute(range(place)), *accumulator.update()]
        finish = [*accumulator.result(), *self.compute(everything[place + 1 :]), self.store()]
        reduced = range(self.nest.outer_rank, self.rank)
        if self.nest.is_scan:
            return [*accumulator.start(), *self.loops(reduced, step + finish)]
        # What follows the reduction may need a constant that the loop also used.
        shared = {n for each in self.operations[place + 1 :] for n in each.operands if n < place}
        return [*accumulator.start(), *self.loops(reduced, step), *self.compute(sorted(shared)), *finish]

    def compute(self, numbers: range | list[int]) -> Iterator[str]:
        for number in numbers:
            operation = self.operations[number]
            if operation.access is None:
                yield from statements(self.operations, number)
            else:
                value = self.load(number) if operation.op == "load" else self.address(operation.access, "(int64_t)")
                yield define(self.operations, number, value)

    def address(self, access: int, cast: str = "") -> str:
        """A position is a value of the model's, which may need more bits than an address has."""
        strides = enumerate(self.nest.strides[access])
        terms = [f"{cast}i{axis}" + f" * step{access}_{axis}" * (stride != 1) for axis, stride in strides if stride]
        return f"at{access} + ({' + '.join(terms)})" if terms else f"at{access}"

    def load(self, number: int) -> str:
        operation = self.operations[number]
        assert operation.access is not None
        address = " + ".join([self.address(operation.access), *(f"v{each}" for each in operation.operands)])
        if not operation.varies:
            return f"*({address}){' != 0' * (operation.dtype == torch.bool)}"
        axis = self.nest.vector_axis
        assert axis is not None
        step = "1" if self.nest.strides[operation.access][axis] == 1 else f"step{operation.access}_{axis}"
        if operation.dtype == torch.bool:
            return f"rl_load_flags({address}, {step}, lanes)"
        return f"rl_load_part({address}, lanes)" if step == "1" else f"rl_load_strided({address}, {step}, lanes)"

    def store(self) -> str:
        result = len(self.operations) - 1
        last = self.operations[result]
        address = self.address(0) + (f" + v{last.operands[1]}" if last.op == "put" else "")
        if self.nest.vector_axis is None:
            return f"*({address}) = v{result};"
        lanes = "lanes" if self.nest.vector_axis < self.nest.outer_rank else "1"
        return f"rl_store_part({address}, {as_vector(self.operations, result)}, {lanes});"
