"""Says how often a pattern matched, and why it did not match elsewhere."""

from collections import defaultdict
from collections.abc import Sequence

from rushlight.ir.nodes import ITEM, Call, Function
from rushlight.ir.patterns.pattern import Pattern, short_name
from rushlight.ir.patterns.search import Difference, Match, Search
from rushlight.ir.program import Program
from rushlight.ir.usual_forms import usual_form
from rushlight.ir.walk import all_calls

_MOST_REASONS = 6


def summary(name: str, pattern: Pattern, matches: Sequence[Match], searches: Sequence[Search]) -> str:
    misses = _near_misses(searches)
    having = [
        f"{sum(call in each.steps for each in matches)} with {short_name(call)}" for call in pattern.optional_calls
    ]
    head = f"the pattern for {name} matched {_places(len(matches))}" + f" ({', '.join(having)})" * bool(having)
    return "\n".join([f"{head}, and missed {len(misses)}:", *_reasons(misses)]) if misses else head


def why_nothing_matched(name: str, program: Program, pattern: Pattern, searches: Sequence[Search]) -> str:
    head = f"the pattern for {name} matches nothing"
    if misses := _near_misses(searches):
        return "\n".join([f"{head}. The program has its operators in {_places(len(misses))}, but:", *_reasons(misses)])
    calls = [call for function in program.functions.values() for call in all_calls(function)]
    taken = {inner for call in calls if isinstance(call.callee, Function) for inner in all_calls(call.callee)}
    for wanted, usual in pattern.usual.items():
        alike: list[Call] = [call for call in calls if usual_form(call).callee is usual.callee]
        if wanted not in pattern.optional_calls and wanted.callee is not ITEM and taken.issuperset(alike):
            if alike:
                return f"{head}: each {short_name(wanted)} of the program is grouped or bound already"
            return f"{head}: the program never calls {wanted.callee}"
    _, parting = max(search.furthest for search in searches)
    return f"{head}. It comes closest {parting}" if parting else f"{head}: the program never joins its operators so"


def _near_misses(searches: Sequence[Search]) -> list[Sequence[Difference]]:
    return [miss for search in searches for miss in search.near_misses()]


def _reasons(misses: Sequence[Sequence[Difference]]) -> list[str]:
    by_reason = defaultdict[str, list[Difference]](list)
    for miss in misses:
        for difference in {each.reason: each for each in miss}.values():
            by_reason[difference.reason].append(difference)
    common = sorted(by_reason.values(), key=len, reverse=True)
    lines = [f"  {each[0].reason}: {_places(len(each))}, such as {each[0].span}" for each in common[:_MOST_REASONS]]
    lines += ["  and more"] * (len(common) > _MOST_REASONS)
    if names := list(dict.fromkeys(each[0].name for each in common if each[0].name)):
        lines.append(f"To let these differ, name them in rushlight.Pattern(traced, open={names})")
    return lines


def _places(count: int) -> str:
    return f"{count} place{'s' * (count != 1)}"
