"""A task's calibration data, and the inputs that a build makes up for its examples and checks."""

import os
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rushlight.errors import Error
from rushlight.loader.tasks import arguments
from rushlight.loader.tasks.files import SAMPLE_RATE, read_image, read_sound, read_text

PROSE = (
    "The lighthouse keeper climbed the stairs at dusk, as she had on every evening for 31 years. From the top she "
    "could see the fishing boats turning for home, and a line of dark cloud in the west. She lit the lamp, wrote the "
    "time and the weather in her book, and put the kettle on."
)
_IMAGES = (".bmp", ".gif", ".jpeg", ".jpg", ".png", ".ppm", ".tif", ".tiff", ".webp")
_SOUNDS = (".aif", ".aiff", ".flac", ".mp3", ".ogg", ".wav")
_TEXTS = (".md", ".text", ".txt")


def _samples(source: Any, suffixes: Collection[str], read: Callable[[Path], Any]) -> list[Any]:
    """From a folder with its subfolders, from one file, or from a list of files and samples."""
    if isinstance(source, str | os.PathLike):
        if not (folder := Path(source)).exists():
            raise Error(f"the calibration folder {folder} does not exist")
        inside = (each for each in folder.rglob("*") if each.is_file() and each.suffix.lower() in suffixes)
        visible = (each for each in inside if not any(part.startswith(".") for part in each.relative_to(folder).parts))
        if not (source := sorted(visible) if folder.is_dir() else [folder]):
            raise Error(f"the calibration data is empty: {folder} has no file that ends in {', '.join(suffixes)}")
    if not isinstance(source, Iterable):
        raise Error(f"calibration must be a folder or a list of samples, not {type(source).__name__}")
    return [read(Path(each)) if isinstance(each, os.PathLike) else each for each in source]


def texts_in(source: Any) -> list[str]:
    texts = _samples(source, _TEXTS, read_text)
    if not all(isinstance(each, str) and "\0" not in each for each in texts):
        raise Error("this task is calibrated on text: give a folder of .txt files in UTF-8, or a list of strings")
    return texts


def lines_in(source: Any) -> list[str]:
    return [line.strip() for text in texts_in(source) for line in text.split("\n") if line.strip()]


def images_in(source: Any) -> list[NDArray[np.uint8]]:
    return [arguments.pixels(each, 2**31)[..., :3] for each in _samples(source, _IMAGES, read_image)]


def sounds_in(source: Any) -> list[NDArray[np.float32]]:
    return [*map(arguments.sound, _samples(source, _SOUNDS, read_sound))]


def made_up_image(height: int, width: int) -> NDArray[np.uint8]:
    """Waves of colour with hard edges, under noise."""
    chance, (y, x) = np.random.default_rng(height), np.mgrid[:height, :width]
    waves = np.sin(x[..., None] / [23, 41, 67] + 3 * np.sin(y[..., None] / [53, 29, 37]))
    return np.asarray(np.clip(128 + 150 * waves + chance.normal(0, 12, waves.shape), 0, 255), np.uint8)


def made_up_sound(seconds: float) -> NDArray[np.float32]:
    """A hum whose pitch and formant glide, in syllables, over faint noise."""
    time = np.arange(int(seconds * SAMPLE_RATE)) / SAMPLE_RATE
    pitch, formant = 130 + 30 * np.sin(2.1 * time), 900 + 600 * np.sin(7.3 * time)
    phase = 2 * np.pi * np.cumsum(pitch) / SAMPLE_RATE
    voice = sum(np.sin(n * phase) / (1 + ((n * pitch - formant) / 300) ** 2) for n in range(1, 20))
    noise = np.random.default_rng(0).normal(0, 0.005, time.shape)
    return np.asarray(0.1 * voice * np.sin(9 * time).clip(0) + noise, np.float32)
