"""The page that shows a program."""

from rushlight.ir.program import Program
from rushlight.page.document import document
from rushlight.page.graphs import graphs_of
from rushlight.page.modules import modules_of
from rushlight.page.sources import excerpts

_SCRIPTS = ("common", "search", "sidebar", "cards", "layout", "scene", "drawing", "details", "history", "main")


def program_page(program: Program, title: str) -> str:
    graphs = graphs_of(program)
    cards = [card for graph in graphs for card in graph.cards]
    data = {
        "title": title,
        "counted": "parameters" if program.modules else "weights",
        "modules": modules_of(program, graphs),
        "graphs": graphs,
        "sources": excerpts((card.file, card.line) for card in cards if card.file),
    }
    return document("page", title, data, _SCRIPTS)
