"""Says why an export failed, in the user's terms and at the user's line."""

import re
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from rushlight.capture.patches import replacing
from rushlight.capture.refusals import RefusedHereError
from rushlight.capture.spans import running_place, user_place
from rushlight.errors import Error, first_line
from rushlight.ir.nodes import Span
from rushlight.torch_api import GuardOnDataDependentSymNode, SLoc

# PyTorch's messages send the reader to its own tracker and its own switches.
_PYTORCHS_ADVICE = re.compile(r"(?i)[^.]*(file an? (issue|bug)|report a bug|open an issue|github|TORCH_LOGS).*")


class UnprovenError(Error):
    """Export could not prove a condition for all of a named Dim's range, which is not to say that it fails."""


@contextmanager
def placing_guards(model: object, inputs: Sequence[Tensor], fixed_at: list[str]) -> Iterator[None]:
    """Has export record the user's line with all that it assumes of a size. `fixed_at` gets those that fix one."""
    sizes: list[Any] = [size for each in inputs for size in each.shape if isinstance(size, torch.SymInt)]
    if not sizes:
        yield
        return
    shapes = sizes[0].node.shape_env
    with replacing(shapes, "_get_sloc", lambda *_, **__: SLoc(None, str(running_place(model)))):
        yield
    fixed = (each for each in shapes.backed_var_to_val if getattr(shapes.replacements.get(each), "is_number", False))
    fixed_at += filter(None, (shapes.replacements_slocs[each].maybe_user_loc for each in fixed))


def explained(error: BaseException, model: object, fixed_at: Sequence[str]) -> Error:
    frames = list(traceback.walk_tb(error.__traceback__))
    is_about_ranges = any(frame.f_code.co_name == "produce_guards_and_solve_constraints" for frame, _ in frames)
    if is_about_ranges or re.search("Constraints violated|user-specified ranges", str(error)):
        is_unproven = "Not all values" in str(error) or not re.search("^ *- ", str(error), re.MULTILINE)
        return (UnprovenError if is_unproven else Error)(_conflicts(error, fixed_at))
    return Error(_reason(error, user_place(frames, model)))


def _conflicts(error: BaseException, fixed_at: Sequence[str]) -> str:
    conflicts = re.findall(r"^ *- (.*?)(?: If you're using.*)?$", str(error), re.MULTILINE)
    lines = ["the model does not allow these dynamic shapes:", *(f"  {each}" for each in conflicts[:5])]
    if not conflicts:
        lines.append("  it takes another path at some of the sizes than at the examples'")
    lines += [f"A size becomes a constant in {place}." for place in list(dict.fromkeys(fixed_at))[:3]]
    if fixed_at:
        lines.append("Python's int(), float(), range() and math do that, and so does NumPy. x.size(0) stays dynamic.")
    if fixes := re.search(r"Suggested fixes:(\n  .*)+", str(error)):
        lines.append(fixes[0])
    if "Not all values" in str(error) or not conflicts:
        lines.append("Dim.DYNAMIC(min=..., max=...) settles for the part of the range that the model allows.")
    return "\n".join(lines)


def _reason(error: BaseException, place: Span) -> str:
    where = f" at {place.file}:{place.line}" * bool(place.file) + f" in module {place.module!r}" * bool(place.module)
    if isinstance(error, RefusedHereError):
        return f"the model cannot be exported: the code{where} {error}"
    if isinstance(error, GuardOnDataDependentSymNode) or _is_read_by_python(error):
        return (
            f"the model cannot be exported: Python code{where} depends on the values in a tensor. "
            "Use torch.where, torch.cond or torch.while_loop in place of if and while"
        )
    if unknown := re.search(r"Found <class '(.*?)'> in output|Unsupported input type <class '(.*?)'>", str(error)):
        return (
            f"the model cannot be exported: it {'returns' if unknown[1] else 'takes'} a {unknown[1] or unknown[2]}. "
            "Use tensors, numbers, tuples, lists and dicts, or a dataclass given to torch.export.register_dataclass"
        )
    if shapeless := re.search(
        r"no fake impl registered for <CustomOpDef\((.*?)\)|^(\w+::\w+): .*Meta tensors", str(error)
    ):
        return (
            f"the model cannot be exported: the custom operator {shapeless[1] or shapeless[2]}{where} does not say "
            "what shapes it returns. Tell it with torch.library.register_fake, and give its C with rushlight.bind"
        )
    if ".numpy() is not supported" in str(error):
        return (
            f"the model cannot be exported: the code{where} computes in NumPy: use only tensors and PyTorch operators"
        )
    return (
        f"the model cannot be exported{where}: {_PYTORCHS_ADVICE.sub('', first_line(error))}\n"
        "Check that the example inputs fit the model and that forward uses only tensors and PyTorch operators; "
        "torch.export.export(model, inputs) must succeed"
    )


def _is_read_by_python(error: BaseException) -> bool:
    return isinstance(error, torch._subclasses.fake_tensor.DataDependentOutputException)
