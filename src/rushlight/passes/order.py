"""Every pass over a float Program, in the order in which they run. lower/order.py has those that follow."""

from collections.abc import Callable, Mapping, Sequence

from rushlight.errors import Error
from rushlight.ir.nodes import Function
from rushlight.ir.program import Program
from rushlight.ir.uses import Use, uses_in
from rushlight.passes.common_subexpressions import merge_common_subexpressions
from rushlight.passes.decompose import decompose
from rushlight.passes.draw_noise import draw_noise, without_unread_noise
from rushlight.passes.flush_subnormals import flush_subnormals
from rushlight.passes.fold_batch_norm import fold_batch_norm
from rushlight.passes.freeze import freeze
from rushlight.passes.fuse_attention import fuse_attention
from rushlight.passes.fuse_layers import fuse_layers
from rushlight.passes.fuse_loops import fuse_loops
from rushlight.passes.limit_suppression import limit_suppression
from rushlight.passes.merge_reshapes import merge_reshapes
from rushlight.passes.outline_bodies import outline_bodies
from rushlight.passes.recurrence_as_scans import recurrence_as_scans
from rushlight.passes.scopes.explicit_self import explicit_self
from rushlight.passes.scopes.inline_scopes import inline_scopes
from rushlight.passes.scopes.lambda_lift import lambda_lift
from rushlight.passes.scopes.make_forks import make_forks
from rushlight.passes.scopes.pack_results import pack_results
from rushlight.passes.scopes.register_methods import register_methods
from rushlight.passes.scopes.scope_outputs import scope_outputs
from rushlight.passes.scopes.simplify_tuples import simplify_tuples
from rushlight.passes.share_heads import share_heads
from rushlight.passes.split_complex import split_complex

Pass = Callable[[Program], Program]


def _on_each(rewrite: Callable[[Function], Function]) -> Pass:
    """Dead code goes after each rewrite, so that the next counts only real readers."""
    return lambda program: program.with_functions(rewrite).without_dead_code()


def _verified(program: Program) -> Program:
    program.verify(infer_operators=False)
    return program


# Scoped trace to Program.
STRUCTURE: dict[str, Pass] = {
    "explicit-self": explicit_self,
    "scope-outputs": scope_outputs,
    "pack-results": pack_results,
    "lambda-lift": lambda_lift,
    "register-methods": register_methods,
    "inline-scopes": inline_scopes,
    "make-forks": make_forks,
    "simplify-tuples": simplify_tuples,
    "dead-code": without_unread_noise,
    "verify": _verified,
}

# Program to flat functions of kernel-sized calls: the entry, and the bodies of its branches and loops.
OPTIMIZE: dict[str, Pass] = {
    "freeze": freeze,
    "draw-noise": draw_noise,
    "recurrence-as-scans": _on_each(recurrence_as_scans),
    "outline-bodies": outline_bodies,
    "fuse-attention": _on_each(fuse_attention),
    "share-heads": _on_each(share_heads),
    "split-complex": _on_each(split_complex),
    "decompose": _on_each(decompose),
    "limit-suppression": limit_suppression,
    "common-subexpressions": _on_each(merge_common_subexpressions),
    "merge-reshapes": _on_each(merge_reshapes),
    "fold-batch-norm": _on_each(fold_batch_norm),
    "flush-subnormals": _on_each(flush_subnormals),
    "fuse-layers": _on_each(fuse_layers),
    "fuse-loops": _on_each(fuse_loops),
}


def run_passes(program: Program, passes: Mapping[str, Pass]) -> Program:
    for run in passes.values():
        program = run(program)
    return program


def optimize(program: Program) -> tuple[Program, list[Use]]:
    """Also gives every operator that the program held on the way, since passes fold and merge many away."""
    uses: dict[Use, None] = {}
    for run in OPTIMIZE.values():
        program = run(program)
        uses |= dict.fromkeys(uses_in(program))
    return program, list(uses)


def passes_until(last: str, later: Sequence[str] = ()) -> dict[str, Pass]:
    """From the scoped trace, which is called `capture`, up to and including the pass named `last`, or a `later` one."""
    passes = STRUCTURE | OPTIMIZE
    names = ["capture", *passes, *later]
    if last not in names:
        raise Error(f"there is no pass {last!r}: choose from {', '.join(names)}")
    return dict(list(passes.items())[: names.index(last)])
