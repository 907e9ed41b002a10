"""Puts a program's data, the style and the scripts into one file."""

import html
import json
from importlib.resources import files
from string import Template

from rushlight.ir.program import Program
from rushlight.page.graphs import graphs_of
from rushlight.page.modules import modules_of
from rushlight.page.sources import excerpts

_SCRIPTS = ("common.js", "sidebar.js", "drawing.js", "details.js", "main.js")


def program_page(program: Program, title: str) -> str:
    """Users' text reaches the page as JSON only, and the scripts never parse it as markup."""
    graphs = graphs_of(program)
    cards = [card for graph in graphs for card in graph.cards]
    data = {
        "title": title,
        "counted": "parameters" if program.modules else "weights",
        "modules": modules_of(program, graphs),
        "graphs": graphs,
        "sources": excerpts((card.file, card.line) for card in cards if card.file),
    }
    return Template(_asset("page.html")).substitute(
        title=html.escape(title).encode("ascii", "xmlcharrefreplace").decode(),
        style=_asset("page.css"),
        data=json.dumps(data, default=vars, separators=(",", ":")).replace("<", "\\u003c"),
        script="\n".join(map(_asset, _SCRIPTS)),
    )


def _asset(name: str) -> str:
    return files(__package__).joinpath("assets", name).read_text(encoding="utf-8")
