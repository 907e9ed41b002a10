"""The operators of a shared runtime, and the functions that each brings in, as its manifest has them."""

from collections.abc import Iterator, Mapping
from typing import Any

from rushlight.deps.search import Search

LOOP = "rl_loop"  # the one kernel of every operator that has no tuned one
ACTIVATE = "rl_activate_rows"  # Every layer can call it, and it holds all of a model's fused activations.
CALCULATE = "rl_calculate"  # its switch over the arithmetic
_LOOKUPS = {"rl_f32_gather", "rl_f32_scatter_add"}  # Any rule with a subscript seems to need them.


class RuntimeOperators:
    def __init__(self, runtime: Mapping[str, Any]) -> None:
        graph: Mapping[str, list[str]] = runtime["graph"]
        self.kernels = set(runtime["kernels"])
        self.roots = set(runtime.get("roots", graph))
        self.callees = {operator: graph.keys() & names for operator, names in graph.items()}
        held = self.kernels.union(runtime["arithmetic"])
        self.functions = {
            operator: sorted(held & {*names, *map(_on_lanes, names)}) for operator, names in graph.items()
        }
        self._from_roots = Search(self.callees.get, self.roots)

    def chain_to(self, operator: str) -> list[str]:
        """From the nearest operator that was asked for."""
        return self._from_roots.chain([operator]) or [operator]

    def chain_on(self, operator: str) -> list[str]:
        """To the nearest operator that has a tuned kernel, unless this one has functions of its own."""
        tuned = [each for each, functions in self.functions.items() if self.kernels & {*functions} - _LOOKUPS]
        return [] if self.functions[operator] else Search(self.callees.get, [operator]).chain(tuned)[1:]

    def brought_in(self, root: str) -> set[str]:
        """The functions that a root needs, other than by way of another root."""
        reached = Search(lambda operator: self.callees[operator] - self.roots, [root]).reached
        return {function for operator in reached for function in self.functions[operator]}

    def with_checks(self, function: str) -> Iterator[str]:
        """A tuned kernel is called by a step of its own, which first checks what the model file asks of it."""
        yield function
        if function in self.kernels:
            yield f"{function}_step"


def _on_lanes(math: str) -> str:
    """The function that applies one such as rl_exp or rl_f64_exp to a block of elements."""
    if math.startswith("rl_f64_"):
        return f"rl_lanes_{math.removeprefix('rl_f64_')}_float64"
    return f"rl_lanes_{math.removeprefix('rl_')}_float32"
