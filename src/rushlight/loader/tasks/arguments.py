"""Turns what the caller gave a task into what C reads, or says what is wrong with it."""

import math
import secrets
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rushlight.errors import Error
from rushlight.loader.inputs import Port, as_array
from rushlight.loader.tasks.files import rgb_of

ROLES = ("system", "user", "assistant")
_MOST_STOP_TOKENS = 8
_SAMPLING = np.dtype(
    [
        *(("seed", "<u8"), ("max_tokens", "<u4"), ("top_k", "<u4")),
        *(("temperature", "<f4"), ("top_p", "<f4"), ("repetition_penalty", "<f4")),
        *(("stop_count", "<u4"), ("stop_tokens", "<i4", _MOST_STOP_TOKENS)),
    ]
)
# What each option must be, and the words for that.
_RANGES = {
    "seed": (Integral, -(2**63), 2**64 - 1, "a whole number of 64 bits"),
    "max_tokens": (Integral, 0, math.inf, "a whole number from 0 up"),
    "top_k": (Integral, 0, math.inf, "a whole number from 1 up, or 0 for no limit"),
    "temperature": (Real, 0, 1e30, "a number from 0 up"),
    "top_p": (Real, 1e-30, 1, "a number above 0, up to 1"),
    "repetition_penalty": (Real, 1e-30, 1e30, "a number above 0"),
}


def is_text(value: object) -> bool:
    return isinstance(value, str | bytes)


def is_ids(value: Any) -> bool:
    if hasattr(value, "ndim"):
        return bool(value.ndim == 1 and "int" in str(value.dtype))
    return isinstance(value, list | tuple) and bool(value) and all(isinstance(each, Integral) for each in value)


def utf8(text: object) -> NDArray[np.uint8]:
    if not isinstance(text, str | bytes):
        raise Error(f"a text is a str, or UTF-8 as bytes, and not {type(text).__name__}")
    try:
        encoded = text.encode() if isinstance(text, str) else text
        encoded.decode()
    except UnicodeError as error:
        raise Error(f"the text is not valid UTF-8: {error}") from None
    return np.frombuffer(encoded, np.uint8)


def token_ids(ids: Any) -> NDArray[np.int32]:
    array = as_array(ids if np.size(ids) else np.zeros(0, np.int32), Port("ids", np.dtype(np.int32), (), ()))
    if array.ndim != 1:
        raise Error(f"token ids are one list of whole numbers, and these have shape {array.shape}")
    return array


def pixels(image: Any, most: int) -> NDArray[np.uint8]:
    array = rgb_of(image) if hasattr(image, "getpixel") else np.asarray(image)
    if array.dtype != np.uint8 or array.ndim != 3 or array.shape[2] not in (3, 4):
        raise Error(f"an image is uint8 [height, width, 3] for RGB or 4 for RGBA, and not {array.dtype} {array.shape}")
    if not all(1 <= side <= most for side in array.shape[:2]):
        raise Error(f"an image's sides are from 1 to {most:,} pixels, and this is {array.shape[1]} by {array.shape[0]}")
    return array


def sound(samples: Any) -> NDArray[np.float32]:
    array = as_array(samples, Port("samples", np.dtype(np.float32), (), ()))
    if array.ndim != 1:
        raise Error(f"sound is one channel of samples at 16 kHz, and this has shape {array.shape}")
    if not np.isfinite(array).all():
        raise Error("the sound holds NaN or infinity")
    return array


def messages(conversation: Sequence[Any]) -> list[tuple[int, NDArray[np.uint8]]]:
    for each in conversation:
        if not isinstance(each, Mapping) or each.keys() != {"role", "content"} or each["role"] not in ROLES:
            raise Error(f'a message has a "content" and a "role", which is one of {", ".join(ROLES)}: {each!r:.100}')
    return [(ROLES.index(each["role"]), utf8(each["content"])) for each in conversation]


def sampling(defaults: Mapping[str, Any], stop_tokens: Any, **options: Any) -> NDArray[Any]:
    """NAME_options. An option of None is the repository's, and a limit on sampling turns sampling on."""
    given = {name: value for name, value in options.items() if value is not None}
    for name, value in given.items():
        kind, low, high, words = _RANGES[name]
        if not (isinstance(value, kind) and low <= value <= high):  # type: ignore[operator]
            raise Error(f"{name} must be {words}, and not {value!r}")
    implied = {"temperature": defaults["temperature"] or 1} if given.keys() & {"top_k", "top_p"} else {}
    values = {**defaults, "seed": secrets.randbits(64), **implied, **given}
    stops = token_ids(stop_tokens)
    if len(stops) > _MOST_STOP_TOKENS:
        raise Error(f"there can be up to {_MOST_STOP_TOKENS} stop tokens beside the repository's, and not {len(stops)}")
    record = np.zeros(1, _SAMPLING)
    record["seed"], record["stop_count"] = int(values.pop("seed")) % 2**64, len(stops)
    record["stop_tokens"][0, : len(stops)] = stops
    for name, value in values.items():
        record[name] = min(value, 2**32 - 1) if isinstance(value, Integral) else value
    return record
