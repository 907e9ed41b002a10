"""Chooses each layer's mode: as narrow as was asked for, unless that costs the outputs too much."""

import heapq
import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, count, pairwise

from rushlight.errors import Error
from rushlight.ir.sizes import typical
from rushlight.kernels.quantized.pixel_runs import run_length
from rushlight.machine.processors import COMMON_PANEL, Machine
from rushlight.quantize.roles import Kind, Role

Modes = Mapping[Hashable, str]  # by the key of a weight. One that is absent stays in float.
Cost = Mapping[str, float]  # as in the report

# A layer ruins a model if, as the only one that is quantized, it gives the outputs this error.
# That is several times what the mode costs a layer's own results.
_RUINOUS = {"float16": 0.05, "int8": 0.05, "int4": 0.3}
_FAR_WORSE = 4  # In a model that magnifies any error, neighbours in rank were measured within 3 times.
_SMALL_SHARE = 1 / 16  # of the weights
_MANY_ROWS = 1024


def first_modes(layers: Sequence[Role], mode: str, machine: Machine, is_calibrated: bool) -> Modes:
    """Thin layers stay in float if that costs few bytes.

    In int4, some start in int8: a tied table, whose error counts twice, and the smallest layers.
    A layer's error counts about the same whatever its size, so more bits are cheapest there.
    """
    sizes = {each.key: each.weight.tensor_type.count for each in layers if each.weight}
    if mode != "float16" and not machine.is_compact:
        is_static = mode == "int8" and is_calibrated
        thin = {each.key for each in layers if _is_thin(each) and not (is_static and _fills_tiles_in_runs(each))}
        if sum(sizes[key] for key in thin) <= _SMALL_SHARE * sum(sizes.values()):
            sizes = {key: size for key, size in sizes.items() if key not in thin}
    if mode != "int4":
        return dict.fromkeys(sizes, mode)
    tied = {each.key for each in layers if each.is_embedding} & {each.key for each in layers if each.is_linear}
    by_size = sorted(Counter(sizes.values()).items())
    so_far = zip(by_size, accumulate(size * number for size, number in by_size), strict=True)
    small = {size for (size, _), total in so_far if total <= _SMALL_SHARE * sum(sizes.values())}
    linear = {each.key for each in layers if each.is_linear}
    return {key: "int8" if key in tied or (size in small and key in linear) else mode for key, size in sizes.items()}


def _is_thin(layer: Role) -> bool:
    """Its outputs would fill half a tile at most, over many rows. The float kernels have tiles for that."""
    if layer.kind is not Kind.INTEGER_LAYER or layer.is_depthwise:
        return False
    result = layer.fused.main.tensor_type
    columns = result.shape[layer.channel_axis]
    return bool(2 * columns <= COMMON_PANEL and typical(result.count) >= _MANY_ROWS * columns)


def _fills_tiles_in_runs(layer: Role) -> bool:
    assert layer.weight
    main, shape = layer.fused.main, layer.weight.tensor_type.shape
    return not layer.is_linear and run_length(shape, main.attrs, main.tensor_type.shape[-1]) > 1


@dataclass
class Choice:
    """`errors` has each layer that was widened, with the error that it gave the outputs alone."""

    modes: Modes
    cost: Cost
    errors: dict[Hashable, float] = field(default_factory=dict)


def without_ruin(asked: Modes, cost_of: Callable[[Modes], Cost], machine: Machine) -> Choice:
    choice, ruinous = Choice(asked, cost_of(asked)), max(map(_RUINOUS.__getitem__, asked.values()), default=0)
    found = list(_Culprits(asked, _error(choice.cost), lambda modes: _error(cost_of(modes))).worst_first(above=ruinous))
    for key, error in _standing_out(found, ruinous) if machine.is_compact else found:
        choice.modes, choice.errors[key] = _widened(choice.modes, key), choice.errors.get(key, error)
    if choice.errors:
        choice.cost = cost_of(choice.modes)
    return choice


def _standing_out(culprits: Sequence[tuple[Hashable, float]], ruinous: float) -> list[tuple[Hashable, float]]:
    """A float layer can take a model off a microcontroller, so there it must be far worse than the layers that stay.

    Where none is, the model magnifies any error, and a few float layers would not mend that.
    """
    worst = sorted(culprits, key=lambda each: -each[1])
    errors = pairwise([*(error for _, error in worst), ruinous])
    return worst[: max((n for n, (own, next_one) in enumerate(errors, 1) if own > _FAR_WORSE * next_one), default=0)]


def meet_limit(choice: Choice, max_error: float, cost_of: Callable[[Modes], Cost]) -> None:
    """Widens the worst layers until the limit is met, and then takes back each step that is no longer needed."""
    steps, least = list[tuple[Hashable, str, float]](), _error(choice.cost)
    if least <= max_error:
        return
    for key, error in _Culprits(choice.modes, least, lambda modes: _error(cost_of(modes))).worst_first():
        steps.append((key, choice.modes[key], error))
        choice.modes = _widened(choice.modes, key)
        if not choice.modes:
            raise Error(
                f"the error cannot be held to {max_error:.3g} while any layer is quantized: the least that was reached "
                f"is {least:.3g}. Raise the limit, or choose a wider mode"
            )
        choice.cost = cost_of(choice.modes)
        if (least := min(least, _error(choice.cost))) <= max_error:
            break
    *earlier, (last, _, _) = steps
    needed = {last}
    for key, mode, _ in reversed(earlier):
        if key not in needed and _error(cost := cost_of(modes := {**choice.modes, key: mode})) <= max_error:
            choice.modes, choice.cost = modes, cost
        else:
            needed.add(key)
    choice.errors = {key: error for key, _, error in steps[::-1] if key in needed} | choice.errors


def _error(cost: Cost) -> float:
    """Integer outputs count by the share of them that change."""
    return max(cost["error"], cost.get("changed", 0))


def _widened(modes: Modes, key: Hashable) -> Modes:
    others = {other: mode for other, mode in modes.items() if other != key}
    return others | {key: "int8"} if modes[key] == "int4" else others


class _Culprits:
    """Finds the layers that cost the outputs most, by halving. A run for each would take too long in a deep model."""

    def __init__(self, modes: Modes, error: float, error_of: Callable[[Modes], float]) -> None:
        self._error_of, self._turns = error_of, count()
        self._groups = [(-error, next(self._turns), modes)] if modes else []

    def worst_first(self, above: float = -math.inf) -> Iterator[tuple[Hashable, float]]:
        """Each with the error that it makes alone. It is then taken to be widened, and may come again."""
        while self._groups and -self._groups[0][0] > above:
            negated, _, group = heapq.heappop(self._groups)
            items, middle = list(group.items()), len(group) // 2
            if not middle:
                yield items[0][0], -negated
            parts = [dict(items[:middle]), dict(items[middle:])] if middle else [_widened(group, items[0][0])]
            for part in filter(None, parts):
                heapq.heappush(self._groups, (-self._error_of(part), next(self._turns), part))
