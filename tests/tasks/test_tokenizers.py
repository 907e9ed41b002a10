"""The C tokenizers give the ids of the `tokenizers` library, and refuse by name what they cannot match."""

import subprocess
from pathlib import Path

import pytest
from checks import require
from hypothesis import given, settings
from hypothesis import strategies as st
from tasks.repositories import (
    WORDS,
    byte_level,
    edited,
    precompiled,
    trained,
    unigram,
    with_byte_fallback,
    wordpiece,
    wrapped,
)
from tasks.tokenizing import tokenizer_library
from tokenizers import AddedToken, Regex, decoders, models, trainers
from tokenizers import normalizers as N
from tokenizers import pre_tokenizers as P

from rushlight import Error
from rushlight.tasks.sources import Sources
from rushlight.tasks.text import add_tokenizer
from rushlight.tasks.tokenizer import automata, characters
from rushlight.tasks.tokenizer.check import check_tokenizer, hard_texts


def with_added(tokenizer):
    flags = [{"lstrip": True}, {"rstrip": True, "normalized": False}, {"single_word": True}, {}, {"normalized": False}]
    tokenizer.add_tokens(
        [AddedToken(text, **each) for text, each in zip(["<L>", "<R>", "fox", "Å B", "<R>>"], flags, strict=True)]
    )
    return tokenizer


def with_affixes():
    affixes = {"continuing_subword_prefix": "##", "end_of_word_suffix": "</w>"}
    trainer = trainers.BpeTrainer(vocab_size=2500, special_tokens=["<unk>"], **affixes)
    splits = [P.Punctuation("merged_with_previous"), P.Whitespace(), P.Digits(individual_digits=False)]
    return trained(models.BPE(unk_token="<unk>", **affixes), trainer, N.NFKD(), P.Sequence(splits))


def everything():
    """Each kind of stage but the other two models."""
    steps = [precompiled(), N.Strip(), N.Replace(Regex(" {2,}"), " "), N.NFKC(), N.Prepend("▁")]
    return with_added(unigram(N.Sequence(steps), has_bytes=True))


SPLITS = [P.Split(Regex(WORDS), "isolated"), P.Digits(individual_digits=True)]
TOKENIZERS = {
    "bert": lambda: with_added(wordpiece()),
    "accents": lambda: wordpiece(N.Sequence([N.Nmt(), N.NFD(), N.StripAccents(), N.Lowercase()]), P.WhitespaceSplit()),
    "gpt2": lambda: with_added(byte_level(add_prefix_space=True)),
    "llama3": lambda: edited(
        byte_level(*SPLITS, normalizer=N.NFC(), use_regex=False), lambda model: model.update(ignore_merges=True)
    ),
    "llama2": lambda: with_added(with_byte_fallback(P.Metaspace(prepend_scheme="first", split=False))),
    "affixes": with_affixes,
    "t5": lambda: unigram(precompiled(), P.Sequence([P.WhitespaceSplit(), P.Metaspace()])),
    "everything": everything,
}


@pytest.mark.parametrize("name", TOKENIZERS)
@pytest.mark.long(keep=3)
def test_ids_and_texts_are_the_same(name, tmp_path):
    tokenizer = wrapped(TOKENIZERS[name](), clean_up_tokenization_spaces=True)
    library = tokenizer_library(tokenizer, tmp_path)
    check_tokenizer(library, tokenizer, count=2500, seed=1)

    @settings(max_examples=100)
    @given(st.text())
    def on_any_text(text):
        assert library.tokenize(text) == tokenizer(text)["input_ids"]

    on_any_text()
    for run in ("a", " ", " \n", "\u0301\u0323", "ﷺ", "7", "<R> "):
        assert library.tokenize(text := f"x{run * 3000}x") == tokenizer(text)["input_ids"]


@pytest.mark.parametrize("behavior", ["removed", "merged_with_previous", "merged_with_next", "contiguous"])
def test_a_split_cuts_alike(behavior, tmp_path):
    splits = [P.Split(Regex(r"e|a+?|[ \d]{2}(?=\d)"), behavior), P.Split(Regex(r"\S{1,4}"), behavior, invert=True)]
    tokenizer = wrapped(byte_level(*splits, add_prefix_space=True, use_regex=False))
    check_tokenizer(tokenizer_library(tokenizer, tmp_path), tokenizer)


def test_spaces_are_those_of_the_pre_tokenizers():
    text = characters.every_character()[:0x3100]
    kept = characters.mask_of([piece for piece, _ in P.WhitespaceSplit().pre_tokenize_str(text)])
    assert (characters.spaces() == characters.mask_of(text) & ~kept).all()


@pytest.mark.parametrize(
    ("tokenizer", "named"),
    [
        (lambda: wordpiece(pre_tokenizer=P.UnicodeScripts()), "the pre-tokenizer UnicodeScripts"),
        (lambda: wordpiece(N.ByteLevel()), "the normalizer ByteLevel"),
        (
            lambda: wordpiece(pre_tokenizer=P.Split(Regex(r"(a)\1"), "isolated")),
            r"the regular expression .* at '\\\\1'",
        ),
        (lambda: wordpiece(pre_tokenizer=P.Split(Regex("a*"), "isolated")), "a pattern that can match nothing"),
        (lambda: wordpiece(pre_tokenizer=P.Split(Regex("a+b|a"), "isolated")), "whose time is not linear"),
        (lambda: edited(byte_level(), lambda model: model.update(dropout=0.1)), "BPE with dropout"),
        (lambda: trained(models.WordLevel(), trainers.WordLevelTrainer()), "the model WordLevel"),
        (lambda: trained(models.BPE(), trainers.BpeTrainer(vocab_size=9), decoder=decoders.CTC()), "the decoder CTC"),
    ],
)
def test_what_cannot_be_matched_is_named(tokenizer, named):
    with pytest.raises(Error, match=f"{named}.*--token-ids"):
        add_tokenizer(Sources("tokenizer", {}), wrapped(tokenizer()), 1, False)


@pytest.mark.parametrize("expression", ["a++", "^a", r"a\b", "(?<=a)b", "(?!ab)c", "a{1000}", "(?x)a", "a{2}?"])
def test_other_syntax_is_refused(expression):
    with pytest.raises(Error, match="the regular expression"):
        automata.parse(expression)


@pytest.mark.parametrize("name", ["bert", "llama3", "everything"])
@pytest.mark.long(keep=1)
def test_no_text_upsets_the_sanitizers(name, tmp_path, request):
    tokenizer_library(wrapped(TOKENIZERS[name](), clean_up_tokenization_spaces=True), tmp_path, "portable")
    (corpus := tmp_path / "corpus").mkdir()
    for number, text in enumerate([*hard_texts(count=60), "ﷺ" * 99, "한" * 99, " " * 99]):
        (corpus / str(number)).write_text(text, encoding="utf-8")
    flags = ["-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all", "-I.", "-o", "fuzz"]
    subprocess.run([require("clang"), *flags, "model.c", Path(__file__).with_name("fuzz.c")], cwd=tmp_path, check=True)
    seconds = request.config.getoption("--fuzz-seconds")
    limits = [f"-max_total_time={seconds}"] if seconds else ["-runs=1500", "-seed=1"]
    done = subprocess.run(
        ["./fuzz", *limits, "-max_len=400", "corpus"], cwd=tmp_path, capture_output=True, text=True, errors="replace"
    )
    assert done.returncode == 0, done.stderr[-3000:]
