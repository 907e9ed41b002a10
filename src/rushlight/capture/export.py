"""Exports a model with PyTorch."""

import contextlib
import inspect
import re
import traceback
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import nn
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode

from rushlight.capture.copied_state import on_copied_state
from rushlight.capture.dynamic_axes import Axes, tie_shared_sizes
from rushlight.capture.eager import EntryPoint, tensors_in
from rushlight.capture.forks import seeing_jit_forks
from rushlight.capture.mended_calls import MendingCalls
from rushlight.capture.module_tree import tensor_identity
from rushlight.capture.parameters import ONE_INPUT_ADVICE, accepts
from rushlight.capture.reassigned import (
    Slot,
    StateError,
    buffer_slots,
    sharing_memory,
    unseen_by_export,
    untie,
    write_back,
)
from rushlight.capture.recurrent import KeepingRecurrence
from rushlight.capture.refusals import refuse_training_batch_norm
from rushlight.capture.scopes import NestingError, Scopes, recording
from rushlight.capture.spans import recording_every_function, user_frame
from rushlight.capture.sparse_tensors import ReadingSparseAsDense
from rushlight.capture.spelling import Spelling
from rushlight.errors import Error, first_line, quietly

_MODULE_PARTS = ("_parameters", "_buffers", "_non_persistent_buffers_set", "_modules")


class UnprovenError(Error):
    """Export could not prove a condition for all of a named Dim's range, which is not to say that it fails."""


def export(
    entry: EntryPoint, args: tuple[object, ...], kwargs: dict[str, object], dynamic_shapes: Any, axes: Sequence[Axes]
) -> tuple[ExportedProgram, Scopes]:
    exported, scopes, reassigned = _export(entry, args, kwargs, dynamic_shapes, axes, ())
    if tied := sharing_memory(entry.model, reassigned):
        exported, scopes, _ = _export(entry, args, kwargs, dynamic_shapes, axes, tied)
    return exported, scopes


def _export(
    entry: EntryPoint, args: Any, kwargs: Any, dynamic_shapes: Any, axes: Sequence[Axes], tied: Sequence[Slot]
) -> tuple[ExportedProgram, Scopes, list[Slot]]:
    """Also tells which buffers the model reassigns. Those that are `tied` get memory of their own first."""
    scopes, reassigned = Scopes(), list[Slot]()
    try:
        with (
            quietly(),
            on_copied_state(entry.model, all_dense=True) as held,
            recording_every_function(),
            torch.no_grad(),
        ):
            untie(tied)
            module = _as_module(entry)
            watching = _watching(module, entry, scopes, axes, reassigned)
            with torch.fx.traceback.preserve_node_meta(), watching, unseen_by_export():
                exported = torch.export.export(module, args, kwargs, dynamic_shapes=dynamic_shapes, strict=False)
    except (NestingError, StateError):
        raise
    except (Exception, SystemExit) as error:
        if isinstance(entry.model, nn.Module):
            refuse_training_batch_norm(entry.model)
        if not accepts(entry.function(), args, kwargs) and accepts(entry.function(), (args,), {}):
            raise Error(f"the inputs do not fit the model: {first_line(error)}. {ONE_INPUT_ADVICE}") from error
        raise (UnprovenError if "Not all values" in str(error) else Error)(_explain(error)) from error
    _restore_held_tensors(exported, entry.model, held)
    return exported, scopes, reassigned


def _restore_held_tensors(exported: ExportedProgram, model: object, held: list[torch.Tensor]) -> None:
    """For tensors that are not buffers. Export may really write to them, and it numbers those without a name as it
    meets them, whereas entry points must agree on the state's names.
    """
    places = {tensor_identity(tensor): place for place, tensor in enumerate(held)}
    specs = [spec for spec in exported.graph_signature.input_specs if spec.kind == InputKind.CONSTANT_TENSOR]
    if not (specs := [spec for spec in specs if tensor_identity(exported.constants[str(spec.target)]) in places]):
        return
    with on_copied_state(model, all_dense=True) as initial:
        for spec in specs:
            place = places[tensor_identity(exported.constants.pop(str(spec.target)))]
            spec.target = f"held_tensor_{place}" if "lifted_tensor_" in str(spec.target) else str(spec.target)
            exported.constants[spec.target] = initial[place]


