"""3x3 convolutions by Winograd's F(2x2, 3x3) or F(2x4, 3x3), where that pays."""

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
_FEWEST_TILES = {2: 16, 4: 24}  # by width. With fewer, reading more weights costs more than the products save.
_ENOUGH_UNITS = 4
# By width: the tiles in a block, and so many as are not worth a second block.
_BLOCKS = {2: (48, 72), 4: (36, 54)}

# Three taps as a polynomial: its weighted values at 0, 1, -1 and infinity, and at 2 and -2.
_NEAR_POINTS = np.array([[1, 0, 0], [0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [0, 0, 1]])
_FAR_POINTS = np.array([[1, 2, 4], [1, -2, 4]]) / 24
# By width, the nine taps' shares of each plane.
_PLANES = {2: np.kron(_NEAR_POINTS, _NEAR_POINTS)}
_PLANES[4] = np.concatenate([_PLANES[2], np.kron(_NEAR_POINTS, _FAR_POINTS)])


def _tiles(y: View, width: int) -> Size:
    return product((y.shape[0], blocks(y.shape[2], 2), blocks(y.shape[3], width)))


def _pays(y: View, width: int) -> Size:
    is_large = at_most(3, y.shape[2]), at_most(width + 1, y.shape[3]), at_most(_FEWEST_TILES[width], _tiles(y, width))
    return product(is_large)


def suits_winograd(weight: View, y: View, window: Window) -> Size:
    """A truth, since with dynamic sizes it is known only at run time."""
    if (window.taps, window.stride, window.dilation) != ((3, 3), (1, 1), (1, 1)) or not weight.is_constant:
        return 0
    if min(weight.shape[:2]) < _FEWEST_CHANNELS or not np.isfinite(weight.array()).all():
        return 0
    return 0 if _ignores_inputs(weight.array()) else _pays(y, 2)


def _ignores_inputs(weight: NDArray[Any]) -> bool:
    """Whether an output has a tap's worth of zeros, as in a masked or pruned layer. Dead channels do not count.

    Winograd mixes the taps, so what a zero weight ignores would still leave its rounding.
    """
    is_used = weight != 0
    counts, channels = is_used.sum((1, 2, 3)), is_used.any((0, 2, 3)).sum()
    return bool(((counts > 0) & (counts <= (9 - 1) * channels)).any())


def _is_hand_written(weight: NDArray[Any]) -> bool:
    """Weights of at most four bits, such as ones, count exactly. F(2, 3) only halves them, but F(4, 3) takes thirds."""
    return not (weight.view(np.uint32) << 12).any()


def _influence(weight: NDArray[Any]) -> NDArray[Any]:
    """A channel that the weights ignore must not make a window of zeros look bright."""
    sizes = np.abs(weight).max((0, 2, 3))
    shares = sizes / (sizes.max() or 1)
    return np.where(shares > np.finfo(np.float32).eps, shares, np.float32(0))


def _transformed(weight: NDArray[Any], width: int) -> NDArray[Any]:
    planes = np.tensordot(_PLANES[width].astype(np.float32), weight.reshape(*weight.shape[:2], 9).T, 1)
    planes[np.abs(planes) < np.finfo(np.float32).tiny] = 0  # Differences of tiny weights may be subnormal.
    return pack_array(planes)


def winograd(plan: Planner, x: View, weight: View, y: View, window: Window, fused: dict[str, Argument]) -> None:
    """The larger tile is taken only where it pays at every size, so that weights are never stored for both."""
    columns, channels = (static(size, "the number of channels") for size in weight.shape[:2])
    is_wide = lower_bound(_pays(y, 4)) and plan.has(kernels.WINOGRAD_2X4) and not _is_hand_written(weight.array())
    width = 4 if is_wide else 2
    tiles, (usual, most) = _tiles(y, width), _BLOCKS[width]
    tile_block = usual + at_most(tiles, most) * (tiles - usual)
    room = min(upper_bound(tiles), most) if lower_bound(tiles) <= most else usual
    # Threads need several units of work. A group of columns costs them the spreading of its tiles again.
    groups = max(min(columns // COLUMN_BLOCK, _ENOUGH_UNITS // blocks(typical(tiles) or 1, most)), 1)
    # One cache line more keeps the planes from competing for the same cache sets.
    input_plane, output_plane = ((blocks(room * each, PANEL) + 1) * PANEL for each in (channels, columns))
    is_grouped = width == 4 or (groups > 1 and plan.has(kernels.WINOGRAD_2X2))
    plan.call(
        (kernels.WINOGRAD_2X4 if width == 4 else kernels.WINOGRAD_2X2) if is_grouped else kernels.WINOGRAD,
        blocks(tiles, tile_block) * (groups if is_grouped else 1),
        **({"column_groups": groups} if is_grouped else {}),
        **({"influence": plan.constant(_influence(weight.array()))} if width == 4 else {}),
        weights=plan.derived(("winograd", width, weight.contents), lambda: _transformed(weight.array(), width)),
        zeros=plan.constant(np.zeros(channels, np.float32)),
        scratch=plan.allocate(TensorType(torch.float32, (len(_PLANES[width]) * (input_plane + output_plane),))),
        **{"channels": channels, "columns": columns, "tiles": tiles, "tile_block": tile_block},
        **{"input_plane": input_plane, "output_plane": output_plane},
        **window.arguments(x, y),
        **fused,
    )
