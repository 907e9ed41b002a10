"""3x3 convolutions by Winograd's F(2x2, 3x3), where that pays."""

import numpy as np
import torch

from rushlight import kernels
from rushlight.ir.sizes import Size, at_most, blocks, lower_bound, product, static, upper_bound
from rushlight.ir.types import TensorType
from rushlight.ops.windows import Window
from rushlight.plan.packing import PANEL, pack_array
from rushlight.plan.planner import Planner
from rushlight.plan.steps import Argument
from rushlight.plan.views import View

_SPREAD_WEIGHTS = np.array([[1, 0, 0], [0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [0, 0, 1]], np.float32)
_FEWEST_CHANNELS = 32  # With fewer, the transforms cost more than the products save.
_TILE_BLOCK = 48
_LARGEST_BLOCK = 72  # So many tiles are not worth reading the weights twice.
_FEWEST_TILES = 32  # With fewer, reading 16 weights for every 9 costs more than the products save.


def _tiles(y: View) -> Size:
    return product((y.shape[0], blocks(y.shape[2], 2), blocks(y.shape[3], 2)))


def suits_winograd(weight: View, y: View, window: Window) -> Size:
    """A truth, since with dynamic sizes it is known only at run time."""
    if (window.taps, window.stride, window.dilation) != ((3, 3), (1, 1), (1, 1)) or not weight.is_constant:
        return 0
    if min(weight.shape[:2]) < _FEWEST_CHANNELS or not np.isfinite(weight.array()).all():
        return 0
    return product((at_most(3, y.shape[2]), at_most(3, y.shape[3]), at_most(_FEWEST_TILES, _tiles(y))))


def winograd(plan: Planner, x: View, weight: View, y: View, window: Window, fused: dict[str, Argument]) -> None:
    columns, channels = (static(size, "the number of channels") for size in weight.shape[:2])
    spread = np.einsum("ay,ocyx,bx->abco", _SPREAD_WEIGHTS, weight.array(), _SPREAD_WEIGHTS, optimize=True)
    tiles = _tiles(y)
    tile_block = _TILE_BLOCK + at_most(tiles, _LARGEST_BLOCK) * (tiles - _TILE_BLOCK)
    room = min(upper_bound(tiles), _LARGEST_BLOCK) if lower_bound(tiles) <= _LARGEST_BLOCK else _TILE_BLOCK
    # One cache line more keeps the planes from competing for the same cache sets.
    input_plane, output_plane = ((blocks(room * width, PANEL) + 1) * PANEL for width in (channels, columns))
    plan.call(
        kernels.WINOGRAD,
        blocks(tiles, tile_block),
        weights=plan.constant(pack_array(spread)),
        zeros=plan.constant(np.zeros(channels, np.float32)),
        scratch=plan.allocate(TensorType(torch.float32, (16 * (input_plane + output_plane),))),
        **{"channels": channels, "columns": columns, "tiles": tiles, "tile_block": tile_block},
        **{"input_plane": input_plane, "output_plane": output_plane},
        **window.arguments(x, y),
        **fused,
    )
