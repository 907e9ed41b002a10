"""Solving, inverses, determinants and the rest, from the factorizations that have kernels."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, linalg

from rushlight.ir.builder import Builder
from rushlight.ir.nodes import Operand, Value
from rushlight.ir.types import NoneType, TupleType
from rushlight.ops.data_dependent import require_all
from rushlight.ops.registry import decomposes, expands

aten = torch.ops.aten


@expands("_linalg_check_errors")
def _require_success(builder: Builder, out: NoneType, info: Value, api_name: str, is_matrix: bool) -> Operand:
    """Where PyTorch raises an error for a singular matrix, the library returns a status."""
    return require_all(builder, builder.call(aten.eq.Scalar, info, 0))


def _checked_apart(
    operator: Any, builder: Builder, out: TupleType, a: Value, check_errors: bool, **attrs: Any
) -> Operand:
    if not check_errors:
        return None
    result = builder.add(out, operator, a, check_errors=False, **attrs)
    _require_success(builder, NoneType(), builder.item(result, len(out.items) - 1), "", True)
    return result


expands("linalg_lu_factor_ex")(partial(_checked_apart, aten.linalg_lu_factor_ex.default))
expands("linalg_cholesky_ex")(partial(_checked_apart, aten.linalg_cholesky_ex.default))


def identity(like: Tensor, rows: int, columns: int) -> Tensor:
    """One for each matrix of `like`."""
    ones = torch.arange(rows)[:, None] == torch.arange(columns)
    return ones.to(like.dtype).expand(*like.shape[:-2], rows, columns)


@decomposes("linalg_lu")
def _lu(a: Tensor, pivot: bool = True) -> Any:
    return torch.lu_unpack(*linalg.lu_factor_ex(a)[:2])


@decomposes("linalg_lu_solve")
def _lu_solve(lu: Tensor, pivots: Tensor, b: Tensor, left: bool = True, adjoint: bool = False) -> Any:
    """With A = P L U. X A = B is A^T X^T = B^T."""
    if not left:
        return _lu_solve(lu, pivots, b.mT, adjoint=not adjoint).mT
    permutation = torch.lu_unpack(lu, pivots)[0]
    if adjoint:
        b = linalg.solve_triangular(lu.mT, b, upper=False)
        return permutation @ linalg.solve_triangular(lu.mT, b, upper=True, unitriangular=True)
    b = linalg.solve_triangular(lu, permutation.mT @ b, upper=False, unitriangular=True)
    return linalg.solve_triangular(lu, b, upper=True)


@decomposes("_linalg_solve_ex")
def _solve(a: Tensor, b: Tensor, left: bool = True, check_errors: bool = False) -> Any:
    is_vector = b.dim() == 1 or (b.dim() == a.dim() - 1 and b.shape == a.shape[:-1])
    lu, pivots, info = linalg.lu_factor_ex(a, check_errors=check_errors)
    solution = _lu_solve(lu, pivots, b[..., None] if is_vector else b, left)
    return solution[..., 0] if is_vector else solution, lu, pivots, info


@decomposes("linalg_inv_ex")
def _inverse(a: Tensor, check_errors: bool = False) -> Any:
    lu, pivots, info = linalg.lu_factor_ex(a, check_errors=check_errors)
    return _lu_solve(lu, pivots, identity(a, *a.shape[-2:])), info


def _signed_diagonal(a: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Factors whose product is the determinant, and the factorization. Each exchange of rows flips the sign."""
    lu, pivots, _ = linalg.lu_factor_ex(a)
    diagonal = lu.diagonal(0, -2, -1).double()
    return torch.where(pivots == torch.arange(a.shape[-1]) + 1, diagonal, -diagonal), lu, pivots


@decomposes("_linalg_det")
def _determinant(a: Tensor) -> Any:
    factors, lu, pivots = _signed_diagonal(a)
    return factors.prod(-1).to(a.dtype), lu, pivots


@decomposes("_linalg_slogdet")
def _sign_and_log_determinant(a: Tensor) -> Any:
    factors, lu, pivots = _signed_diagonal(a)
    return factors.sign().prod(-1).to(a.dtype), factors.abs().log().sum(-1).to(a.dtype), lu, pivots


@decomposes("triangular_solve")
def _triangular_solve(b: Tensor, a: Tensor, upper: bool, transpose: bool, unitriangular: bool) -> Any:
    x = linalg.solve_triangular(a.mT if transpose else a, b, upper=upper != transpose, unitriangular=unitriangular)
    return x, a.expand(*x.shape[:-2], *a.shape[-2:])


@decomposes("cholesky")
def _cholesky(a: Tensor, upper: bool) -> Any:
    return linalg.cholesky_ex(a, upper=upper, check_errors=True)[0]


@decomposes("cholesky_solve")
def _cholesky_solve(b: Tensor, factor: Tensor, upper: bool) -> Any:
    lower = factor.mT if upper else factor
    return linalg.solve_triangular(lower.mT, linalg.solve_triangular(lower, b, upper=False), upper=True)


@decomposes("cholesky_inverse")
def _cholesky_inverse(factor: Tensor, upper: bool) -> Any:
    aten._linalg_check_errors((factor.diagonal(0, -2, -1) == 0).int(), "cholesky_inverse", is_matrix=False)
    return _cholesky_solve(identity(factor, *factor.shape[-2:]), factor, upper)


@decomposes("linalg_householder_product")
def _householder_product(vectors: Tensor, tau: Tensor) -> Tensor:
    return torch.ormqr(vectors, tau, identity(vectors, *vectors.shape[-2:]))


@decomposes("linalg_qr")
def _qr(a: Tensor, mode: str) -> Any:
    packed, tau = torch.geqrf(a)
    kept = a.shape[-2] if mode == "complete" else tau.shape[-1]
    q = a.new_zeros(0) if mode == "r" else torch.ormqr(packed, tau, identity(a, a.shape[-2], kept))
    return q, packed[..., :kept, :].triu()
