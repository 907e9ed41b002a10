"""A tokenizer's model, which is its last stage."""

from collections.abc import Mapping
from itertools import chain

import numpy as np

from rushlight.errors import UnsupportedError
from rushlight.tasks.tables import NONE, Tables
from rushlight.tasks.tokenizer.stage import C, Spec, Stage

_UNKNOWN_PENALTY = 10
_GROWTH = {"WORDPIECE": 4, "BPE": 28, "UNIGRAM": 16}  # what c/text/models.h keeps for each byte of a word

# ByteLevel writes a visible byte as itself, and the others as the characters from U+0100 on.
_VISIBLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_HIDDEN = [byte for byte in range(256) if byte not in _VISIBLE]
_BYTES = {chr(code): byte for code, byte in chain(zip(_VISIBLE, _VISIBLE, strict=True), enumerate(_HIDDEN, 256))}
FALLBACK_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]


def byte_level_bytes(token: str) -> bytes | None:
    """None if the token is not in ByteLevel's alphabet."""
    return bytes(map(_BYTES.__getitem__, token)) if _BYTES.keys() >= set(token) else None


def model_stage(tables: Tables, spec: Spec, is_byte_level: bool) -> Stage:
    if spec["type"] == "BPE":
        return _bpe(tables, spec, is_byte_level)
    if is_byte_level or spec["type"] not in ("WordPiece", "Unigram"):
        raise UnsupportedError(f"the model {spec['type']}" + " after ByteLevel" * is_byte_level)
    return _wordpiece(tables, spec) if spec["type"] == "WordPiece" else _unigram(tables, spec)


def _trie(tables: Tables, vocabulary: Mapping[str, int]) -> int:
    return tables.trie({token.encode(): id for token, id in vocabulary.items()})


def _fallbacks(tables: Tables, vocabulary: Mapping[str, int], unknown: int | None, has_bytes: bool = False) -> int:
    if has_bytes and not vocabulary.keys() >= set(FALLBACK_TOKENS):
        raise UnsupportedError("a byte fallback that lacks some bytes")
    of_bytes = [vocabulary[each] for each in FALLBACK_TOKENS] if has_bytes else []
    return tables.words([NONE if unknown is None else unknown, *of_bytes])


def _wordpiece(tables: Tables, spec: Spec) -> Stage:
    vocabulary = spec["vocab"]
    if spec["unk_token"] not in vocabulary:
        raise UnsupportedError("a WordPiece model with no unknown token")
    fallbacks = _fallbacks(tables, vocabulary, vocabulary[spec["unk_token"]])
    parts = _trie(tables, vocabulary), fallbacks, tables.text(spec["continuing_subword_prefix"])
    return Stage("WORDPIECE", parts, min(spec["max_input_chars_per_word"], 2**31 - 1), _GROWTH["WORDPIECE"])


def _unigram(tables: Tables, spec: Spec) -> Stage:
    if spec["unk_id"] is None:
        raise UnsupportedError("a Unigram model with no unknown token")
    vocabulary, scores = {token: id for id, (token, _) in enumerate(spec["vocab"])}, [each for _, each in spec["vocab"]]
    stored = tables.add(np.array([min(scores) - _UNKNOWN_PENALTY, *scores], "<f8").tobytes())
    parts = _trie(tables, vocabulary), _fallbacks(tables, vocabulary, spec["unk_id"], spec["byte_fallback"]), stored
    return Stage("UNIGRAM", parts, C["BYTE_FALLBACK"] * spec["byte_fallback"], _GROWTH["UNIGRAM"])


def _bpe(tables: Tables, spec: Spec, is_byte_level: bool) -> Stage:
    vocabulary, inside, end = spec["vocab"], spec["continuing_subword_prefix"] or "", spec["end_of_word_suffix"] or ""
    if spec["dropout"]:
        raise UnsupportedError("BPE with dropout")
    if spec["byte_fallback"] and (inside or end or is_byte_level):
        raise UnsupportedError("BPE with a byte fallback beside ByteLevel, a prefix or a suffix")
    encode = byte_level_bytes if is_byte_level else str.encode
    # Merges go by id, so text is looked up only for single symbols.
    looked_up = (each for each in vocabulary if spec["ignore_merges"] or len(each) <= 1 + len(inside + end))
    trie = tables.trie({key: vocabulary[token] for token in looked_up if (key := encode(token))})
    pairs = (each.split(" ") if isinstance(each, str) else each for each in spec["merges"])
    merges = [(vocabulary[a], vocabulary[b], vocabulary[a + b[len(inside) :]]) for a, b in pairs]
    fallbacks = _fallbacks(tables, vocabulary, vocabulary.get(spec["unk_token"]), spec["byte_fallback"])
    flags = C["BYTE_FALLBACK"] * spec["byte_fallback"] + C["FUSE_UNKNOWN"] * spec["fuse_unk"]
    flags += C["BYTE_LEVEL"] * is_byte_level + C["IGNORE_MERGES"] * spec["ignore_merges"]
    affixes = (tables.text(encode(each) or b"") for each in (inside, end))
    return Stage("BPE", (trie, fallbacks, *affixes, tables.pairs(merges)), flags, _GROWTH["BPE"])
