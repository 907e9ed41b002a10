"""torchvision's own operators are the oracle, for the kernels and for the definitions that other tests rely on."""

import math
from itertools import product

import pytest
import torch
from boxes import random_boxes, with_odd_boxes
from checks import assert_close, check_on
from torch.export import Dim

from rushlight.ir.detection import DEFORM_CONV2D, NMS, ROI_ALIGN

pytestmark = pytest.mark.detectors


@pytest.fixture
def ops():
    import torchvision

    return torchvision.ops


def scored_boxes(count, has_ties=False, are_odd=False):
    boxes, scores = random_boxes(count, 30) - 5, torch.randn(count)
    if has_ties:
        scores = (scores * 20).round()
        scores[1::40] = math.nan
    return with_odd_boxes(boxes) if are_odd else boxes, scores, torch.randint(-150, 150, (count,)) // 20 * 32


@pytest.mark.parametrize("threshold", [-0.1, 0.0, 0.3, 0.5, 1.0])
def test_nms(ops, threshold):
    batched_nms = ops.batched_nms  # as a model's `from ... import` holds it

    def model(boxes, scores, groups):
        kept = ops.nms(boxes, scores, threshold), batched_nms(boxes, scores, groups, threshold)
        return *kept, ops.nms(boxes, scores, threshold)[:9], batched_nms(boxes, scores, groups, threshold)[:30]

    calls = [scored_boxes(*each) for each in product([50, 1, 1000, 1001, 3000], [False, True], [False, True])]
    check_on(model, calls, dynamic_shapes=[{0: Dim("boxes", max=3000)}] * 3)
    for boxes, scores, groups in calls:
        ours = [NMS(boxes, scores, each, threshold) for each in (None, groups)]
        assert_close(ours, model(boxes, scores, groups)[:2])


@pytest.mark.parametrize(("ratio", "aligned"), [*product([-1, 1, 2], [False, True])])
def test_roi_align(ops, ratio, aligned):
    def model(x, rois):
        return ops.roi_align(x, rois[rois[:, 0] >= 0], (3, 7), 0.25, ratio, aligned)

    def inputs(boxes, low=0, high=2):
        return torch.randn(2, 19, 9, 11), torch.cat([torch.randint(low, high, (len(boxes), 1)), boxes], 1)

    odd = with_odd_boxes(random_boxes(200, 60) - 10)
    odd = odd.where(odd.isfinite().all(1, keepdim=True), 0)  # torchvision crashes on the others.
    if ratio < 0:  # It also fails to allocate for a box that is inside out along one axis.
        odd = odd.where((odd[:, 2:] >= odd[:, :2]).all(1, keepdim=True), 0)
    calls = [inputs(random_boxes(200, 60).round() - 10), inputs(odd), inputs(odd, -1, 0)]
    check_on(model, calls)
    for x, rois in calls[:2]:
        assert_close(ROI_ALIGN(x, rois[:, 1:], rois[:, 0].long(), (3, 7), 0.25, ratio, aligned, "avg"), model(x, rois))


@pytest.mark.parametrize(("groups", "offset_groups", "has_mask"), [(1, 1, False), (2, 3, True), (36, 2, True)])
def test_deform_conv2d(ops, groups, offset_groups, has_mask):
    window = {"stride": (2, 1), "padding": (1, 2), "dilation": (1, 2)}
    layer = ops.DeformConv2d(36, 72, (3, 2), groups=groups, bias=has_mask, **window)

    def inputs(change):
        mask = [torch.randn(2, offset_groups * 6, 4, 10)] * has_mask
        return torch.randn(2, 36, 7, 8), change(torch.randn(2, offset_groups * 12, 4, 10) * 3), *mask

    calls = [inputs(torch.clone), inputs(torch.round), inputs(lambda x: x.where(x.abs() < 5, x * math.inf))]
    check_on(layer, calls)
    for x, offset, *mask in calls:
        ours = DEFORM_CONV2D(x, layer.weight.data, offset, *mask or [None], layer.bias, *window.values())
        assert_close(ours, layer(x, offset, *mask))
