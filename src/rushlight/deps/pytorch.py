"""What PyTorch's headers say. Nothing here imports torch, so its library is never loaded."""

import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from rushlight.errors import Error
from rushlight.toolchain.bitcode import preprocessed

_STUB = re.compile(r'struct TORCH_API (\w+) \{.*?\bname = "([^"]+)"', re.DOTALL)
_STUB_CALL = re.compile(r"at::_ops::(\w+)::(?:call|redispatch)\(")
# The few methods of Tensor that are not inline, and do no more than call the operator of their name.
_STUB_METHOD = re.compile(r"(?:[^(]* )?at::Tensor(?:Base)?::(?:__dispatch_)?(contiguous|item|fill_|zero_|to)[(<]")
_CALLS_OPERATORS = re.compile(
    r"at::(native|cpu|meta|composite\w+)::|at::(tensor|print|TensorMaker::make_tensor|Tensor::index(_put_)?)\("
    r"|at::TensorIterator\w*::(build|\w+_op)|torch::(nn|optim)::|torch::jit::(load|Method::|GraphFunction::)"
)

# Every kernel reaches these, and they reach operators only through code for values that they never meet.
_BOOKKEEPING = re.compile(
    r"""
    c10::Dispatcher::(singleton|realSingleton)\( | c10::impl::OperatorEntry::  # The dispatcher's tables and errors.
    | c10::operator<<\(std::\w*ostream.*c10::(FunctionSchema|Argument)  # A default could be printed, but is no tensor.
    | c10::\w*Type::equals\(  # Likewise, the defaults of a named tuple are compared.
    | torch::autograd::SavedVariable::get_default_hooks  # It asks the engine for its hooks, and does not run it.
    """,
    re.VERBOSE,
)


def is_bookkeeping(name: str) -> bool:
    return _BOOKKEEPING.match(name) is not None


def include_folders() -> list[Path]:
    package = find_spec("torch")
    if package is None or package.origin is None:
        raise Error("PyTorch's headers are needed, and torch is not installed")
    include = Path(package.origin).parent / "include"
    return [include, include / "torch" / "csrc" / "api" / "include"]


def operator_of_stub(name: str) -> str | None:
    """`at::relu` is inline, and calls `at::_ops::relu::call`. Only libtorch has the string that this looks up."""
    if match := _STUB_METHOD.match(name):
        return f"aten::{match[1]}"
    match = _STUB_CALL.match(name)
    return _stubs().get(match[1]) if match else None


def may_call_unseen(name: str) -> bool:
    """Whether a function of libtorch calls operators, which only its own code can tell."""
    return _CALLS_OPERATORS.match(name) is not None


@cache
def _stubs() -> dict[str, str]:
    headers = (include_folders()[0] / "ATen" / "ops").glob("*_ops.h")
    return dict(stub for header in headers for stub in _STUB.findall(header.read_text(encoding="utf-8")))


@cache
def dispatch_keys() -> dict[int, str]:
    """Each key by its number. Macros write much of the enum, so the preprocessor reads it first."""
    header = (include_folders()[0] / "c10" / "core" / "DispatchKey.h").read_text(encoding="utf-8")
    text = preprocessed(re.sub(r"#include.*", "", header))
    members = text.partition("enum class DispatchKey")[2].partition("{")[2].partition("}")[0].split(",")
    # A member with a value is another name for an earlier one. Only the first, Undefined = 0, is a key of its own.
    keys = [member.strip() for member in members if member.strip() and "=" not in member]
    return {number: key for number, key in enumerate(keys, 1) if not key.startswith(("StartOf", "EndOf"))}
