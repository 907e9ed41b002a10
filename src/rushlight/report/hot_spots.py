"""Where a library's time goes, and how near each part is to the machine's peak."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rich.table import Column, Table

from rushlight.report.peak import Peak
from rushlight.report.units import format_seconds


@dataclass(frozen=True)
class TimedStep:
    """A fused step is charged to its convolution or linear layer, or else to its last operator."""

    module: str
    operator: str
    seconds: float
    flops: int
    bytes: int

    @classmethod
    def of(cls, step: dict[str, Any], seconds: float, runs: float) -> "TimedStep":
        """A step may run any number of times in a call. Older manifests do not say what one does."""
        flops, size = (round(step.get(each, 0) * runs) for each in ("flops", "bytes"))
        return cls(_module_of(step), _operator_of(step), seconds, flops, size)


def _module_of(step: Mapping[str, Any]) -> str:
    return str(step["module"] or "(top)")


def _operator_of(step: Mapping[str, Any]) -> str:
    return str((step["origin"] or [step["operator"]])[0].removeprefix("aten.").split(".")[0])


def counts_by_module(counts: Sequence[tuple[Mapping[str, Any], int]], most: int | None) -> Table:
    """From each step and the instructions that it executed."""
    totals, operators = Counter[str](), defaultdict[str, dict[str, None]](dict)
    for step, count in counts:
        totals[module := _module_of(step)] += count
        operators[module][_operator_of(step)] = None
    rows = [(count, module, ", ".join(operators[module])) for module, count in totals.most_common(most)]
    if rest := len(totals) - len(rows):
        rows.append((totals.total() - sum(count for count, _, _ in rows), f"{rest} more", "--all lists them"))
    figures = (Column(title, justify="right", no_wrap=True) for title in ("Instructions", "Share"))
    table = Table(*figures, *(Column(title, overflow="fold") for title in ("Module", "Operators")), box=None)
    for count, *names in rows:
        table.add_row(f"{count:,}", f"{count / (totals.total() or 1):.1%}", *names)
    return table


def by_module(steps: Sequence[TimedStep], peak: Peak, threads: int, most: int | None) -> Table:
    def operators(group: list[TimedStep]) -> str:
        return ", ".join(dict.fromkeys(each.operator for each in group))

    return _table(("Module", "Operators"), _grouped(steps, lambda each: each.module), operators, peak, threads, most)


def by_operator(steps: Sequence[TimedStep], peak: Peak, threads: int) -> Table:
    groups = _grouped(steps, lambda each: each.operator)
    return _table(("Operator", "Steps"), groups, lambda group: str(len(group)), peak, threads, None)


def _grouped(steps: Sequence[TimedStep], key: Callable[[TimedStep], str]) -> list[tuple[str, list[TimedStep]]]:
    """The slowest come first."""
    groups = defaultdict(list)
    for step in steps:
        groups[key(step)].append(step)
    return sorted(groups.items(), key=lambda pair: -_seconds(pair[1]))


def _seconds(steps: Sequence[TimedStep]) -> float:
    return sum(each.seconds for each in steps)


def _table(
    titles: tuple[str, str],
    groups: list[tuple[str, list[TimedStep]]],
    detail: Callable[[list[TimedStep]], str],
    peak: Peak,
    threads: int,
    most: int | None,
) -> Table:
    figures = (Column(title, justify="right", no_wrap=True) for title in ("Time", "Share", "Speed", "Of peak"))
    table = Table(*figures, *(Column(title, overflow="fold") for title in titles), box=None)
    total = sum(_seconds(group) for _, group in groups) or 1
    rows = [(name, group, detail(group)) for name, group in groups[:most]]
    if rest := groups[len(rows) :]:
        rows.append((f"{len(rest)} more", [step for _, group in rest for step in group], "--all lists them"))
    for name, group, note in rows:
        seconds = _seconds(group)
        table.add_row(format_seconds(seconds), f"{seconds / total:.1%}", *_speed(group, peak, threads), name, note)
    return table


def _speed(steps: Sequence[TimedStep], peak: Peak, threads: int) -> tuple[str, str]:
    """In the unit of whichever would take longer at the peak: the arithmetic, or passing over the tensors."""
    flops, size, seconds = sum(each.flops for each in steps), sum(each.bytes for each in steps), _seconds(steps)
    if not (size and seconds):
        return "", ""
    computing, moving = flops / peak.flops, sum(each.bytes / peak.bandwidth(each.bytes) for each in steps)
    speed = f"{flops / seconds / 1e9:.1f} GFLOP/s" if computing > moving else f"{size / seconds / 1e9:.1f} GB/s"
    return speed, f"{max(computing, moving) / threads / seconds:.0%}"
