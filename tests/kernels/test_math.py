"""The vector math headers against PyTorch, on every instruction set that this host can run."""

import math
import platform
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.typing import NDArray

from rushlight.c_source import ROOT, Headers

Floats = NDArray[np.float32]

KERNELS = ROOT / "kernels"
MATH_HEADERS = sorted(f"math/{path.name}" for path in KERNELS.glob("math/*.h"))
ZIG = [sys.executable, "-m", "ziglang"]
STRICT = ["-std=c11", "-ffreestanding", "-fno-stack-protector", "-Wall", "-Wextra", "-Werror"]
TRAP_UNDEFINED = ["-fsanitize=undefined,float-cast-overflow", "-fsanitize-undefined-trap-on-error"]
PAGE = 1024  # The driver reads this many x, then as many y.

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the driver makes Linux system calls")

# The most that each function may differ from the rounded true value, in units in the last place.
ULPS = {
    **dict.fromkeys(["sqrt", "floor", "ceil", "trunc", "round", "fmod"], 0),
    **dict.fromkeys(["exp", "log", "log1p", "erf", "cosh"], 2),
    **dict.fromkeys(["expm1", "sigmoid", "tanh", "sinh", "sin", "cos", "asin", "acos", "atan", "atan2"], 3),
    **dict.fromkeys(["tan", "erfc"], 5),
    "pow": 10,
}
BINARY = {"atan2", "fmod", "pow"}
FUNCTIONS = [*ULPS, "exp_flushed", "gelu"]

# Nothing is linked in, so a header that imports a symbol fails to build.
DRIVER = """
enum { READ, WRITE, EXIT };

static long system_call(int call, long a, void *b, long c) {
#if defined(__x86_64__)
    long result = call == READ ? 0 : call == WRITE ? 1 : 60;
    __asm__ volatile("syscall" : "+a"(result) : "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory");
#else
    register long number __asm__("x8") = call == READ ? 63 : call == WRITE ? 64 : 93;
    register long result __asm__("x0") = a, x1 __asm__("x1") = (long)b, x2 __asm__("x2") = c;
    __asm__ volatile("svc 0" : "+r"(result) : "r"(number), "r"(x1), "r"(x2) : "memory");
#endif
    return result;
}

/* Reads a function's number, then pages of arguments, and writes a page of results for each. */
#if defined(__x86_64__)
__attribute__((force_align_arg_pointer))
#endif
void _start(void) {
    static float pairs[2][PAGE], results[PAGE];
    static char function;
    system_call(READ, 0, &function, 1);
    while (system_call(READ, 0, pairs, sizeof pairs) == sizeof pairs) {
        for (int i = 0; i < PAGE; i += RL_LANES)
            rl_store(results + i, apply(function, rl_load(pairs[0] + i), rl_load(pairs[1] + i)));
        system_call(WRITE, 1, results, sizeof results);
    }
    system_call(EXIT, 0, 0, 0);
}
"""


@dataclass(frozen=True)
class Isa:
    machine: str
    intrinsics: str = "stddef.h"
    features: tuple[str, ...] = ()  # As both the compilers and /proc/cpuinfo spell them.


ISAS = {
    "avx512": Isa("x86_64", "immintrin.h", ("avx512f", "avx512dq", "avx512bw", "avx512vl", "fma")),
    "avx2": Isa("x86_64", "immintrin.h", ("avx2", "fma")),
    "neon": Isa("aarch64", "arm_neon.h"),
    "portable": Isa(platform.machine()),
}

# Each instruction set as it ships, then other compilers, with and without contraction into fused multiplies.
BUILDS = {
    **{isa: (isa, "zig", ["-O2", "-ffp-contract=off"]) for isa in ISAS},
    "avx2-gcc": ("avx2", "gcc", ["-O2", "-ffp-contract=fast"]),
    "portable-gcc-ubsan": ("portable", "gcc", ["-O0", *TRAP_UNDEFINED]),
    "avx512-clang-ubsan": ("avx512", "clang", ["-O0", *TRAP_UNDEFINED]),
}