@contextlib.contextmanager
def _watching(
    root: nn.Module, entry: EntryPoint, scopes: Scopes, axes: Sequence[Axes], reassigned: list[Slot]
) -> Iterator[None]:
    """Watches from inside the model's call, so that export's own modules and function modes are not in between."""
    with contextlib.ExitStack() as watchers:
        depth = 0  # A model may call itself.
        buffers: list[Slot] = []

        def start(module: nn.Module, *inputs: object) -> None:
            nonlocal depth
            if (depth := depth + 1) == 1:
                tie_shared_sizes(tensors_in(inputs), axes)
                buffers.extend(buffer_slots(root))
                modes = (entry.precision(), KeepingRecurrence(), MendingCalls(), ReadingSparseAsDense(), Spelling())
                for watcher in (recording(entry.model, scopes), seeing_jit_forks(), *modes):
                    watchers.enter_context(watcher)

        def stop(module: nn.Module, args: object, outputs: object) -> object:
            nonlocal depth
            if (depth := depth - 1) != 0:
                return outputs
            watchers.close()
            reassigned.extend(slot for slot in buffers if slot.present() is not slot.tensor)
            return write_back(buffers, outputs)

        with (
            root.register_forward_pre_hook(start, with_kwargs=True),
            root.register_forward_hook(stop, always_call=True),
        ):
            yield


def _as_module(entry: EntryPoint) -> nn.Module:
    """Export calls `forward`. For a method, a stand-in has it there, and shares the model's weights and children."""
    model, function = entry.model, entry.function()
    if isinstance(model, nn.Module) and entry.method is None:
        return model

    def forward(*args: object, **kwargs: object) -> object:
        return function(*args, **kwargs)

    # Export names the inputs, and matches dynamic_shapes, by the signature. Built-in functions have none.
    with contextlib.suppress(ValueError):
        forward.__signature__ = inspect.signature(getattr(function, "forward", function))  # type: ignore[attr-defined]
    module = nn.Module()
    module.forward = forward
    if isinstance(model, nn.Module):
        vars(module).update({name: vars(model)[name] for name in _MODULE_PARTS})
    return module


def _explain_conflicts(message: str) -> str:
    conflicts = re.findall(r"^ *- (.*?)(?: If you're using.*)?$", message, re.MULTILINE)
    lines = ["the model does not allow these dynamic shapes:", *(f"  {each}" for each in conflicts[:5])]
    if fixes := re.search(r"Suggested fixes:(\n  .*)+", message):
        lines.append(fixes[0])
    if "Not all values" in message:
        lines.append("Dim.DYNAMIC(min=..., max=...) settles for the part of the range that the model allows.")
    return "\n".join(lines)


def _explain(error: BaseException) -> str:
    frames = [(frame.filename, frame.lineno or 0) for frame in traceback.extract_tb(error.__traceback__)]
    frame = user_frame(frames)
    where = f" at {frame[0]}:{frame[1]}" if frame else ""
    if isinstance(error, GuardOnDataDependentSymNode):
        return (
            f"the model cannot be exported: Python code{where} depends on the values in a tensor. "
            "Use torch.where, torch.cond or torch.while_loop in place of if and while"
        )
    if unknown := re.search(r"Found <class '(.*?)'> in output|Unsupported input type <class '(.*?)'>", str(error)):
        return (
            f"the model cannot be exported: it {'returns' if unknown[1] else 'takes'} a {unknown[1] or unknown[2]}. "
            "Use tensors, numbers, tuples, lists and dicts, or a dataclass given to torch.export.register_dataclass"
        )
    if re.search("Constraints violated|user-specified ranges", str(error)):
        return _explain_conflicts(str(error))
    return (
        f"the model cannot be exported{where}: {first_line(error)}\n"
        "Check that the example inputs fit the model and that forward uses only tensors and PyTorch operators; "
        "torch.export.export(model, inputs) must succeed"
    )
