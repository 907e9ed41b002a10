"""Times several ways of doing one thing in turns, so that a drifting machine slows them all alike."""

import gc
import statistics
import time
from collections.abc import Callable, Iterable, Sequence

import torch
from torch import Tensor

from rushlight.report.profile import timed

ROUNDS = 15
SECONDS_A_TURN = 0.2


def other_inputs(examples: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    """Not the inputs that the build saw: new floats, and integers in a new order."""
    torch.manual_seed(1)
    return tuple(
        torch.randn_like(each) if each.is_floating_point() else each[..., torch.randperm(each.shape[-1])]
        for each in examples
    )


def interleaved(
    runners: dict[str, Callable[[], object]], rests: bool = False, rounds: int = ROUNDS, turn: float = SECONDS_A_TURN
) -> dict[str, list[float]]:
    """Each runner's median in each round. A turn starts with an untimed call, which refills the caches."""
    medians: dict[str, list[float]] = {name: [] for name in runners}
    gc.collect()
    for _ in range(rounds):
        for name, run in runners.items():
            time.sleep(SECONDS_A_TURN * rests)
            calls = max(2, round(turn / timed(run)))
            medians[name].append(statistics.median(timed(run) for _ in range(calls)))
    return medians


def speedup(ours: Sequence[float], theirs: Sequence[float]) -> float:
    return statistics.median(their / our for their, our in zip(theirs, ours, strict=True))


def print_table(titles: list[str], rows: Iterable[list[str]]) -> None:
    for row in (titles, ["---"] * len(titles), *rows):
        print(f"| {' | '.join(row)} |")
