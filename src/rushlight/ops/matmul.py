"""Matrix products. One whose right side is a single matrix becomes `linear`, and the rest `matmul`."""

from typing import Any

import torch
from torch import Tensor

from rushlight.ir.builder import Builder
from rushlight.ir.nodes import Constant, Operand, Value
from rushlight.ir.sizes import product
from rushlight.ir.types import TensorType
from rushlight.kernels.common.layer import PRODUCTS, Epilogue, Product
from rushlight.kernels.gemm import BATCHED_PRODUCTS
from rushlight.kernels.sparse import is_mostly_zeros
from rushlight.ops.registry import decomposes, expands, layer
from rushlight.plan.planner import Planner
from rushlight.plan.views import View

aten = torch.ops.aten


def _as_sum_of_products(builder: Builder, out: TensorType, a: Value, b: Value) -> Operand:
    """For what GEMM cannot do: other dtypes and empty operands. The product is fused, and never stored."""
    rows = builder.call(aten.unsqueeze.default, a, -1)
    columns = builder.call(aten.unsqueeze.default, b, -3)
    total = builder.call(aten.sum.dim_IntList, builder.call(aten.mul.Tensor, rows, columns), (-2,), dtype=out.dtype)
    return builder.call(aten.reshape.default, total, out.shape)


def _fits_gemm(*operands: Value) -> bool:
    return all(each.tensor_type.dtype == torch.float32 and each.tensor_type.count != 0 for each in operands)


def _is_sparse_matrix(value: Value) -> bool:
    return isinstance(value, Constant) and value.tensor.dim() == 2 and is_mostly_zeros(value.tensor)


@expands("mm bmm mv dot _sparse_mm")
def _as_matmul(builder: Builder, out: TensorType, a: Value, b: Value) -> Operand:
    return builder.call(aten.matmul.default, a, b)


@expands("matmul")
def _simplest_product(builder: Builder, out: TensorType, a: Value, b: Value) -> Operand:
    if a.tensor_type.rank == 1 or b.tensor_type.rank == 1:
        a = builder.call(aten.unsqueeze.default, a, 0) if a.tensor_type.rank == 1 else a
        b = builder.call(aten.unsqueeze.default, b, 1) if b.tensor_type.rank == 1 else b
        return builder.call(aten.reshape.default, builder.call(aten.matmul.default, a, b), out.shape)
    if not _fits_gemm(a, b):
        return _as_sum_of_products(builder, out, a, b)
    if isinstance(b, Constant) and b.tensor.dim() > 2 and b.tensor.shape[:-2].numel() == 1:  # as einsum leaves it
        matrix = builder.call(aten.reshape.default, b, b.tensor_type.shape[-2:])
        return builder.call(aten.reshape.default, builder.call(aten.matmul.default, a, matrix), out.shape)
    is_on_vector = isinstance(a, Constant) and a.tensor.dim() == 2 and out.shape[-1] == 1
    if _is_sparse_matrix(a) or is_on_vector:  # Only the right side of a product is packed or compressed.
        turned = builder.call(aten.linear.default, builder.call(aten.transpose.int, b, -1, -2), a)
        return builder.call(aten.transpose.int, turned, -1, -2)
    return builder.call(aten.linear.default, a, builder.call(aten.t.default, b)) if b.tensor_type.rank == 2 else None


@expands("addmm")
def _addmm(builder: Builder, out: TensorType, bias: Value, a: Value, b: Value, beta: Any, alpha: Any) -> Operand:
    is_linear = beta == alpha == 1 and not _is_sparse_matrix(a)
    return builder.call(aten.linear.default, a, builder.call(aten.t.default, b), bias) if is_linear else None


@expands("_sparse_addmm")
def _as_addmm(builder: Builder, out: TensorType, *tensors: Value, **attrs: Any) -> Operand:
    return builder.add(out, aten.addmm.default, *tensors, **attrs)


@decomposes("addbmm")
def _addbmm(bias: Tensor, a: Tensor, b: Tensor, beta: Any = 1, alpha: Any = 1) -> Tensor:
    """The sum over the batch is one more part of the sum over the depth."""
    return torch.addmm(bias, a.transpose(0, 1).flatten(1), b.flatten(0, 1), beta=beta, alpha=alpha)


@expands("linear")
def _unusual_linear(builder: Builder, out: TensorType, x: Value, weight: Value, bias: Value | None) -> Operand:
    is_plain = weight.tensor_type.rank == 2 and _fits_gemm(x, weight)
    if is_plain and (bias is None or bias.tensor_type.shape == out.shape[-1:]):
        return None
    result = builder.call(aten.matmul.default, x, builder.call(aten.t.default, weight))
    return result if bias is None else builder.call(aten.add.Tensor, result, bias)


@layer("linear")
def _linear(plan: Planner, out: TensorType, epilogue: Epilogue, x: View, weight: View, bias: View | None) -> View:
    result = plan.allocate(out)
    rows, weights, y = (view.broadcast((1, *view.shape)) for view in (plan.rows(x), weight, plan.rows(result)))
    PRODUCTS.lower(plan, Product(rows, weights, y, epilogue.laid_out(plan, bias)))
    return result


@layer("matmul")
def _matmul(plan: Planner, out: TensorType, epilogue: Epilogue, a: View, b: View) -> View:
    def stacked(view: View) -> View:
        batch, matrix = out.shape[:-2], view.shape[-2:]
        return plan.reshape(view.broadcast(batch + matrix), (product(batch), *matrix))

    result = plan.allocate(out)
    x, b = stacked(a if a.has_unit_stride() else plan.dense(a)), stacked(b)
    BATCHED_PRODUCTS.lower(plan, Product(x, b.moved(1, 2), stacked(result), epilogue.laid_out(plan, None)))
    return result
