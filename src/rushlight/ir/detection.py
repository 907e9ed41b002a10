"""The operators of object detectors, which ATen lacks. Each is defined here in plain PyTorch, for the interpreter.

A box is its left, top, right and bottom.
"""

import math
from collections.abc import Callable, Sequence
from itertools import product

import torch
import torch.nn.functional as F
from torch import Tensor

from rushlight.torch_api import OpOverload

MOST_SHIFTED_BOXES = 1000  # Up to here, torchvision keeps groups apart by moving their boxes, which rounds them.
_MOST_SAMPLES = 1 << 24  # along one side of a bin. A box that needs more is taken to be empty.

_library = torch.library.Library("rushlight", "FRAGMENT")


def _define(schema: str, eager: Callable[..., Tensor], fake: Callable[..., Tensor]) -> OpOverload:
    name = _library.define(schema)
    _library.impl(name, eager, "CPU")
    torch.library.register_fake(f"rushlight::{name}", fake, lib=_library)
    operator: OpOverload = getattr(torch.ops.rushlight, name).default
    return operator


def _survivors(boxes: Tensor, scores: Tensor, candidates: Tensor, overlap: float, most: int) -> Tensor:
    """The best candidate stays and removes those that overlap it, then the best of the rest does, and so on."""
    rest, kept = candidates[scores[candidates].argsort(descending=True, stable=True)], list[int]()
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(1)
    while len(rest) and len(kept) < most:
        best, rest = rest[0], rest[1:]
        kept.append(int(best))
        sides = boxes[rest, 2:].minimum(boxes[best, 2:]) - boxes[rest, :2].maximum(boxes[best, :2])
        shared = sides.clamp(min=0).prod(1)
        rest = rest[~((shared / (areas[best] + areas[rest] - shared)).double() > overlap)]
    return torch.tensor(kept, dtype=torch.int64)


def _suppress(
    boxes: Tensor, scores: Tensor, iou_threshold: Tensor, score_threshold: Tensor | None, most: int
) -> Tensor:
    """For boxes [image, box, 4] and scores [image, class, box]: [image, class, most] indices, best first, then -1.

    A candidate scores above one threshold, if it is given. It goes if its IoU with a kept box is above the other.
    """
    result, everything = torch.full((*scores.shape[:2], most), -1), torch.arange(scores.shape[2])
    for image, kind in product(*map(range, scores.shape[:2])):
        own = scores[image, kind]
        candidates = everything if score_threshold is None else everything[own > score_threshold.reshape(())]
        kept = _survivors(boxes[image], own, candidates, float(iou_threshold), most)
        result[image, kind, : len(kept)] = kept
    return result


def _nms(boxes: Tensor, scores: Tensor, groups: Tensor | None, iou_threshold: float, most: int | None = None) -> Tensor:
    """The first `most` of what torchvision's `nms` gives or, with groups, its `batched_nms`."""
    count, everything = len(scores), torch.arange(len(scores))
    if groups is not None and count > MOST_SHIFTED_BOXES:
        kept = [_survivors(boxes, scores, everything[groups == each], iou_threshold, count) for each in groups.unique()]
        merged = torch.cat(kept).sort().values
        return merged[scores[merged].argsort(descending=True)][:most]
    if groups is not None and count:
        boxes = boxes + groups.to(boxes.dtype)[:, None] * (boxes.max() + 1)
    return _survivors(boxes, scores, everything, iou_threshold, count if most is None else most)


def _bin_samples(start: Tensor, length: Tensor, bins: int, ratio: int, size: int) -> tuple[Tensor, Tensor]:
    """Along one axis: the two pixels beside each sample, and their weights. Both are [2, bin, sample]."""
    width = length / bins
    count = ratio if ratio > 0 else math.ceil(width) if 0 < width <= _MOST_SAMPLES else 0
    places = (start + torch.arange(bins)[:, None] * width) + (torch.arange(count) + 0.5) * width / count
    is_inside = (places >= -1) & (places <= size)
    places = places.where(is_inside, 0).clamp(0, size - 1)
    pixels = torch.stack([places.long(), (places.long() + 1).clamp(max=size - 1)])
    return pixels, torch.stack([1 - places.frac(), places.frac()]) * is_inside


