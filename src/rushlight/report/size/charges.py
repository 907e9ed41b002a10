"""Bytes, and who pays for them."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, NamedTuple

ACCOUNTS = ("code", "weights", "workspace", "state")
VIEWS = {"kernels": "kernel", "operators": "operator", "modules": "module"}
_NUMBERED = re.compile(r"^(rl_loop|rl_extern)\d+$")


class Owner(NamedTuple):
    kernel: str
    operator: str
    module: str


OVERHEADS = tuple(Owner(name, name, name) for name in ("(runtime)", "(headers)", "(padding)", "(idle)", "(task)"))
RUNTIME, HEADERS, PADDING, IDLE, TASK = OVERHEADS


def is_loop(kernel: str) -> bool:
    """Whether the kernel was generated for this model, and not written by hand."""
    return kernel.startswith("rl_loop")


def shares(count: int, owners: Collection[Owner], level: int = 0) -> Iterator[tuple[Owner, int]]:
    """Equal parts for the kernels, of those for each one's operators, and of those for their modules."""
    groups = [list(group) for _, group in groupby(sorted(owners), lambda owner: owner[level])]
    each, left_over = divmod(count, len(groups))
    for number, group in enumerate(groups):
        part = each + (number < left_over)
        yield from shares(part, group, level + 1) if level + 1 < len(Owner._fields) else [(group[0], part)]


@dataclass
class Account:
    """The bytes of one file, or of one part of the memory, by owner and symbol."""

    charges: Counter[tuple[Owner, str]] = field(default_factory=Counter)

    def charge(self, count: int, owners: Collection[Owner], symbol: str = "") -> None:
        for owner, part in shares(count, owners or [RUNTIME]):
            if part:
                self.charges[owner, symbol] += part

    @property
    def total(self) -> int:
        return self.charges.total()

    def by(self, view: str) -> dict[str, int]:
        return _summed((getattr(owner, VIEWS[view]), count) for (owner, _), count in self.charges.items())

    def change_by(self, view: str, old: "Account") -> dict[str, int]:
        """Each build numbers its generated kernels afresh, so those are compared all together."""
        changes = [*self.by(view).items(), *((name, -count) for name, count in old.by(view).items())]
        return _summed((_NUMBERED.sub(r"\1*", name) if view == "kernels" else name, n) for name, n in changes)

    def description(self, old: "Account | None" = None) -> dict[str, Any]:
        charges = [
            {**owner._asdict(), "symbol": symbol, "bytes": count}
            for (owner, symbol), count in sorted(self.charges.items())
        ]
        described = {"bytes": self.total, **{view: self.by(view) for view in VIEWS}, "charges": charges}
        if old:
            described["change"] = {"bytes": self.total - old.total, **{v: self.change_by(v, old) for v in VIEWS}}
        return described


def _summed(counts: Iterable[tuple[str, int]]) -> dict[str, int]:
    """Largest first, and without zeros."""
    sums = Counter[str]()
    for name, count in counts:
        sums[name] += count
    return {name: sums[name] for name in sorted(sums, key=lambda name: (-abs(sums[name]), name)) if sums[name]}
