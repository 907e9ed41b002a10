"""Puts a page's markup, style, data and scripts into one file."""

import html
import json
from collections.abc import Sequence
from importlib.resources import files
from string import Template


def document(page: str, title: str, data: object, scripts: Sequence[str]) -> str:
    """Users' text reaches the page as JSON only, and the scripts never parse it as markup."""
    title = html.escape(title).encode("ascii", "xmlcharrefreplace").decode()
    return Template(_asset("frame.html")).substitute(
        title=title,
        style=_asset("base.css") + _asset(f"{page}.css"),
        body=Template(_asset(f"{page}.html")).substitute(title=title),
        data=json.dumps(data, default=vars, separators=(",", ":")).replace("<", "\\u003c"),
        script="\n".join(_asset(f"{name}.js") for name in ("base", *scripts)),
    )


def _asset(name: str) -> str:
    return files(__package__).joinpath("assets", name).read_text(encoding="utf-8")
