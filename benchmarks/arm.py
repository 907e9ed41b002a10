"""Counts the instructions of one inference on each Arm target, under QEMU. These are counts, and never speeds.

`python -m benchmarks.arm` prints the tables of docs/arm.md, and `--record` rewrites what the tests hold the counts to.
"""

import json
import re
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import torch

import rushlight
from benchmarks import tiny
from rushlight.loader.folder import read_manifest
from rushlight.report.counts import count_call
from rushlight.toolchain.compiler import target_flags
from rushlight.toolchain.targets import TARGETS
from rushlight.toolchain.zig import zig

RECORD = Path(__file__).with_name("arm_counts.json")
IN_INT8 = ["android-arm64", "android-arm64-dotprod", "android-arm64-neon", "android-armv7"]
IN_INT8 += ["cortex-m55", "cortex-m4", "cortex-m0plus"]
IN_FLOAT = ["android-arm64", "android-armv7", "cortex-m55", "cortex-m4"]
INT4_WIDTH = 1024


def measure(name: str, target: str, mode: str, folder: Path) -> dict[str, int]:
    """`mode` is float32, int8, which is calibrated, or int4, whose one model is a row through a square layer."""
    if mode == "int4":
        torch.manual_seed(0)
        model, inputs = torch.nn.Linear(INT4_WIDTH, INT4_WIDTH), (torch.randn(1, INT4_WIDTH),)
    else:
        model, inputs = tiny.load(name)
    options = {"float32": {}, "int8": tiny.in_int8(inputs), "int4": {"quantize": "int4"}}[mode]
    with warnings.catch_warnings(action="ignore"):  # Seeded weights magnify the error of quantizing.
        rushlight.build(model, inputs, folder, target=target, **options)
    manifest = read_manifest(folder)
    return {
        "instructions": count_call(folder, manifest),
        "multiply_adds": sum(step["flops"] for step in manifest["entries"]["forward"]["steps"]) // 2,
        **{each: manifest.get(f"{each}_bytes", 0) for each in ("code", "memory", "stack")},
    }


def multiply_adds_a_cycle(folder: Path, processor: str = "neoverse-n1") -> float:
    """By llvm-mca, in the inner loop of the int8 tile of a library for dotprod."""
    flags = target_flags(TARGETS["android-arm64-dotprod"])
    assembly = zig("clang", *flags, "-ffreestanding", "-fno-unroll-loops", "-S", "model.c", "-o", "-", folder=folder)
    loops = re.findall(r"^(\.LBB\w+):((?:(?!^\.LBB).)*?\tb\.ne\t\1\n)", assembly, re.MULTILINE | re.DOTALL)
    label, body = max(loops, key=lambda loop: loop[1].count("sdot"))
    command = ["llvm-mca", "-mtriple=aarch64", f"-mcpu={processor}", "-iterations=1000"]
    report = subprocess.check_output(command, input=f"{label}:{body}", text=True)
    return 16 * body.count("sdot") * 1000 / int(re.findall(r"Total Cycles: +(\d+)", report)[0])


def main() -> None:
    cases = [(name, target, "int8") for target in IN_INT8 for name in tiny.MODELS]
    cases += [(name, target, "float32") for target in IN_FLOAT for name in tiny.MODELS]
    cases += [("linear", target, "int4") for target in IN_INT8[:4]]
    with tempfile.TemporaryDirectory() as scratch:
        found = {" ".join(case): measure(*case, Path(scratch, "-".join(case))) for case in cases}
        cycle = multiply_adds_a_cycle(Path(scratch, "kws-android-arm64-dotprod-int8"))
    print("| Target |", " | ".join(tiny.MODELS), "|")
    for mode, targets in (("int8", IN_INT8), ("float32", IN_FLOAT)):
        for target in targets:
            counts = (found[f"{name} {target} {mode}"]["instructions"] / 1e6 for name in tiny.MODELS)
            print(f"| `{target}` in {mode} |", " | ".join(f"{each:.3g}" for each in counts), "|")
    for figure in ("multiply_adds", "code", "memory", "stack"):
        print(f"| {figure} |", " | ".join(f"{found[f'{name} cortex-m4 int8'][figure]:,}" for name in tiny.MODELS), "|")
    for target in IN_INT8[:4]:
        print(f"int4 on {target}: {found[f'linear {target} int4']['instructions'] / INT4_WIDTH**2:.2f} a weight")
    print(f"The int8 loop on Neoverse N1, by llvm-mca: {cycle:.1f} multiply-adds a cycle")
    if "--record" in sys.argv:
        RECORD.write_text(json.dumps({case: each["instructions"] for case, each in found.items()}, indent=1) + "\n")


if __name__ == "__main__":
    main()