def _roi_align(
    x: Tensor,
    boxes: Tensor,
    images: Tensor,
    size: Sequence[int],
    scale: float,
    sampling_ratio: int,
    aligned: bool,
    mode: str,
) -> Tensor:
    """Cuts each of boxes [box, 4] out of the image that it names, and pools bilinear samples of it to `size` bins.

    The mode "avg" takes their mean. "max" is ONNX's: the largest of the four weighted pixels of any sample.
    """
    result = x.new_zeros(len(boxes), x.shape[1], *size)
    for out, box, number in zip(result, boxes * scale - 0.5 * aligned, images.tolist(), strict=True):
        if not 0 <= number < len(x):
            raise IndexError(f"a box is in image {number} of {len(x)}")
        width, height = box[2:] - box[:2] if aligned else (box[2:] - box[:2]).clamp(min=1)
        rows, down = _bin_samples(box[1], height, size[0], sampling_ratio, x.shape[2])
        columns, across = _bin_samples(box[0], width, size[1], sampling_ratio, x.shape[3])
        if samples := rows.shape[2] * columns.shape[2]:
            terms = x[number][:, rows[..., None, None, None], columns] * (down[..., None, None, None] * across)
            out[:] = terms.amax((1, 3, 4, 6)) if mode == "max" else terms.sum((1, 3, 4, 6)) / samples
    return result


def deformed_windows(
    x: Tensor,
    offset: Tensor,
    mask: Tensor | None,
    taps: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
) -> Tensor:
    """An image of what each window of a deformable convolution reads, with the windows side by side."""
    (images, channels, height, width), outputs = x.shape, offset.shape[2:]
    groups = offset.shape[1] // (2 * math.prod(taps))
    moves = offset.reshape(images, groups, 1, *taps, 2, *outputs).permute(5, 0, 1, 2, 6, 3, 7, 4)
    rows, columns = (
        torch.arange(outputs[axis])[:, None] * stride[axis] - padding[axis] + torch.arange(taps[axis]) * dilation[axis]
        for axis in range(2)
    )
    down, across = rows[..., None, None] + moves[0], columns + moves[1]
    is_outside = (down <= -1) | (down >= height) | (across <= -1) | (across >= width)
    down, across = down.where(~is_outside, 0), across.where(~is_outside, 0)
    top, left = down.nan_to_num().floor(), across.nan_to_num().floor()
    framed = F.pad(x, (1, 1, 1, 1)).reshape(images, groups, channels // groups, (height + 2) * (width + 2))
    total = x.new_zeros(())
    for row, column in product((top, top + 1), (left, left + 1)):
        places = (row.long() + 1) * (width + 2) + column.long() + 1
        pixels = framed.take_along_dim(places.flatten(3), 3).unflatten(3, places.shape[3:])
        total = total + pixels * ((1 - (down - row).abs()) * (1 - (across - column).abs()))
    total = total.where(~is_outside, 0)
    if mask is not None:
        total = total * mask.reshape(images, groups, 1, *taps, *outputs).permute(0, 1, 2, 5, 3, 6, 4)
    return total.reshape(images, channels, outputs[0] * taps[0], outputs[1] * taps[1])


def _deform_conv2d(
    x: Tensor,
    weight: Tensor,
    offset: Tensor,
    mask: Tensor | None,
    bias: Tensor | None,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
) -> Tensor:
    """Shapes tell the groups and the offset groups. `padding` comes before the image, and `offset` sets the result's
    size. Its channels are [offset group, tap, (down, across)], and the mask's [offset group, tap].
    """
    taps = weight.shape[2:]
    windows = deformed_windows(x, offset, mask, taps, stride, padding, dilation)
    return F.conv2d(windows, weight, bias, taps, groups=x.shape[1] // weight.shape[1])


SUPPRESS = _define(
    "suppress(Tensor boxes, Tensor scores, Tensor iou_threshold, Tensor? score_threshold, SymInt most) -> Tensor",
    _suppress,
    lambda boxes, scores, iou, score, most: boxes.new_empty((*scores.shape[:2], most), dtype=torch.int64),
)
NMS = _define(
    "nms(Tensor boxes, Tensor scores, Tensor? groups, float iou_threshold, int? most=None) -> Tensor",
    _nms,
    lambda boxes, *rest: boxes.new_empty(torch.library.get_ctx().new_dynamic_size(), dtype=torch.int64),
)
ROI_ALIGN = _define(
    "roi_align(Tensor x, Tensor boxes, Tensor images, int[2] size, float scale, int sampling_ratio, bool aligned, "
    "str mode) -> Tensor",
    _roi_align,
    lambda x, boxes, images, size, *rest: x.new_empty((boxes.shape[0], x.shape[1], *size)),
)
DEFORM_CONV2D = _define(
    "deform_conv2d(Tensor x, Tensor weight, Tensor offset, Tensor? mask, Tensor? bias, int[2] stride, int[2] padding, "
    "int[2] dilation) -> Tensor",
    _deform_conv2d,
    lambda x, weight, offset, *rest: x.new_empty((x.shape[0], weight.shape[0], *offset.shape[2:])),
)


def is_nms(operator: object) -> bool:
    return str(operator) in (str(NMS), "torchvision.nms.default")
