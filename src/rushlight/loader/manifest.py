"""manifest.json, which describes a built folder. docs/formats.md lists its fields."""

import json
import zlib
from pathlib import Path
from typing import Any, NoReturn

from rushlight.errors import Error, UnknownNameError

FORMAT, VERSION = "rushlight library", 1
RUNTIME = "rushlight"  # the name of every shared runtime
SIGNATURE = ("dimensions", "inputs", "outputs", "input_structure", "output_structure")  # of an entry

_SHARED = {"name": str, "target": dict, "entries": dict, "files": list}
_OF_A_RUNTIME, _OF_A_LIBRARY = {"runtime": dict}, {"fingerprint": str, "memory_bytes": int}
# What Python raises where a field has the wrong type or value.
MISREADINGS = (LookupError, TypeError, ValueError, AttributeError, OverflowError)

Manifest = dict[str, Any]


class _Record(dict[str, Any]):
    def __missing__(self, field: str) -> NoReturn:
        raise UnknownNameError(f"manifest.json is damaged: it lacks a field {field!r}. Build the model again")


def interface_of(manifest: Manifest) -> dict[str, Any]:
    """What a caller sees, which is the same on every target."""
    entries = {name: [each[part] for part in SIGNATURE] for name, each in manifest["entries"].items()}
    return {"entries": entries, "task": manifest.get("task")}


def _interface_checksum(manifest: Manifest) -> int:
    """The library checks the other numbers itself. With a wrong shape, it would write outside an array."""
    return zlib.crc32(json.dumps(interface_of(manifest), sort_keys=True).encode())


def manifest_text(manifest: Manifest) -> str:
    whole = {"format": FORMAT, "version": VERSION, **manifest, "interface_crc32": _interface_checksum(manifest)}
    return json.dumps(whole, indent=1) + "\n"


def parse_manifest(path: Path) -> Manifest:
    try:
        manifest = json.loads(path.read_bytes(), object_hook=_Record)
    except (ValueError, RecursionError) as error:
        raise Error(f"{path} is damaged: {error}") from error
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise Error(f"{path} was not written by rushlight")
    if manifest.get("version") != VERSION:
        raise Error(f"{path} has format version {manifest.get('version')}: upgrade rushlight, which reads {VERSION}")
    fields = _SHARED | (_OF_A_RUNTIME if manifest.get("name") == RUNTIME else _OF_A_LIBRARY)
    if missing := [field for field, kind in fields.items() if not isinstance(manifest.get(field), kind)]:
        raise Error(f"{path} is damaged: it lacks {', '.join(missing)}")
    if not all(isinstance(each, str) for each in manifest["files"]):
        raise Error(f"{path} is damaged: its list of files cannot be read")
    return manifest


def check_interface(manifest: Manifest, path: Path) -> None:
    """The earliest manifests have no checksum."""
    if "interface_crc32" in manifest and manifest["interface_crc32"] != _interface_checksum(manifest):
        raise Error(f"{path} is damaged: its entries are not those that were built. Build the model again")
