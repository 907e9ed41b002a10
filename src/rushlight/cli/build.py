"""`rushlight build`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from rushlight import progress
from rushlight.cli.console import out
from rushlight.cli.quantization import Calibration, KeepFloat, MaxError, Quantize, quantization_rows, sparse_rows
from rushlight.loader.manifest import Manifest
from rushlight.report.units import format_bytes, parse_bytes
from rushlight.toolchain.targets import Target, described_target

if TYPE_CHECKING:
    from rushlight.check.verdict import Verdict

Model = Annotated[str, Argument(help="A .pt2 archive, an .onnx file, file.py:function or hf:NAME.")]
TargetName = Annotated[str, Option(help="native, or one that `rushlight targets` lists, such as android-arm64.")]
Shapes = Annotated[
    list[str] | None,
    Option("--shape", help="An hf: or ONNX model's input shape, as in input_ids=1x64. May be repeated."),
]
Dynamic = Annotated[
    list[str] | None,
    Option(metavar="[INPUTS:]AXIS=[MIN..]MAX", help="Lets an axis vary, as in x,y:0=16; by default in every input."),
]
Inputs = Annotated[
    Path | None, Option("--inputs", metavar="FILE.npz", help="Example inputs, by name or in order, from numpy.savez.")
]
_TASK_HELP = "Build an hf: model's whole task: embed, classify, generate, transcribe or auto."
_MAX_RAM_HELP = "Fail if a call needs more RAM, as in 20KB (1 KB is 1,000)."


def build(
    model: Model,
    folder: Annotated[Path, Option("-o", metavar="DIR", help="The folder to write.")],
    name: Annotated[str, Option(help="Names the files and starts every C symbol.")] = "model",
    target: TargetName = "native",
    task: Annotated[str | None, Option("--task", metavar="TASK", help=_TASK_HELP)] = None,
    context: Annotated[
        int | None, Option(metavar="N", help="The most tokens that a task reads at once; for CTC, seconds.")
    ] = None,
    token_ids: Annotated[bool, Option("--token-ids", help="Build a task without its tokenizer.")] = False,
    shapes: Shapes = None,
    dynamic: Dynamic = None,
    inputs: Inputs = None,
    quantize: Quantize = None,
    calibration: Calibration = None,
    keep_float: KeepFloat = None,
    max_error: MaxError = None,
    embed_weights: Annotated[bool, Option("--embed-weights", help="Put the weights inside the library.")] = False,
    max_ram: Annotated[str | None, Option(metavar="SIZE", help=_MAX_RAM_HELP)] = None,
) -> None:
    """Compile a model, check it against PyTorch, and print its sizes and error."""
    with progress.shown():
        most_ram = None if max_ram is None else parse_bytes(max_ram)
        progress.begin("Loading PyTorch")
        from rushlight.capture.eager import oracle_name
        from rushlight.driver.build import build_folder, check_options
        from rushlight.driver.compile import Delivery
        from rushlight.driver.task import note_task, task_request, trace_task
        from rushlight.driver.trace import tracer_for
        from rushlight.quantize.options import quantization_of

        chosen = check_options(folder, name, target)
        quantization = quantization_of(quantize, calibration, keep_float, max_error)
        if request := task_request(model, task, context, token_ids, own_inputs=bool(shapes or dynamic or inputs)):
            whole, programs, quantization = trace_task(request, chosen, quantization)
        else:
            progress.begin("Tracing")
            whole, programs = None, {"forward": tracer_for(shapes, dynamic, inputs)(model)}
            note_task(model)
        delivery = Delivery(embed_weights, most_ram)
        manifest, verdict = build_folder(programs, folder, name, chosen, quantization, delivery, whole)
    oracle = (
        oracle_name(programs) if all(each.eager for each in programs.values()) else "the model's graph, run by PyTorch"
    )
    oracle = "its quantized graph" if "quantization" in manifest else oracle
    out.print(summary(folder, manifest, verdict, oracle))


def summary(folder: Path, manifest: Manifest, verdict: "Verdict", oracle: str) -> str:
    from rushlight.driver.budget import ram_parts

    target = described_target(manifest["target"])
    rows = {
        "code size": format_bytes(manifest["code_bytes"]),
        "weights": format_bytes(manifest["weights_bytes"]) + ", inside the library" * manifest["embeds_weights"],
        "workspace": format_bytes(manifest["memory_bytes"] - manifest["state_bytes"]),
        **({"state": format_bytes(manifest["state_bytes"])} if manifest["state_bytes"] else {}),
        **({"stack": format_bytes(manifest["stack_bytes"])} if "stack_bytes" in manifest else {}),
        **({"RAM in all": format_bytes(sum(ram_parts(manifest).values()))} if "stack_bytes" in manifest else {}),
        **verdict_rows(verdict, target, f" against {oracle}"),
        **({"answers": verdict.task} if verdict.task else {}),
    }
    ranges = [("dynamic", text) for entry in manifest["entries"].values() for text in _ranges(entry)]
    if task := manifest.get("task"):
        ranges = [("task", f"{task['task']}, {task['summary']}")]
    steps = (step for entry in manifest["entries"].values() for step in entry["steps"])
    sparse = dict.fromkeys(step["module"] for step in steps if step["backend"] == "SparseCPU")
    backends = (*quantization_rows(manifest.get("quantization")), *sparse_rows(sparse))
    lines = [f"  {label:<10} {figure}" for label, figure in (*ranges, *rows.items(), *backends)]
    return "\n".join([f"Built {manifest['name']} for {target.name} in {folder}", *lines])


def verdict_rows(verdict: "Verdict", target: Target, against: str = "") -> dict[str, str]:
    if verdict.obstacle:
        rows = {"error": f"not checked: it was not run, as {verdict.obstacle}"}
        if verdict.stand_in_error is not None:
            rows["stand-in"] = f"{verdict.stand_in_error:.1e}{against}, for the same model built for this machine"
        return rows
    ran = f"{', '.join(verdict.ran)} {' and '.join(dict.fromkeys(verdict.ran.values()))}"
    if lacking := [each.name for each in target.machine.variants if each.name not in verdict.ran]:
        ran += f", which lacks {' and '.join(lacking)}"
    return ({"ran": ran} if target.label else {}) | {"error": f"{verdict.error:.1e}{against}"}


def _ranges(entry: dict[str, Any]) -> Iterator[str]:
    for each in entry["dimensions"]:
        sizes = ((port["name"], axis, size) for port in entry["inputs"] for axis, size in enumerate(port["shape"]))
        axes = [f"axis {axis} of {name}" for name, axis, size in sizes if size == each["name"]]
        yield f"{each['name']} from {each['min']} to {each['max']}" + f" ({', '.join(axes)})" * bool(axes)
