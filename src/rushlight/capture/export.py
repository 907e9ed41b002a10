"""Exports a model with PyTorch."""

import contextlib
import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import nn
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind

from rushlight.capture.eager import EntryPoint, tensors_in
from rushlight.capture.export_errors import explained, placing_guards
from rushlight.capture.forks import seeing_jit_forks
from rushlight.capture.graph_modules import following_graphs
from rushlight.capture.module_tree import tensor_identity, weights_by_name
from rushlight.capture.noise import keeping_unread_draws
from rushlight.capture.parameters import ONE_INPUT_ADVICE, accepts
from rushlight.capture.refusals import RefusingGradients, refuse_scripted_calls, refuse_training_batch_norm
from rushlight.capture.scopes import NestingError, Scopes, recording
from rushlight.capture.shapes.dynamic_axes import Axes, tie_shared_sizes
from rushlight.capture.shapes.python_sizes import keeping_sizes_dynamic
from rushlight.capture.shapes.size_arguments import KeepingSizesDynamic
from rushlight.capture.shapes.stand_ins import StandingIn
from rushlight.capture.shims.detectors import tracing_detectors
from rushlight.capture.shims.mended_calls import MendingCalls, mending_modules
from rushlight.capture.shims.packed_sequences import PackingSequences, trusting_packed_sequences
from rushlight.capture.shims.quantized_operators import QuantizedTensorError, hide_packed_weights
from rushlight.capture.shims.quantized_tensors import StandingForQuantized
from rushlight.capture.shims.sparse_tensors import ReadingSparseAsDense
from rushlight.capture.shims.spelling import Spelling
from rushlight.capture.shims.subclass_weights import SubclassError, register_wrappers
from rushlight.capture.shims.transformer_layers import traced_as_in_inference
from rushlight.capture.spans import recording_every_function
from rushlight.capture.state.copied_state import namespaces, on_copied_state
from rushlight.capture.state.data_attribute import FollowingData
from rushlight.capture.state.known_values import Assumptions, KnownValues, node_of
from rushlight.capture.state.reassigned import (
    Slot,
    StateError,
    buffer_slots,
    reassignments,
    sharing_memory,
    unseen_by_export,
    untie,
    write_back,
)
from rushlight.capture.wrapping import wrapping_named_functions
from rushlight.errors import Error, first_line, quietly
from rushlight.torch_api import MODULE_CONTENTS, exporting_leniently, optimized_execution, tree_map_only


@dataclass
class _Seen:
    """While the model ran: its scopes, the buffers that it reassigned, and where it fixed a dynamic size."""

    scopes: Scopes = field(default_factory=Scopes)
    reassigned: list[Slot] = field(default_factory=list)
    fixed_sizes: list[str] = field(default_factory=list)


def export(
    entry: EntryPoint, assumptions: Assumptions, args: Any, kwargs: Any, dynamic_shapes: Any, axes: Sequence[Axes]
) -> tuple[ExportedProgram, Scopes]:
    def attempt() -> tuple[ExportedProgram, _Seen]:
        seen = _Seen()
        try:
            with (
                wrapping_named_functions(),
                quietly(),
                on_copied_state(entry.model, entry.loans, all_dense=True) as held,
                recording_every_function(),
                exporting_leniently(),
                keeping_unread_draws(),
                torch.no_grad(),
                optimized_execution(False),  # TorchScript would fold its constants into fake tensors.
            ):
                assumptions.note_copies(untie(entry.model, assumptions.untied).items())
                register_wrappers(entry.model)
                hide_packed_weights(entry.model)
                refuse_scripted_calls(entry.model)
                assumptions.note_copies(enumerate(held))
                module = _as_module(entry)
                watching = _watching(module, entry, assumptions, axes, seen)
                with torch.fx.traceback.preserve_node_meta(), watching, unseen_by_export():
                    exported = torch.export.export(module, args, kwargs, dynamic_shapes=dynamic_shapes, strict=False)
        except (NestingError, QuantizedTensorError, StateError, SubclassError):
            raise
        except (Exception, SystemExit) as error:
            if isinstance(entry.model, nn.Module):
                refuse_training_batch_norm(entry.model)
            if not accepts(entry.function(), args, kwargs) and accepts(entry.function(), (args,), {}):
                raise Error(f"the inputs do not fit the model: {first_line(error)}. {ONE_INPUT_ADVICE}") from error
            raise explained(error, entry.model, seen.fixed_sizes) from error
        _restore_held_tensors(exported, entry, assumptions, held)
        return exported, seen

    exported, seen = attempt()
    if tied := sharing_memory(entry.model, seen.reassigned) - assumptions.untied:
        assumptions.untied |= tied
        exported, seen = attempt()
    return exported, seen.scopes


