"""Singular values, eigenvalues of symmetric matrices, and the pseudo-inverse, all by Jacobi's method."""

from typing import Any

import torch

from rushlight.errors import UnsupportedError
from rushlight.ir.builder import Builder
from rushlight.ir.nodes import Operand, Value
from rushlight.ir.sizes import lower_bound, upper_bound
from rushlight.ir.types import TensorType, TupleType
from rushlight.kernels.linear_algebra import ORTHOGONALIZE, Matrices
from rushlight.ops.elements import computed, index_along
from rushlight.ops.factorizations import transposed
from rushlight.ops.registry import expands, lowers, refused
from rushlight.plan.planner import Planner
from rushlight.plan.scalars import Scalar, apply, load, reduce, scalar, where
from rushlight.plan.views import View

aten = torch.ops.aten

_ARBITRARY = "the signs of {} are arbitrary, and would not be PyTorch's; only the values can be compiled"


@expands("_linalg_svd")
def _without_singular_vectors(builder: Builder, out: TupleType, a: Value, **only_for_vectors: Any) -> Operand:
    left, right = (refused(builder, each, _ARBITRARY.format("singular vectors")) for each in out.items[::2])
    return left, builder.add(out.items[1], aten.linalg_svdvals.default, a, driver=None), right


@expands("_linalg_eigh")
def _without_eigenvectors(builder: Builder, out: TupleType, a: Value, UPLO: str, compute_v: bool) -> Operand:
    values = builder.add(out.items[0], aten.linalg_eigvalsh.default, a, UPLO=UPLO)
    return values, refused(builder, out.items[1], _ARBITRARY.format("eigenvectors"))


def _is_tall(a: View) -> bool:
    excess = a.shape[-2] - a.shape[-1]
    if lower_bound(excess) < 0 < upper_bound(excess):
        raise UnsupportedError("its matrices may be tall or wide, depending on the sizes")
    return upper_bound(excess) > 0


def _scale(plan: Planner, a: View) -> View:
    """Each matrix's largest magnitude, and never 0, in the place of each of its elements."""
    scale = plan.allocate(TensorType(torch.float64, (*a.shape[:-2], 1, 1))).broadcast(a.shape)
    magnitude = apply("maximum", apply("abs", load(a).to(torch.float64)), 1e-300)
    plan.store(scale, reduce("max", magnitude), [a.rank - 2, a.rank - 1])
    return scale


def _symmetric(plan: Planner, a: View, is_upper: bool = False) -> View:
    """From one triangle."""
    a, is_below = transposed(a, is_upper), index_along(-1, a.rank) < index_along(-2, a.rank)
    return computed(plan, TensorType(a.dtype, a.shape), where(is_below, load(a), load(transposed(a))))


def _orthogonalized(plan: Planner, a: View, element: Scalar, carries_rotations: bool = False) -> tuple[View, View]:
    """With `element` standing for A = U S V^T, gives S V^T, perhaps with U^T to the right of it, and S as a column."""
    *batch, rows, measured = a.shape
    x = plan.allocate(TensorType(torch.float64, (*batch, rows, measured + rows if carries_rotations else measured)))
    plan.store(x.sliced(-1, 0, measured), element)
    if carries_rotations:
        plan.store(x.sliced(-1, measured, rows), index_along(-1, a.rank).equals(index_along(-2, a.rank)))
    lengths = plan.allocate(TensorType(torch.float64, (*batch, rows, 1)))
    ORTHOGONALIZE.lower(plan, Matrices(x, {"lengths": lengths, "measured": measured}))
    return x, lengths


def _first_column(view: View) -> Scalar:
    return load(view.selected(-1, 0))


@lowers("linalg_svdvals")
def _singular_values(plan: Planner, out: TensorType, a: View, driver: str | None) -> View:
    a = transposed(a, _is_tall(a))
    scale = _scale(plan, a)
    _, lengths = _orthogonalized(plan, a, load(a).to(torch.float64) / load(scale))
    return computed(plan, out, _first_column(lengths) * _first_column(scale))


@lowers("linalg_eigvalsh")
def _eigenvalues(plan: Planner, out: TensorType, a: View, UPLO: str) -> View:
    """Adding enough to the diagonal makes every eigenvalue positive, and so a singular value."""
    a = _symmetric(plan, a, UPLO.upper() == "U")
    scale, shift = _scale(plan, a), scalar(a.shape[-1], torch.float64)
    on_diagonal = index_along(-1, a.rank).equals(index_along(-2, a.rank))
    _, lengths = _orthogonalized(plan, a, load(a).to(torch.float64) / load(scale) + where(on_diagonal, shift, 0))
    descending = computed(plan, out, (_first_column(lengths) - shift) * _first_column(scale))
    return descending.sliced(-1, out.shape[-1] - 1, out.shape[-1], -1) if out.count != 0 else descending


@lowers("linalg_pinv.atol_rtol_tensor")
def _pseudo_inverse(
    plan: Planner, out: TensorType, a: View, atol: View | None, rtol: View | None, hermitian: bool
) -> View:
    """(S V^T)^T S^-2 U^T, without the singular values that the tolerances take for zero."""
    if out.count == 0:
        return plan.allocate(out)
    is_tall = _is_tall(a)
    a = transposed(_symmetric(plan, a) if hermitian else a, is_tall)
    *batch, rows, columns = a.shape
    scale = _scale(plan, a)
    x, lengths = _orthogonalized(plan, a, load(a).to(torch.float64) / load(scale), carries_rotations=True)

    def tolerance(given: View) -> Scalar:
        return load(plan.reshape(given, (*given.shape, 1, 1)).broadcast(lengths.shape)).to(torch.float64)

    length, factor = load(lengths), load(scale.sliced(-1, 0, 1))
    absolute = tolerance(atol) if atol else scalar(0, torch.float64)
    usual = scalar(columns, torch.float64) * torch.finfo(out.dtype).eps
    relative = tolerance(rtol) if rtol else where(absolute > 0, 0, usual)
    largest = load(lengths.sliced(-2, 0, 1).broadcast(lengths.shape))
    is_zero = length <= apply("maximum", absolute / factor, relative * largest)
    weight = where(is_zero, 0, 1 / (length * length) / factor)
    weights = computed(plan, TensorType(torch.float64, lengths.shape), weight)

    def spread(view: View, new_axis: int) -> Scalar:
        """Over [..., singular value, row of the result, column of the result]."""
        widened = plan.reshape(view, (*view.shape, 1)).moved(-1, new_axis)
        return load(widened.broadcast((*batch, rows, columns, rows)))

    term = spread(x.sliced(-1, 0, columns), -1) * spread(weights, -1) * spread(x.sliced(-1, columns, rows), -2)
    result = plan.allocate(TensorType(out.dtype, (*batch, 1, columns, rows)))
    plan.store(result.broadcast((*batch, rows, columns, rows)), reduce("sum", term), [len(batch)])
    return transposed(result.selected(-3, 0), is_tall)
