"""Builds zoo models for every target, and runs each that can run on other inputs than the build saw.

`python benchmarks/every_target.py [NAME...]` prints a Markdown table, and fails on a wrong answer or a broken
budget. NAME may end in -int8. Nothing is timed, as most of it runs in emulators.
"""

import json
import sys
import warnings
from pathlib import Path

import torch
import zoo
from timing import other_inputs, print_table

import rushlight
from rushlight import accuracy
from rushlight.report.size.accounts import accounts_of
from rushlight.report.units import format_bytes
from rushlight.toolchain.targets import PLATFORMS

OUT = Path(__file__).parents[1] / "build" / "targets"
TARGETS = [each.name for each in PLATFORMS] + ["linux-aarch64-dotprod"]
# The first would be emulated for hours, and the others have the same kernels as cortex-m4 and linux-armv7.
SMALL_MODELS_ONLY = {"cortex-m0plus", "cortex-m7", "cortex-m33", "android-armv7"}
CODE_BUDGETS = {("mobilenet_v2", "android-arm64"): 16_000, ("mobilenet_v2", "wasm32"): 16_000}


def bytes_for_crash_reports(folder: Path) -> int:
    """The budgets are for the model's code, without the build ID and unwind tables that crash reports need."""
    charges = accounts_of(folder)["code"].charges.items()
    return sum(count for (_, symbol), count in charges if symbol.startswith((".eh_frame", ".note.gnu.build-id")))


def column(name: str) -> list[str]:
    """Code size and error for each target. An int8 library must give what this machine's gives."""
    model, examples = zoo.load(name.removesuffix("-int8"))
    program, inputs, options = rushlight.trace(model, examples), other_inputs(examples), {}
    if name.endswith("-int8"):
        options = {"quantize": "int8", "calibration": [tuple(map(torch.randn_like, examples)) for _ in range(8)]}
        model = rushlight.build(program, **options)
    expected, cells = model(*inputs), []
    for target in TARGETS:
        if target in SMALL_MODELS_ONLY and not name.startswith("kws"):
            cells.append("")
            continue
        try:
            library = rushlight.build(program, out=OUT / name / target, target=target, **options)
        except rushlight.Error as refusal:
            if "too large" not in str(refusal):
                raise
            cells.append("too large")
            continue
        manifest = json.loads((OUT / name / target / "manifest.json").read_bytes())
        error = None if manifest["error"] is None else accuracy.error(library(*inputs), expected)
        if error is not None and error > accuracy.LIMIT:
            sys.exit(f"{name} on {target}: the error is {error:.1e}")
        budget = CODE_BUDGETS.get((name, target))
        if budget and manifest["code_bytes"] - bytes_for_crash_reports(OUT / name / target) > budget:
            sys.exit(f"{name} on {target}: {manifest['code_bytes']:,} bytes of code are over the budget")
        cells.append(f"{format_bytes(manifest['code_bytes'])}, {'not run' if error is None else f'{error:.0e}'}")
    return cells


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    names = sys.argv[1:] or ["kws", "kws-int8", "mobilenet_v2", "minilm"]
    print_table(["Target", *names], map(list, zip(TARGETS, *map(column, names), strict=True)))
