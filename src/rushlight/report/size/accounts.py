"""The accounts of a built folder or a model file: its code, weights, workspace and state."""

from pathlib import Path

from rushlight.errors import Error, first_line
from rushlight.loader.folder import MANIFEST, file_in, reading
from rushlight.loader.manifest import Manifest
from rushlight.report.size.buffers import buffer_account, fill
from rushlight.report.size.charges import ACCOUNTS, HEADERS, IDLE, PADDING, TASK, Account
from rushlight.report.size.claims import Claims
from rushlight.report.size.code import code_account
from rushlight.report.size.packed import model_file_accounts
from rushlight.report.size.pieces import Pieces
from rushlight.report.size.symbols import Symbols
from rushlight.toolchain.systems import Format
from rushlight.toolchain.targets import described_target
from rushlight.weights_file import HEADER_BYTES, check_weights


def accounts_of(path: Path, model: Path | None = None) -> dict[str, Account]:
    """Of a folder, a model file, or a shared runtime's folder together with a `model` file."""
    if model is None:
        return model_file_accounts(path) if path.is_file() else _folder_accounts(path)
    with reading(path) as manifest:
        if "runtime" not in manifest:
            raise Error(f"{path} is one model's own library, and takes no model file")
    return model_file_accounts(model) | {"code": _folder_accounts(path)["code"]}


def _folder_accounts(folder: Path) -> dict[str, Account]:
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
    buffers = manifest["buffers"]
    accounts |= {part: buffer_account(buffers[part], claims.steps) for part in ("weights", "workspace", "state")}
    accounts["workspace"].charge(sum(each["bytes"] for each in buffers.get("task", ())), [TASK])
    accounts["weights"].charge(HEADER_BYTES, [HEADERS])
    fill(accounts["weights"], embedded or weights_path.stat().st_size, PADDING)
    fill(accounts["workspace"], manifest["memory_bytes"] - accounts["state"].total, IDLE)
    return accounts
