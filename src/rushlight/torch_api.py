"""The one door to PyTorch's private and experimental names, to the texts of its errors, and to patching its insides.

A difference between releases is found by looking for the feature, never by comparing versions.
"""

import importlib.util
import re
import threading
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial, wraps
from typing import Any
from unittest.mock import patch

import torch

from rushlight.errors import Error, Note

OLDEST, NEWEST_TESTED = "2.9", "2.14"
# The imports below would fail on an old release, and not say why.
if (_release := torch.torch_version.TorchVersion(".".join(re.findall(r"\d+", torch.__version__)[:2]))) < OLDEST:
    raise Error(f"rushlight needs torch {OLDEST} or later, not {torch.__version__}: pip install 'torch>={OLDEST}'")
if _release > NEWEST_TESTED:
    _note = f"torch {torch.__version__} is newer than {NEWEST_TESTED}, the newest tested. Builds still check themselves"
    warnings.warn(_note, Note, stacklevel=1)

import sympy
from torch import Tensor, nn
from torch._C import DisableTorchFunction, DispatchKey, TensorBase
from torch._decomp import core_aten_decompositions, decomposition_table
from torch._dispatch.python import enable_python_dispatcher
from torch._dynamo.exc import UserError
from torch._dynamo.source import ConstantSource
from torch._export import utils as _export_utils
from torch._export.passes import lift_constants_pass as _lifting
from torch._export.serde import schema as pt2_schema
from torch._export.serde import serialize as pt2_serialize
from torch._higher_order_ops import wrap as _wrap
from torch._library.custom_ops import CustomOpDef
from torch._ops import OperatorBase, OpOverload, OpOverloadPacket
from torch._prims_common import get_acc_type
from torch._subclasses.fake_tensor import DataDependentOutputException, FakeTensor, FakeTensorMode, is_fake
from torch.export import ExportedProgram, _trace, dynamic_shapes
from torch.fx.experimental import proxy_tensor
from torch.fx.experimental.proxy_tensor import get_proxy_mode, get_proxy_slot, make_fx, set_proxy_slot
from torch.fx.experimental.symbolic_shapes import (
    DimDynamic,
    GuardOnDataDependentSymNode,
    ShapeEnv,
    statically_known_true,
)
from torch.utils import _pytree as pytree
from torch.utils._dtype_abbrs import dtype_abbrs
from torch.utils._python_dispatch import TorchDispatchMode, is_traceable_wrapper_subclass
from torch.utils._pytree import TreeSpec, tree_flatten_with_path, tree_leaves, tree_map, tree_map_only, tree_structure
from torch.utils._sympy import functions as size_functions
from torch.utils._sympy.functions import CleanDiv, FloorDiv, IntTrueDiv, Max, Min, Mod, PythonMod
from torch.utils._sympy.interp import sympy_interp
from torch.utils._sympy.numbers import int_oo
from torch.utils._sympy.reference import PythonReferenceAnalysis
from torch.utils._sympy.value_ranges import SymPyValueRangeAnalysis, ValueRanges, bound_sympy

# Operators.
all_schemas, schemas_named = torch._C._jit_get_all_schemas, torch._C._jit_get_schemas_for_operator
is_in_dispatcher = torch._C._dispatch_has_kernel
is_composite, is_preservable_composite = _export_utils._is_cia_op, _export_utils._is_preservable_cia_op
can_decompose = OpOverload._can_decompose
assume: Callable[[Any], None] = torch._check
assert_async, make_dual = torch._assert_async, torch._make_dual
pack_padded_sequence, pad_packed_sequence = torch._pack_padded_sequence, torch._pad_packed_sequence
DECOMPOSITION_MODULES = ("torch._decomp", "torch._refs", "torch._meta_registrations")


def script_class(value: Any) -> str:
    """The qualified name of a ScriptObject's class."""
    return str(value._type().qualified_name())


def save_plain_state(module: nn.Module) -> None:
    """Makes the module's state dict hold its parameters and buffers alone."""
    vars(module)["_save_to_state_dict"] = partial(nn.Module._save_to_state_dict, module)


def register_quantized_operators(namespace: str) -> None:
    """Those of quantized graphs exist only once their modules are imported. torchao may not be installed."""
    modules = {"quantized_decomposed": "torch.ao.quantization.fx._decomposed", "torchao": "torchao.quantization"}
    if namespace in modules and importlib.util.find_spec(modules[namespace].partition(".")[0]):
        importlib.import_module(modules[namespace])


def writes_to(tensor: torch.Tensor) -> int:
    """A count that grows whenever the tensor is changed in place."""
    return tensor._version


def schema_of(operator: OpOverload) -> torch.FunctionSchema:
    return operator._schema


def overload_of(custom: CustomOpDef) -> OpOverload:
    return custom._opoverload


