"""A whole tokenizer as the list of stages that c/text/tokenizer.h runs."""

import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from rushlight.errors import UnsupportedError
from rushlight.tasks.tables import NONE, Tables
from rushlight.tasks.tokenizer.models import model_stage
from rushlight.tasks.tokenizer.normalizers import normalizer_stages
from rushlight.tasks.tokenizer.pre_tokenizers import pre_tokenizer_stages
from rushlight.tasks.tokenizer.stage import C, Spec, Stage, character_kinds, parts_of

_KEEP_THE_START = {"NFC", "NFD", "NFKC", "NFKD", "Lowercase", "Strip", "Prepend", "Replace"}
_MOST_STAGES = 24


def stages_of(tables: Tables, backend: Any) -> list[Stage]:
    spec = json.loads(backend.to_str())
    normalizers = parts_of(spec["normalizer"], "normalizers")
    splitters = parts_of(spec["pre_tokenizer"], "pretokenizers")
    if any(each["type"] == "ByteLevel" for each in splitters[:-1]):
        raise UnsupportedError("a pre-tokenizer after ByteLevel")
    others = {each["type"] for each in normalizers} - _KEEP_THE_START
    if others and any(each.get("prepend_scheme") == "first" for each in splitters):
        raise UnsupportedError(f"a Metaspace for the first word only, after the normalizer {min(others)}")
    normalize = backend.normalizer.normalize_str if backend.normalizer else str
    stages = [
        *_added_tokens(tables, [each for each in spec["added_tokens"] if not each["normalized"]], str),
        *normalizer_stages(tables, normalizers),
        *_added_tokens(tables, [each for each in spec["added_tokens"] if each["normalized"]], normalize),
        *(stage for each in splitters for stage in pre_tokenizer_stages(tables, each)),
        model_stage(tables, spec["model"], any(each["type"] == "ByteLevel" for each in splitters)),
    ]
    if len(stages) > _MOST_STAGES:
        raise UnsupportedError(f"more than {_MOST_STAGES} stages")
    return stages


def _added_tokens(tables: Tables, tokens: Sequence[Spec], normalize: Callable[[str], str]) -> Iterator[Stage]:
    def entry(token: Spec) -> int:
        flags = C["LEFT"] * token["lstrip"] + C["RIGHT"] * token["rstrip"] + C["SINGLE_WORD"] * token["single_word"]
        return int(token["id"] << C["ADDED_TOKEN_BITS"] | flags)

    if tokens:
        has_words = any(each["single_word"] for each in tokens)
        has_kinds = has_words or any(each["lstrip"] or each["rstrip"] for each in tokens)
        trie = tables.trie({normalize(each["content"]).encode(): entry(each) for each in tokens})
        yield Stage("ADDED_TOKENS", (trie, character_kinds(tables, has_words) if has_kinds else 0))


def scratch_for(stages: Sequence[Stage]) -> tuple[int, int]:
    """The most that a text can need: so many bytes for each of its own, and so many more."""
    growth = slack = extra = 0
    expansion = 1
    for stage in stages:
        growth, slack = growth + expansion * stage.growth, slack + extra * stage.growth + C["STAGE_SLACK"]
        expansion, extra = expansion * stage.expansion, extra * stage.expansion
        extra += C["STAGE_SLACK"] * (stage.kind == "PREFIX")
    return growth, slack


def template_of(backend: Any, is_pair: bool) -> list[tuple[int, int]]:
    """The id and type of each special token, and the place and type of each text."""
    texts = (backend.decode([id], skip_special_tokens=False) for id in range(backend.get_vocab_size()))
    word = next(each for each in texts if len(backend.encode(each, add_special_tokens=False)) == 1)
    encoded = backend.encode(word, word if is_pair else None)
    places = iter([NONE - 1, NONE])
    items = zip(encoded.ids, encoded.type_ids, encoded.special_tokens_mask, strict=True)
    return [(id if is_special else next(places), type) for id, type, is_special in items]
