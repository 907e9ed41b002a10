"""The page that shows a folder's sizes."""

from collections.abc import Mapping
from typing import Any

from rushlight.page.document import document


def treemap_page(accounts: Mapping[str, Mapping[str, Any]], title: str) -> str:
    """`accounts` is what `size --json` prints."""
    charges = {name: account["charges"] for name, account in accounts.items() if account["charges"]}
    return document("treemap", title, charges, ("size_tree", "squarify", "treemap"))
