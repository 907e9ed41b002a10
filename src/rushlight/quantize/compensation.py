"""Weights of four bits for dot products. Each rounding error is made up for by the weights that are still to come.

How they can do so follows from the second moments of the layer's inputs, as in GPTQ (Frantar and others, 2022).
"""

import numpy as np
import torch
from torch import Tensor

from rushlight.ir.quantized import LARGEST_MULTIPLIER, SMALLEST_SCALE, Rounded, Scheme

_LOW, _HIGH = -8, 7
_LARGEST_IN_STEPS = (7, 7.5, 8, 8.5, 9, 9.5)  # A finer step is often worth cutting off a group's largest weight.
_BEARABLE_ERROR = 1.25  # in any column, times its squared error with scales that are free
_DAMPING = 0.02  # of the mean square of the inputs. It keeps a few samples from being trusted too far.


def to_dot_int4(weight: Tensor, group: int, moments: Tensor | None, may_narrow: bool) -> Rounded:
    """With no `moments`, each weight goes to its nearest value.

    Where it `may_narrow` and that costs little, a column's scales are whole multiples of one, and take a byte each.
    """
    depth = weight.shape[1]
    shares, rest = _shares(moments), weight.T.clone(memory_format=torch.contiguous_format)
    qvalues, scales = torch.empty(rest.shape, dtype=torch.int8), torch.empty(depth // group, len(weight))
    units = _units(rest, group) if may_narrow else None
    for number, start in enumerate(range(0, depth, group)):
        here, later = slice(start, start + group), slice(start + group, None)
        scales[number] = _fitted_scales(rest[here])
        if units is not None:
            scales[number] = _best_multiples(rest[here], scales[number], units)
        if shares is None:
            qvalues[here] = _nearest(rest[here], scales[number])
        else:
            qvalues[here], errors = _in_turn(rest[here], scales[number], shares[here, here])
            rest[later].addmm_(shares[here, later].T, errors, alpha=-1)
    scheme: Scheme = "dot int4" if units is None else "int4 multiples"
    return Rounded(scheme, qvalues.T.contiguous(), scales.T.contiguous(), group=group, units=units)


def _units(weights: Tensor, group: int) -> Tensor | None:
    """For [depth, column], unless the groups of a column differ too much in size."""
    groups = weights.split(group)
    scales = torch.stack([*map(_fitted_scales, groups)])
    units = (scales.abs().amax(0) / LARGEST_MULTIPLIER).clamp(min=SMALLEST_SCALE)
    multiples = [_best_multiples(each, own, units) for each, own in zip(groups, scales, strict=True)]
    free, narrowed = (torch.stack([*map(_squared_errors, groups, each)]).sum(1) for each in (scales, multiples))
    return units if (narrowed <= _BEARABLE_ERROR * free).all() else None


def _best_multiples(weights: Tensor, scales: Tensor, units: Tensor) -> Tensor:
    """Of those that are near the `scales`."""
    counts = ((scales / units).abs().round() + torch.tensor([[-1], [0], [1]])).clamp(1, LARGEST_MULTIPLIER)
    near = counts.copysign(scales) * units
    return near.gather(0, torch.stack([_squared_errors(weights, each) for each in near]).argmin(0, keepdim=True))[0]


def _squared_errors(weights: Tensor, scales: Tensor) -> Tensor:
    """By column. They are doubles, in which no square overflows."""
    steps = weights / scales
    return (steps.round().clamp_(_LOW, _HIGH) - steps).square_().sum(0) * scales.double().square()


def _shares(moments: Tensor | None) -> Tensor | None:
    """Row i says how much of the error of weight i each later weight takes on."""
    if moments is None or not 0 < (mean := moments.diagonal().double().mean()) < torch.inf:
        return None
    damped = moments.double() / mean + _DAMPING * torch.eye(len(moments))
    factor: Tensor = torch.linalg.cholesky(torch.cholesky_inverse(torch.linalg.cholesky(damped)), upper=True)
    return (factor / factor.diagonal()[:, None]).float()


def _nearest(weights: Tensor, scales: Tensor) -> Tensor:
    return (weights / scales).round_().clamp_(_LOW, _HIGH)


def _fitted_scales(weights: Tensor) -> Tensor:
    """For [group, column]. The largest weight goes to the negative side, which has one more value."""
    largest = weights.gather(0, weights.abs().argmax(0, keepdim=True))[0]
    largest = largest.where(largest.abs() > -_LOW * SMALLEST_SCALE, -_LOW * SMALLEST_SCALE)
    shares, scales, errors = weights / -largest, [], []
    for steps in _LARGEST_IN_STEPS:
        qvalues = (shares * steps).round_().clamp_(_LOW, _HIGH)
        scales.append(((qvalues * shares).sum(0) / qvalues.square().sum(0)).nan_to_num(1 / steps))
        errors.append((qvalues * scales[-1] - shares).square().sum(0))
    return torch.stack(scales).gather(0, torch.stack(errors).argmin(0, keepdim=True))[0] * -largest


def _in_turn(weights: Tensor, scales: Tensor, shares: Tensor) -> tuple[Tensor, Tensor]:
    """The quantized values of one group, and their errors. NumPy is the quicker on such short rows."""
    wanted, step, taken = weights.numpy(), scales.numpy(), shares.numpy()
    qvalues, errors = np.empty_like(wanted), np.empty_like(wanted)
    for row in range(len(wanted)):
        value = wanted[row] - taken[:row, row] @ errors[:row]
        qvalues[row] = np.rint(value / step).clip(_LOW, _HIGH)
        errors[row] = value - qvalues[row] * step
    return torch.from_numpy(qvalues), torch.from_numpy(errors)
