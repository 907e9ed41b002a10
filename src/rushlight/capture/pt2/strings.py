"""The rules for each kind of string in an archive.

PyTorch pastes names into Python source that it runs, evaluates size expressions, and follows operator names with
`getattr`. Each rule returns a string that is safe for its use, or refuses the archive.
"""

import ast
import functools
import re
import unicodedata
from collections.abc import Collection
from urllib.parse import quote

import torch

from rushlight.errors import Error
from rushlight.torch_api import is_in_dispatcher, register_quantized_operators, schemas_named

_PYTHON_FUNCTIONS = re.compile(
    r"""_operator\.(getitem|add|sub|mul|truediv|floordiv|mod|pow|neg|pos|abs|eq|ne|lt|le|gt|ge|and_|or_|not_|[lr]shift)
    | math\.(ceil|floor|trunc)
    | torch\._?sym_(int|float|ite|max|min|not|sqrt|sum)
    | torch\._functorch\.predispatch\.(_(add|remove)_batch_dim|_vmap_(in|de)crement_nesting|lazy_load_decompositions)
    | torch\.ops\.higher_order\.(cond|while_loop|map_impl|scan|associative_scan|out_dtype|hints_wrapper|with_effects
                                 |auto_functionalized(_v2)?|wrap_with_(autocast|set_grad_enabled))""",
    re.VERBOSE,
)
# PyTorch's own operators that reach files, the network, raw memory or Python objects.
_SYSTEM_OPERATORS = re.compile(
    r"aten::from_file|(_?c10d\w*|_dtensor|symm_mem|debugprims|debug_mode_ops|export|inductor|profiler|streams)::\w+"
)
_SIZE_FUNCTIONS = re.compile(
    r"""Integer|Rational|Add|Mul|Pow|Abs|Max|Min|floor|ceiling|And|Or|Not|Piecewise|ExprCondPair
    | Eq|Ne|Equality|Unequality|(Strict)?(Less|Greater)Than
    | (Floor|Ceil|Clean|IntTrue|FloatTrue)Div|(Python)?Mod|ModularIndexing|Where|[LR]Shift|PowByNatural|FloatPow
    | (Ceil|Floor|Trunc|Round)ToInt|(Trunc)?ToFloat|RoundDecimal|Identity|IsNonOverlappingAndDenseIndicator
    | (OpaqueUnaryFn|BitwiseFn)_[a-z0-9_]+""",
    re.VERBOSE,
)
_SYMBOL = re.compile(r"(s|u|zf|zuf)[0-9]{1,6}")
_FLOAT = re.compile(r"-?[0-9.]+(e[-+]?[0-9]{1,3})?")


def refusal(what: str, text: object) -> Error:
    return Error(
        f"it holds {what} {text!r:.120}, which PyTorch could run as code. If you trust the model, "
        "pass it as file.py:function."
    )


def any_text(text: str) -> str:
    """For text that PyTorch only looks up, stores, or writes with `repr`."""
    return text


def identifier(text: str) -> str:
    """For the name of a variable. It is empty where a value has none."""
    if text and (not text.isidentifier() or _as_python_reads(text) == "self"):
        raise refusal("the name", text)
    return text


def argument_name(text: str) -> str:
    """For the name of an operator's argument."""
    return text if text == "self" else identifier(text)


def subgraph_name(text: str) -> str:
    """For the name of a branch or loop body. One named after a method of its module would call that method."""
    if not text.isascii() or hasattr(torch.fx.GraphModule, text):
        raise refusal("the name", text)
    return identifier(text)


def quotable(text: str) -> str:
    """For text that PyTorch puts between quotes without escaping it."""
    if not text.isprintable() or re.search(r"""['"\\]""", text):
        raise refusal("the input string", text)
    return text


