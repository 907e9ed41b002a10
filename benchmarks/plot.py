"""Code size against speed, beside the peers."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import matplotlib.pyplot as plt


def plot(points: Mapping[str, Sequence[tuple[int, float]]], path: Path) -> None:
    """For each runtime: its bytes of code and its speed over the best peer's, on each model."""
    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "rushlight"}
    figure, axes = plt.subplots(figsize=(6.4, 3.4), layout="constrained")
    for (runtime, each), marker in zip(points.items(), "os^", strict=True):
        axes.scatter(*zip(*each, strict=True), label=runtime, marker=marker, alpha=0.8)
    axes.axhline(1, color="gray", linewidth=0.6)
    axes.set(xscale="log", xlabel="Bytes of native code", ylabel="Speed over the faster peer's", ylim=(0, None))
    axes.set_title("One point a model, on one thread", fontsize="medium")
    axes.legend(loc="lower left")
    figure.savefig(path, metadata={"Date": None, "Creator": None})
