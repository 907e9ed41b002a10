"""Makes a module tree of the nodes' names, and gives each weight a place in it."""

import re
from collections.abc import Iterable
from itertools import count, groupby

import torch
from onnx import NodeProto

from rushlight.ir.nodes import REFERENCE, Call, Constant, Function, Operand, Span, Value, join_path, values_in
from rushlight.ir.rewriter import Rewriter
from rushlight.ir.types import TupleType
from rushlight.ir.walk import all_calls

_DEEPEST = 24
_MOST_INLINE = 16  # elements of a constant that is no weight


def module_of(node: NodeProto) -> str:
    """/encoder/layer.0/MatMul is in encoder.layer.0. A node with a plain name is a module of its own."""
    scopes = next((each.value for each in node.metadata_props if each.key == "pkg.torch.onnx.name_scopes"), None)
    if scopes:  # as in ['', 'encoder', 'encoder.layer.0', 'linear_3']
        parts = "".join(re.findall(r"'([^']*)'", scopes)[-2:-1]).split(".")
    else:
        *parts, last = node.name.split("/")
        parts = _without_repeats(parts) if any(parts) else [last]
    return ".".join(_words(".".join(parts))[:_DEEPEST])


def _without_repeats(parts: list[str]) -> list[str]:
    """PyTorch's older exporter names the third item of a Sequential as in /features/features.2."""
    return [each for each, after in zip(parts, [*parts[1:], ""], strict=False) if not after.startswith(f"{each}.")]


def _words(name: str) -> list[str]:
    return [re.sub(r"\W+", "_", each, flags=re.ASCII) for each in re.split("[./]", name) if each]


def scoped(flat: Function) -> tuple[Function, dict[str, torch.Tensor]]:
    """The function as a scoped trace, and its weights."""
    modules = {".".join(call.span.module.split(".")[:depth]) for call in flat.body for depth in range(1, _DEEPEST + 1)}
    weights: dict[str, torch.Tensor] = {}
    paths: dict[Value, str] = {}
    rewriter = Rewriter()

    def reference(constant: Constant, module: str) -> Call:
        if constant not in paths:
            stem = join_path(module, "".join(_words(constant.name)[-1:]) or "constant")
            names = (f"{stem}_{number}" if number else stem for number in count())
            paths[constant] = next(each for each in names if each not in weights and each not in modules)
            weights[paths[constant]] = constant.tensor
        path = paths[constant]
        return Call(constant.type, path.rpartition(".")[2], REFERENCE, (), {"path": path}, Span(module))

    def read_weights(operands: Operand, module: str) -> None:
        for each in _large_constants(operands):
            rewriter.replacements[each] = rewriter.append(reference(each, module))

    for call in flat.body:
        read_weights(call.args, call.span.module)
        rewriter.replacements[call] = rewriter.append(rewriter.copy(call))
    read_weights(flat.result, "")
    body = _nested(rewriter.body, "")
    return Function(flat.params, body, rewriter.rewritten(flat.result), {"module": ""}), weights


def _large_constants(operands: Operand) -> Iterable[Constant]:
    values = list(values_in(operands))
    for function in [each for each in values if isinstance(each, Function)]:
        values += [each for call in all_calls(function) for each in _large_constants(call.args)]
        values += values_in(function.result)
    return dict.fromkeys(each for each in values if isinstance(each, Constant) and each.tensor.numel() > _MOST_INLINE)


def _nested(calls: Iterable[Call], module: str) -> list[Call]:
    """The passes find what each scope takes and gives."""

    def child_of(call: Call) -> str:
        return call.span.module.removeprefix(module).removeprefix(".").partition(".")[0]

    body: list[Call] = []
    for child, inner in groupby(calls, child_of):
        if not child:
            body += inner
            continue
        path = join_path(module, child)
        scope = Function((), _nested(inner, path), (), {"module": path})
        body.append(Call(TupleType(()), "", scope, (), {}, Span(module)))
    return body
