"""The one door to PyTorch's private and experimental names."""

from torch._C import DispatchKey
from torch._decomp import core_aten_decompositions, decomposition_table
from torch._dispatch.python import enable_python_dispatcher
from torch._dynamo.exc import UserError
from torch._dynamo.source import ConstantSource
from torch._export.serde import schema, serialize
from torch._export.serde.serialize import ExportedProgramDeserializer
from torch._export.serde.union import _Union
from torch._export.utils import _is_cia_op, _is_preservable_cia_op
from torch._guards import SLoc
from torch._library.custom_ops import CustomOpDef
from torch._ops import OpOverload, OpOverloadPacket
from torch._prims_common import get_acc_type
from torch._subclasses import FakeTensor
from torch._subclasses.fake_tensor import FakeTensorMode, is_fake
from torch.fx.experimental import proxy_tensor
from torch.fx.experimental.proxy_tensor import (
    _ModuleStackTracer,
    get_proxy_mode,
    get_proxy_slot,
    make_fx,
    set_proxy_slot,
)
from torch.fx.experimental.symbolic_shapes import (
    DimDynamic,
    GuardOnDataDependentSymNode,
    ShapeEnv,
    statically_known_true,
)
from torch.utils._dtype_abbrs import dtype_abbrs
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes, is_traceable_wrapper_subclass
from torch.utils._pytree import TreeSpec, tree_flatten_with_path, tree_leaves, tree_map, tree_map_only, tree_structure
from torch.utils._sympy.functions import FloorDiv, Max, Min, PythonMod
from torch.utils._sympy.interp import sympy_interp
from torch.utils._sympy.numbers import int_oo
from torch.utils._sympy.reference import PythonReferenceAnalysis
from torch.utils._sympy.value_ranges import ValueRanges, bound_sympy
