"""The bytes that each token is decoded to."""

import json
from collections.abc import Callable
from typing import Any

from rushlight.errors import UnsupportedError
from rushlight.tasks.tokenizer.models import FALLBACK_TOKENS, byte_level_bytes
from rushlight.tasks.tokenizer.stage import parts_of

Spelling = tuple[bytes, bytes]  # as the first token of a text, and as any other

# Under these, a token's text depends on nothing but whether it comes first.
_DECODERS = {"ByteLevel", "WordPiece", "Metaspace", "Replace", "ByteFallback", "Fuse", "Strip"}


def spellings_of(backend: Any) -> list[Spelling | None]:
    """By id. None is for an id that has no token."""
    decoders = parts_of(json.loads(backend.decoder.__getstate__()) if backend.decoder else None, "decoders")
    kinds = {each["type"] for each in decoders}
    if unknown := kinds - _DECODERS or {"Strip" for each in decoders if each["type"] == "Strip" and each["stop"]}:
        raise UnsupportedError(f"the decoder {min(unknown)}")
    decode: Callable[[list[str]], str] = backend.decoder.decode if backend.decoder else " ".join
    anchor = len(decode(["a"]))
    # A part of a character is no text, so it cannot be asked of the decoder.
    bytes_of = {token: bytes([byte]) for byte, token in enumerate(FALLBACK_TOKENS) if byte >= 0x80}

    def spelling(token: str) -> Spelling:
        raw = byte_level_bytes(token) if "ByteLevel" in kinds else None
        if "ByteFallback" in kinds:
            raw = bytes_of.get(token)
        if raw is not None and (kinds == {"ByteLevel"} or "\ufffd" in raw.decode(errors="replace")):
            return raw, raw
        return decode([token]).encode(), decode(["a", token])[anchor:].encode()

    tokens = map(backend.id_to_token, range(max(backend.get_vocab().values()) + 1))
    return [None if token is None else spelling(token) for token in tokens]


def cleans_up(tokenizer: Any) -> bool:
    """Whether transformers removes spaces ahead of punctuation, after the decoder. It never does for BPE."""
    is_bpe = type(getattr(getattr(tokenizer, "backend_tokenizer", None), "model", None)).__name__ == "BPE"
    return bool(tokenizer.clean_up_tokenization_spaces) and not is_bpe
