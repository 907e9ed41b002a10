"""Charges the bytes of the shared library."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise

from rushlight.deps.search import Search
from rushlight.deps.shared_runtime import ACTIVATE
from rushlight.report.size.charges import HEADERS, PADDING, RUNTIME, TASK, Account, Owner
from rushlight.report.size.claims import Claims
from rushlight.report.size.pieces import Piece, Pieces
from rushlight.report.size.symbols import Symbols
from rushlight.weights_file import EMBEDDED

_STEP_TABLE = "rl_steps"


def code_account(pieces: Pieces | Symbols, claims: Claims, name: str, embedded_bytes: int = 0) -> Account:
    """Embedded weights have their own account."""
    owners: dict[Piece, set[Owner]] = defaultdict(set)
    for reached, payers in _reaches(pieces, claims, name):
        for piece in reached:
            owners[piece] |= payers
    account, pooled = Account(), Counter[tuple[str, frozenset[Owner]]]()
    for piece, size in pieces.sizes.items():
        if piece == pieces.named.get(_STEP_TABLE):
            _charge_steps(account, claims, size)
        elif piece == pieces.named.get(EMBEDDED):
            account.charge(size - embedded_bytes, [PADDING])
        else:  # Four bytes cannot be split among fifty modules, so constants with the same owners go together.
            pooled[pieces.symbol(piece), frozenset(owners[piece])] += size
    for (symbol, sharers), size in pooled.items():
        account.charge(size, sharers, symbol)
    for header, size in pieces.headers.items():
        account.charge(size, [HEADERS], header)
    account.charge(pieces.file_bytes - embedded_bytes - account.total, [PADDING])
    return account


def _reaches(pieces: Pieces | Symbols, claims: Claims, name: str) -> Iterator[tuple[set[Piece], set[Owner]]]:
    """Whoever needs a function needs all that it refers to, but for what it holds on behalf of others."""

    def find(symbols: Iterable[str]) -> set[Piece]:
        return {pieces.named[symbol] for symbol in symbols if symbol in pieces.named}

    activate, needed = find(claims.functions.keys() & {ACTIVATE}), find(claims.functions)
    references = {piece: callees - activate for piece, callees in pieces.references.items()}
    for caller, helpers in claims.brought_in.items():
        for piece in find([caller]) & references.keys():
            references[piece] -= find(helpers)
    for symbol, owners in claims.functions.items():
        yield Search(references.get, find([symbol])).reached, owners
    entries = find(symbol for symbol in pieces.exported if symbol.startswith(f"{name}_"))
    task = find(claims.task_functions)
    runtime = Search(lambda piece: pieces.references[piece] - needed, entries - task).reached
    yield runtime, {RUNTIME}
    yield Search(lambda piece: pieces.references[piece] - needed - runtime, task).reached, {TASK}


def _charge_steps(account: Account, claims: Claims, size: int) -> None:
    for start, end in pairwise(sorted({0, *claims.steps, size})):
        account.charge(end - start, [claims.steps.get(start, RUNTIME)], _STEP_TABLE)
