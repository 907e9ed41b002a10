"""Adds a repository's tokenizer to a task."""

from collections.abc import Sequence
from typing import Any

from rushlight import c_source
from rushlight.errors import Error, UnsupportedError
from rushlight.tasks.sources import Sources
from rushlight.tasks.tokenizer.check import ADVICE
from rushlight.tasks.tokenizer.spellings import Spelling, cleans_up, spellings_of
from rushlight.tasks.tokenizer.stage import C
from rushlight.tasks.tokenizer.stages import scratch_for, stages_of, template_of

_BYTES_A_TOKEN, _FEWEST_TEXT_BYTES = 32, 16_384  # Prose has about four bytes a token, and code and tables more.
_COMPACT_BYTES_A_TOKEN = 8
_SPELLER_SLACK = c_source.constants("tasks/c/text/speller.h")["RL_SPELLER_SLACK"]


def add_tokenizer(sources: Sources, tokenizer: Any, tokens: int, is_compact: bool, prompt_bytes: int = 0) -> int:
    """The library's own memory will serve a text of well over so many tokens, and a prompt ahead of it.

    Returns the bytes that a speller needs for one token.
    """
    tables = sources.tables
    try:
        if not (backend := getattr(tokenizer, "backend_tokenizer", None)):
            raise UnsupportedError(f"the class {type(tokenizer).__name__}, which `tokenizers` does not run")
        backend.no_padding(), backend.no_truncation()
        stages, spellings = stages_of(tables, backend), spellings_of(backend)
    except UnsupportedError as error:
        raise Error(f"the tokenizer cannot be matched exactly, as it has {error}. {ADVICE}") from None
    growth, slack = scratch_for(stages)
    growth += 1  # for a copy of the text, in a chat template or after a prompt
    slack += growth * prompt_bytes + 2 * C["STAGE_SLACK"]
    limit = _COMPACT_BYTES_A_TOKEN * tokens if is_compact else max(_BYTES_A_TOKEN * tokens, _FEWEST_TEXT_BYTES)
    sources.constants |= {
        "HAS_TOKENIZER": 1,
        "STAGES": tables.words([each.words() for each in stages]),
        "STAGE_KINDS": sum({1 << C[each.kind] for each in stages}),
        "TEMPLATE": tables.listed(template_of(backend, is_pair=False)),
        "PAIR_TEMPLATE": tables.listed(template_of(backend, is_pair=True)),
        "TRUNCATES_LEFT": tokenizer.truncation_side == "left",
    }
    text = {"bytes": limit, "growth": growth, "slack": slack, "most": C["LONGEST_TEXT"]}
    sources.description |= {"text": text, "vocabulary": len(spellings)}
    spelled = add_spellings(sources, spellings, cleans_up(tokenizer), 1)
    sources.need_scratch(max(growth * limit + slack, spelled))
    sources.headers.append("text.h")
    sources.declare("text.h", (), **text)
    return spelled


def add_spellings(sources: Sources, spellings: Sequence[Spelling | None], cleans: bool, tokens: int) -> int:
    """Returns the bytes that a speller needs to hold so many tokens."""
    offsets = [[*map(sources.tables.text, each)] if each else [0, 0] for each in spellings]
    sources.constants |= {"SPELLINGS": sources.tables.words(offsets), "SPELLING_COUNT": len(spellings)}
    sources.constants["CLEANS_UP"] = cleans
    return 3 * tokens * max(len(each) for both in spellings if both for each in both) + _SPELLER_SLACK