def library_source(isa: str, headers: list[str]) -> str:
    return f"#include <{ISAS[isa].intrinsics}>\n" + Headers().paste(
        *(f"kernels/{each}" for each in ("base.h", f"isa/{isa}.h", "vector.h", *headers))
    )


def driver_source(isa: str) -> str:
    cases = "".join(
        f"case {number}: return rl_{name}({'x, y' if name in BINARY else 'x'});\n"
        for number, name in enumerate(FUNCTIONS)
    )
    apply = f"static rl_vec apply(int function, rl_vec x, rl_vec y) {{ switch (function) {{\n{cases}}} return x; }}"
    return "\n".join([library_source(isa, MATH_HEADERS), f"#define PAGE {PAGE}", apply, DRIVER])


@dataclass(frozen=True)
class Driver:
    command: list[str]
    arguments: Path

    def __call__(self, name: str, x: Floats, y: Floats | None = None) -> Floats:
        pairs = np.pad([x, x if y is None else y], [(0, 0), (0, -len(x) % PAGE)])
        pages = pairs.reshape(2, -1, PAGE).swapaxes(0, 1)
        self.arguments.write_bytes(bytes([FUNCTIONS.index(name)]) + pages.tobytes())
        with self.arguments.open("rb") as stdin:
            output = subprocess.run(self.command, stdin=stdin, stdout=subprocess.PIPE, check=True, timeout=60).stdout
        return np.frombuffer(output, np.float32)[: len(x)]


