"""The list of the sweep's models, and the inputs that several of them share."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import nn
from torch.export import Dim

CASES = {}
NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d, nn.GroupNorm, nn.LayerNorm)


@dataclass(frozen=True)
class Case:
    model_class: type
    calls: Callable  # gives a tuple of inputs for each call; the first is the build's example
    dynamic_shapes: list | None

    def model(self):
        """The same model each time, with norms as training leaves them, since fresh ones do next to nothing."""
        torch.manual_seed(1)
        model = self.model_class().eval()
        for norm in (each for each in model.modules() if isinstance(each, NORMS)):
            for name, tensor in norm.state_dict().items():
                if tensor.is_floating_point():
                    tensor.uniform_(*((0.5, 1.5) if name in ("weight", "running_var") else (-0.2, 0.2)))
        return model


def case(calls, *dynamic_shapes):
    def register(model_class):
        CASES[model_class.__name__] = Case(model_class, calls, list(dynamic_shapes) or None)
        return model_class

    return register


def batch(most=4):
    return {0: Dim("batch", max=most)}


def plane(least, most):
    return {2: Dim("height", min=least, max=most), 3: Dim("width", min=least, max=most)}


def structured(*shape, offset=100.0):
    """Two random images or signals, then zeros, a constant, a hole, borders, a lone bright point and an offset."""
    hole, letterbox, point = torch.rand(shape), torch.rand(shape), torch.zeros(shape)
    middle = [slice(size // 4, size - size // 4) for size in shape[2:] or shape[1:]]
    hole[..., *middle] = 0
    border = max(shape[-len(middle)] // 4, 1)
    letterbox.movedim(-len(middle), 0)[:border] = 0
    letterbox.movedim(-len(middle), 0)[-border:] = 0
    point[..., *(each.start for each in middle)] = 255
    plain = [torch.randn(shape), torch.rand(shape), torch.zeros(shape), torch.full(shape, 0.5)]
    return [*plain, hole, letterbox, point, torch.randn(shape) + offset]


def inputs(shape, *other_shapes, offset=100.0):
    """The calls of a model with one input: structured ones at the first and last shape, and random ones between."""
    return lambda: [
        (each,)
        for each in (
            *structured(*shape, offset=offset),
            *map(torch.randn, other_shapes),
            *(structured(*other_shapes[-1], offset=offset) if other_shapes else ()),
        )
    ]


def is_real(lengths, total=None):
    return torch.arange(total or max(lengths)) < torch.tensor(lengths)[:, None]


def tokens(lengths, total=None):
    """Sentences over 50 words, padded with word 0."""
    mask = is_real(lengths, total)
    return torch.randint(1, 50, mask.shape) * mask
