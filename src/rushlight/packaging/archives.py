"""Zip files that are the same, byte for byte, whenever they hold the same."""

import shutil
import zipfile
from collections.abc import Mapping
from pathlib import Path

Members = Mapping[str, bytes | Path]  # by their names in the archive


def write_zip(path: Path, members: Members) -> Path:
    """Weights hardly shrink, and are stored as they are."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            info = zipfile.ZipInfo(name)
            info.create_system, info.external_attr = 3, 0o100644 << 16  # a plain file of Unix
            info.compress_type = zipfile.ZIP_STORED if name.endswith(".weights") else zipfile.ZIP_DEFLATED
            if isinstance(content, bytes):
                archive.writestr(info, content)
                continue
            info.file_size = content.stat().st_size
            with content.open("rb") as source, archive.open(info, "w") as member:
                shutil.copyfileobj(source, member)
    return path