def attribute_path(text: str) -> str:
    """For a weight's name. PyTorch writes `getattr(self, "NAME")`, so what would end that string is escaped."""
    if any(re.fullmatch(r"__\w+__", part) for part in text.split(".")):
        raise refusal("the name", text)
    if _as_python_reads(text) != text:  # Look-alike letters would spell another attribute's name.
        return quote(text)
    return "".join(quote(char) if char in '"\\' or not char.isprintable() else char for char in text)


def check_weight_paths(paths: Collection[str], root: torch.nn.Module) -> None:
    """A path must lead through new submodules only. Through anything else it could reach a method to call."""
    submodule = torch.nn.Module()
    for path in paths:
        owners = path.split(".")[:-1]
        for depth, owner in enumerate(owners):
            if hasattr(submodule if depth else root, owner) or ".".join(owners[: depth + 1]) in paths:
                raise refusal("the name", path)


def range_key(text: str) -> str:
    """For the size that a range bounds. PyTorch counts up to the number in a symbol's name."""
    if re.search(r"[a-z][0-9_]{7}", text):
        raise refusal("the size", text)
    return text


def operator_name(text: str) -> str:
    """For what a node calls: arithmetic on sizes, control flow, or a tensor operator that this process knows."""
    if _PYTHON_FUNCTIONS.fullmatch(text):
        return text
    match = re.fullmatch(r"torch\.ops\.(\w+)\.(\w+)\.(\w+)", text, re.ASCII)
    if not match or match[1] == "higher_order":
        raise refusal("a call to", text)
    namespace, name, overload = match.groups()
    qualified = f"{namespace}::{name}"
    if qualified == "export::access_subclass_inner_tensor":
        raise Error(
            "its weights are of a tensor subclass. Call .run_decompositions({}) on the program before saving it."
        )
    register_quantized_operators(namespace)
    schemas = schemas_named(qualified)
    if not any((schema.overload_name or "default") == overload for schema in schemas):
        raise Error(
            f"it calls the operator {qualified}.{overload}, which is not registered. Import the code that defines it "
            "first: in Python before building, or in a file.py:function that returns the model."
        )
    # Operators without a kernel are TorchScript's builtins, such as aten::save.
    has_kernel = is_in_dispatcher(f"{qualified}.{overload}".removesuffix(".default"))
    if not has_kernel or _SYSTEM_OPERATORS.fullmatch(qualified):
        raise refusal("a call to", text)
    return text


@functools.lru_cache(maxsize=1024)
def size_expression(text: str) -> str:
    """For a symbolic size, which SymPy evaluates as Python."""
    try:
        tree = ast.parse(text, mode="eval").body
    except SyntaxError:
        raise refusal("the size", text) from None
    if not _is_arithmetic(tree):
        raise refusal("the size", text)
    return ast.unparse(tree)  # SymPy reads comments and line breaks in its own way; this has neither.


def _is_arithmetic(node: ast.expr) -> bool:
    match node:
        case ast.Constant(value=int() | float()):
            return True
        case ast.Name(id=name):
            return name in ("true", "false", "oo", "int_oo", "nan") or bool(_SYMBOL.fullmatch(name))
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return _is_arithmetic(operand)
        case ast.BinOp(left=left, op=ast.Add() | ast.Sub() | ast.Mult() | ast.FloorDiv(), right=right):
            return _is_arithmetic(left) and _is_arithmetic(right)
        case ast.Call(func=ast.Name(id="Symbol" | "Float" as kind), args=[ast.Constant(value=str(text))]):
            flags_are_plain = all(flag.arg and _is_arithmetic(flag.value) for flag in node.keywords)
            return flags_are_plain and bool((_SYMBOL if kind == "Symbol" else _FLOAT).fullmatch(text))
        case ast.Call(func=ast.Name(id=name), args=operands, keywords=[]):
            return bool(_SIZE_FUNCTIONS.fullmatch(name)) and all(map(_is_arithmetic, operands))
    return False


def _as_python_reads(name: str) -> str:
    return unicodedata.normalize("NFKC", name)