# Tensors.
is_functorch_wrapper, is_functional_wrapper = (
    torch._C._functorch.is_functorch_wrapped_tensor,
    torch._is_functional_tensor,
)
disable_dispatch_modes = torch.utils._python_dispatch._disable_current_modes
TENSOR_METHODS_MODULE, TENSOR_PRINTING_MODULE = "torch._tensor", "torch._tensor_str"


def storage_id(tensor: Tensor) -> int:
    """Fake tensors have no address to go by."""
    return int(tensor.untyped_storage()._cdata)


def dispatches_in_python(tensor: object) -> bool:
    return getattr(tensor, "_python_dispatch", False)


# Modules, and the keys of their `vars`.
BatchNorm, ScriptedModule = nn.modules.batchnorm._BatchNorm, torch.jit._script.RecursiveScriptModule
optimized_execution = torch.jit._fuser.optimized_execution
PARAMETERS, BUFFERS, CALL = "_parameters", "_buffers", "_call_impl"
MODULE_CONTENTS = (PARAMETERS, BUFFERS, "_non_persistent_buffers_set", "_modules")
RNN_WEIGHT_MIRRORS = ("_flat_weights", "_flat_weight_refs")


def buffers_of(module: nn.Module) -> dict[str, Tensor | None]:
    return module._buffers


def has_forward_hooks(module: nn.Module) -> bool:
    return bool(module._forward_hooks or module._forward_pre_hooks)


# Export and FX.
DimHint = dynamic_shapes._DimHint
DerivedDim, DimHintType = dynamic_shapes._DerivedDim, dynamic_shapes._DimHintType
map_dynamic_shapes, updated_program = dynamic_shapes._tree_map_with_path, ExportedProgram._update
FxNamespace, Pt2Union = torch.fx.graph._Namespace, torch._export.serde.union._Union
register_namedtuple = pytree._register_namedtuple
PROXY_MODULE, LOST_MODULE_STACK = "torch.fx.experimental", "_empty_nn_module_stack_from_metadata_hook"
FX_SOURCE, IS_WRAPPED, MODULE_STACK = "<eval_with_key>", "is_wrapped", "nn_module_stack"
GUARDS_MODULE = "_guards_fn"  # checks the inputs of an exported graph
REGION_OPERATORS = (_wrap.wrap_with_set_grad_enabled, _wrap.wrap_with_autocast)


def names_wrapped_for_fx() -> list[tuple[dict[str, Any], str]]:
    """The globals and the name of each call of torch.fx.wrap, other than PyTorch's own."""
    wrapped = torch.fx._symbolic_trace._wrapped_fns_to_patch.copy().items()
    return [(each, name) for (_, name), each in wrapped if not each.get("__name__", "").startswith("torch.")]


def stack_trace_at(file: str, line: int) -> str:
    return f'  File "{file}", line {line}, in forward\n'


def children_of(spec: Any) -> list[TreeSpec]:
    return list(spec.children() if hasattr(spec, "children") else spec.children_specs)


def guard_sources(exported: ExportedProgram) -> list[str]:
    return exported._guards_code


def forget_last_export() -> None:
    """PyTorch would keep its graph alive."""
    getattr(proxy_tensor, "_FAKE_TENSOR_ID_TO_PROXY_MAP_FOR_EXPORT", {}).clear()


# Symbolic sizes.
CeilToInt, FloorToInt, TruncToInt = size_functions.CeilToInt, size_functions.FloorToInt, size_functions.TruncToInt


def expression_of(size: Any) -> Any:
    return size.node.expr


def shape_env_of(size: Any) -> ShapeEnv:
    shapes: ShapeEnv = size.node.shape_env
    return shapes


def example_sizes(shapes: Any) -> dict[sympy.Symbol, sympy.Integer]:
    return dict(shapes.backed_var_to_val if hasattr(shapes, "backed_var_to_val") else shapes.var_to_val)


def places_that_fixed_sizes(shapes: Any) -> list[str]:
    fixed = (each for each in example_sizes(shapes) if getattr(shapes.replacements.get(each), "is_number", False))
    return [place for each in fixed if (place := shapes.replacements_slocs[each].maybe_user_loc)]


def source_name(source: Any) -> str:
    return str(source.name() if callable(source.name) else source.name)


# Why export failed. Few of its errors have a type of their own.
def is_about_ranges(error: BaseException) -> bool:
    functions = {frame.f_code.co_name for frame, _ in traceback.walk_tb(error.__traceback__)}
    is_said = re.search("Constraints violated|user-specified ranges", str(error))
    return "produce_guards_and_solve_constraints" in functions or bool(is_said)


def range_conflicts(error: BaseException) -> list[str]:
    return re.findall(r"^ *- (.*?)(?: If you're using.*)?$", str(error), re.MULTILINE)


def is_unproven(error: BaseException) -> bool:
    """Of an error about ranges: export could not prove a condition, which is not to say that it fails."""
    return "Not all values" in str(error) or not range_conflicts(error)


