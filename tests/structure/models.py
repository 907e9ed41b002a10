"""What the structure tests share."""

from torch import nn

from rushlight import ir
from rushlight.driver.trace import trace_through
from rushlight.passes.order import passes_until


class Module(nn.Module):
    """`Module(lambda self, x: self.inner(x), inner=...)`"""

    def __init__(self, function, **attributes):
        super().__init__()
        self.function = function
        for name, value in attributes.items():
            setattr(self, name, value)
        self.eval()

    def forward(self, x, *args, **kwargs):
        return self.function(self, x, *args, **kwargs)


def after(name, model, *inputs):
    return trace_through(passes_until(name), model, inputs)


def callees(function):
    """Each call in a word or two: `@method`, `scope`, `attribute weight` or an operator's name."""
    return list(map(_described, function.body))


def _described(call):
    if isinstance(call.callee, ir.Value):
        return f"@{call.callee.name}" if isinstance(call.callee, ir.Global) else "scope"
    name = str(call.callee).removeprefix("aten.").partition(".")[0]
    return " ".join([name, *(call.attrs[key] for key in ("name", "path") if key in call.attrs)])


def scopes(function):
    return [call.callee for call in function.body if isinstance(call.callee, ir.Function)]


def calls(program):
    """(opcode, target) for each call in the table."""
    rows = [line.split() for line in program.table().splitlines()]
    return [(row[0], row[2]) for row in rows if row[0].startswith("call_")]
