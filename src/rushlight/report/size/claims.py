"""What a manifest says about who needs each function and step."""

from collections import defaultdict
from typing import Any

from rushlight.deps.names import pytorch_spelling, without_overload
from rushlight.deps.shared_runtime import ACTIVATE, CALCULATE, LOOP, RuntimeOperators
from rushlight.loader.manifest import Manifest
from rushlight.report.size.charges import RUNTIME, Owner, is_loop

# The steps that no operator asked for.
CHORES = {purpose: f"({purpose})" for purpose in ("output", "state", "reset")}
_NO_MODULE = "(any model)"


class Claims:
    def __init__(self, manifest: Manifest) -> None:
        self.steps: dict[int, Owner] = {}  # by place in the table
        self.functions: dict[str, set[Owner]] = defaultdict(set)
        self.brought_in: dict[str, set[str]] = defaultdict(set)  # what generated code calls for one of its operators
        self.task_functions = [f"{manifest['name']}_{each}" for each in manifest.get("task", {}).get("functions", ())]
        if "runtime" in manifest:
            self._read_runtime(RuntimeOperators(manifest["runtime"]))
            return
        self._read_steps(manifest)
        kernels = set(self.functions)
        for use in manifest["operators"]:
            self._read_use(use, kernels)

    def _read_runtime(self, runtime: RuntimeOperators) -> None:
        for function in (f"{LOOP}_step", CALCULATE, ACTIVATE):
            self.functions[function].add(RUNTIME._replace(kernel=LOOP))
        for root in runtime.roots:
            for function in runtime.brought_in(root):
                kernel = function if function in runtime.kernels else LOOP
                self.brought_in[CALCULATE].add(function)
                for each in runtime.with_checks(function):
                    self.functions[each].add(Owner(kernel, root, _NO_MODULE))

    def _read_steps(self, manifest: Manifest) -> None:
        # A step knows its decompositions, but not the relu_ or batch_norm that capture replaced before them.
        called = {_key(use, use["chain"][1:]): use["chain"][0] for use in manifest["operators"]}
        called |= {_key(use, use["chain"]): use["chain"][0] for use in manifest["operators"] if use["symbols"]}
        steps = [step for entry in manifest["entries"].values() for step in entry["steps"]]
        for step in (*steps, *manifest["reset_steps"]):
            chain = [*step["origin"], step["operator"]]
            owner = Owner(step["kernel"], operator_label(called.get(_key(step, chain), chain[0])), step["module"])
            self.steps[step["place"]] = owner
            self.functions[owner.kernel].add(owner)

    def _read_use(self, use: dict[str, Any], kernels: set[str]) -> None:
        """A loop is made of its operators. A layer's kernels are the same whatever is fused into it."""
        kernel, is_in_layer = "", not all(map(is_loop, kernels.intersection(use["symbols"])))
        for symbol in use["symbols"]:  # each kernel, followed by the helpers that it calls for this operator
            if symbol in kernels:
                kernel = symbol
            elif symbol != ACTIVATE:
                self.brought_in[kernel if is_loop(kernel) else ACTIVATE].add(symbol)
            if symbol != kernel or not is_in_layer:
                self.functions[symbol].add(Owner(kernel, operator_label(use["chain"][0]), use["module"]))


def _key(row: dict[str, Any], chain: list[str]) -> tuple[object, ...]:
    return row["module"], row["file"], row["line"], *chain


def operator_label(name: str) -> str:
    return CHORES.get(name) or without_overload(pytorch_spelling(name))
