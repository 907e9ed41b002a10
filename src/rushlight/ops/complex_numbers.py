"""Operators on complex tensors, spelled in their real and imaginary parts. The pass split-complex applies these.

A rule gets the result's type, then each tensor as a Term, then the attributes. It may call complex operators itself.
"""

import math
from collections.abc import Callable
from functools import partial
from itertools import zip_longest
from typing import Any

import torch

from rushlight.ir.nodes import Callee, Constant, Value
from rushlight.ir.schema import aten_operator
from rushlight.ir.terms import Term
from rushlight.ir.types import TensorType
from rushlight.ops.registry import Rule, expands

# (result type, *Terms, **attrs) -> a Term that broadcasts to the result, or None to decline
COMPLEX_RULES: dict[Callee, Callable[..., Term | None]] = {}

# These treat the two parts alike and apart: they move elements, add them up, or weigh them by real numbers.
_PARTWISE = (
    "alias clone contiguous detach detach_copy lift_fresh_copy positive resolve_conj resolve_neg neg _neg_view "
    "view reshape view_copy _unsafe_view squeeze squeeze.dim squeeze.dims unsqueeze flatten.using_ints unflatten.int "
    "permute t transpose.int movedim.int movedim.intlist expand repeat tile flip roll fft_fftshift fft_ifftshift "
    "slice.Tensor select.int narrow unfold diagonal tril triu split.Tensor split_with_sizes chunk unbind.int "
    "cat stack pad constant_pad_nd reflection_pad1d reflection_pad2d replication_pad1d replication_pad2d "
    "slice_scatter select_scatter diagonal_scatter copy fill.Scalar fill.Tensor where.self masked_fill.Scalar "
    "masked_fill.Tensor index.Tensor index_select gather embedding index_put scatter.src scatter_add "
    "sum sum.dim_IntList mean mean.dim cumsum im2col col2im "
    "full full_like new_full scalar_tensor zeros zeros_like new_zeros empty.memory_format empty_like new_empty "
    "empty_strided empty_permuted"
)
PARTWISE = frozenset(map(aten_operator, _PARTWISE.split()))


