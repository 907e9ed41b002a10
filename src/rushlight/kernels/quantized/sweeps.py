"""How a calibrated layer goes through its tensors on one thread. A microcontroller's RAM is planned by that."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from rushlight.ir.sizes import blocks
from rushlight.kernels.gemm.blocking import COLUMN_BLOCK
from rushlight.kernels.quantized.layers import StaticDepthwise, StaticProduct
from rushlight.plan.signatures import Problem
from rushlight.plan.steps import Activation, Statement, Step
from rushlight.plan.views import Buffer, View

_LIKE_THE_RESULT = ("quantized_residual", "residual")


@dataclass(frozen=True)
class Strip(Problem):
    """Some rows of a layer."""

    products: int

    @property
    def multiply_adds(self) -> int:
        return self.products


@dataclass(frozen=True)
class Sweep:
    """A step in one group, with fixed sizes. It goes through its pixels in order, and through a block of them once
    for each block of columns."""

    step: Step

    @staticmethod
    def of(statement: Statement) -> "Sweep | None":
        if not (isinstance(statement, Step) and isinstance(statement.kernel, StaticProduct | StaticDepthwise)):
            return None
        given: Mapping[str, Any] = statement.arguments
        numbers = [each.offset if isinstance(each, View) else each for each in (statement.work, *given.values())]
        if not all(isinstance(each, int | float | Activation | None) for each in numbers):
            return None
        is_forwards = min(given[each] for each in ("image_step", "row_step", "pixel_step")) >= 0
        return Sweep(statement) if is_forwards and given["columns"] == given["y_step"] else None

    def __getitem__(self, argument: str) -> Any:
        return self.step.arguments[argument]

    @property
    def result(self) -> View:
        return self["qvalues"] or self["y"]  # type: ignore[no-any-return]

    @property
    def has_window(self) -> bool:
        return bool(self["taps_y"])

    @cached_property
    def written(self) -> int:
        """Where its results end in their buffer, in bytes."""
        return int(_bytes_at(self.result, self["rows"] * self["y_step"]))

    def operands(self) -> dict[str, View]:
        return {name: self[name] for name in ("x", *_LIKE_THE_RESULT) if self[name]}

    def first_read(self, buffer: Buffer) -> int | None:
        return min((_bytes_at(each, 0) for each in self.operands().values() if each.buffer is buffer), default=None)

    def lead(self, operand: str) -> int:
        """The bytes by which the results must start before the operand, so as not to land on what is yet to be read."""
        rows, pixels = self["rows"], np.arange(self["rows"])
        reads = self._corners(pixels) if operand == "x" else pixels * self["y_step"]
        if self["columns"] > COLUMN_BLOCK:
            stored = np.minimum((pixels // self["row_block"] + 1) * self["row_block"], rows)
        else:  # A pixel is summed before it is stored, but its residual is read meanwhile.
            stored = pixels + (operand != "x")
        return int((_bytes_at(self.result, stored * self["y_step"]) - _bytes_at(self[operand], reads)).max())

    def _corners(self, pixels: Any) -> Any:
        """The first element of x that each pixel reads."""
        if not self.has_window:
            return pixels * self["pixel_step"]
        images, place = np.divmod(pixels, self["out_height"] * self["out_width"])
        top = (place // self["out_width"] * self["stride_y"] - self["pad_top"]).clip(0)
        left = (place % self["out_width"] * self["stride_x"] - self["pad_left"]).clip(0)
        return images * self["image_step"] + top * self["row_step"] + left * self["pixel_step"]

    def input_rows(self, rows: range) -> range:
        """Those of the image that the windows of these rows reach."""
        if not self.has_window:
            return rows
        top, reach = rows.start * self["stride_y"] - self["pad_top"], (self["taps_y"] - 1) * self["dilation_y"]
        return range(max(top, 0), min(top + (len(rows) - 1) * self["stride_y"] + reach + 1, self["height"]))

    def strip(self, rows: range, width: int, x: View | None, y: View | None) -> Step:
        """Only these rows of so many pixels. `x` and `y` hold just the strip, or are None for the layer's own."""
        pixels, first, inputs = len(rows) * width, rows.start * width * self["y_step"], self.input_rows(rows)
        row_step = self["row_step"] if self.has_window else width * self["pixel_step"]
        changes: dict[str, Any] = {
            name: _part(self[name], first, pixels * self["y_step"]) for name in _LIKE_THE_RESULT if self[name]
        }
        changes["qvalues" if self["qvalues"] else "y"] = y or _part(self.result, first, pixels * self["y_step"])
        changes |= {"x": x or _part(self["x"], inputs.start * row_step, len(inputs) * row_step), "rows": pixels}
        if self.has_window:
            pad_top = self["pad_top"] + inputs.start - rows.start * self["stride_y"]
            changes |= {"height": len(inputs), "out_height": len(rows), "pad_top": pad_top}
        work = blocks(pixels, self["row_block"]) * blocks(self["columns"], COLUMN_BLOCK)
        problem, share = Strip(self.step.problem.multiply_adds * pixels // self["rows"]), pixels / self["rows"]
        return replace(
            self.step,
            work=work,
            arguments={**self.step.arguments, **changes},
            problem=problem,
            cycles=self.step.cycles * share,
        )


def _bytes_at(view: View, elements: Any) -> Any:
    return (view.offset + elements) * view.dtype.itemsize


def _part(view: View, start: int, count: int) -> View:
    return View(view.buffer, (count,), (1,), view.offset + start)
