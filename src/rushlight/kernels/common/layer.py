"""The problems of layers: matrix products and convolutions, with what a kernel does on the way out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from rushlight.ir.sizes import Size, blocks, product, same, static
from rushlight.kernels.common.window import Window, channels_last
from rushlight.kernels.registry import Arguments, Choice
from rushlight.plan.planner import Planner
from rushlight.plan.signatures import Problem
from rushlight.plan.steps import Activation
from rushlight.plan.views import View


@dataclass(frozen=True)
class Epilogue:
    """result = activation(clamp(layer(padded input) + bias + residual)). `padding` is spelled as in F.pad."""

    padding: Sequence[Size] = ()
    bias: View | None = None
    residual: View | None = None
    low: float = -math.inf
    high: float = math.inf
    activation: Activation | None = None

    def laid_out(self, plan: Planner, bias: View | None, order: Sequence[int] | None = None) -> "Epilogue":
        """With this bias, for a result that lies in memory in `order`."""
        return replace(
            self, bias=bias and plan.dense(bias), residual=self.residual and plan.dense(self.residual, order)
        )

    def arguments(self) -> Arguments:
        """The fields of rl_epilogue."""
        tensors: Arguments = {"bias": self.bias, "residual": self.residual}
        return tensors | {"low": self.low, "high": self.high, "activation": self.activation}


@dataclass(frozen=True)
class Layer(Problem):
    """Each of `groups` is a product of `rows` by `columns`."""

    x: View
    weight: View
    y: View
    epilogue: Epilogue

    @property
    def groups(self) -> Size:
        return self.weight.shape[0]

    @property
    def columns(self) -> Size:
        return self.weight.shape[1]

    @property
    def shape(self) -> tuple[Size, Size, Size]:
        return self.groups, self.rows, self.columns

    @property
    def multiply_adds(self) -> Size:
        return product((self.rows, *self.weight.shape))

    @property
    def is_product(self) -> bool:
        """Whether each row of the result is made from one row of the input."""
        return True

    @property
    def is_pointwise(self) -> bool:
        """Whether it is a product that skips no row of the input."""
        return True

    def as_product(self, plan: Planner) -> "Product":
        raise NotImplementedError


@dataclass(frozen=True)
class Product(Layer):
    """x[group, row, depth] times weight[group, column, depth] into y[group, row, column].

    `panels` is that weight, if it is packed already.
    """

    panels: View | None = None

    @property
    def rows(self) -> Size:
        return self.y.shape[1]

    @property
    def depth(self) -> Size:
        return self.x.shape[2]

    def as_product(self, plan: Planner) -> "Product":
        return self


@dataclass(frozen=True)
class Convolution(Layer):
    """Of two or three spatial axes, with weight[group, column, channel, *taps].

    y is dense, with its channels last for all but the planar kernel.
    A tap of the window reads `merged_taps` of the weight's, side by side.
    """

    window: Window
    merged_taps: int = 1

    @property
    def rows(self) -> Size:
        return product((self.y.shape[0], *self.y.shape[2:]))

    @property
    def depth(self) -> Size:
        return self.weight.shape[2] * self.merged_taps

    @property
    def is_product(self) -> bool:
        sizes = map(blocks, self.x.shape[2:], self.window.stride)
        return set(self.window.taps) == {1} and not any(self.window.padding) and all(map(same, sizes, self.y.shape[2:]))

    @property
    def is_pointwise(self) -> bool:
        return self.is_product and set(self.window.stride) == {1}

    def with_channels_last(self, plan: Planner) -> "Convolution":
        return replace(self, x=channels_last(plan, self.x))

    def as_product(self, plan: Planner) -> Product:
        def by_group(images: View) -> View:
            rows = plan.rows(channels_last(plan, images).moved(1, -1))
            return plan.reshape(rows, (rows.shape[0], self.groups, rows.shape[1] // self.groups)).moved(1, 0)

        x = self.x
        for axis, stride in enumerate(self.window.stride, 2):
            x = x.sliced(axis, 0, self.y.shape[axis], static(stride, "the stride"))
        return Product(by_group(x), plan.reshape(self.weight, self.weight.shape[:3]), by_group(self.y), self.epilogue)


PRODUCTS, CONVOLUTIONS = Choice[Product](), Choice[Convolution]()
