"""Optimized float programs to quantized ones, in three steps: choosing scales, rewriting, and the report."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from rushlight.errors import Error, Note
from rushlight.ir.nodes import ENTRY, REFERENCE, Call, Function, Value
from rushlight.ir.program import Program, Programs
from rushlight.ir.quantized import QuantParams
from rushlight.ir.walk import reads
from rushlight.machine.processors import Machine
from rushlight.quantize.calibration import batches_by_entry, calibrate
from rushlight.quantize.keep_float import kept_in_float
from rushlight.quantize.report import State, layer_errors, states_before, total_cost
from rushlight.quantize.rewrite import Quantizer, choose_layers
from rushlight.quantize.roles import Kind, Role, role_of, settle_storage, values_held_quantized
from rushlight.quantize.weights import Weights

MODES = ("int8", "int4", "float16")
_POOR_COSINE = 0.9


@dataclass(frozen=True)
class Quantization:
    mode: str
    calibration: Any
    keep_float: tuple[str, ...]


def quantization_of(quantize: Any, calibration: Any, keep_float: Any) -> Quantization | None:
    """From the options as a user gives them."""
    is_list = isinstance(keep_float, Iterable) and not isinstance(keep_float, str)
    names = list(keep_float) if is_list else [keep_float] * (keep_float is not None)
    if not all(isinstance(each, str) for each in names):
        raise Error("keep_float takes the names of modules, as model.named_modules() gives them")
    mode = quantize.strip().lower() if isinstance(quantize, str) else quantize
    if mode is not None and mode not in MODES:
        raise Error(f"cannot quantize to {quantize!r}: choose from {', '.join(MODES)}")
    if calibration is not None and mode != "int8":
        raise Error("calibration data sets the scales of int8 activations, so it needs quantize int8")
    if names and mode is None:
        raise Error("keeping modules in float needs quantize, since without it all of them are")
    kept = tuple(filter(None, (each.strip() for name in names for each in name.split(","))))
    return None if mode is None else Quantization(mode, calibration, kept)


def quantized(
    traced: Programs, optimized: Programs, options: Quantization, machine: Machine
) -> tuple[Programs, dict[str, Any]]:
    """The programs to compile, and the fields that a manifest has about them."""
    is_kept, weights = kept_in_float(traced, options.keep_float), Weights(options.mode, machine)
    batches = {} if options.calibration is None else batches_by_entry(options.calibration, optimized)
    programs, rows, states = {}, list[dict[str, Any]](), states_before(optimized)
    for entry, program in optimized.items():
        roles = {name: _roles(function, is_kept, weights) for name, function in program.functions.items()}
        qparams_of = {}
        if entry in batches:
            qparams_of = calibrate(program, batches[entry], _needing_qparams(program.entry, roles[ENTRY]))
        for value in _fed_by_others(entry, optimized):
            qparams_of.pop(value, None)
        programs[entry], errors = _quantize_entry(program, roles, weights, qparams_of, states[entry])
        rows += errors
    if not rows:
        reason = "no dense linear layer, convolution or embedding is left"
        warnings.warn(Note(f"nothing was quantized: {reason}"), stacklevel=1)
    report: dict[str, Any] = {"mode": options.mode, **total_cost(optimized, programs, states), "layers": rows}
    if report["cosine"] < _POOR_COSINE:
        worst = max(rows, key=lambda row: row["error"])["module"]
        advice = f"keep the worst modules in float, starting with {worst!r}"
        warnings.warn(Note(f"quantized outputs have a cosine of only {report['cosine']:.2f}: {advice}"), stacklevel=1)
    return programs, {"quantization": report}


def _quantize_entry(
    program: Program,
    roles: Mapping[str, dict[Call, Role]],
    weights: Weights,
    qparams_of: Mapping[Value, QuantParams],
    state: State,
) -> tuple[Program, list[dict[str, Any]]]:
    """Branches and loops keep float activations, since the self-check could not see their quantized values."""
    functions, with_twins, twins = {}, {}, dict[Call, Any]()
    for name, function in program.functions.items():
        storage = settle_storage(function, roles[name], qparams_of)
        has_integers = weights.mode == "int8" and name == ENTRY
        layers = choose_layers(roles[name], weights, storage.qparams_of, has_integers)
        functions[name] = Quantizer(function, roles[name], layers, storage).quantized()
        with_twins[name] = Quantizer(function, roles[name], layers, storage).with_twins(twins)
    return replace(program, functions=functions), layer_errors(replace(program, functions=with_twins), twins, state)


def _roles(function: Function, is_kept: Callable[[Role], bool], weights: Weights) -> dict[Call, Role]:
    roles = {call: role for call in function.body if (role := role_of(call)) and weights.can_hold(role)}
    return {call: role for call, role in roles.items() if not is_kept(role) and not weights.is_smaller_sparse(role)}


def _needing_qparams(function: Function, roles: dict[Call, Role]) -> dict[Value, Call]:
    """Each value that may need a scale and zero point, and the call for whose sake it does."""
    held_quantized = values_held_quantized(function, roles, lambda value: True)
    readers = [role for call, role in roles.items() if call in held_quantized or role.kind is Kind.INTEGER_LAYER]
    made: dict[Value, Call] = {call: role.fused.main for call, role in roles.items() if call in held_quantized}
    return made | {value: role.fused.main for role in readers for value in role.inputs}


def _fed_by_others(entry: str, programs: Programs) -> set[Value]:
    """What depends on state that another entry writes. One entry's batches cannot show its range."""
    written = {name for other, program in programs.items() if other != entry for name in program.updates}
    fed: set[Value] = set()
    for call in programs[entry].entry.body:
        if (call.callee is REFERENCE and call.attrs["path"] in written) or not fed.isdisjoint(reads(call)):
            fed.add(call)
    return fed
