"""Whole detectors against torchvision, each built once and then given other images."""

import time
from unittest.mock import patch

import pytest
import torch
from checks import assert_close

import rushlight

from .seeded import blank, photograph, seeded_detector

pytestmark = pytest.mark.detectors


def assert_same_detections(found, wanted, most):
    """Scores that differ by rounding alone may change places, also across the cut at `most`. So `wanted` goes on."""
    found = {name: torch.as_tensor(each) for name, each in found.items()}
    assert_close(found["scores"], wanted["scores"][:most])
    rows = [torch.cat([each["boxes"], each["labels"][:, None] * 1e3], 1).double() for each in (found, wanted)]
    places = torch.cdist(*rows).argmin(1) if len(rows[0]) else torch.arange(0)
    assert len(places.unique()) == len(places)
    assert_close(found, {name: wanted[name][places] for name in found})


def compare(library, model, images):
    """Returns the number of detections in each image."""
    head = getattr(model, "roi_heads", model)
    with torch.no_grad(), patch.object(head, "detections_per_img", (most := head.detections_per_img) + 10):
        wanted = model(images)
    for each in zip(found := library(images), wanted, strict=True):
        assert_same_detections(*each, most)
    return [len(each["scores"]) for each in found]


@pytest.mark.parametrize(
    ("name", "size", "options"),
    [
        ("ssdlite320_mobilenet_v3_large", (480, 640), {}),
        ("retinanet_resnet50_fpn", (480, 640), {}),
        ("fasterrcnn_resnet50_fpn", (480, 640), {}),
        ("fasterrcnn_mobilenet_v3_large_fpn", (480, 640), {}),
        ("fasterrcnn_mobilenet_v3_large_320_fpn", (333, 257), {}),
        ("fcos_resnet50_fpn", (333, 257), {"min_size": 224, "max_size": 320, "score_thresh": 0.08}),
        ("ssd300_vgg16", (257, 333), {}),
    ],
)
def test_photographs_and_a_blank_image(name, size, options):
    example = photograph("coffee", *size)
    model, start = seeded_detector(name, example, **options), time.perf_counter()
    library = rushlight.build(model, ([example],))
    seconds = time.perf_counter() - start
    counts = [compare(library, model, [photograph(each, *size)])[0] for each in ("coffee", "astronaut", "rocket")]
    print(f"\n{name}: built in {seconds:.0f} s; {counts} detections")
    assert counts[0] >= 20 and sum(counts[1:]) > 0
    assert compare(library, model, [blank(model, example)]) == [0]


def test_two_images_of_which_either_may_have_no_proposals():
    images = [photograph("coffee", 240, 320), photograph("astronaut", 300, 200)]
    model = seeded_detector("fasterrcnn_mobilenet_v3_large_320_fpn", images[0], rpn_score_thresh=0.6)
    library, proposals = rushlight.build(model, (images,)), []
    model.rpn.register_forward_hook(lambda module, inputs, outputs: proposals.append([*map(len, outputs[0])]))
    blanks = [blank(model, each) for each in images]
    for pair in (images, [blanks[0], images[1]], [images[0], blanks[1]], blanks):
        compare(library, model, pair)
    assert [[count > 0 for count in each] for each in proposals] == [[1, 1], [0, 1], [1, 0], [0, 0]]


def test_masks_are_refused_at_the_line_that_pastes_them():
    image = photograph("coffee", 64, 64)
    model = seeded_detector("maskrcnn_resnet50_fpn", image, min_size=64, max_size=64)
    with pytest.raises(rushlight.Error, match=r"roi_heads.py:\d+.* depends on the values"):
        rushlight.trace(model, ([image],))


def test_tracing_leaves_torchvision_as_it_was():
    from torchvision import ops

    code = ops.batched_nms.__code__
    with pytest.raises(rushlight.Error, match="depends on the values"):
        rushlight.trace(lambda x: x if len(ops.batched_nms(x, x[:, 0], x[:, 1], 0.5)) > 2 else -x, torch.rand(5, 4))
    assert ops.batched_nms.__code__ is code and "len" not in vars(ops.poolers)