def splits(names: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        COMPLEX_RULES.update(dict.fromkeys(map(aten_operator, names.split()), rule))
        return rule

    return register


class Parts(Value):
    """What stands for a complex tensor while the pass runs."""

    def __init__(self, type: TensorType, real: Value, imag: Value) -> None:
        super().__init__(type, "")
        self.real, self.imag = real, imag


def joined(real: Term, imag: Term) -> Term:
    sizes = zip_longest(real.shape[::-1], imag.shape[::-1], fillvalue=1)
    shape = tuple(b if a == 1 else a for a, b in sizes)[::-1]
    real, imag = real.expanded(shape), imag.expanded(shape)
    return Term(real.builder, Parts(TensorType(real.dtype.to_complex(), shape), real.value, imag.value))


def parts(z: Term) -> tuple[Term, Term]:
    if isinstance(z.value, Parts):
        return Term(z.builder, z.value.real), Term(z.builder, z.value.imag)
    if not z.dtype.is_complex:
        return z, z.number(0, z.shape)
    assert isinstance(z.value, Constant)
    tensor = z.value.tensor.detach().resolve_conj()
    return Term(z.builder, Constant(tensor.real.contiguous())), Term(z.builder, Constant(tensor.imag.contiguous()))


def in_precision(z: Term, dtype: torch.dtype) -> Term:
    """Still real if it was, or still complex."""
    if z.dtype.is_complex:
        return z if z.dtype == dtype.to_complex() else joined(*(part.to(dtype.to_real()) for part in parts(z)))
    return z.to(dtype.to_real())


def _operands(dtype: torch.dtype, *operands: Any) -> list[Term]:
    """Tensors and numbers, as tensors of one precision."""
    like = in_precision(next(each for each in operands if isinstance(each, Term)), dtype)
    real = parts(like)[0]

    def term(operand: Any) -> Term:
        if isinstance(operand, complex):
            return joined(real.number(operand.real), real.number(operand.imag))
        return in_precision(operand, dtype) if isinstance(operand, Term) else real.number(operand)

    return list(map(term, operands))


def _binary(names: str) -> Callable[[Callable[..., Term]], Callable[..., Term]]:
    """The rule gets two Terms of one precision, whichever of them were numbers."""

    def register(formula: Callable[..., Term]) -> Callable[..., Term]:
        def rule(out: TensorType, *tensors: Any, **attrs: Any) -> Term:
            first = [attrs.pop("self")] if "self" in attrs else []
            operands = (*first, *tensors, *(attrs.pop(name) for name in ("other", "exponent") if name in attrs))
            return formula(*_operands(out.dtype if out.dtype.is_complex else _widest(operands), *operands), **attrs)

        splits(names)(rule)
        return formula

    return register


def _widest(operands: tuple[Any, ...]) -> torch.dtype:
    return torch.result_type(
        *(torch.empty((1,) * len(x.shape), dtype=x.dtype) if isinstance(x, Term) else x for x in operands)
    )


def _unary(names: str) -> Callable[[Callable[[Term, Term], Term]], Callable[..., Term]]:
    return lambda formula: splits(names)(lambda out, z: formula(*parts(z)))


def _sum(combine: Callable[[Term, Term], Term], z: Term, w: Term, alpha: complex) -> Term:
    return joined(*map(combine, parts(z), parts(w if alpha == 1 else w * alpha)))


def _product(multiply: Callable[[Term, Term], Term], z: Term, w: Term) -> Term:
    """Any product that is linear in each of its two factors."""
    if not w.dtype.is_complex:
        return joined(*(multiply(part, w) for part in parts(z))) if z.dtype.is_complex else multiply(z, w)
    if not z.dtype.is_complex:
        return joined(*(multiply(z, part) for part in parts(w)))
    (a, b), (c, d) = parts(z), parts(w)
    return joined(multiply(a, c) - multiply(b, d), multiply(a, d) + multiply(b, c))


@splits("einsum")
def _einsum(out: TensorType, factors: tuple[Term, ...], equation: str, path: Any) -> Term | None:
    return _product(lambda a, b: a.make("einsum", equation, (a, b)), *factors) if len(factors) == 2 else None


@_binary("div.Tensor div.Scalar true_divide.Tensor")
def _divide(z: Term, w: Term) -> Term:
    a, b = parts(z)
    if not w.dtype.is_complex:
        return joined(a / w, b / w)
    c, d = parts(w)
    largest = c.call("abs").call("maximum", d.call("abs"))  # Scaling by it keeps the squares from overflowing.
    cosine, sine = c / largest, d / largest
    length = c * cosine + d * sine
    return joined((a * cosine + b * sine) / length, (b * cosine - a * sine) / length)


@_binary("pow.Tensor_Tensor pow.Scalar")
def _power(z: Term, w: Term) -> Term:
    general = (joined(*parts(z)).call("log") * w).call("exp")
    return z.compare("eq", 0).choose(w.compare("eq", 0).to(general.dtype), general)


@splits("pow.Tensor_Scalar")
def _fixed_power(out: TensorType, z: Term, exponent: complex) -> Term:
    z, w = _operands(out.dtype, z, exponent)
    if exponent not in (2, 3, 0.5, -1, -2) or not z.dtype.is_complex:
        return _power(z, w)
    power = z.call("sqrt") if exponent == 0.5 else math.prod([z] * (int(abs(exponent)) - 1), start=z)
    return power.call("reciprocal") if exponent.real < 0 else power


def _length(a: Term, b: Term) -> Term:
    """Like hypot, but on vectors. A power of two keeps the squares in range, and rounds nothing."""
    if a.dtype != torch.float32:
        return a.call("hypot", b)
    largest = a.call("abs").call("fmax", b.call("abs"))
    scale = largest.compare("lt", 2.0**-50).choose(a.number(2.0**100), a.number(1))
    scale = largest.compare("gt", 2.0**50).choose(a.number(2.0**-100), scale)
    a, b = a * scale, b * scale
    return largest.compare("eq", math.inf).choose(largest, (a * a + b * b).call("sqrt") / scale)


@_unary("sqrt")
def _square_root(a: Term, b: Term) -> Term:
    """The larger part comes from a sum, and the smaller from it, so that nothing cancels."""
    larger = (_length(a, b) * 0.5 + a.call("abs") * 0.5).call("sqrt")
    smaller = larger.compare("eq", 0).choose(larger, b.call("abs") / (larger * 2))
    is_left = a.compare("lt", 0)
    return joined(is_left.choose(smaller, larger), is_left.choose(larger, smaller).call("copysign.Tensor", b))


@_unary("sgn")
def _direction(a: Term, b: Term) -> Term:
    length = _length(a, b)
    return joined(a, b) / length.compare("eq", 0).choose(length.number(1), length)


def _polar(length: Term, angle: Term) -> Term:
    return joined(length * angle.call("cos"), length * angle.call("sin"))


def _compared(name: str, combine: str, z: Term, w: Term) -> Term:
    (a, b), (c, d) = parts(z), parts(w)
    return a.compare(name, c).call(combine, b.compare(name, d))


@splits("_to_copy")
def _converted(out: TensorType, z: Term, **placement: Any) -> Term:
    a, b = parts(z)
    if out.dtype.is_complex:
        return joined(a.to(out.dtype.to_real()), b.to(out.dtype.to_real()))
    return a | b if out.dtype == torch.bool else a.to(out.dtype)


@splits("view_as_real")
def as_pairs(out: Any, z: Term) -> Term:
    return z.make("cat", [part.reshaped((*z.shape, 1)) for part in parts(z)], -1)


@splits("view_as_complex")
def from_pairs(out: Any, pairs: Term) -> Term:
    return joined(pairs.call("select.int", -1, 0), pairs.call("select.int", -1, 1))


splits("complex")(lambda out, real, imag: joined(real, imag))
splits("polar")(lambda out, length, angle: _polar(length, angle))
splits("linalg_vector_norm")(
    lambda out, z, dtype, **attrs: z.call("abs").to(out.dtype).call("linalg_vector_norm", **attrs)
)
_binary("add.Tensor add.Scalar")(partial(_sum, Term.__add__))
_binary("sub.Tensor sub.Scalar")(partial(_sum, Term.__sub__))
_binary("rsub.Tensor rsub.Scalar")(lambda z, w, alpha: _sum(Term.__sub__, w, z, alpha))
_binary("mul.Tensor mul.Scalar")(partial(_product, Term.__mul__))
_binary("matmul mm bmm mv dot")(partial(_product, lambda a, b: a.call("matmul", b)))
_binary("eq.Tensor eq.Scalar")(partial(_compared, "eq", "logical_and"))
_binary("ne.Tensor ne.Scalar")(partial(_compared, "ne", "logical_or"))
_unary("real")(lambda a, b: a)
_unary("imag")(lambda a, b: b)
_unary("conj _conj conj_physical _conj_physical")(lambda a, b: joined(a, -b))
_unary("abs")(_length)
_unary("angle")(lambda a, b: b.call("atan2", a))
_unary("isnan")(lambda a, b: a.call("isnan") | b.call("isnan"))
_unary("isinf")(lambda a, b: a.call("isinf") | b.call("isinf"))
_unary("reciprocal")(lambda a, b: _divide(a.number(1), joined(a, b)))
_unary("exp")(lambda a, b: _polar(a.call("exp"), b))
_unary("log")(lambda a, b: joined(_length(a, b).call("log"), b.call("atan2", a)))
_unary("sin")(lambda a, b: joined(a.call("sin") * b.call("cosh"), a.call("cos") * b.call("sinh")))
_unary("cos")(lambda a, b: joined(a.call("cos") * b.call("cosh"), -a.call("sin") * b.call("sinh")))

# The imaginary part of a conjugate is a view that PyTorch negates when it is read.
expands("_neg_view")(lambda builder, out, x: (-Term(builder, x)).value)
