"""3x3 convolutions by Winograd's F(2x2, 3x3) or F(4x4, 3x3), where that pays."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from rushlight import kernels
from rushlight.ir.sizes import Size, at_most, blocks, lower_bound, product, static, typical, upper_bound
from rushlight.ir.types import TensorType
from rushlight.ops.matmul import COLUMN_BLOCK
from rushlight.ops.windows import Window
from rushlight.plan.packing import PANEL, pack_array
from rushlight.plan.planner import Planner
from rushlight.plan.steps import Argument
from rushlight.plan.views import View

_FEWEST_CHANNELS = 32  # With fewer, the transforms cost more than the products save.
_FEWEST_TILES = {2: 16, 4: 32}  # by side. With fewer, reading more weights costs more than the products save.
_ENOUGH_UNITS = 4
# By side: the tiles in a block, and so many as are not worth a second block. Side 4 holds at most RL_MOST_TILES.
_BLOCKS = {2: (48, 72), 4: (36, 54)}


def _evaluations(*points: float) -> NDArray[Any]:
    """Of a polynomial with three coefficients, at these points and at infinity, as interpolation weighs them."""
    rows = [
        np.power(point, range(3)) / np.prod([point - other for other in points if other != point]) for point in points
    ]
    return np.array([*rows, [0, 0, 1]])


_SPREAD_WEIGHTS = {
    2: np.array([[1, 0, 0], [0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [0, 0, 1]], np.float32),
    4: _evaluations(0, 0.625, -0.625, 1.5, -1.5),  # RL_NEAR and RL_FAR
}


def _tiles(y: View, side: int) -> Size:
    return product((y.shape[0], blocks(y.shape[2], side), blocks(y.shape[3], side)))


def _pays(y: View, side: int) -> Size:
    return product(
        (at_most(side + 1, y.shape[2]), at_most(side + 1, y.shape[3]), at_most(_FEWEST_TILES[side], _tiles(y, side)))
    )


def suits_winograd(weight: View, y: View, window: Window) -> Size:
    """A truth, since with dynamic sizes it is known only at run time."""
    if (window.taps, window.stride, window.dilation) != ((3, 3), (1, 1), (1, 1)) or not weight.is_constant:
        return 0
    if min(weight.shape[:2]) < _FEWEST_CHANNELS or not np.isfinite(weight.array()).all():
        return 0
    return _pays(y, 2)


def winograd(plan: Planner, x: View, weight: View, y: View, window: Window, fused: dict[str, Argument]) -> None:
    """The larger tile is taken only where it pays at every size, so that weights are never stored for both."""
    columns, channels = (static(size, "the number of channels") for size in weight.shape[:2])
    side = 4 if lower_bound(_pays(y, 4)) and plan.has(kernels.WINOGRAD_4X4) else 2
    spread = np.einsum("ay,ocyx,bx->abco", _SPREAD_WEIGHTS[side], weight.array(), _SPREAD_WEIGHTS[side], optimize=True)
    tiles, (usual, most) = _tiles(y, side), _BLOCKS[side]
    tile_block = usual + at_most(tiles, most) * (tiles - usual)
    room = min(upper_bound(tiles), most) if lower_bound(tiles) <= most else usual
    # Threads need several units of work. A group of columns costs them the spreading of its tiles again.
    groups = max(min(columns // COLUMN_BLOCK, _ENOUGH_UNITS // blocks(typical(tiles) or 1, most)), 1)
    # One cache line more keeps the planes from competing for the same cache sets.
    input_plane, output_plane = ((blocks(room * width, PANEL) + 1) * PANEL for width in (channels, columns))
    is_grouped = side == 4 or (groups > 1 and plan.has(kernels.WINOGRAD_2X2))
    plan.call(
        (kernels.WINOGRAD_4X4 if side == 4 else kernels.WINOGRAD_2X2) if is_grouped else kernels.WINOGRAD,
        blocks(tiles, tile_block) * (groups if is_grouped else 1),
        **({"column_groups": groups} if is_grouped else {}),
        weights=plan.constant(pack_array(spread.astype(np.float32))),
        zeros=plan.constant(np.zeros(channels, np.float32)),
        scratch=plan.allocate(TensorType(torch.float32, ((side + 2) ** 2 * (input_plane + output_plane),))),
        **{"channels": channels, "columns": columns, "tiles": tiles, "tile_block": tile_block},
        **{"input_plane": input_plane, "output_plane": output_plane},
        **window.arguments(x, y),
        **fused,
    )
