"""An ONNX file to a scoped trace."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import torch
from onnx import ModelProto

from rushlight.capture.onnx.extents import extent
from rushlight.capture.onnx.file import graphs_in, read_model
from rushlight.capture.onnx.functions import check_inlined_size
from rushlight.capture.onnx.graph import Graph
from rushlight.capture.onnx.inputs import input_ports, input_structure, structure_of, typed_inputs
from rushlight.capture.onnx.known import FreezeRequest
from rushlight.capture.onnx.modules import scoped
from rushlight.capture.onnx.oracle import OnnxOracle
from rushlight.capture.onnx.ranges import Bound, bounds_of, dimensions_of, limits_from_outputs, narrowed, tied
from rushlight.capture.onnx.tensors import Tensor
from rushlight.capture.onnx.translation import Translator, refuse_unknown_operators
from rushlight.capture.onnx.unsigned_weights import make_weights_unsigned
from rushlight.capture.sources import OnnxFile, Source
from rushlight.errors import Error, Note
from rushlight.ir.dead_code import without_dead_code
from rushlight.ir.inputs import resized
from rushlight.ir.nodes import ENTRY, Call, Function, Var, values_in
from rushlight.ir.program import Program
from rushlight.ir.types import TensorType, with_sizes


def capture_onnx(source: Source, dynamic_shapes: Any) -> Program:
    assert isinstance(source.model, OnnxFile)
    model = read_model(source.model.path)
    check_inlined_size(model)
    refuse_unknown_operators(model)
    bounds = bounds_of(dynamic_shapes, [each.name for each in input_ports(model)])
    _check_names(model, bounds)
    asked, examples = typed_inputs(model, source, bounds)
    flat, results = _settled(model, asked, dict(zip(asked, examples, strict=True)), bounds, source.args is not None)
    types = {each.name: each.tensor_type for each in flat.params}
    _note_ranges(asked, types)

    structures = input_structure(model), structure_of([each.name for each in model.graph.output])
    make_weights_unsigned(model, {**types, **{name: call.type for name, call in results.items()}})
    live = set(flat.body)
    oracle = OnnxOracle(model, list(types), {name: call for name, call in results.items() if call in live})
    oracle.advice = "Those were made up: give real ones with --inputs FILE.npz." * (source.args is None)
    examples = [resized(each, type.shape) for each, type in zip(examples, types.values(), strict=True)]
    entry, weights = scoped(flat)
    oracle.program = Program({ENTRY: entry}, weights, *structures, tuple(examples))
    return replace(oracle.program, eager=oracle)


def _settled(
    model: ModelProto,
    types: Mapping[str, TensorType],
    examples: Mapping[str, torch.Tensor],
    bounds: Sequence[Bound],
    are_real: bool,
) -> tuple[Function, Mapping[str, Call]]:
    """Translates again whenever it learns of an input to freeze, of a dimension's range or of a limit."""
    limits, frozen = {each.names[0]: each.high for each in bounds if each.axis is None}, dict[str, torch.Tensor]()
    while True:
        translator, failure = Translator(model, graph := Graph(limits, are_real)), None
        try:
            flat = _translated(translator, types, frozen)
        except FreezeRequest as request:
            frozen |= {name: examples[name] for name in request.names}
            _note_frozen(sorted(request.names), frozen, are_real)
            continue
        except Error as error:  # It may have failed only for sizes that the model does not take.
            failure = error
        if sizes := tied(graph.equalities) or narrowed(dimensions_of(types.values()), graph.builder.body):
            types = {name: cast(TensorType, with_sizes(type, sizes)) for name, type in types.items()}
        elif failure:
            raise failure
        elif graph.unbounded:
            outputs = zip(model.graph.output, values_in(flat.result), strict=True)
            found = {port.name: each.tensor_type for port, each in outputs}
            limits = limits | limits_from_outputs(graph.unbounded, found, bounds)
        else:
            return flat, translator.results


def _note_ranges(asked: Mapping[str, TensorType], found: Mapping[str, TensorType]) -> None:
    notes = dict[object, str]()
    for name, type in asked.items():
        for axis, (old, new) in enumerate(zip(type.shape, found[name].shape, strict=True)):
            (lowest, highest), (low, high) = extent(old), extent(new)
            if low > lowest or high < highest:
                notes.setdefault(old, f"axis {axis} of input {name!r} takes only {low} to {high}")
    for each in notes.values():
        warnings.warn(f"{each}: the model fails at other sizes", Note, stacklevel=1)


def _translated(translator: Translator, types: Mapping[str, TensorType], frozen: Mapping[str, Any]) -> Function:
    graph, params = translator.graph, [Var(type, name) for name, type in types.items()]
    for param in params:
        tensor = graph.inputs[param.name] = graph.tensor(param)
        tensor.name, tensor.origins = param.name, frozenset([param.name])
    constants = {name: graph.constant(each) for name, each in frozen.items()}
    for name, each in constants.items():
        graph.assert_all(graph.inputs[name].compare("eq", each))
    outputs = translator.outputs(graph.inputs | constants)
    for port, each in zip(translator.model.graph.output, outputs, strict=True):
        if not isinstance(each, Tensor):
            raise Error(f"output {port.name!r} is no plain tensor")
    return without_dead_code(Function(params, graph.builder.body, tuple(each.value for each in outputs)))


def _check_names(model: ModelProto, bounds: Sequence[Bound]) -> None:
    ports = [each.name for each in (*input_ports(model), *model.graph.output)]
    sizes = {x.dim_param: None for each in model.graph.input for x in each.type.tensor_type.shape.dim if x.dim_param}
    tensors = {name for graph in graphs_in(model) for node in graph.node for name in node.output}
    for bound in bounds:
        if bound.axis is not None and not set(bound.names) <= set(ports):
            raise Error(f"{bound.spelling}: the model has no such input or output, only {', '.join(ports)}")
        if bound.axis is None and not set(bound.names) <= {*sizes, *ports, *tensors}:
            raise Error(
                f"{bound.spelling}: the file has no size or tensor of that name. It has {', '.join([*sizes, *ports])}"
            )


def _note_frozen(names: Sequence[str], values: Mapping[str, torch.Tensor], are_real: bool) -> None:
    if not are_real:
        raise Error(
            f"the values of {', '.join(map(repr, names))} set a shape or an axis, so they cannot be made up: give them "
            f"with --inputs FILE.npz, or bound a size with --dynamic {names[0]}=MAX"
        )
    for name in names:
        message = (
            f"input {name!r} sets a shape or an axis, so it is fixed at {values[name].tolist()}; others fail the call"
        )
        warnings.warn(message, Note, stacklevel=1)
