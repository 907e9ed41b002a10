"""The operators of object detectors, against their plain definitions. tests/detectors holds those to torchvision."""

import math

import pytest
import torch
import torch.nn.functional as F
from boxes import random_boxes, with_odd_boxes
from checks import assert_close, check_on, plan_of
from torch.export import Dim

import rushlight
from rushlight.check.detections import error_in_any_order
from rushlight.ir.detection import DEFORM_CONV2D, NMS, ROI_ALIGN, SUPPRESS
from rushlight.kernels import detection


def test_the_definitions_give_what_is_worked_out_by_hand():
    boxes, scores = (
        torch.tensor([[0.0, 0, 4, 1], [1, 0, 4, 1], [0, 0, 2, 1], [9, 9, 10, 10]]),
        torch.tensor([3.0, 2, 2, 4]),
    )
    assert NMS(boxes, scores, None, 0.5).tolist() == [3, 0, 2]  # An overlap of just a half is allowed.
    assert NMS(boxes, scores, torch.tensor([0, 1, 0, 0]), 0.4).tolist() == [3, 0, 1]
    assert SUPPRESS(boxes[None], scores[None, None], torch.tensor(0.5), torch.tensor(2.0), 3).tolist() == [[[3, 0, -1]]]

    x, first = torch.randn(1, 4, 4, 6), torch.tensor([0])
    pooled = ROI_ALIGN(x, torch.tensor([[0.0, 0, 12, 8]]), first, (2, 2), 0.5, 0, True, "avg")
    assert_close(pooled, F.avg_pool2d(x, (2, 3)))
    pooled = ROI_ALIGN(x.abs(), torch.tensor([[0.0, 0, 6, 4]]), first, (2, 2), 1.0, 0, True, "max")
    assert_close(pooled, F.max_pool2d(x.abs(), (2, 3)))

    weight, one_down = torch.randn(2, 2, 3, 3), torch.tensor([1.0, 0] * 9)[:, None, None].expand(1, 18, 4, 6)
    moved = DEFORM_CONV2D(x, weight, one_down, None, None, (1, 1), (1, 1), (1, 1))
    assert_close(moved, F.conv2d(F.pad(x, (1, 1, 0, 2)), weight, groups=2))


def test_suppression_of_any_number_of_boxes():
    def model(boxes, scores, groups):
        is_sure = scores > 0
        boxes, scores, groups = boxes[is_sure], scores[is_sure], groups[is_sure]
        by_class = SUPPRESS(boxes[None], torch.stack([scores, -scores])[None], torch.tensor(0.3), None, 5)
        return by_class, *(NMS(boxes, scores, each, 0.3)[:most] for each, most in [(None, None), (groups, 20)])

    def inputs(count, change=torch.clone):
        return random_boxes(count, 40), change(torch.rand(count)), torch.randint(-2, 2, (count,)) * 64.0

    def with_ties(scores):
        return (scores * 50).ceil().index_fill(0, torch.tensor([5]), math.inf)

    calls = [
        inputs(50),
        inputs(1),
        inputs(9, torch.neg),
        inputs(1000, with_ties),
        inputs(1001, with_ties),
        inputs(1100),
    ]
    calls += [(with_odd_boxes(boxes), *rest) for boxes, *rest in (inputs(30), inputs(1100))]
    library = check_on(model, calls, dynamic_shapes=[{0: Dim("boxes", max=1100)}] * 3)
    boxes, scores, groups = calls[-1]
    with pytest.raises(rushlight.Error):
        library(boxes, scores, groups + 0.5)


@pytest.mark.parametrize(
    ("use", "most"),
    [(lambda kept: kept[:7], 7), (lambda kept: kept[-7:], 50), (lambda kept: kept[:7] + kept.shape[0], 50)],
)
def test_suppression_stops_early_only_if_nothing_sees_the_rest(use, most):
    plan = plan_of(lambda *x: use(NMS(*x, None, 0.5)), random_boxes(50, 40), torch.rand(50))
    assert [step.arguments["most"] for step in plan.steps if step.kernel is detection.SUPPRESS] == [most]


def test_pooling_and_deforming_at_any_size():
    weight, bias = torch.randn(6, 2, 3, 3), torch.randn(6)

    def model(x, boxes, images):
        moves = F.conv2d(x, weight.repeat(3, 2, 1, 1) / 4, padding=1)
        x = DEFORM_CONV2D(x, weight, moves, moves[:, :9].sigmoid(), bias, (1, 1), (1, 1), (1, 1)).relu()
        is_used = images >= 0
        return ROI_ALIGN(x, boxes[is_used], images[is_used], (2, 3), 0.5, 0, False, "avg")

    def inputs(height, width, images):
        return torch.randn(2, 4, height, width), random_boxes(3, 12), torch.tensor(images)

    calls = [inputs(5, 6, [1, 0, 1]), inputs(2, 9, [-1, 1, -1]), inputs(9, 2, [-1, -1, -1])]
    sizes = {2: Dim("height", min=2, max=9), 3: Dim("width", min=2, max=9)}
    library = check_on(model, calls, dynamic_shapes=[sizes, None, None])
    with pytest.raises(rushlight.Error, match="index"):
        library(*inputs(5, 6, [0, 2, 0]))


def test_the_check_lets_only_tied_detections_change_places():
    def detect(boxes, scores):
        kept = NMS(boxes, scores, None, 0.5)
        return boxes[kept], scores[kept]

    boxes, scores = torch.arange(24.0).reshape(6, 4), torch.tensor([0.9, 0.7, 0.7, 0.5, 0.3, 0.3])
    program, wanted = rushlight.trace(detect, (boxes, scores)), (boxes[:5], scores[:5])
    orders = {(0, 2, 1, 3, 4): True, (0, 2, 1, 3, 5): True, (1, 0, 2, 3, 4): False, (0, 1, 1, 3, 4): False}
    for order, is_allowed in (orders | {(0, 1, 2, 5, 4): False}).items():
        for found in ((boxes[[*order]], scores[[*order]]), (boxes[[*order]], scores[:5])):
            assert (error_in_any_order(found, wanted, program) == 0) == is_allowed
