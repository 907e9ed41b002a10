"""The operators of object detectors that ir/detection.py defines."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from rushlight.errors import UnsupportedError
from rushlight.ir import detection
from rushlight.ir.builder import Builder
from rushlight.ir.nodes import Operand, Primitive, Value
from rushlight.ir.schema import split_arguments
from rushlight.ir.sizes import Shape, Size, at_most, equal, product, static, upper_bound
from rushlight.ir.types import TensorType
from rushlight.kernels.common.window import Window, channels_last_order
from rushlight.kernels.detection import DEFORM, ROI_ALIGN, SUPPRESS, BoxPooling, Deformation, Suppression
from rushlight.ops.elements import computed
from rushlight.ops.registry import FOREIGN_EXPANSIONS, FOREIGN_LOWERINGS, LOWERINGS
from rushlight.plan.planner import Planner, require_float32
from rushlight.plan.scalars import Scalar, load, reduce
from rushlight.plan.views import View

aten = torch.ops.aten
_WINDOWS = Primitive("deformed_windows", lambda out, *tensors, **attrs: detection.deformed_windows(*tensors, **attrs))


def _require_floats(*views: View | None) -> None:
    for view in filter(None, views):
        require_float32(view)


def _require_shape(plan: Planner, view: View, shape: Sequence[Size]) -> None:
    """Sizes from the data may agree only when the model runs."""
    for size, wanted in zip(view.shape, shape, strict=True):
        plan.require(equal(size, wanted))


def _reduced(plan: Planner, kind: str, element: Scalar, over: View) -> View:
    result = plan.allocate(TensorType(element.dtype, ()))
    plan.store(result.broadcast(over.shape), reduce(kind, element), range(over.rank))
    return result


def _suppress(
    plan: Planner, out: TensorType, boxes: View, scores: View, iou: View, least_score: View | None, most: Size
) -> View:
    _require_floats(boxes, scores, iou, least_score)
    _require_shape(plan, boxes, (scores.shape[0], scores.shape[2], 4))
    kept = plan.allocate(out)
    if out.count != 0:
        SUPPRESS.lower(plan, Suppression(boxes, scores, None, iou, least_score, kept))
    return kept


def _nms(
    plan: Planner,
    out: TensorType,
    boxes: View,
    scores: View,
    groups: View | None,
    iou_threshold: float,
    most: int | None,
) -> View:
    _require_floats(boxes, scores)
    count = scores.shape[0]
    _require_shape(plan, boxes, (count, 4))
    kept = plan.allocate(TensorType(torch.int64, (count if most is None else min(most, upper_bound(count)),)))
    threshold = plan.constant(_rounded_down(iou_threshold))

    def run(boxes: View, groups: View | None) -> None:
        batch = boxes.broadcast((1, *boxes.shape)), scores.broadcast((1, 1, count))
        SUPPRESS.lower(plan, Suppression(*batch, groups, threshold, None, kept.broadcast((1, 1, *kept.shape))))

    if groups is None:
        run(boxes, None)
    else:
        _require_shape(plan, groups, (count,))
        plan.either(
            at_most(count, detection.MOST_SHIFTED_BOXES),
            lambda: run(_moved_apart(plan, boxes, groups), None),
            lambda: run(boxes, _as_integers(plan, groups)),
        )
    plan.settle(out.count, _reduced(plan, "sum", (load(kept) >= 0).to(torch.int64), kept))
    return kept.sliced(0, 0, out.count)


def _rounded_down(threshold: float) -> NDArray[np.float32]:
    """A float32 is above the result exactly if it is above the threshold, which is a double."""
    nearest = np.array([threshold], np.float32)
    return np.nextafter(nearest, np.float32(-np.inf)) if float(nearest[0]) > threshold else nearest


def _moved_apart(plan: Planner, boxes: View, groups: View) -> View:
    """The distances are stored, since a fused multiply-add would round the corners otherwise than torchvision."""
    largest = _reduced(plan, "max", load(boxes), boxes).broadcast(groups.shape)
    distances = computed(
        plan, TensorType(boxes.dtype, groups.shape), load(groups).to(boxes.dtype) * (load(largest) + 1)
    )
    by_corner = distances.broadcast((4, *groups.shape)).moved(0, 1)
    return computed(plan, TensorType(boxes.dtype, boxes.shape), load(boxes) + load(by_corner))


def _as_integers(plan: Planner, groups: View) -> View:
    """Groups may come as floats. The run fails unless they are whole."""
    if groups.dtype == torch.int64:
        return groups
    whole = computed(plan, TensorType(torch.int64, groups.shape), load(groups).to(torch.int64))
    if groups.dtype.is_floating_point:
        plan.require(plan.truth(_reduced(plan, "min", load(whole).to(groups.dtype).equals(load(groups)), groups)))
    return whole


def _roi_align(
    plan: Planner,
    out: TensorType,
    x: View,
    boxes: View,
    images: View,
    size: Sequence[int],
    scale: float,
    sampling_ratio: int,
    aligned: bool,
    mode: str,
) -> View:
    _require_floats(x, boxes)
    if mode not in ("avg", "max"):
        raise UnsupportedError(f"its mode is {mode!r}, and neither 'avg' nor 'max'")
    _require_shape(plan, boxes, (out.shape[0], 4))
    _require_shape(plan, images, out.shape[:1])
    y = plan.allocate(out, channels_last_order(4))
    if out.count != 0:
        options = float(scale), max(sampling_ratio, 0), aligned, mode == "max"
        ROI_ALIGN.lower(plan, BoxPooling(x, boxes, _as_integers(plan, images), y, *options))
    return y


def _deform_conv2d(
    builder: Builder,
    out: TensorType,
    x: Value,
    weight: Value,
    offset: Value,
    mask: Value | None,
    bias: Value | None,
    **window: Sequence[int],
) -> Operand:
    """An ordinary convolution over the windows, so that it is packed, fused and quantized as any other."""
    (images, channels, *_), (_, group_channels, *taps) = x.tensor_type.shape, weight.tensor_type.shape
    groups = static(channels, "the channels") // static(group_channels, "the channels")
    type = TensorType(out.dtype, (images, channels, *map(product, zip(out.shape[2:], taps, strict=True))))
    windows = builder.add(type, _WINDOWS, x, offset, mask, taps=tuple(taps), **window)
    arguments = windows, weight, bias, taps, (0, 0), (1, 1), False, (0, 0), groups
    tensors, attrs = split_arguments(aten.convolution.default, arguments, {})
    return builder.add(out, aten.convolution.default, *tensors, **attrs)


def _windows(plan: Planner, out: TensorType, x: View, offset: View, mask: View | None, **window: Shape) -> View:
    _require_floats(x, offset, mask)
    taps = static(product(window["taps"]), "the window")
    groups, rest = divmod(static(offset.shape[1], "the offset groups"), 2 * taps)
    if rest or not groups or x.shape[1] % groups:
        raise UnsupportedError(f"{offset.shape[1]} offsets do not fit {taps} taps and {x.shape[1]} channels")
    _require_shape(plan, offset, (x.shape[0], *offset.shape[1:]))
    if mask:
        _require_shape(plan, mask, (x.shape[0], groups * taps, *offset.shape[2:]))
    y = plan.allocate(out, channels_last_order(4))
    if out.count != 0:
        DEFORM.lower(plan, Deformation(x, offset, mask, y, Window.of(2, **window), groups))
    return y


FOREIGN_LOWERINGS.update({"rushlight.suppress": _suppress, "rushlight.nms": _nms, "rushlight.roi_align": _roi_align})
FOREIGN_EXPANSIONS["rushlight.deform_conv2d"] = _deform_conv2d
LOWERINGS[_WINDOWS] = _windows
