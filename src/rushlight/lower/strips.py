"""Runs a layer, a depthwise convolution and a 1x1 convolution as one step, where the tensors between them are large."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any

import torch

from rushlight import kernels
from rushlight.ir.sizes import product, same, typical
from rushlight.plan.steps import Argument, Plan, Statement, Step
from rushlight.plan.views import Buffer, View

_CACHED_FLOATS = 128 * 1024  # A smaller tensor stays in the second-level cache anyway.
_NARROWEST = 24  # A shorter row wastes too much of its last tile.


def fuse_strips(plan: Plan) -> Plan:
    uses = Counter([*plan.buffers(), *(view.buffer for view in (*plan.outputs, *plan.state))])
    body: list[Statement] = []
    for statement in plan.body:
        body.append(statement)
        steps = [each for each in body[-3:] if isinstance(each, Step)]
        if len(steps) == 3 and _is_chain(steps, uses) and _pays(steps[1]):
            body[-3:] = [_fused(*steps)]
    return replace(plan, body=body)


def _is_chain(steps: Sequence[Step], uses: Counter[Buffer]) -> bool:
    first, middle, last = (dict[str, Any](each.arguments) for each in steps)
    is_shaped = [each.kernel for each in steps[1:]] == [kernels.DEPTHWISE_3X3, kernels.MATMUL]
    if not is_shaped or steps[0].kernel not in (kernels.MATMUL, kernels.CONVOLUTION):
        return False
    channels, images = middle["channels"], middle["x"].shape[0]
    equal = [  # All three are dense and ungrouped, over the same pixels.
        *((channels, size) for size in (first["columns"], first["y_step"], middle["pixel_step"])),
        *((channels, size) for size in (last["depth"], last["x_step"])),
        (middle["row_step"], middle["width"] * channels),
        (first["rows"], product((images, middle["height"], middle["width"]))),
        (last["rows"], product((images, middle["out_height"], middle["out_width"]))),
        *((first.get(f"out_{size}", middle[size]), middle[size]) for size in ("height", "width")),
        *((1, size) for size in (middle["dilation_y"], last["y"].shape[0])),
    ]

    def is_handed_on(y: View, x: View) -> bool:
        return bool(y.buffer is x.buffer and uses[y.buffer] == 2 and y.offset == x.offset == 0)

    is_private = is_handed_on(first["y"], middle["x"]) and is_handed_on(middle["y"], last["x"])
    is_whole = middle["x"].is_dense((0, 2, 3, 1)) and same(first["y"].count, middle["x"].count)
    return is_private and is_whole and first["residual"] is None and all(same(a, b) for a, b in equal)


def _pays(middle: Step) -> bool:
    x = middle.arguments["x"]
    return isinstance(x, View) and typical(x.count) > _CACHED_FLOATS and typical(x.shape[-1]) >= _NARROWEST


def _fused(first: Step, middle: Step, last: Step) -> Step:
    """It is charged to the module that holds all three."""
    arguments: dict[str, Argument] = dict.fromkeys(kernels.STRIPS.fields)
    for part, step in {"first": first, "middle": middle, "last": last}.items():
        arguments |= {f"{part}.{name}": value for name, value in step.arguments.items()}
    arguments |= dict.fromkeys(["first.y", "middle.x", "middle.y", "last.x"])
    window: dict[str, Any] = dict(middle.arguments)
    floats = (3 * window["width"] + window["out_width"]) * window["channels"]
    arguments["scratch"] = View.dense(Buffer(torch.float32, floats), (floats,))
    paths = zip(*(step.span.module.split(".") for step in (first, middle, last)), strict=False)
    module = ".".join(names[0] for names in takewhile(lambda names: len(set(names)) == 1, paths))
    calls = [call for step in (first, middle, last) for call in step.calls]
    return Step(kernels.STRIPS, middle.work, arguments, middle.operator, replace(middle.span, module=module), calls)