@pytest.fixture(scope="module", params=BUILDS)
def run(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Driver:
    name, compiler, flags = BUILDS[request.param]
    isa = ISAS[name]
    emulator = [] if isa.machine == platform.machine() else [f"qemu-{isa.machine}"]
    if not set(isa.features) <= set(Path("/proc/cpuinfo").read_text().split()):
        pytest.skip(f"this processor lacks {name}")
    for program in emulator if compiler == "zig" else [compiler]:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")

    folder = tmp_path_factory.mktemp(request.param)
    (folder / "driver.c").write_text(driver_source(name))
    command = [compiler]
    if compiler == "zig":
        include = files("ziglang") / "lib" / "include"
        command = [*ZIG, "clang", f"--target={isa.machine}-linux", "-nostdinc", "-isystem", str(include)]
    features = [f"-m{feature}" for feature in isa.features]
    subprocess.run([*command, *STRICT, *flags, *features, "-c", "driver.c", "-o", "driver.o"], cwd=folder, check=True)
    subprocess.run([*ZIG, "ld.lld", "driver.o", "-o", "driver"], cwd=folder, check=True)
    return Driver([*emulator, str(folder / "driver")], folder / "arguments")


def floats(*parts: NDArray[np.generic] | list[float]) -> Floats:
    return np.concatenate([np.asarray(part, np.float32).ravel() for part in parts])


def around(values: Floats) -> Floats:
    """The values and their two nearest neighbours on each side, with both signs."""
    near = (values.view(np.int32)[:, None] + np.arange(-2, 3, dtype=np.int32)).view(np.float32)
    return floats(near, -near)


def any_bits(rng: np.random.Generator, count: int) -> Floats:
    return rng.integers(0, 2**32, count, np.uint32).view(np.float32)


@cache
def special_values() -> Floats:
    limits = [0, 2**-149, 2**-126, 2**22, 2**23, 2**24, 2**32, float(np.finfo(np.float32).max), math.inf, math.nan]
    return around(floats(limits, [0.5, 1, 1.5, 2, 2.5, 3]))


@cache
def unary_arguments() -> Floats:
    rng = np.random.default_rng(0)
    seams = [4, 5.5, 10, 10.5, 20, 70, 105, 2**15, *(n * math.log(2) for n in (126, 128, 129, 149, 150))]
    spreads = [rng.uniform(-reach, reach, 8000) for reach in (1, 4, 12, 110, 40000)]
    return floats(special_values(), around(floats(seams)), any_bits(rng, 20000), *spreads)


@cache
def binary_arguments() -> tuple[Floats, Floats]:
    rng = np.random.default_rng(1)
    count = 5000
    # Exponents that spread the power over the whole range of floats, for any base and for bases near 1.
    bases = floats(2 ** rng.uniform(-149, 127, count), rng.uniform(0.5, 2, count), rng.normal(1, 1e-4, count))
    bases = bases[bases != 1]
    pairs = [
        np.meshgrid(special_values(), special_values()),
        np.meshgrid(np.arange(-20, 21), np.arange(-20, 21)),
        (any_bits(rng, count), any_bits(rng, count)),
        rng.normal(0, 5, (2, count)),
        (bases, rng.uniform(-106, 91, len(bases)) / np.log(bases)),
    ]
    return floats(*(x for x, _ in pairs)), floats(*(y for _, y in pairs))


def reference(function: Callable[..., torch.Tensor], *arguments: Floats) -> Floats:
    return function(*(torch.from_numpy(argument).double() for argument in arguments)).float().numpy()


def assert_all(holds: NDArray[np.bool_], actual: Floats, expected: Floats, *arguments: Floats) -> None:
    rows = np.stack([*arguments, actual, expected], axis=1)[~holds]
    assert len(rows) == 0, f"arguments, result, expected:\n{rows[:10]}"


def assert_matches(run: Driver, name: str, *arguments: Floats, ulps: int) -> None:
    actual, expected = run(name, *arguments), reference(getattr(torch, name), *arguments)
    # Floats of one sign are ordered as their bits are, and a wrong sign is far away, even on a zero.
    distance = np.abs(actual.view(np.int32).astype(np.int64) - expected.view(np.int32))
    holds = np.where(np.isnan(expected), np.isnan(actual), (distance <= ulps) & ~np.isnan(actual))
    assert_all(holds, actual, expected, *arguments)


@pytest.mark.parametrize("name", ULPS)
def test_matches_pytorch(run: Driver, name: str) -> None:
    arguments = binary_arguments() if name in BINARY else [unary_arguments()]
    assert_matches(run, name, *arguments, ulps=ULPS[name])


@pytest.mark.parametrize("name", ["exp", "expm1", "sigmoid", "tanh", "cosh", "sinh", "erf", "erfc", "log", "log1p"])
def test_limits_are_exact(run: Driver, name: str) -> None:
    assert_matches(run, name, floats([-math.inf, -0.0, 0.0, math.inf]), ulps=0)


@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
def test_trigonometry_keeps_its_digits_near_quarter_turns(run: Driver, name: str) -> None:
    assert_matches(run, name, floats(np.arange(1, 50000) * (math.pi / 2)), ulps=ULPS[name])


def test_powers_of_two_are_exact(run: Driver) -> None:
    exponents = floats(np.arange(-149, 129))
    assert_matches(run, "pow", np.full_like(exponents, 2), exponents, ulps=0)


def test_exp_flushed(run: Driver) -> None:
    x = -np.abs(unary_arguments())
    actual, expected = run("exp_flushed", x), reference(lambda x: x.exp().masked_fill(x < -70, 0), x)
    assert_all(np.isclose(actual, expected, rtol=1e-6, atol=0, equal_nan=True), actual, expected, x)
    assert run("exp_flushed", floats([0.0, -0.0])).tolist() == [1, 1]


def test_gelu(run: Driver) -> None:
    x = unary_arguments()
    x = x[~np.isinf(x)]
    actual, expected = run("gelu", x), reference(torch.nn.functional.gelu, x)
    with np.errstate(invalid="ignore"):
        close = np.abs(actual - expected) <= 3e-7 * np.maximum(1, np.abs(x))
    assert_all(np.where(np.isnan(x), np.isnan(actual), close), actual, expected, x)
    assert run("gelu", floats([-math.inf, -6, 0, 6, math.inf])).tolist() == [0, 0, 0, 6, math.inf]


@pytest.mark.skipif(not shutil.which("cc"), reason="cc is not installed")
@pytest.mark.parametrize("header", MATH_HEADERS)
def test_header_includes_what_it_uses(header: str) -> None:
    source = library_source("portable", [header])
    subprocess.run(["cc", *STRICT, "-fsyntax-only", "-x", "c", "-"], input=source, text=True, check=True)
