"""The factorizations that have kernels. Each runs on a float64 copy."""

from typing import Any

import torch

from rushlight.errors import UnsupportedError
from rushlight.ir.sizes import Shape, at_most, upper_bound
from rushlight.ir.types import TensorType, TupleType
from rushlight.kernels.linear_algebra import CHOLESKY, EXPONENTIAL, LU, QR, REFLECT, ROW_ORDER, SUBSTITUTE, Matrices
from rushlight.ops.elements import computed, index_along
from rushlight.ops.registry import lowers
from rushlight.plan.planner import Planner
from rushlight.plan.scalars import checked, load, where
from rushlight.plan.views import View


def transposed(matrices: View, is_transposed: bool = True) -> View:
    return matrices.moved(-1, -2) if is_transposed else matrices


def _copy(plan: Planner, view: View, dtype: torch.dtype = torch.float64) -> View:
    return computed(plan, TensorType(dtype, view.shape), load(view))


def _stack(plan: Planner, matrices: View, batch: Shape) -> View:
    return _copy(plan, matrices.broadcast((*batch, *matrices.shape[-2:])))


def _tensors(out: TupleType) -> list[TensorType]:
    return [each for each in out.items if isinstance(each, TensorType)]


@lowers("linalg_lu_factor_ex")
def _lu(plan: Planner, out: TupleType, a: View, pivot: bool, check_errors: bool) -> Any:
    assert not check_errors
    x, (pivots, info) = _copy(plan, a), map(plan.allocate, _tensors(out)[1:])
    LU.lower(plan, Matrices(x, {"pivots": pivots, "info": info}))
    return _copy(plan, x, a.dtype), pivots, info


@lowers("lu_unpack")
def _lu_unpack(plan: Planner, out: TupleType, lu: View, pivots: View, unpack_data: bool, unpack_pivots: bool) -> Any:
    p, lower, upper = _tensors(out)
    permutation = _permutation(plan, p, pivots) if unpack_pivots else plan.allocate(p)
    if not unpack_data:
        return permutation, plan.allocate(lower), plan.allocate(upper)
    row, column = index_along(-2, lu.rank), index_along(-1, lu.rank)
    below = where(column < row, load(lu.sliced(-1, 0, lower.shape[-1])), column.equals(row).to(lu.dtype))
    above = where(column < row, 0, load(lu.sliced(-2, 0, upper.shape[-2])))
    return permutation, computed(plan, lower, below), computed(plan, upper, above)


def _permutation(plan: Planner, out: TensorType, pivots: View) -> View:
    *batch, _, rows = out.shape
    pivots = pivots.broadcast((*batch, pivots.shape[-1]))
    plan.require(at_most(pivots.shape[-1], rows))
    exchanges = computed(plan, TensorType(torch.int64, pivots.shape), checked(load(pivots) - 1, rows))
    order = plan.allocate(TensorType(torch.int64, (*batch, 1, rows)))
    ROW_ORDER.lower(plan, Matrices(order, {"exchanges": exchanges, "steps": pivots.shape[-1]}))
    return computed(plan, out, load(order.broadcast(out.shape)).equals(index_along(-2, out.rank)))


@lowers("linalg_cholesky_ex")
def _cholesky(plan: Planner, out: TupleType, a: View, upper: bool, check_errors: bool) -> Any:
    assert not check_errors
    x, info = _copy(plan, transposed(a, upper)), plan.allocate(_tensors(out)[1])
    CHOLESKY.lower(plan, Matrices(x, {"info": info}))
    return _copy(plan, transposed(x, upper), a.dtype), info


@lowers("linalg_solve_triangular")
def _solve_triangular(
    plan: Planner, out: TensorType, a: View, b: View, upper: bool, left: bool, unitriangular: bool
) -> View:
    """X A = B is A^T X^T = B^T, and an upper triangle is a lower one with its rows and columns reversed."""

    def oriented(view: View, *axes: int) -> View:
        for axis in axes if upper == left else ():
            view = view.sliced(axis, view.shape[axis] - 1, view.shape[axis], -1)
        return view

    if out.count == 0:
        return plan.allocate(out)
    batch = out.shape[:-2]
    lower = _stack(plan, oriented(transposed(a, not left), -1, -2), batch)
    x = _stack(plan, oriented(transposed(b, not left), -2), batch)
    SUBSTITUTE.lower(plan, Matrices(x, {"lower": lower, "has_unit_diagonal": unitriangular}))
    return _copy(plan, transposed(oriented(x, -2), not left), out.dtype)


@lowers("geqrf")
def _qr(plan: Planner, out: TupleType, a: View) -> Any:
    x, tau = _copy(plan, a), plan.allocate(TensorType(torch.float64, _tensors(out)[1].shape))
    QR.lower(plan, Matrices(x, {"tau": tau}))
    return _copy(plan, x, a.dtype), _copy(plan, tau, a.dtype)


@lowers("ormqr")
def _reflect(plan: Planner, out: TensorType, vectors: View, tau: View, c: View, left: bool, transpose: bool) -> View:
    """C Q is (Q^T C^T)^T."""
    steps = tau.shape[-1]
    if upper_bound(steps - vectors.shape[-1]) > 0:
        raise UnsupportedError("it has more factors than vectors")
    x = _copy(plan, transposed(c, not left))
    factors = {"vectors": _copy(plan, vectors.sliced(-1, 0, steps)), "tau": _copy(plan, tau)}
    REFLECT.lower(plan, Matrices(x, {**factors, "steps": steps, "is_transposed": transpose == left}))
    return _copy(plan, transposed(x, not left), out.dtype)


@lowers("linalg_matrix_exp")
def _exponential(plan: Planner, out: TensorType, a: View) -> View:
    x, scratch = _copy(plan, a), plan.allocate(TensorType(torch.float64, (2, *a.shape[-2:])))
    EXPONENTIAL.lower(plan, Matrices(x, {"scratch": scratch}))
    return _copy(plan, x, a.dtype)
