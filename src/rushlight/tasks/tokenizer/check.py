"""Holds a built tokenizer to the repository's."""

import random
from collections.abc import Iterator, Sequence
from typing import Any

from rushlight.errors import Error
from rushlight.loader.library import Library
from rushlight.tasks.tokenizer.characters import every_character
from rushlight.tasks.tokenizer.spellings import cleans_up

ADVICE = "With --token-ids, or token_ids=True, the task is built on token ids and has no tokenizer"
_TEXTS, _MOST_PARTS = 400, 24
_ENGLISH = "The quick FOX isn't I'LL we've do not 3.14159 1,000,000 2024 x86_64 a@b.org ... !? ( ) ' \" - ## n't . ,"
_SCRIPTS = "Café naïve İstanbul Straße ΣΟΦΟΣ Привет שָׁלוֹם مَرْحَبًا ٣٤ नमस्ते क्षि สวัสดี 你好 こんにちは 한국어 ｶﾞ"
_PARTS = (
    _ENGLISH.split(),
    [" ", " ", " ", "  ", "     ", "\n", "\n\n", "\r\n", "\t", "\u00a0", "\u2003", "\u3000", "\u2581", "\u200b"],
    ["\0", "\x01", "\x1f", "\x7f", "\x85", "\u00ad", "\ufeff", "\ufffd", "\U000e0041", "\U0010ffff"],
    _SCRIPTS.split(),
    ["\u0301", "\u0323", "\u0327", "\u0345", "\u20dd", "\u094d", "\u1100", "\u1161", "\u11a8", "\u0600", "\u200d"],
    ["ª", "ﬁ", "½", "²", "Ⅷ", "™", "㌖", "ﷺ", "Å", "\u212b", "\u0958", "\uff21", "…", "\u017f"],
    ["😀", "👩\u200d👩\u200d👧", "👍🏽", "🇳🇿", "❤\ufe0f", "1\ufe0f\u20e3"],
)


def hard_texts(words: Sequence[str] = (), count: int = _TEXTS, seed: int = 0) -> Iterator[str]:
    """Mixes of scripts, marks, emoji, spaces and `words`, with characters from all over Unicode between them."""
    chance, anything = random.Random(seed), every_character()
    pools = [*_PARTS, anything[:0x3000], anything[:0x20000], *[words] * bool(words)]
    yield ""
    for _ in range(count):
        kinds = chance.sample(pools, chance.randint(1, 4))
        yield "".join(chance.choice(chance.choice(kinds)) for _ in range(chance.randint(1, _MOST_PARTS)))


def check_tokenizer(library: Library, tokenizer: Any, count: int = _TEXTS, seed: int = 0) -> None:
    backend, chance = tokenizer.backend_tokenizer, random.Random(seed)
    added = [each.content for each in tokenizer.added_tokens_decoder.values()]
    known = [backend.decode([chance.randrange(backend.get_vocab_size())]) for _ in range(count)]
    for text in hard_texts([*known, *chance.choices(added, k=count // 2 * bool(added))], count, seed):
        expected, found = tokenizer(text, verbose=False)["input_ids"], library.tokenize(text)
        if found != expected:
            raise Error(f"the tokenizer gives {found} for {text!r}, and the repository's gives {expected}. {ADVICE}")
        spelled = backend.decode(backend.encode(text, add_special_tokens=False).ids, skip_special_tokens=False)
        spelled = tokenizer.clean_up_tokenization(spelled) if cleans_up(tokenizer) else spelled
        if (decoded := library.detokenize(found)) != spelled:
            raise Error(f"the tokenizer decodes {found} to {decoded!r}, and the repository's to {spelled!r}. {ADVICE}")
