"""Every pass, in the order in which they run."""

from collections.abc import Callable, Mapping

from rushlight.ir.nodes import Function
from rushlight.ir.program import Program
from rushlight.ir.verifier import verify
from rushlight.passes.common_subexpressions import merge_common_subexpressions
from rushlight.passes.dead_code import without_dead_code
from rushlight.passes.decompose import decompose
from rushlight.passes.fold_batch_norm import fold_batch_norm
from rushlight.passes.freeze import freeze
from rushlight.passes.fuse_layers import fuse_layers
from rushlight.passes.fuse_loops import fuse_loops
from rushlight.passes.merge_reshapes import merge_reshapes
from rushlight.passes.scopes.explicit_self import explicit_self
from rushlight.passes.scopes.lambda_lift import lambda_lift
from rushlight.passes.scopes.pack_results import pack_results
from rushlight.passes.scopes.register_methods import register_methods
from rushlight.passes.scopes.scope_outputs import scope_outputs

Pass = Callable[[Program], Program]


def _on_entry(rewrite: Callable[[Function], Function]) -> Pass:
    """Dead code goes after each rewrite, so that the next counts only real readers."""
    return lambda program: program.with_entry(without_dead_code(rewrite(program.entry)))


# Scoped trace to Program.
STRUCTURE: dict[str, Pass] = {
    "explicit-self": explicit_self,
    "scope-outputs": scope_outputs,
    "pack-results": pack_results,
    "lambda-lift": lambda_lift,
    "register-methods": register_methods,
}

# Program to one flat function of kernel-sized calls.
OPTIMIZE: dict[str, Pass] = {
    "freeze": freeze,
    "decompose": _on_entry(decompose),
    "common-subexpressions": _on_entry(merge_common_subexpressions),
    "merge-reshapes": _on_entry(merge_reshapes),
    "fold-batch-norm": _on_entry(fold_batch_norm),
    "fuse-layers": _on_entry(fuse_layers),
    "fuse-loops": _on_entry(fuse_loops),
}


def run_passes(program: Program, passes: Mapping[str, Pass]) -> Program:
    for run in passes.values():
        program = run(program)
    verify(program.functions)
    return program
