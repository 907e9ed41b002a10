"""The accounts of a built folder: its code, weights, workspace and state."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rushlight.errors import Error, first_line
from rushlight.loader.folder import MANIFEST, Manifest, file_in, reading
from rushlight.report.size.charges import HEADERS, IDLE, PADDING, TASK, Account, Owner
from rushlight.report.size.claims import CHORES, Claims
from rushlight.report.size.code import code_account
from rushlight.report.size.pieces import Pieces
from rushlight.report.size.symbols import Symbols
from rushlight.toolchain.systems import Format
from rushlight.toolchain.targets import described_target
from rushlight.weights_file import HEADER_BYTES, check_weights

ACCOUNTS = ("code", "weights", "workspace", "state")


def accounts_of(folder: Path) -> dict[str, Account]:
    with reading(folder) as manifest:
        if not manifest.keys() & {"buffers", "runtime"}:
            raise Error(f"{folder / MANIFEST} does not list its buffers: build the model again")
        try:
            return _accounts(folder, manifest)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise Error(f"{folder / MANIFEST} is damaged: {first_line(error)}") from error


def _accounts(folder: Path, manifest: Manifest) -> dict[str, Account]:
    name, claims = manifest["name"], Claims(manifest)
    target = described_target(manifest["target"])
    embedded = manifest["weights_bytes"] if manifest.get("embeds_weights") else 0
    pieces: Pieces | Symbols
    if target.system.format is Format.ELF:
        pieces = Pieces(file_in(folder, f"lib{name}.so"), file_in(folder, f"lib{name}.a"), name, target.system)
    else:
        pieces = Symbols(folder, manifest, target)
    accounts = {part: Account() for part in ACCOUNTS} | {"code": code_account(pieces, claims, name, embedded)}
    if "runtime" in manifest:  # Weights and memory are each model's own.
        return accounts
    weights_path = file_in(folder, f"{name}.weights")
    if not embedded:
        check_weights(weights_path, bytes.fromhex(manifest["fingerprint"]))
    accounts |= {part: _buffers(manifest["buffers"][part], claims) for part in ("weights", "workspace", "state")}
    accounts["workspace"].charge(sum(each["bytes"] for each in manifest["buffers"].get("task", ())), [TASK])
    accounts["weights"].charge(HEADER_BYTES, [HEADERS])
    _fill(accounts["weights"], embedded or weights_path.stat().st_size, PADDING)
    _fill(accounts["workspace"], manifest["memory_bytes"] - accounts["state"].total, IDLE)
    return accounts


def _buffers(buffers: Iterable[dict[str, Any]], claims: Claims) -> Account:
    """Steps that only reset or copy a buffer are no reason to keep it."""
    account = Account()
    for buffer in buffers:
        owners = {claims.steps[place] for place in buffer["steps"]} | ({TASK} if "is_task" in buffer else set())
        account.charge(buffer["bytes"], {each for each in owners if each.operator not in CHORES.values()} or owners)
    return account


def _fill(account: Account, total: int, rest: Owner) -> None:
    if account.total > total:
        raise ValueError(f"buffers of {account.total:,} bytes cannot lie in {total:,}")
    account.charge(total - account.total, [rest])
