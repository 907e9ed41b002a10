"""A tokenizer's normalizers as stages."""

import base64
import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import groupby

import numpy as np
from numpy.typing import NDArray
from tokenizers import normalizers

from rushlight.errors import UnsupportedError
from rushlight.tasks.tables import Tables
from rushlight.tasks.tokenizer import characters
from rushlight.tasks.tokenizer.stage import C, Spec, Stage, character_kinds, pattern_of, prefix, replace

# These go a character at a time, so those in a row make one table.
_MAPS = {
    "NFD": normalizers.NFD(),
    "NFKD": normalizers.NFKD(),
    "Lowercase": normalizers.Lowercase(),
    "StripAccents": normalizers.StripAccents(),
    "Nmt": normalizers.Nmt(),
    "clean_text": normalizers.BertNormalizer(True, False, False, False),
    "handle_chinese_chars": normalizers.BertNormalizer(False, True, False, False),
    "strip_accents": normalizers.BertNormalizer(False, False, True, False),
}
_FORMS = {
    "NFD": ("NFD", "reorder"),
    "NFKD": ("NFKD", "reorder"),
    "NFC": ("NFD", "reorder", "compose"),
    "NFKC": ("NFKD", "reorder", "compose"),
}
_LONGEST_PREFIX = 32  # bytes, which a stage's slack has room for

# SentencePiece replaces each of these with something else, and so swallows a mark after it, unless its cluster is long.
# Each probe puts a character where it makes the cluster long if it has the role.
_LETTER, _PICTURE, _CONSONANT, _MARK = "\u00aa", "\u2122", "\u0958", "\u0301"
_PROBES = {
    "EXTENDS": f"{_LETTER}{_MARK}{{}}",
    "PREPENDS": f"{{}}{_LETTER}{_MARK}",
    "PICTURE": f"{{}}\u200d{_PICTURE}{_MARK}",
    "CONSONANT": f"{{}}\u094d{_CONSONANT}{_MARK}",
}
_PROBES_OF_EXTENDERS = {
    "EXTENDS_PICTURE": f"\U0001f600{{}}\u200d{_PICTURE}{_MARK}",
    "LINKER": f"\u0915{{}}{_CONSONANT}{_MARK}",
    "EXTENDS_CONSONANT": f"\u0915\u094d{{}}{_CONSONANT}{_MARK}",
}


def normalizer_stages(tables: Tables, specs: Sequence[Spec]) -> Iterator[Stage]:
    steps = (step for spec in specs for step in _steps(spec))
    for are_maps, group in groupby(steps, lambda step: step["type"] in _MAPS):
        if are_maps:
            yield _map(tables, tuple(step["type"] for step in group))
        else:
            yield from (_stage(tables, step) for step in group)


def _steps(spec: Spec) -> list[Spec]:
    if spec["type"] != "BertNormalizer":
        return [{**spec, "type": name} for name in _FORMS.get(spec["type"], [spec["type"]])]
    strips = spec["lowercase"] if spec["strip_accents"] is None else spec["strip_accents"]
    names = [name for name in ("clean_text", "handle_chinese_chars") if spec[name]]
    names += [*_FORMS["NFD"], "strip_accents"] * strips + ["Lowercase"] * spec["lowercase"]
    return [{"type": name} for name in names]


def _stage(tables: Tables, step: Spec) -> Stage:
    match step["type"]:
        case "reorder":
            return Stage("REORDER", (tables.by_character(characters.combining_classes()),), growth=1)
        case "compose":
            classes = tables.by_character(characters.combining_classes())
            return Stage("COMPOSE", (classes, tables.pairs(characters.compositions())), growth=4)
        case "Strip":
            sides = C["LEFT"] * step["strip_left"] + C["RIGHT"] * step["strip_right"]
            return Stage("STRIP", (character_kinds(tables),), sides)
        case "Replace":
            return replace(tables, pattern_of(step["pattern"]), step["content"])
        case "Prepend" if len(step["prepend"].encode()) <= _LONGEST_PREFIX:
            return prefix(tables, step["prepend"])
        case "Precompiled":
            return _precompiled(tables, base64.b64decode(step["precompiled_charsmap"]))
    raise UnsupportedError(f"the normalizer {step['type']}")


