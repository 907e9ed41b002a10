"""Reads pictures, sound and text as people save them. The libraries for the first two are the extra `media`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rushlight.errors import Error

SAMPLE_RATE = 16_000


@contextmanager
def _reading(path: Path, what: str) -> Iterator[None]:
    try:
        path.open("rb").close()
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror}") from error
    try:
        yield
    except ImportError as error:
        raise Error(f"reading {what} needs the package {error.name}: install rushlight's extra `media`") from error
    except Exception as error:  # Each format's decoder has its own.
        raise Error(f"{path} cannot be read as {what}: {error}") from error


def read_image(path: Path) -> NDArray[np.uint8]:
    """[height, width, 3], the right way up."""
    with _reading(path, "an image"):
        from PIL import Image

        with Image.open(path) as stored:
            return rgb_of(stored)


def rgb_of(image: Any) -> NDArray[np.uint8]:
    """Of a Pillow image, turned as its EXIF data says."""
    from PIL import ImageOps

    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I;16"):  # Pillow would clip these at 255.
        return np.repeat((np.asarray(image) >> 8).astype(np.uint8)[..., None], 3, axis=2)
    if image.mode in ("I", "F"):
        raise Error("its pixels have 32 bits and no known range, so save it with 8 or 16")
    return np.asarray((image.convert("RGBA") if image.mode == "P" else image).convert("RGB"))


def read_sound(path: Path) -> NDArray[np.float32]:
    """One channel at 16 kHz."""
    with _reading(path, "sound"):
        import soundfile
        import soxr

        with path.open("rb") as file:
            samples, rate = soundfile.read(file, dtype="float32", always_2d=True)
        mono: NDArray[np.float32] = samples.mean(axis=1)
        return mono if rate == SAMPLE_RATE else soxr.resample(mono, rate, SAMPLE_RATE)


def read_text(path: Path) -> str:
    with _reading(path, "UTF-8 text"):
        return path.read_text(encoding="utf-8-sig")
