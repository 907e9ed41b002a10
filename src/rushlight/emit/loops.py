"""A loop nest as a C kernel."""

from collections.abc import Iterator

import torch

from rushlight.emit.expressions import as_vector, define, statements
from rushlight.emit.reductions import LaneScan, VectorAccumulator, accumulator_of
from rushlight.emit.text import C_TYPES, OPERAND_TYPES, block, indented
from rushlight.plan.nests import Nest

_TERMS_IN_A_RUN, _RESULTS_TOGETHER = 8, 32  # in vectors
_SCANS_TOGETHER = 64  # vectors
_ROWS_OF_A_SCAN = 4  # It writes as many as it reads, and all may fall in one set of the cache.
_FEW_LINES = 6


def nest_kernel(name: str, nest: Nest) -> str:
    return "\n".join(_Writer(nest).kernel(name))


def _bounds(axis: int) -> tuple[str, str]:
    return ("0", f"extent{axis}") if axis else ("begin", "end")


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
        yield from block(head, [*copies, *self.body(), "return RL_OK;"])

    def fields(self) -> Iterator[tuple[str, str]]:
        """In the order of the step's arguments."""
        yield from (("rl_size ", f"extent{axis}") for axis in range(1, self.rank))
        loads = {each.access: each.dtype for each in self.operations if each.op == "load"}
        for access, strides in enumerate(self.nest.strides):
            if access == 0:
                yield f"{C_TYPES[self.operations[-1].dtype]} *", "at0"
            else:
                yield f"const {OPERAND_TYPES[loads[access]]} *" if access in loads else "rl_size ", f"at{access}"
            yield from (("rl_size ", f"step{access}_{axis}") for axis, stride in enumerate(strides) if stride == "any")

    def loops(self, axes: range, lines: list[str]) -> list[str]:
        for axis in reversed(axes):
            lines = self.loop(axis, *_bounds(axis), lines)
        return lines

    def loop(self, axis: int, start: str, end: str, lines: list[str]) -> list[str]:
        step = f"i{axis}++"
        if axis == self.nest.vector_axis:
            step, lines = f"i{axis} += RL_LANES", [f"rl_size lanes = rl_least({end} - i{axis}, RL_LANES);", *lines]
        return block(f"for (rl_size i{axis} = {start}; i{axis} < {end}; {step})", lines)

    def in_runs(self, axis: int, length: int | str, lines: list[str]) -> list[str]:
        """`lines` take the part of the axis from run{axis} to stop{axis}."""
        (start, end), step = _bounds(axis), f"{length}{' * RL_LANES' * (axis == self.nest.vector_axis)}"
        head = f"for (rl_size run{axis} = {start}; run{axis} < {end}; run{axis} += {step})"
        return block(head, [f"rl_size stop{axis} = rl_least({end}, run{axis} + {step});", *lines])

    def run(self, axis: int, lines: list[str]) -> list[str]:
        return self.loop(axis, f"run{axis}", f"stop{axis}", lines)

    def whole_vectors_first(self, axis: int, lines: list[str]) -> list[str]:
        """A run whose last vector alone is masked. Beside long `lines`, a mask costs too little to repeat them."""
        if len(lines) > _FEW_LINES:
            return self.run(axis, lines)
        i, stop = f"i{axis}", f"stop{axis}"
        whole = block(f"for (; {i} + RL_LANES <= {stop}; {i} += RL_LANES)", ["rl_size lanes = RL_LANES;", *lines])
        rest = block(f"if (RL_LANES > 1 && {i} < {stop})", [f"rl_size lanes = {stop} - {i};", *lines])
        return [f"rl_size {i} = run{axis};", *whole, *rest]

    def map_row(self, axis: int, lines: list[str]) -> list[str]:
        """Where masks are avoided, a few operations on whole vectors have a loop of their own."""
        (start, end), i = _bounds(axis), f"i{axis}"
        if axis != self.nest.vector_axis or sum(each.varies for each in self.operations) > _FEW_LINES:
            return self.loop(axis, start, end, lines)
        head = f"for (; RL_AVOIDS_MASKS && {i} + RL_LANES <= {end}; {i} += RL_LANES)"
        whole = block(head, ["rl_size lanes = RL_LANES;", *lines])
        rest = block(
            f"for (; {i} < {end}; {i} += RL_LANES)", [f"rl_size lanes = rl_least({end} - {i}, RL_LANES);", *lines]
        )
        return [f"rl_size {i} = {start};", *whole, *rest]

    def terms(self, axis: int, lines: list[str]) -> list[str]:
        """A run of a reduction's terms. Where `lines` are few, a full run of whole vectors has its own copy of them."""
        is_along = axis == self.nest.vector_axis
        any_run = self.whole_vectors_first(axis, lines) if is_along else self.run(axis, lines)
        if len(lines) > _FEW_LINES:
            return any_run
        step = "RL_LANES" if is_along else "1"
        is_full = f"stop{axis} - run{axis} == {_TERMS_IN_A_RUN} * {step}" + " && lanes == RL_LANES" * (not is_along)
        place = [f"rl_size i{axis} = run{axis} + term * {step}, lanes = RL_LANES;", f"(void)i{axis}, (void)lanes;"]
        unrolled = block(f"RL_UNROLL for (int term = 0; term < {_TERMS_IN_A_RUN}; term++)", [*place, *lines])
        return [*block(f"if (!RL_COMPACT && {is_full})", unrolled), *block("else", any_run)]

    def scan_across(self, axis: int, start: list[str], step: list[str]) -> list[str]:
        """A scan along the next axis for each lane. It takes a few rows at a time, so that each is read in order."""
        i, run, stop, along = f"i{axis}", f"run{axis}", f"stop{axis}", axis + 1
        resume = ["rl_vec own[2];", *start, f"if (run{along}) own[0] = kept[0], own[1] = kept[1];"]
        rows_of_terms = self.run(along, [*self.fetch_next_run(along), *step])
        terms = [*resume, *rows_of_terms, "kept[0] = own[0], kept[1] = own[1], kept += 2;"]
        # A scan stores at every term, which is slow for part of a vector. So its last vector overlaps another.
        whole = ["rl_size lanes = RL_LANES;", f"{i} = rl_least({i}, {stop} - RL_LANES);", *terms]
        vectors = [
            "rl_vec *kept = totals;",
            *block(
                f"if (!RL_COMPACT && {stop} - {run} >= RL_LANES)",
                block(f"for (rl_size {i} = {run}; {i} < {stop}; {i} += RL_LANES)", whole),
            ),
            *block("else", self.run(axis, terms)),
        ]
        rows = f"(extent{along} > {2 * _ROWS_OF_A_SCAN} ? {_ROWS_OF_A_SCAN} : {2 * _ROWS_OF_A_SCAN})"
        lines = [f"rl_vec totals[2 * {_SCANS_TOGETHER}];", *self.in_runs(along, rows, vectors)]
        return self.in_runs(axis, _SCANS_TOGETHER, lines)

    def fetch_next_run(self, axis: int) -> Iterator[str]:
        """The processor does not foresee several short rows that are taken side by side."""
        floats = {each.access for each in self.operations if each.op == "load" and each.dtype == torch.float32}
        for access, strides in enumerate(self.nest.strides):
            if access in {0, *floats} and strides[axis - 1 : axis + 1] == (1, "any"):
                yield f"rl_fetch({self.address(access)}, (stop{axis} - run{axis}) * step{access}_{axis});"

    def copies_rows_of_bytes(self) -> bool:
        is_copy = [(each.op, each.dtype) for each in self.operations] == [("load", torch.uint8)]
        return is_copy and all(strides[-1] == 1 for strides in self.nest.strides)

    def body(self) -> list[str]:
        nest, everything = self.nest, range(len(self.operations))
        outer, reduced = range(nest.outer_rank), range(nest.outer_rank, self.rank)
        place = next((number for number in everything if self.operations[number].op.startswith("reduce_")), None)
        if self.copies_rows_of_bytes():
            (start, end), i = _bounds(outer[-1]), f"i{outer[-1]}"
            row = [f"rl_size {i} = {start};", f"rl_copy_bytes({self.address(0)}, {self.address(1)}, {end} - {i});"]
            return self.loops(outer[:-1], row)
        if place is None:
            return self.loops(outer[:-1], self.map_row(outer[-1], [*self.compute(everything), self.store()]))
        accumulator = accumulator_of(nest, place)
        step = [*self.compute(range(place)), *accumulator.update()]
        finish = [*accumulator.result(), *self.compute(everything[place + 1 :]), self.store()]
        if nest.is_scan:
            step, finish = step + finish, []
        else:  # What follows the reduction may need a constant that the loop also used.
            shared = {n for each in self.operations[place + 1 :] for n in each.operands if n < place}
            finish = [*self.compute(sorted(shared)), *finish]
        if isinstance(accumulator, LaneScan):
            axis = reduced[-1]
            one_run = f"const rl_size run{axis} = 0, stop{axis} = extent{axis};"
            return self.loops(outer, [*accumulator.start(), one_run, *self.whole_vectors_first(axis, step)])
        if not isinstance(accumulator, VectorAccumulator):
            return self.loops(outer, [*accumulator.start(), *self.loops(reduced, step), *finish])
        if nest.is_scan:
            return self.loops(outer[:-1], self.scan_across(outer[-1], accumulator.start(), step))

        # Short runs of terms are independent, so the processor overlaps them.
        if nest.vector_axis in reduced:
            run = accumulator.around_run(self.terms(reduced[-1], step))
            terms = self.loops(reduced[:-1], self.in_runs(reduced[-1], _TERMS_IN_A_RUN, run))
            return self.loops(outer, [*accumulator.start(), *terms, *finish])

        # Several vectors of results advance together, so that each row of terms is read in order.
        def on_each(lines: list[str]) -> list[str]:
            own = f"rl_vec *own = totals[(size_t)(i{outer[-1]} - run{outer[-1]}) / RL_LANES];"
            return self.run(outer[-1], ["(void)lanes;", own, *lines]) if lines else []

        run = accumulator.around_run(self.terms(reduced[-1], step))
        terms = self.loops(reduced[:-1], self.in_runs(reduced[-1], _TERMS_IN_A_RUN, on_each(run)))
        lines = [f"rl_vec totals[{_RESULTS_TOGETHER}][2];", *on_each(accumulator.start()), *terms, *on_each(finish)]
        return self.loops(outer[:-1], self.in_runs(outer[-1], _RESULTS_TOGETHER, lines))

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
        lanes = "lanes" if self.nest.vector_axis < self.nest.outer_rank or self.nest.is_scan else "1"
        return f"rl_store_part({address}, {as_vector(self.operations, result)}, {lanes});"
