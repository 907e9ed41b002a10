"""The hand-written C, and what Python needs to know of it. The C is the one source of each kernel's arguments."""

from dataclasses import dataclass
from functools import cached_property

from rushlight import c_source

BACKENDS = ("CPU", "QuantizedCPU", "SparseCPU")  # Model files know them by place.


@dataclass(frozen=True)
class Kernel:
    """`void NAME(const NAME_args *, rl_size begin, rl_size end)`, in which every argument is one word.

    One that `can_fail` returns a status. Threads that share it each get their own field `scratch`, and at least
    `fewest_units` of work. One that `has_parts` holds other kernels' arguments, with names such as "first.x".
    A shared runtime also holds the kernel that it `supersedes`, which older model files name.
    """

    name: str
    header: str
    backend: str = "CPU"
    can_fail: bool = False
    scratch: str = "scratch"
    fewest_units: int = 1
    has_parts: bool = False
    supersedes: "Kernel | None" = None

    @cached_property
    def fields(self) -> tuple[str, ...]:
        return tuple(each.name for each in c_source.fields(self.header, f"{self.name}_args", self.has_parts))

    @property
    def pointers(self) -> list[str]:
        return [each.name for each in c_source.fields(self.header, f"{self.name}_args") if each.is_pointer]

    @property
    def check_header(self) -> str:
        return self.header.rpartition("/")[0] + "/checks.h"


ACTIVATE = "rl_activate_rows"  # Every layer can call it, and it holds all of a model's fused activations.

ATTENTION = Kernel("rl_f32_attention", "kernels/attention/attention.h")
CONVOLUTION = Kernel("rl_f32_convolution", "kernels/convolution/convolution.h")
CONVOLUTION_3D = Kernel("rl_f32_convolution_3d", "kernels/convolution/convolution_3d.h")
DEPTHWISE = Kernel("rl_f32_depthwise", "kernels/depthwise/depthwise.h")
DEPTHWISE_3D = Kernel("rl_f32_depthwise_3d", "kernels/depthwise/depthwise_3d.h")
DEPTHWISE_3X3 = Kernel("rl_f32_depthwise_3x3", "kernels/depthwise/depthwise_3x3.h")
LAYER_NORM = Kernel("rl_f32_layer_norm", "kernels/normalization/layer_norm.h")
MATMUL = Kernel("rl_f32_matmul", "kernels/gemm/matmul.h")
OVERLAP_ADD = Kernel("rl_f32_overlap_add", "kernels/convolution/overlap_add.h")
PACK = Kernel("rl_f32_pack", "kernels/gemm/pack.h")
AVERAGE_POOL = Kernel("rl_f32_average_pool", "kernels/pooling/pool.h")
MAX_POOL = Kernel("rl_f32_max_pool", "kernels/pooling/pool.h")
# Each range widens 2 rows again. No shared runtime has this one: its checks take at most 64 arguments.
STRIPS = Kernel("rl_f32_strips", "kernels/convolution/strips.h", fewest_units=7, has_parts=True)
WINOGRAD = Kernel(
    "rl_f32_winograd", "kernels/winograd/winograd.h"
)  # F(2x2). A plan without it takes none of the next three.
WINOGRAD_2X2 = Kernel(
    "rl_f32_winograd_2x2", "kernels/winograd/winograd.h"
)  # the same, with its columns in groups for threads
WINOGRAD_4X4 = Kernel("rl_f32_winograd_4x4", "kernels/winograd/winograd_4x4.h")
WINOGRAD_2X4 = Kernel("rl_f32_winograd_2x4", "kernels/winograd/winograd_2x4.h", supersedes=WINOGRAD_4X4)
SOFTMAX = Kernel("rl_f32_softmax", "kernels/normalization/softmax.h")
SORT = Kernel("rl_sort", "kernels/sorting/sort.h")
TOP = Kernel("rl_top", "kernels/sorting/top.h")
KTH = Kernel("rl_kth", "kernels/sorting/kth.h")
MODE = Kernel("rl_mode", "kernels/sorting/mode.h")
FOURIER = Kernel("rl_f32_fourier", "kernels/fourier/fourier.h")
CHIRP = Kernel("rl_f32_chirp", "kernels/fourier/chirp.h")
