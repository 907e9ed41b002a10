"""Boxes for the tests of detectors."""

import math

import torch


def random_boxes(count, extent):
    """Their corners are on a grid of quarters, so some overlaps are exactly a threshold."""
    corners, sides = torch.rand(count, 2) * extent, torch.rand(count, 2) * extent / 2
    return (torch.cat([corners, corners + sides], 1) * 4).round() / 4


def with_odd_boxes(boxes):
    """Every other box becomes a point, turns inside out, lies far away or is not finite, until all kinds have come."""
    odd = [[2, 2, 2, 2], [4, 4, 1, 1], [4, 1, 1, 4], [-900, -900, -800, -800], [-300, 1, 300, 3]]
    odd += [[math.nan, 0, 3, 3], [0, 0, 3, math.nan], [0, 0, math.inf, 3], [-math.inf, 0, math.inf, 3]]
    boxes, count = boxes.clone(), min(len(odd), len(boxes) // 2)
    boxes[1 : 2 * count : 2] = torch.tensor(odd)[:count]
    return boxes