def _growth(replacements: Mapping[bytes, bytes]) -> int:
    return max([1, *(math.ceil(len(new) / len(old)) for old, new in replacements.items())])


@cache
def _mapped(names: tuple[str, ...]) -> tuple[dict[bytes, list[int]], int]:
    """The code points that have each replacement, and the growth. Many share one that holds the character itself."""
    found = characters.replacements(normalizers.Sequence([_MAPS[name] for name in names]).normalize_str)
    encoded, users = {old.encode(): new.encode() for old, new in found.items()}, dict[bytes, list[int]]()
    for character, (old, new) in zip(found, encoded.items(), strict=True):
        users.setdefault(new.replace(old, bytes([C["ITSELF"]])), []).append(ord(character))
    return users, _growth(encoded)


def _map(tables: Tables, names: tuple[str, ...]) -> Stage:
    (users, growth), offsets = _mapped(names), np.zeros(characters.COUNT, np.uint32)
    for replacement, code_points in users.items():
        offsets[code_points] = tables.text(replacement)
    return Stage("MAP", (tables.by_character(offsets),), 0, growth, growth)


def _precompiled(tables: Tables, charsmap: bytes) -> Stage:
    replacements = _short_keys(charsmap)
    if not replacements.keys() >= {each.encode() for each in (_LETTER, _PICTURE, _CONSONANT, "\u0340")}:
        raise UnsupportedError("a Precompiled normalizer that does not follow NFKC")
    trie, growth = tables.trie({old: tables.text(new) for old, new in replacements.items()}), _growth(replacements)
    return Stage("PRECOMPILED", (trie, tables.by_character(_cluster_roles(charsmap))), 0, growth, growth)


def _short_keys(charsmap: bytes) -> dict[bytes, bytes]:
    """The keys that a cluster can reach. The map is the size of a Darts double array, that array, and the texts."""
    size = int.from_bytes(charsmap[:4], "little")
    units, texts = np.frombuffer(charsmap, "<u4", size // 4, 4).astype(np.int64), charsmap[4 + size :]
    offsets, labels = (units >> 10) << (units >> 6 & 8), np.arange(1, 256)
    found, waiting = dict[bytes, bytes](), [(b"", int(offsets[0]))] if size else []
    for start, base in waiting:
        for label in labels[units.take(base ^ labels, mode="clip") & 0x800000FF == labels].tolist():
            key, place = start + bytes([label]), base ^ label
            following = place ^ int(offsets[place])
            if units[place] >> 8 & 1:
                at = units[following] & 0x7FFFFFFF
                found[key] = texts[at : texts.index(b"\0", at)]
            elif len(key) < C["LONGEST_CLUSTER"]:
                waiting.append((key, following))
    return found


@cache
def _cluster_roles(charsmap: bytes) -> NDArray[np.uint32]:
    normalize, roles = normalizers.Precompiled(charsmap).normalize_str, np.zeros(characters.COUNT, np.uint32)

    def probe(template: str, candidates: Sequence[str]) -> list[str]:
        """The candidates with which the cluster is long, so that each character is replaced alone."""
        before, after = ("".join(map(normalize, side)) for side in template.split("{}"))
        return [each for each in candidates if normalize(template.format(each)) == before + alone[each] + after]

    alone = {each: normalize(each) for each in characters.maybe_marks_or_symbols()}
    everything = list(alone)
    found = {name: probe(template, everything) for name, template in _PROBES.items()}
    found |= {name: probe(template, found["EXTENDS"]) for name, template in _PROBES_OF_EXTENDERS.items()}
    found["CONTROL"] = list(alone.keys() - probe("{}\u0340\u20d0", everything))
    for name, members in found.items():
        roles[characters.mask_of(members)] |= C[name]
    return roles
