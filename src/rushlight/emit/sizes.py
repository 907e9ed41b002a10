"""Dynamic sizes as formulas, and formulas as C."""

from functools import reduce

from rushlight.emit.rounded_sizes import ROUNDINGS, in_whole_numbers
from rushlight.errors import Error
from rushlight.ir.sizes import Dimension, Size
from rushlight.size_formulas import Formula

# By class name, since SymPy and PyTorch each have their own of several.
_OPERATORS = {"Add": "add", "Mul": "multiply", "FloorDiv": "floor_divide", "CleanDiv": "floor_divide"}
_OPERATORS |= {"Mod": "modulo", "PythonMod": "modulo", "Min": "least", "Max": "most"}


def formula(size: Size) -> Formula:
    if isinstance(size, int) or size.is_Integer:
        return int(size)
    if isinstance(size, Dimension):
        return size.name
    if size.is_Pow and size.exp.is_Integer and size.exp > 0:
        return ["multiply", *[formula(size.base)] * int(size.exp)]
    if type(size).__name__ in ROUNDINGS and (exact := in_whole_numbers(size)) is not None:
        return formula(exact)
    if type(size).__name__ not in _OPERATORS:
        raise Error(f"the model computes the size {size}, which is not whole-number arithmetic: use +, -, *, // and %")
    return [_OPERATORS[type(size).__name__], *map(formula, size.args)]


def size_in_c(size: Size) -> str:
    return _formula_in_c(formula(size))


def _formula_in_c(formula: Formula) -> str:
    if not isinstance(formula, list):
        return f"(int64_t){formula}"
    operator, *operands = formula
    template = {"add": "({} + {})", "multiply": "({} * {})"}.get(operator, f"rl_{operator}({{}}, {{}})")
    return reduce(template.format, map(_formula_in_c, operands))
