"""Charges the weights, the workspace and the state."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rushlight.report.size.charges import TASK, Account, Owner
from rushlight.report.size.claims import CHORES


def buffer_account(buffers: Iterable[dict[str, Any]], steps: Mapping[int, Owner] | Sequence[Owner]) -> Account:
    """Steps that only reset or copy a buffer are no reason to keep it."""
    account = Account()
    for buffer in buffers:
        owners = {steps[place] for place in buffer["steps"]} | ({TASK} if "is_task" in buffer else set())
        account.charge(buffer["bytes"], {each for each in owners if each.operator not in CHORES.values()} or owners)
    return account


def fill(account: Account, total: int, rest: Owner) -> None:
    if account.total > total:
        raise ValueError(f"buffers of {account.total:,} bytes cannot lie in {total:,}")
    account.charge(total - account.total, [rest])
