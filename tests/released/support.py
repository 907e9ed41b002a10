"""The folders and files that the release made."""

import tarfile
from pathlib import Path


def unpacked(folder, prefix=""):
    """Extracts those whose paths start with `prefix`."""
    with tarfile.open(Path(__file__).with_name("stored") / "files.tar.xz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)  # Python 3.11.4 brought it.
        archive.extractall(folder, [each for each in archive if each.name.startswith(prefix)])
    return folder
