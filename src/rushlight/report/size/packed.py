"""The accounts of a model file. All of the file counts as weights, since its code is the runtime's."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rushlight.errors import Error, first_line
from rushlight.model_file import SEAL_AT, WEIGHTS_AT, Header, is_intact, read_description, read_header
from rushlight.report.size.buffers import buffer_account, fill
from rushlight.report.size.charges import ACCOUNTS, HEADERS, IDLE, PADDING, Account, Owner
from rushlight.report.size.claims import operator_label
from rushlight.report.size.packed_steps import STATEMENT_BYTES, StoredSteps

_STEPS = "(steps)"
_UNKNOWN = Owner(*["(not recorded)"] * 3)


def model_file_accounts(path: Path) -> dict[str, Account]:
    try:
        header, contents = read_header(path), np.memmap(path, np.uint8, "r")
        if not is_intact(contents, header):
            raise Error(f"{path} is damaged: it does not match its checksum")
        return _accounts(contents, header)
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror}") from error
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise Error(f"{path} is damaged: {first_line(error)}") from error


def _accounts(contents: NDArray[Any], header: Header) -> dict[str, Account]:
    """The earliest files describe neither their modules nor their buffers."""
    stored, sizes = StoredSteps(contents, header), read_description(contents, header).get("sizes")
    modules = sizes["modules"] if sizes else [_UNKNOWN.module] * len(stored.steps)
    owners = [
        Owner(step.kernel, operator_label(step.operator), str(module))
        for step, module in zip(stored.steps, modules, strict=True)
    ]
    accounts, lists_at = {part: Account() for part in ACCOUNTS}, 8 * min(stored.list_bytes)
    if sizes:
        accounts |= {part: buffer_account(sizes[part], owners) for part in ("weights", "workspace", "state")}
        accounts["weights"].charge(WEIGHTS_AT, [HEADERS])
    else:
        _charge_by_offsets(accounts["weights"], stored, owners, lists_at)
        accounts["workspace"].charge(header.workspace_bytes, [_UNKNOWN])
    fill(accounts["weights"], lists_at, PADDING)
    _charge_steps(accounts["weights"], stored, owners)
    fill(accounts["weights"], header.size, HEADERS)
    fill(accounts["weights"], contents.size, PADDING)
    fill(accounts["workspace"], header.workspace_bytes - accounts["state"].total, IDLE)
    return accounts


def _charge_steps(account: Account, stored: StoredSteps, owners: Sequence[Owner]) -> None:
    """Equal lists are stored once."""
    sharers: dict[int, set[Owner]] = defaultdict(set)
    for step, owner in zip(stored.steps, owners, strict=True):
        account.charge(STATEMENT_BYTES, [owner], _STEPS)
        for start in step.lists:
            sharers[start].add(owner)
    for start, payers in sharers.items():
        account.charge(stored.list_bytes[start], payers, _STEPS)


def _charge_by_offsets(account: Account, stored: StoredSteps, owners: Sequence[Owner], end: int) -> None:
    """An array is taken to reach from where a step points to the next such place."""
    readers: dict[int, set[Owner]] = defaultdict(set)
    for step, owner in zip(stored.steps, owners, strict=True):
        for offset in step.offsets:
            readers[min(max(offset, SEAL_AT), end)].add(owner)
    account.charge(SEAL_AT, [HEADERS])
    for start, stop in pairwise(sorted({SEAL_AT, *readers, end})):
        account.charge(stop - start, readers[start] or [_UNKNOWN])
