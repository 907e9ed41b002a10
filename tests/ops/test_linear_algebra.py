"""Factorizations and what is built on them, beyond the well-behaved matrices of the conformance suite."""

import pytest
import torch
from checks import assert_close, check, check_on
from torch import linalg
from torch.export import Dim

import rushlight


def test_matrices_that_need_pivoting_or_have_no_inverse():
    def model(swapped, singular):
        return [
            (linalg.inv(swapped), linalg.det(swapped), *linalg.lu(swapped), *linalg.qr(swapped)),
            (linalg.det(singular), *linalg.slogdet(singular), *linalg.lu_factor_ex(singular), linalg.pinv(singular)),
            (linalg.matrix_rank(singular), linalg.eigvalsh(singular), linalg.cholesky_ex(singular).info),
        ]

    swapped = torch.tensor([[-0.0, 2, 1], [0, 0, -3], [4, 1, 0]])
    check(model, swapped, torch.stack([torch.tensor([[1.0, 2, 4], [2, 4, 8], [0, 1, 1]]), torch.zeros(3, 3)]))


def test_singular_values_at_any_scale():
    x = torch.randn(4, 6, dtype=torch.float64) * torch.tensor([1e-200, 1, 1e200], dtype=torch.float64)[:, None, None]
    found = rushlight.build(lambda x: linalg.svdvals(x), (x,))(x)
    torch.testing.assert_close(found, linalg.svdvals(x), rtol=1e-12, atol=0)


def test_exponentials_at_any_scale():
    x = torch.randn(4, 4, dtype=torch.float64)
    check(
        lambda *inputs: list(map(linalg.matrix_exp, inputs)), x * 0, x * 1e-9, x * 9, (x - x.T) * 1e3, x / 0, x[:0, :0]
    )


@pytest.mark.parametrize("function", [linalg.inv, linalg.cholesky, lambda a: linalg.solve(a, a[0])])
def test_a_singular_matrix_gives_a_status(function):
    library = rushlight.build(lambda a: function(a), (torch.eye(3),))
    with pytest.raises(rushlight.Error):
        library(torch.ones(3, 3))


def test_pivots_from_the_caller_are_checked():
    lu, pivots = linalg.lu_factor(torch.randn(3, 3))
    library = check(lambda lu, pivots: torch.lu_unpack(lu, pivots), lu, pivots)
    with pytest.raises(rushlight.Error, match="out of range"):
        library(lu, torch.tensor([1, 4, 3], dtype=torch.int32))


def test_singular_values_of_any_number_of_points():
    sizes = [{0: Dim.DYNAMIC(min=3, max=9)}]
    check_on(lambda x: linalg.svdvals(x), [(torch.randn(n, 3),) for n in (5, 3, 9)], dynamic_shapes=sizes)


def test_a_dynamic_number_of_rows():
    def model(x):
        gram = x @ x.mT + torch.eye(x.shape[0])
        return linalg.solve(gram, x), linalg.cholesky(gram), linalg.slogdet(gram)[1], linalg.eigvalsh(gram)

    library = rushlight.build(model, (torch.randn(4, 3),), dynamic_shapes=({0: Dim.DYNAMIC(min=2, max=7)},))
    for x in (torch.randn(rows, 3) for rows in range(2, 8)):
        assert_close(library(x), model(x))


@pytest.mark.parametrize(("function", "reason"), [(linalg.svd, "singular vectors"), (linalg.eigh, "eigenvectors")])
def test_vectors_of_arbitrary_sign_are_refused(function, reason):
    with pytest.raises(rushlight.Error, match=reason):
        rushlight.build(lambda a: function(a), (torch.eye(3),))
