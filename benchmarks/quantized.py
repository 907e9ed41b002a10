"""Races int8 against our own float32 and against ONNX Runtime's int8, on one thread.

It takes the names of models of the zoo or of the wide set. docs/quantization.md has the method.
"""

import logging
import statistics
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated

import torch
import typer
import wide
import zoo
from peers import OUT, Peer, hold_to_avx2, onnx_file, onnx_runtime
from timing import interleaved, print_table, speedup
from torch import Tensor

import rushlight
from rushlight.report.units import format_seconds

# These find their scales at run time, and the others are calibrated.
UNCALIBRATED = {"minilm", "distilgpt2", "whisper_encoder", "bert_8_tokens", "bert_2048_tokens", "llama_32_tokens"}
UNCALIBRATED |= {"patchtst", "conformer", "swin_tiny", "segformer_b0", "streaming_denoiser", "dlrm", "graph_attention"}
Batch = Sequence[Tensor]


def onnx_int8(path: Path, calibration: Sequence[Batch] | None) -> Peer:
    """Unsigned activations and signed weights by channel, which is its fastest kind on x86-64."""
    import onnx
    from onnxruntime import quantization

    prepared, result = (path.with_suffix(f".{stage}.onnx") for stage in ("prepared", "int8"))
    if not result.exists():
        quantization.quant_pre_process(path, prepared, skip_symbolic_shape=True)
        options = {"per_channel": True, "weight_type": quantization.QuantType.QInt8}
        if calibration is None:
            quantization.quantize_dynamic(prepared, result, **options)
        else:
            names = [port.name for port in onnx.load(prepared).graph.input]
            feeds = (dict(zip(names, map(Tensor.numpy, batch), strict=True)) for batch in calibration)
            reader = SimpleNamespace(get_next=partial(next, feeds, None))
            quantization.quantize_static(
                prepared, result, reader, activation_type=quantization.QuantType.QUInt8, **options
            )
        prepared.unlink()
    return onnx_runtime(result)


def race(name: str, avx2: bool) -> tuple[list[str], list[float]]:
    model, examples = (zoo if name in zoo.MODELS else wide).load(name)
    calibration = None if name in UNCALIBRATED else [[*map(torch.randn_like, examples)] for _ in range(3)]
    program = rushlight.trace(model, examples)
    build = partial(rushlight.build, program, target="avx2" if avx2 else "native")
    quantized = build(out=OUT / f"{name}-int8", quantize="int8", calibration=calibration)
    runners = {"int8": quantized, "float32": build()}
    with suppress(Exception):  # ONNX Runtime fails to quantize some models, in several ways.
        runners["peer"] = onnx_int8(onnx_file(name, model, examples), calibration)
    arrays = [each.numpy() for each in examples]
    times = interleaved({kind: partial(run, *arrays) for kind, run in runners.items()}, False, 7, 0.06)
    speeds = [speedup(times["int8"], times[each]) if each in times else 0 for each in ("float32", "peer")]
    widened, seconds = len((quantized.quantization or {})["widened"]), statistics.median(times["int8"])
    row = [name, str(widened), format_seconds(seconds), *(f"{each:.2f}x" if each else "it fails" for each in speeds)]
    print(*row, file=sys.stderr)
    return row, speeds


def main(
    names: Annotated[list[str] | None, typer.Argument()] = None,
    avx2: Annotated[bool, typer.Option(help="Hold both to AVX2, without VNNI.")] = False,
) -> None:
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    if avx2:
        hold_to_avx2()
    rows, speeds = zip(*(race(name, avx2) for name in names or [*zoo.MODELS, *wide.MODELS]), strict=True)
    print_table(["Model", "Layers widened", "int8", "vs float32", "vs ONNX Runtime's int8"], rows)
    print(
        "\nGeometric mean:",
        ", ".join(f"{statistics.geometric_mean(filter(None, each)):.2f}x" for each in zip(*speeds, strict=True)),
    )


if __name__ == "__main__":
    typer.run(main)
