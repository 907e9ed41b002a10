"""Limits on a folder's sizes."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from rushlight.errors import Error
from rushlight.report.size.charges import ACCOUNTS, Account
from rushlight.report.units import parse_bytes


class Budget(NamedTuple):
    account: str
    most: int


def parse_budget(text: str, default: str = "code") -> Budget:
    """`20KB` limits the default account, and `weights=5MB` the weights."""
    name, equals, size = text.rpartition("=")
    account = name.strip().lower() if equals else default
    if account not in ACCOUNTS:
        raise Error(f"there is no budget for {name!r}: choose from {', '.join(ACCOUNTS)}")
    return Budget(account, parse_bytes(size))


def check_budgets(budgets: Iterable[Budget], accounts: Mapping[str, Account]) -> None:
    excesses = [
        f"{name}: {accounts[name].total:,} bytes, which is {accounts[name].total - most:,} over the budget of {most:,}"
        for name, most in budgets
        if accounts[name].total > most
    ]
    if excesses:
        raise Error("; ".join(excesses))
