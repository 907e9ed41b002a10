"""Lists of operators, and all that a shared runtime must hold to serve them.

needs = needs_of(selection_of(roots_of(program)))    # or needs_of(read_selection("aten::conv2d,aten::add"))
"""

from rushlight.runtime.selection.lists import read_selection
from rushlight.runtime.selection.needs import Needs, every_operator, needs_of, symbol_of
from rushlight.runtime.selection.roots import Root, roots_of, selection_of

__all__ = ["Needs", "Root", "every_operator", "needs_of", "read_selection", "roots_of", "selection_of", "symbol_of"]
