"""A tokenizer's pre-tokenizers as stages."""

from collections.abc import Iterator

from rushlight.errors import UnsupportedError
from rushlight.tasks.tables import Tables
from rushlight.tasks.tokenizer import automata, characters
from rushlight.tasks.tokenizer.automata import Either, OneOf, Pattern, Repeat
from rushlight.tasks.tokenizer.stage import C, Spec, Stage, automaton_tables, pattern_of, prefix, replace

_BYTE_LEVEL_WORDS = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
# Which neighbours stay together, by whether each is a match.
_JOINS = {
    "Removed": [],
    "Isolated": [],
    "MergedWithPrevious": [(False, True)],
    "MergedWithNext": [(True, False)],
    "Contiguous": [(True, True), (False, False)],
}


def _split(tables: Tables, pattern: Pattern, behavior: str, is_inverted: bool = False) -> Stage:
    joins = sum(1 << 2 * (first != is_inverted) + (second != is_inverted) for first, second in _JOINS[behavior])
    drops = (behavior == "Removed") << 4 + (not is_inverted)
    return Stage("SPLIT", automaton_tables(tables, pattern), joins | drops)


def pre_tokenizer_stages(tables: Tables, spec: Spec) -> Iterator[Stage]:
    """ByteLevel's own alphabet needs no stage, since the vocabulary is stored as the bytes that it stands for."""
    match spec["type"]:
        case "WhitespaceSplit":
            yield _split(tables, OneOf(characters.spaces()), "Removed")
        case "BertPreTokenizer":
            yield _split(tables, OneOf(characters.spaces()), "Removed")
            yield _split(tables, OneOf(characters.punctuation()), "Isolated")
        case "Whitespace":
            kinds = characters.word_characters(), ~characters.word_characters() & ~characters.spaces()
            yield _split(tables, Either([[Repeat(OneOf(each), 1, None)] for each in kinds]), "Removed", True)
        case "Punctuation":
            yield _split(tables, OneOf(characters.punctuation()), spec["behavior"])
        case "Digits":
            yield _split(tables, OneOf(characters.digits()), "Isolated" if spec["individual_digits"] else "Contiguous")
        case "CharDelimiterSplit":
            yield _split(tables, automata.literal(spec["delimiter"]), "Removed")
        case "Split":
            yield _split(tables, pattern_of(spec["pattern"]), spec["behavior"], spec["invert"])
        case "ByteLevel":
            if spec["add_prefix_space"]:
                yield prefix(tables, " ", C["UNLESS_THERE"])
            if spec["use_regex"]:
                yield _split(tables, automata.parse(_BYTE_LEVEL_WORDS), "Isolated")
        case "Metaspace":
            mark, scheme = spec["replacement"], spec["prepend_scheme"]
            yield replace(tables, automata.literal(" "), mark)
            if scheme != "never":
                yield prefix(tables, mark, C["UNLESS_THERE"] + C["ONLY_FIRST"] * (scheme == "first"))
            if spec["split"]:
                yield _split(tables, automata.literal(mark), "MergedWithNext")
        case other:
            raise UnsupportedError(f"the pre-tokenizer {other}")
