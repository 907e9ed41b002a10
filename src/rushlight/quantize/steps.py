"""Optimized float programs to quantized ones: choosing scales and modes, rewriting, and the report."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from rushlight.errors import Note
from rushlight.ir.nodes import ENTRY, REFERENCE, Call, Function, Value
from rushlight.ir.noise.generator import DRAWS
from rushlight.ir.program import Program, Programs
from rushlight.ir.walk import reads
from rushlight.machine.processors import Machine
from rushlight.quantize.calibration import Calibration, calibrate
from rushlight.quantize.channels import with_channel_scales
from rushlight.quantize.keep_float import kept_in_float
from rushlight.quantize.modes import Modes, first_modes, meet_limit, without_ruin
from rushlight.quantize.options import Quantization
from rushlight.quantize.report import Judge, Sample, example_samples, layer_errors, layer_row
from rushlight.quantize.rewrite import Quantizer
from rushlight.quantize.roles import Role, role_of, settle_storage, with_tokens_noted
from rushlight.quantize.samples import batches_by_entry
from rushlight.quantize.watches import Watches
from rushlight.quantize.weights import Layer, Weights, is_worth_rounding

_POOR = {"error": 0.2, "changed": 0.2}
_POOR_COSINE = 0.9
_UNCALIBRATED = (
    "without calibration, int8 keeps its activations in float32, so on a microcontroller it saves only flash: it takes "
    "more RAM than float32, and can be slower. Give calibration data"
)

Roles = dict[Call, Role]


@dataclass(frozen=True)
class _Entry:
    """`roles` goes by function."""

    program: Program
    roles: Mapping[str, Roles]
    calibration: Calibration

    def rewritten(self, modes: Modes, weights: Weights, rewrite: Callable[[Quantizer], Function]) -> Program:
        """Branches and loops keep float activations, since the self-check could not see their quantized values."""
        functions = {}
        for name, function in self.program.functions.items():
            roles = {call: role for call, role in self.roles[name].items() if not role.weight or role.key in modes}
            roles, qparams_of = with_channel_scales(function, roles, self.calibration, weights.machine)
            storage = settle_storage(function, roles, qparams_of)
            layers = weights.layers(roles, modes, storage.qparams_of, has_integers=name == ENTRY)
            functions[name] = rewrite(Quantizer(function, roles, layers, storage))
        return replace(self.program, functions=functions)

    def rows(self, modes: Modes, weights: Weights, sample: Sample) -> list[dict[str, Any]]:
        twins: dict[Call, tuple[Call, Layer]] = {}
        return layer_errors(self.rewritten(modes, weights, lambda each: each.with_twins(twins)), twins, sample)


def quantized(
    traced: Programs, optimized: Programs, options: Quantization, machine: Machine
) -> tuple[Programs, dict[str, Any]]:
    """The programs to compile, and the fields that a manifest has about them."""
    is_kept = kept_in_float(traced, options.keep_float)
    roles = {entry: _roles(program, options.mode, is_kept, machine) for entry, program in optimized.items()}
    layers = [role for own in roles.values() for each in own.values() for role in each.values() if role.weight]
    entries = dict[str, _Entry]()
    given = {} if options.calibration is None else batches_by_entry(options.calibration, optimized)
    for entry, program in optimized.items():
        watches = Watches(program.entry, roles[entry][ENTRY], options.mode)
        found = calibrate(program, entry, given[entry], watches) if entry in given else Calibration()
        entries[entry] = _Entry(program, roles[entry], found.without(_fed_by_others(entry, optimized)))
    moments = {key: each for entry in entries.values() for key, each in entry.calibration.moments.items()}
    means = {key: each for entry in entries.values() for key, each in entry.calibration.means.items()}
    weights = Weights(machine, moments, means)

    def in_modes(modes: Modes) -> Programs:
        return {name: entry.rewritten(modes, weights, Quantizer.quantized) for name, entry in entries.items()}

    examples = example_samples(optimized)
    seen = [each for example in examples for each in entries[example.entry].calibration.seen or [example]]
    unseen = [each for example in examples for each in entries[example.entry].calibration.held_out or [example]]
    judge = Judge(optimized, seen)
    asked = first_modes(layers, options.mode, machine, is_calibrated=bool(given))
    choice = without_ruin(asked, lambda modes: judge.cost(in_modes(modes)), machine)
    if given:
        judge = Judge(optimized, unseen)
        choice.cost = judge.cost(in_modes(choice.modes))
    meet_limit(choice, options.max_error, lambda modes: judge.cost(in_modes(modes)))
    first = {sample.entry: sample for sample in reversed(unseen)}
    held_out = sum(len(each.calibration.held_out) for each in entries.values())
    report = {
        **{"mode": options.mode, **choice.cost, "samples": held_out},
        "layers": [row for name, entry in entries.items() for row in entry.rows(choice.modes, weights, first[name])],
        "widened": [
            layer_row(role, choice.modes.get(key, "float32")) | {"error": choice.errors[key]}
            for key, role in {each.key: each for each in layers if each.key in choice.errors}.items()
        ],
    }
    _warn(report)
    if machine.is_compact and options.mode == "int8" and not given:
        warnings.warn(Note(_UNCALIBRATED), stacklevel=1)
    return in_modes(choice.modes), {"quantization": report}


def _roles(program: Program, mode: str, is_kept: Callable[[Role], bool], machine: Machine) -> dict[str, Roles]:
    def of(function: Function) -> Roles:
        roles = {call: role for call in function.body if (role := role_of(call, machine)) and not is_kept(role)}
        worthy = {call: role for call, role in roles.items() if is_worth_rounding(role, mode, machine)}
        return with_tokens_noted(function, worthy)

    return {name: of(function) for name, function in program.functions.items()}


def _fed_by_others(entry: str, programs: Programs) -> set[Value]:
    """What depends on state that another entry writes. One entry's batches cannot show its range."""
    written = {name for other, program in programs.items() if other != entry for name in program.updates} - {DRAWS}
    fed: set[Value] = set()
    for call in programs[entry].entry.body:
        if (call.callee is REFERENCE and call.attrs["path"] in written) or not fed.isdisjoint(reads(call)):
            fed.add(call)
    return fed


def _warn(report: Mapping[str, Any]) -> None:
    if not report["layers"]:
        reason = "no dense linear layer, convolution or embedding is left"
        reason = "each layer would ruin the outputs" if report["widened"] else reason
        warnings.warn(Note(f"nothing was quantized: {reason}"), stacklevel=1)
    elif report["cosine"] < _POOR_COSINE or any(report.get(name, 0) > most for name, most in _POOR.items()):
        cost = f"an error of {report['error']:.0%} and a cosine of {report['cosine']:.2f}"
        cost += f", and {report['changed']:.0%} of their integers change" if report.get("changed") else ""
        advice = "set a limit with max_error, or give calibration data like the real inputs"
        warnings.warn(Note(f"quantized outputs have {cost}: {advice}"), stacklevel=1)