def _restore_held_tensors(
    exported: ExportedProgram, entry: EntryPoint, assumptions: Assumptions, held: list[torch.Tensor]
) -> None:
    """For tensors that are not buffers. Export may really write to them, and it numbers those without a name as it
    meets them, whereas entry points must agree on the state's names.
    """
    places = {tensor_identity(tensor): place for place, tensor in enumerate(held)}
    specs = [spec for spec in exported.graph_signature.input_specs if spec.kind == InputKind.CONSTANT_TENSOR]
    if not (specs := [spec for spec in specs if tensor_identity(exported.constants[str(spec.target)]) in places]):
        return
    with on_copied_state(entry.model, entry.loans, all_dense=True) as initial:
        assumptions.note_copies(enumerate(initial))
        for spec in specs:
            place = places[tensor_identity(exported.constants.pop(str(spec.target)))]
            spec.target = f"held_tensor_{place}" if "lifted_tensor_" in str(spec.target) else str(spec.target)
            exported.constants[spec.target] = initial[place]


@contextlib.contextmanager
def _watching(
    root: nn.Module, entry: EntryPoint, assumptions: Assumptions, axes: Sequence[Axes], seen: _Seen
) -> Iterator[None]:
    """Watches from inside the model's call, so that export's own modules and function modes are not in between."""
    with contextlib.ExitStack() as watchers:
        depth = 0  # A model may call itself.
        buffers: list[Slot] = []
        stands_in: list[Callable[[object], bool]] = []
        real_weights, data = weights_by_name(root), FollowingData()

        def start(module: nn.Module, *inputs: object) -> None:
            nonlocal depth
            if (depth := depth + 1) != 1:
                return
            data.inputs = tensors_in(inputs)
            tie_shared_sizes(data.inputs, axes)
            buffers.extend(buffer_slots(root))
            known = KnownValues(
                {node_of(each): real_weights[name] for name, each in weights_by_name(root).items()}, assumptions
            )
            for watcher in (  # A function mode sees each call ahead of those that stand before it here.
                *(recording(entry.model, seen.scopes), following_graphs(entry.model)),
                keeping_sizes_dynamic(namespaces(entry.model)) if any(axes) else contextlib.nullcontext(),
                placing_guards(entry.model, data.inputs, seen.fixed_sizes),
                *(seeing_jit_forks(), traced_as_in_inference(), trusting_packed_sequences(), mending_modules()),
                tracing_detectors(),
                *(entry.precision(), StandingIn(), KeepingSizesDynamic(), MendingCalls(), PackingSequences(known)),
                *(
                    known,
                    data,
                    RefusingGradients(),
                    ReadingSparseAsDense(),
                    quantized := StandingForQuantized(known),
                    Spelling(),
                ),
            ):
                watchers.enter_context(watcher)
            stands_in.append(quantized.stands_in)

        def stop(module: nn.Module, args: object, outputs: object) -> object:
            nonlocal depth
            if (depth := depth - 1) != 0:
                return outputs
            watchers.close()
            if any(test(each) for test in stands_in for each in tensors_in(outputs)):
                raise QuantizedTensorError("the model returns a quantized tensor: end it with a DeQuantStub")
            seen.reassigned.extend(slot for slot in buffers if slot.present() is not slot.tensor)
            if seen.reassigned or data.has_changes:
                outputs = tree_map_only(torch.Tensor, torch.clone, outputs)
                write_back([*reassignments(buffers), *data.changes()])
            return outputs

        with (
            root.register_forward_pre_hook(start, with_kwargs=True),
            root.register_forward_hook(stop, always_call=True),
        ):
            yield


def _as_module(entry: EntryPoint) -> nn.Module:
    """Export calls `forward`. For a method, a stand-in has it there, and shares the model's weights and children."""
    model, function = entry.model, entry.function()
    # Export would interpret a GraphModule, and so skip the hooks that watch it.
    if isinstance(model, nn.Module) and entry.method is None and not isinstance(model, torch.fx.GraphModule):
        return model

    def forward(*args: object, **kwargs: object) -> object:
        return function(*args, **kwargs)

    # Export names the inputs, and matches dynamic_shapes, by the signature. Built-in functions have none.
    with contextlib.suppress(ValueError):
        forward.__signature__ = inspect.signature(getattr(function, "forward", function))  # type: ignore[attr-defined]
    module = nn.Module()
    module.forward = forward
    if isinstance(model, nn.Module):
        vars(module).update({name: vars(model)[name] for name in MODULE_CONTENTS})
    return module
