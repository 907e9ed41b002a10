"""Accounts as text."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping

from rushlight.report.size.charges import OVERHEADS, VIEWS, Account, is_loop
from rushlight.report.units import format_bytes

_MOST_ROWS = {"kernels": 24, "operators": 24, "modules": 10}
_MOST_NOTED = 3
_LAST = [owner.kernel for owner in OVERHEADS]


def size_tables(accounts: Mapping[str, Account]) -> str:
    return "\n\n".join("\n".join(_sizes(name, account)) for name, account in accounts.items() if account.total)


def change_tables(new: Mapping[str, Account], old: Mapping[str, Account]) -> str:
    names = [name for name in new if new[name].total or old[name].total]
    return "\n\n".join("\n".join(_changes(name, new[name], old[name])) for name in names)


def _sizes(name: str, account: Account) -> Iterator[str]:
    moment = ", as it is at its fullest" if name == "workspace" else ""
    rounded = f" ({format_bytes(account.total)})" if account.total >= 1000 else ""
    yield f"{name.title()}: {account.total:,} bytes{rounded}{moment}"
    for view in VIEWS:
        notes = _operators_of_loops(account) if view == "kernels" else {}
        yield from _table(view, account.by(view), lambda count: f"{count:>13,} {count / account.total:>6.1%}", notes)


def _changes(name: str, new: Account, old: Account) -> Iterator[str]:
    change = new.total - old.total
    yield f"{name.title()}: {new.total:,} bytes, " + (f"{change:+,} from {old.total:,}" if change else "as before")
    for view in VIEWS:
        before, after, changes = old.by(view), new.by(view), new.change_by(view, old)
        notes = dict.fromkeys(after.keys() - before.keys(), "new") | dict.fromkeys(before.keys() - after.keys(), "gone")
        if changes:
            yield from _table(view, changes, lambda count: f"{count:>+13,}", notes)


def _table(view: str, counts: dict[str, int], figures: Callable[[int], str], notes: dict[str, str]) -> Iterator[str]:
    """The largest rows, one for all the others, and last what no operator needs."""
    names = [name for name in counts if name not in _LAST]
    shown = len(names) if len(names) <= _MOST_ROWS[view] + 1 else _MOST_ROWS[view]

    def row(name: str) -> str:
        return f"  {figures(counts[name])}  {_label(name)}" + (f"  [{notes[name]}]" if name in notes else "")

    yield f"  by {VIEWS[view]}"
    yield from map(row, names[:shown])
    if others := names[shown:]:
        yield f"  {figures(sum(counts[name] for name in others))}  ({len(others):,} more {view})"
    yield from (row(name) for name in _LAST if name in counts)


def _operators_of_loops(account: Account) -> dict[str, str]:
    """A loop's name is only a number."""
    operators: dict[str, Counter[str]] = {}
    for (owner, _), count in account.charges.items():
        if is_loop(owner.kernel) and owner.operator not in _LAST:
            operators.setdefault(owner.kernel, Counter())[_label(owner.operator.removeprefix("aten::"))] += count
    return {
        kernel: ", ".join([name for name, _ in counts.most_common(_MOST_NOTED)] + ["..."] * (len(counts) > _MOST_NOTED))
        for kernel, counts in operators.items()
    }


def _label(name: str) -> str:
    """A module's name may hold line ends, or a terminal's escapes."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in name) or "(top)"
