"""torchvision's detectors depend on how many boxes they have. While export runs, those few places do without."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FunctionType
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from rushlight.capture.shapes.python_sizes import keeping_sizes_dynamic
from rushlight.capture.shapes.stand_ins import has_dynamic_size
from rushlight.ir.detection import NMS
from rushlight.torch_api import replacing


@contextmanager
def tracing_detectors() -> Iterator[None]:
    if "torchvision.models.detection" not in sys.modules or not hasattr(torch.ops.torchvision, "nms"):
        yield
        return
    ops, coder = sys.modules["torchvision.ops"], sys.modules["torchvision.models.detection._utils"].BoxCoder
    with (
        _AllowingAnyCount(),
        _with_code_of(_batched_nms, ops.batched_nms),
        replacing(coder, "decode", _decode),
        keeping_sizes_dynamic([vars(ops.poolers)]),  # It takes the `len` of its boxes.
    ):
        yield


class _AllowingAnyCount(TorchFunctionMode):
    """torchvision tells export that `nms` keeps at least two boxes, which would become a check in the library."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        is_nms = getattr(func, "overloadpacket", func) is torch.ops.torchvision.nms
        return (_nms if is_nms else func)(*args, **kwargs or {})


def _nms(dets: Tensor, scores: Tensor, iou_threshold: float) -> Any:
    return NMS(dets, scores, None, iou_threshold)


@contextmanager
def _with_code_of(stand_in: Any, function: FunctionType) -> Iterator[None]:
    """Models import the function under names of their own, so it is the function itself that must change."""
    original, function.__code__ = function.__code__, stand_in.__code__
    try:
        yield
    finally:
        function.__code__ = original


def _batched_nms(boxes: Tensor, scores: Tensor, idxs: Tensor, iou_threshold: float) -> Any:
    """It runs among torchvision's globals, and may use none but `torch`."""
    return torch.ops.rushlight.nms(boxes, scores, idxs, iou_threshold)


def _decode(original: Any, coder: Any, rel_codes: Tensor, boxes: list[Tensor]) -> Any:
    """The original asks if there are any boxes, only because a reshape cannot infer a size without."""
    if rel_codes.dim() != 2 or not has_dynamic_size([each.shape for each in boxes]):
        return original(coder, rel_codes, boxes)
    return coder.decode_single(rel_codes, torch.cat(boxes)).unflatten(1, (-1, 4))
