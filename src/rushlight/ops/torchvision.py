"""torchvision's operators, spelled in our own. They go by name, so torchvision need not be installed."""

import torch

from rushlight.ir.builder import Builder
from rushlight.ir.detection import DEFORM_CONV2D, NMS, ROI_ALIGN
from rushlight.ir.nodes import Operand, Value
from rushlight.ir.types import TensorType
from rushlight.ops.registry import FOREIGN_EXPANSIONS

aten = torch.ops.aten


def _nms(builder: Builder, out: TensorType, boxes: Value, scores: Value, iou_threshold: float) -> Operand:
    return builder.add(out, NMS, boxes, scores, None, iou_threshold=iou_threshold, most=None)


def _roi_align(
    builder: Builder,
    out: TensorType,
    x: Value,
    rois: Value,
    spatial_scale: float,
    pooled_height: int,
    pooled_width: int,
    sampling_ratio: int,
    aligned: bool,
) -> Operand:
    """Each of `rois` is the number of an image, and then a box."""
    images = builder.call(aten._to_copy.default, builder.call(aten.select.int, rois, 1, 0), dtype=torch.int64)
    boxes, size = builder.call(aten.slice.Tensor, rois, 1, 1, 5), (pooled_height, pooled_width)
    options = {"scale": spatial_scale, "sampling_ratio": sampling_ratio, "aligned": aligned, "mode": "avg"}
    return builder.add(out, ROI_ALIGN, x, boxes, images, size=size, **options)


def _deform_conv2d(
    builder: Builder,
    out: TensorType,
    x: Value,
    weight: Value,
    offset: Value,
    mask: Value,
    bias: Value,
    stride_h: int,
    stride_w: int,
    pad_h: int,
    pad_w: int,
    dilation_h: int,
    dilation_w: int,
    groups: int,
    offset_groups: int,
    use_mask: bool,
) -> Operand:
    """The shapes tell both kinds of groups again."""
    window = {"stride": (stride_h, stride_w), "padding": (pad_h, pad_w), "dilation": (dilation_h, dilation_w)}
    return builder.add(out, DEFORM_CONV2D, x, weight, offset, mask if use_mask else None, bias, **window)


FOREIGN_EXPANSIONS["torchvision.nms"] = _nms
FOREIGN_EXPANSIONS["torchvision.roi_align"] = _roi_align
FOREIGN_EXPANSIONS["torchvision.deform_conv2d"] = _deform_conv2d
