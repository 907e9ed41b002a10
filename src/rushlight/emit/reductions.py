"""The accumulator of a nest's reduction, as C."""

from rushlight.emit.expressions import as_vector, define, scalar_value
from rushlight.emit.text import C_TYPES, literal
from rushlight.ops.elements import identity_of
from rushlight.plan.nests import Nest

_COMBINE = {"sum": "add", "prod": "mul", "max": "maximum", "min": "minimum", "logsumexp": "logaddexp"}
_TERMS_BEFORE_SETTLING = 1 << 15


class Accumulator:
    """Lanes hold either neighbouring results, or parts of one result that are joined at the end."""

    def __init__(self, nest: Nest, number: int) -> None:
        self.nest, self.number = nest, number
        (self.operand,) = nest.operations[number].operands
        self.kind = nest.operations[number].op.removeprefix("reduce_")
        self.dtype = nest.operations[self.operand].dtype
        self.is_vector = nest.vector_axis is not None
        self.joins_lanes = nest.vector_axis is not None and nest.vector_axis >= nest.outer_rank
        self.is_compensated = self.kind == "sum" and self.dtype.is_floating_point
        identity = literal(repr(identity_of(self.kind, self.dtype)), self.dtype)
        self.identity = f"rl_splat({identity})" if self.is_vector else identity

    def start(self) -> list[str]:
        lost = f", lost = {self.identity}" * self.is_compensated
        total = f"{'rl_vec' if self.is_vector else C_TYPES[self.dtype]} total = {self.identity}{lost};"
        if self.is_compensated:
            return [total, "unsigned terms = 0;"]
        return [total, "int64_t best = 0;"] if self.kind.startswith("arg") else [total]

    def update(self) -> list[str]:
        value = as_vector(self.nest.operations, self.operand) if self.is_vector else f"v{self.operand}"
        if self.joins_lanes:
            value = f"rl_select(rl_first_lanes(lanes), {value}, {self.identity})"
        if self.is_compensated:
            # `lost` is a plain sum itself, so it is paid back before it grows long.
            repay = f"if (++terms % {_TERMS_BEFORE_SETTLING} == 0) total = {self._settled()}, lost = {self.identity};"
            return [f"RL_ACCUMULATE(total, lost, {value});", repay]
        if not self.kind.startswith("arg"):
            return [f"total = {self._combined(value)};"]
        # The first of equals wins, and NaN beats everything.
        better = f"{value} {'>' if self.kind == 'argmax' else '<'} total"
        if self.dtype.is_floating_point:
            better += f" || ({value} != {value} && total == total)"
        return [f"if ({better}) total = {value}, best = i{self.nest.outer_rank};"]

    def _settled(self) -> str:
        return "rl_settled(total, lost)" if self.is_vector else "lost == lost ? total + lost : total"

    def _combined(self, value: str) -> str:
        if not self.is_vector:
            return scalar_value(_COMBINE[self.kind], self.dtype, self.dtype, ["total", value])
        if self.kind in ("sum", "prod"):
            return f"total {'+' if self.kind == 'sum' else '*'} {value}"
        return f"rl_{_COMBINE[self.kind]}(total, {value})"

    def result(self) -> list[str]:
        total = "best" if self.kind.startswith("arg") else "total"
        if self.is_compensated:
            total = self._settled()
        if not self.joins_lanes:
            return [define(self.nest.operations, self.number, total)]
        joined = self._combined("rl_swap_lanes(total, distance)")
        return [
            *([f"total = {total};"] if self.is_compensated else []),
            f"RL_UNROLL for (int distance = RL_LANES / 2; distance; distance /= 2) total = {joined};",
            define(self.nest.operations, self.number, "total"),
        ]
