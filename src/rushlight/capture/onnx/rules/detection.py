"""The operators of object detectors."""

from typing import Any

import torch

from rushlight.capture.onnx import known
from rushlight.capture.onnx.extents import extent, least, most
from rushlight.capture.onnx.node import Node, choice, rule
from rushlight.capture.onnx.rules.indexing import true_places
from rushlight.capture.onnx.rules.windows import checked_outputs, taps_of, window_of
from rushlight.capture.onnx.tensors import Tensor, concatenated, pointwise, stacked
from rushlight.errors import UnsupportedError
from rushlight.ir.detection import DEFORM_CONV2D, ROI_ALIGN, SUPPRESS
from rushlight.ir.sizes import product
from rushlight.ir.types import TensorType


@rule("NonMaxSuppression")
def _suppress(
    node: Node,
    boxes: Tensor,
    scores: Tensor,
    limit: Any = None,
    overlap: Any = None,
    lowest: Any = None,
    center_point_box: int = 0,
) -> Tensor:
    """Gives the image, class and number of each box that stays. Any two opposite corners make a box."""
    graph, count = node.graph, boxes.shape[1]
    first, second = boxes.split(2, 2)
    ends = (first - second / 2, first + second / 2) if center_point_box else (first, second)
    corners = concatenated([pointwise(name, *ends) for name in ("minimum", "maximum")], 2)
    room = least(most(known.size(limit, (0, extent(count)[1])), 0), count) if limit else 0
    if room == 0:
        return graph.full((0, 3), 0, torch.int64)
    operands = corners, scores.sized(2, count), overlap.reshape(()) if overlap else graph.constant(0.0), lowest
    kept = graph.call(SUPPRESS, *operands, room, type=TensorType(torch.int64, (*scores.shape[:2], room)))
    places = true_places(kept.compare("ge", 0))
    columns = [places.select(1, each) for each in range(3)]
    return stacked([*columns[:2], kept.shaped(places.shape[:1], "index.Tensor", columns)], 1)


@rule("RoiAlign")
def _roi_align(
    node: Node,
    x: Tensor,
    boxes: Tensor,
    images: Tensor,
    mode: str = "avg",
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
    spatial_scale: float = 1,
    coordinate_transformation_mode: str = "",
) -> Any:
    shifts = {"": node.opset >= 16, "half_pixel": True, "output_half_pixel": False}
    is_aligned, size = (
        choice("the coordinate mode", coordinate_transformation_mode, shifts),
        (output_height, output_width),
    )
    choice("mode", mode, {"avg": None, "max": None})
    operands, type = (
        (x, boxes, images.sized(0, boxes.shape[0])),
        TensorType(x.dtype, (boxes.shape[0], x.shape[1], *size)),
    )
    return node.graph.call(
        ROI_ALIGN, *operands, size, float(spatial_scale), sampling_ratio, is_aligned, mode, type=type
    )


@rule("DeformConv")
def _deformable(
    node: Node,
    x: Tensor,
    weight: Tensor,
    offset: Tensor,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    group: int = 1,
    offset_group: int = 1,
    kernel_shape: Any = None,
    **attrs: Any,
) -> Any:
    if x.rank != 4:
        raise UnsupportedError("it must have two spatial axes")
    window, x = window_of(x.shape[2:], taps_of(weight), **attrs), x.sized(1, weight.shape[1] * group)
    outputs, points = checked_outputs(x, window), offset_group * product(window.taps)
    offset, mask = (
        offset.expand((x.shape[0], 2 * points, *outputs)),
        mask and mask.expand((x.shape[0], points, *outputs)),
    )
    settings, type = (
        (window.strides, window.before, window.dilations),
        TensorType(x.dtype, (x.shape[0], weight.shape[0], *outputs)),
    )
    return node.graph.call(DEFORM_CONV2D, x, weight, offset, mask, bias, *settings, type=type)
