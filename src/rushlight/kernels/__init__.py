"""The hand-written C, and what Python needs to know of it. The C is the one source of each kernel's arguments."""

import re
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files

BACKENDS = ("CPU", "QuantizedCPU", "SparseCPU")  # Model files know them by place.

_BACKEND_FOLDERS = ("cpu", "quantized", "sparse")

_COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)
_STRUCT = re.compile(r"typedef struct \{([^{}]*)\} (\w+);")
_DEFINITION = re.compile(r"^RL_(?:INLINE|FUNCTION) [^(]*?(\w+)\(", re.MULTILINE)


@cache
def read(path: str) -> str:
    return files(__package__).joinpath(path).read_text(encoding="utf-8")


@cache
def _headers(folder: str) -> list[str]:
    return sorted(f"{folder}/{file.name}" for file in files(__package__).joinpath(folder).iterdir())


@cache
def helper_headers() -> dict[str, str]:
    """The header that defines each function that generated loops may call."""
    return {name: path for path in (*_headers("math"), "loops.h") for name in _DEFINITION.findall(read(path))}


@cache
def _structs() -> dict[str, str]:
    text = _COMMENT.sub("", "".join(read(path) for folder in _BACKEND_FOLDERS for path in _headers(folder)))
    return {name: members for members, name in _STRUCT.findall(text)}


def _fields(struct: str, has_parts: bool = False) -> dict[str, bool]:
    """Whether each is a pointer."""
    fields: dict[str, bool] = {}
    for member in _structs()[struct].split(";")[:-1]:
        type, *names = re.findall(r"\w+", member.replace("const ", ""))
        if type in _structs() and "*" not in member:
            fields |= {f"{names[0]}." * has_parts + name: is_pointer for name, is_pointer in _fields(type).items()}
        else:
            fields |= dict.fromkeys(names, "*" in member)
    return fields


@cache
def enumeration(path: str, name: str) -> dict[str, int]:
    """The members of a plain C enum, in lower case and without their prefix."""
    members = re.findall(rf"enum {name} \{{(.*?)\}}", _COMMENT.sub("", read(path)), re.DOTALL)[0]
    return {each.lower(): number for number, each in enumerate(re.findall(r"[A-Za-z]+_(\w+)", members))}


@cache
def check_headers() -> dict[str, str]:
    """The header that declares what each kernel reads and writes."""
    return {
        name.removesuffix("_check"): path for path in _headers("checks") for name in _DEFINITION.findall(read(path))
    }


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
        return tuple(_fields(f"{self.name}_args", self.has_parts))

    @property
    def pointers(self) -> list[str]:
        return [name for name, is_pointer in _fields(f"{self.name}_args", self.has_parts).items() if is_pointer]


ACTIVATE = "rl_activate_rows"  # Every layer can call it, and it holds all of a model's fused activations.

ATTENTION = Kernel("rl_f32_attention", "cpu/attention.h")
CONVOLUTION = Kernel("rl_f32_convolution", "cpu/convolution.h")
CONVOLUTION_3D = Kernel("rl_f32_convolution_3d", "cpu/convolution_3d.h")
DEPTHWISE = Kernel("rl_f32_depthwise", "cpu/depthwise.h")
DEPTHWISE_3D = Kernel("rl_f32_depthwise_3d", "cpu/depthwise_3d.h")
DEPTHWISE_3X3 = Kernel("rl_f32_depthwise_3x3", "cpu/depthwise_3x3.h")
LAYER_NORM = Kernel("rl_f32_layer_norm", "cpu/layer_norm.h")
MATMUL = Kernel("rl_f32_matmul", "cpu/matmul.h")
OVERLAP_ADD = Kernel("rl_f32_overlap_add", "cpu/overlap_add.h")
PACK = Kernel("rl_f32_pack", "cpu/pack.h")
AVERAGE_POOL = Kernel("rl_f32_average_pool", "cpu/pool.h")
MAX_POOL = Kernel("rl_f32_max_pool", "cpu/pool.h")
# Each range widens 2 rows again. No shared runtime has this one: its checks take at most 64 arguments.
STRIPS = Kernel("rl_f32_strips", "cpu/strips.h", fewest_units=7, has_parts=True)
WINOGRAD = Kernel("rl_f32_winograd", "cpu/winograd.h")  # F(2x2). A plan without it takes none of the next three.
WINOGRAD_2X2 = Kernel("rl_f32_winograd_2x2", "cpu/winograd.h")  # the same, with its columns in groups for threads
WINOGRAD_4X4 = Kernel("rl_f32_winograd_4x4", "cpu/winograd_4x4.h")
WINOGRAD_2X4 = Kernel("rl_f32_winograd_2x4", "cpu/winograd_2x4.h", supersedes=WINOGRAD_4X4)
SOFTMAX = Kernel("rl_f32_softmax", "cpu/softmax.h")
SORT = Kernel("rl_sort", "cpu/sort.h")
TOP = Kernel("rl_top", "cpu/top.h")
KTH = Kernel("rl_kth", "cpu/kth.h")
MODE = Kernel("rl_mode", "cpu/mode.h")
FOURIER = Kernel("rl_f32_fourier", "cpu/fourier.h")
CHIRP = Kernel("rl_f32_chirp", "cpu/chirp.h")