def suggested_ranges(error: BaseException) -> list[str]:
    return re.findall(r"Suggested fixes:(?:\n  .*)+", str(error))[:1]


def is_about_values(error: BaseException) -> bool:
    return isinstance(error, GuardOnDataDependentSymNode | DataDependentOutputException)


def is_about_numpy(error: BaseException) -> bool:
    return ".numpy() is not supported" in str(error)


def _named_in(pattern: str, error: BaseException) -> str | None:
    found = re.search(pattern, str(error))
    return found and found[found.lastindex or 0]


unknown_input_class = partial(_named_in, r"Unsupported input type <class '(.*?)'>")
unknown_output_class = partial(_named_in, r"Found <class '(.*?)'> in output")
operator_without_shapes = partial(
    _named_in, r"no fake impl registered for <CustomOpDef\((.*?)\)|^(\w+::\w+): .*Meta tensors"
)


# Patches, each for the length of a `with`.
def replacing(owner: object, name: str, replacement: Callable[..., Any]) -> AbstractContextManager[object]:
    """The replacement gets the original as its first argument. Other threads still get the original."""
    original, thread = getattr(owner, name), threading.current_thread()

    @wraps(original)
    def replaced(*args: Any, **kwargs: Any) -> Any:
        if not torch.compiler.is_dynamo_compiling() and threading.current_thread() is not thread:
            return original(*args, **kwargs)
        return replacement(original, *args, **kwargs)

    return patch.object(owner, name, replaced)


replacing_jit_fork, replacing_jit_wait = partial(replacing, torch._C, "fork"), partial(replacing, torch._C, "wait")
replacing_module_apply = partial(replacing, nn.Module, "_apply")
replacing_causal_mask_test = partial(replacing, nn.modules.transformer, "_detect_is_causal_mask")
replacing_frame_filter = partial(replacing, proxy_tensor._ModuleStackTracer, "_filter_traceback_frames")
replacing_buffer_watch = partial(replacing, _trace, "register_buffer_assignment_hook")
replacing_effect_test = partial(replacing, torch.fx.Node, "is_impure")
trusting_distributions = partial(patch.object, torch.distributions.Distribution, "_validate_args", False)


def locating_guards(shapes: ShapeEnv, place: Callable[[], str]) -> AbstractContextManager[object]:
    return replacing(shapes, "_get_sloc", lambda *_, **__: torch._guards.SLoc("", place()))


@contextmanager
def exporting_leniently() -> Iterator[None]:
    """Older releases fail on a `torch.tensor(...)` that nothing reads, and on a model that assigns an attribute."""

    def unused(original: Any, node: torch.fx.Node) -> Any:
        with suppress(StopIteration):
            return original(node)

    @contextmanager
    def assigning(original: Any, module: nn.Module) -> Iterator[None]:
        (restoring := original(module)).__enter__()
        try:
            yield
        finally:
            with suppress(ValueError):
                restoring.__exit__(None, None, None)

    with replacing(_lifting, "_unused_constant", unused), replacing(_trace, "_detect_attribute_assignment", assigning):
        yield


def annotating(custom: dict[str, Any]) -> AbstractContextManager[None]:
    """Adds to `meta["custom"]` of the nodes that are traced. Not every release has torch.fx.traceback.annotate."""
    return _with_meta("custom", (torch.fx.traceback.get_current_meta().get("custom") or {}) | custom)


def tracing_as_from(file: str, line: int) -> AbstractContextManager[None]:
    """Gives the nodes that are traced this line, if there is one, in place of Python's stack."""
    return _with_meta("stack_trace", stack_trace_at(file, line)) if file else nullcontext()


@contextmanager
def _with_meta(key: str, value: object) -> Iterator[None]:
    meta = torch.fx.traceback.get_current_meta()
    before, meta[key] = meta.get(key), value
    try:
        yield
    finally:
        meta.pop(key, None)
        meta.update({} if before is None else {key: before})


# Two faults of older releases are mended for good, as later ones mended them, since sizes are computed everywhere.
def _remainder_range(original: Any, *operands: Any) -> Any:
    """They give Python's % the sign of its left side, as in C. So -n % 4 would be at most 0."""
    x, y = map(ValueRanges.wrap, operands)
    return original(x, y) if x.lower >= 0 and y.lower >= 0 else ValueRanges(min(y.lower + 1, 0), max(y.upper - 1, 0))


if not hasattr(SymPyValueRangeAnalysis, "python_mod"):
    SymPyValueRangeAnalysis.mod = staticmethod(partial(_remainder_range, SymPyValueRangeAnalysis.mod))  # type: ignore
try:
    Max(sympy.Dummy(), 0)
except AttributeError:  # Their Max and Min take no Python integer.
    _is_sum = size_functions._is_symbols_binary_summation
    size_functions._is_symbols_binary_summation = lambda expr: isinstance(expr, sympy.Expr) and _is_sum(expr)
