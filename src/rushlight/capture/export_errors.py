"""Says why an export failed, in the user's terms and at the user's line."""

import re
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from rushlight import torch_api
from rushlight.capture.refusals import RefusedHereError
from rushlight.capture.spans import running_place, user_place
from rushlight.errors import Error, first_line
from rushlight.ir.nodes import Span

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
    shapes = torch_api.shape_env_of(sizes[0])
    with torch_api.locating_guards(shapes, lambda: str(running_place(model))):
        yield
    fixed_at += torch_api.places_that_fixed_sizes(shapes)


def explained(error: BaseException, model: object, fixed_at: Sequence[str]) -> Error:
    if torch_api.is_about_ranges(error):
        return (UnprovenError if torch_api.is_unproven(error) else Error)(_conflicts(error, fixed_at))
    return Error(_reason(error, user_place(list(traceback.walk_tb(error.__traceback__)), model)))


def _conflicts(error: BaseException, fixed_at: Sequence[str]) -> str:
    conflicts = torch_api.range_conflicts(error)
    lines = ["the model does not allow these dynamic shapes:", *(f"  {each}" for each in conflicts[:5])]
    if not conflicts:
        lines.append("  it takes another path at some of the sizes than at the examples'")
    lines += [f"A size becomes a constant in {place}." for place in list(dict.fromkeys(fixed_at))[:3]]
    if fixed_at:
        lines.append("Python's int(), float(), range() and math do that, and so does NumPy. x.size(0) stays dynamic.")
    lines += torch_api.suggested_ranges(error)
    if torch_api.is_unproven(error):
        lines.append("Dim.DYNAMIC(min=..., max=...) settles for the part of the range that the model allows.")
    return "\n".join(lines)


def _reason(error: BaseException, place: Span) -> str:
    where = f" at {place.file}:{place.line}" * bool(place.file) + f" in module {place.module!r}" * bool(place.module)
    if isinstance(error, RefusedHereError):
        return f"the model cannot be exported: the code{where} {error}"
    if torch_api.is_about_values(error):
        return (
            f"the model cannot be exported: Python code{where} depends on the values in a tensor. "
            "Use torch.where, torch.cond or torch.while_loop in place of if and while"
        )
    if unknown := (returned := torch_api.unknown_output_class(error)) or torch_api.unknown_input_class(error):
        return (
            f"the model cannot be exported: it {'returns' if returned else 'takes'} a {unknown}. "
            "Use tensors, numbers, tuples, lists and dicts, or a dataclass given to torch.export.register_dataclass"
        )
    if shapeless := torch_api.operator_without_shapes(error):
        return (
            f"the model cannot be exported: the custom operator {shapeless}{where} does not say "
            "what shapes it returns. Tell it with torch.library.register_fake, and give its C with rushlight.bind"
        )
    if torch_api.is_about_numpy(error):
        return (
            f"the model cannot be exported: the code{where} computes in NumPy: use only tensors and PyTorch operators"
        )
    return (
        f"the model cannot be exported{where}: {_PYTORCHS_ADVICE.sub('', first_line(error))}\n"
        "Check that the example inputs fit the model and that forward uses only tensors and PyTorch operators; "
        "torch.export.export(model, inputs) must succeed"
    )
