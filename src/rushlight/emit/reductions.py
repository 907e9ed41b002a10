"""The accumulator of a nest's reduction, as C."""

import torch

from rushlight.emit.expressions import as_vector, define, scalar_value
from rushlight.emit.text import C_TYPES, literal
from rushlight.ops.elements import identity_of
from rushlight.plan.nests import Nest

_COMBINE = {"sum": "add", "prod": "mul", "max": "maximum", "min": "minimum", "logsumexp": "logaddexp"}
_TERMS_BEFORE_SETTLING = 1 << 15
_SETTLED = "lost == lost ? total + lost : total"


class Accumulator:
    """Of one element at a time."""

    def __init__(self, nest: Nest, number: int) -> None:
        self.nest, self.number = nest, number
        (self.operand,) = nest.operations[number].operands
        self.kind = nest.operations[number].op.removeprefix("reduce_")
        self.dtype = nest.operations[self.operand].dtype
        self.is_compensated = self.kind == "sum" and self.dtype.is_floating_point
        self.identity = literal(repr(identity_of(self.kind, self.dtype)), self.dtype)

    def start(self) -> list[str]:
        lost = f", lost = {self.identity}" * self.is_compensated
        total = f"{C_TYPES[self.dtype]} total = {self.identity}{lost};"
        if self.is_compensated:
            return [total, "unsigned terms = 0;"]
        return [total, "int64_t best = 0;"] if self.kind.startswith("arg") else [total]

    def update(self) -> list[str]:
        value = f"v{self.operand}"
        if self.is_compensated:
            # `lost` is a plain sum itself, so it is paid back before it grows long.
            repay = f"if (++terms % {_TERMS_BEFORE_SETTLING} == 0) total = {_SETTLED}, lost = {self.identity};"
            return [f"RL_ACCUMULATE(total, lost, {value});", repay]
        if not self.kind.startswith("arg"):
            return [f"total = {scalar_value(_COMBINE[self.kind], self.dtype, self.dtype, ['total', value])};"]
        # The first of equals wins, and NaN beats everything.
        better = f"{value} {'>' if self.kind == 'argmax' else '<'} total"
        if self.dtype.is_floating_point:
            better += f" || ({value} != {value} && total == total)"
        return [f"if ({better}) total = {value}, best = i{self.nest.outer_rank};"]

    def result(self) -> list[str]:
        total = "best" if self.kind.startswith("arg") else _SETTLED if self.is_compensated else "total"
        return [define(self.nest.operations, self.number, total)]


class FloatSum(Accumulator):
    def start(self) -> list[str]:
        return ["rl_long_sum total;", "rl_clear_sum(&total);"]

    def update(self) -> list[str]:
        return [f"rl_add_to_sum(&total, v{self.operand});"]

    def result(self) -> list[str]:
        return [define(self.nest.operations, self.number, "rl_value_of_sum(&total)")]


class LaneScan(FloatSum):
    """A running sum whose terms lie along the lanes."""

    def update(self) -> list[str]:
        return [f"rl_vec sums = rl_scan_lanes(&total, {as_vector(self.nest.operations, self.operand)});"]

    def result(self) -> list[str]:
        return [define(self.nest.operations, self.number, "sums")]


class VectorAccumulator(Accumulator):
    """Lanes hold either neighbouring results, or parts of one result that are joined at the end.

    `own` has the total and what rounding took from it. A run of terms is gathered in `part` first.
    """

    def __init__(self, nest: Nest, number: int) -> None:
        super().__init__(nest, number)
        self.identity = f"rl_splat({self.identity})"
        self.joins_lanes = nest.vector_axis not in range(nest.outer_rank)

    def start(self) -> list[str]:
        return [*["rl_vec own[2];"] * self.joins_lanes, f"own[0] = own[1] = {self.identity};"]

    def around_run(self, run: list[str]) -> list[str]:
        join = (
            "rl_add_closely(own, own + 1, part);" if self.is_compensated else f"own[0] = {self._of('own[0]', 'part')};"
        )
        if self.is_compensated and self.joins_lanes and self.nest.reduced_rank == 1:  # Short rows have one run.
            join = f"if (!RL_COMPACT && !run{self.nest.outer_rank}) own[0] = part; else {join}"
        return [f"rl_vec part = {self.identity};", *run, join]

    def update(self) -> list[str]:
        value = as_vector(self.nest.operations, self.operand)
        if self.nest.is_scan and self.is_compensated:
            return [f"rl_vec total = rl_add_to_running_sums(own, {value});"]
        if self.nest.is_scan:
            return [f"own[0] = {self._of('own[0]', value)};"]
        if self.joins_lanes:
            value = f"rl_select(rl_first_lanes(lanes), {value}, {self.identity})"
        return [f"part = {self._of('part', value)};"]

    def result(self) -> list[str]:
        if self.nest.is_scan and self.is_compensated:
            return [define(self.nest.operations, self.number, "total")]
        lines = [f"rl_vec total = {'rl_settled(own[0], own[1])' if self.is_compensated else 'own[0]'};"]
        if self.joins_lanes:
            joined = self._of("total", "rl_swap_lanes(total, distance)")
            lines.append(f"RL_UNROLL for (int distance = RL_LANES / 2; distance; distance /= 2) total = {joined};")
        return [*lines, define(self.nest.operations, self.number, "total")]

    def _of(self, total: str, value: str) -> str:
        if self.kind in ("sum", "prod"):
            return f"{total} {'+' if self.kind == 'sum' else '*'} {value}"
        return f"rl_{_COMBINE[self.kind]}({value}, {total})"


def accumulator_of(nest: Nest, number: int) -> Accumulator:
    reduction = nest.operations[number]
    if nest.vector_axis is not None:
        return (LaneScan if nest.is_scan and nest.vector_axis >= nest.outer_rank else VectorAccumulator)(nest, number)
    return (FloatSum if (reduction.op, reduction.dtype) == ("reduce_sum", torch.float32) else Accumulator)(nest, number)
