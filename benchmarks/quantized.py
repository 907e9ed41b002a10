"""Measures quantized builds beside our own float32, and beside ONNX Runtime's int8, on one thread.

`python benchmarks/quantized.py [minilm] [resnet50] [chat]` prints Markdown tables. docs/quantization.md has the method.
"""

import json
import logging
import math
import statistics
import sys
import time
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
import torch.nn.functional as F
import zoo
from peers import OUT, Peer, onnx_file, onnx_runtime
from timing import interleaved, print_table, speedup
from torch import Tensor, nn
from transformers import AutoTokenizer

import rushlight
from rushlight.report.units import format_bytes, format_seconds

sys.path.append(str(Path(__file__).parents[1] / "examples" / "chat"))
from compile_chat import compile_model, pretrained

TEXT = Path(__file__).with_name("quantized_text.txt").read_text(encoding="utf-8")
Batch = Sequence[Tensor]


def sizes(folder: Path) -> tuple[int, int]:
    manifest = json.loads((folder / "manifest.json").read_bytes())
    return manifest["code_bytes"], manifest["weights_bytes"]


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


def compare(
    name: str, scored: Sequence[Batch], pooled: Callable[..., Tensor], calibration: Sequence[Batch] | None = None
) -> list[list[str]]:
    model, examples = zoo.load(name)
    program, folders = rushlight.trace(model, examples), [OUT / f"{name}-{mode}" for mode in ("float32", "int8")]
    runners = {
        "float32": rushlight.build(program, out=folders[0]),
        "int8": rushlight.build(program, out=folders[1], quantize="int8", calibration=calibration),
        "ONNX Runtime, int8": onnx_int8(onnx_file(name, model, examples), calibration),
    }
    arrays = [each.numpy() for each in scored[0]]
    times = interleaved({kind: partial(run, *arrays) for kind, run in runners.items()})
    stored = [*map(sizes, folders), (0, (OUT / f"{name}.int8.onnx").stat().st_size)]
    return [
        [
            *(name, kind, format_bytes(code) if code else "", format_bytes(weights)),
            f"{worst_cosine(run, model, scored, pooled):.4f}",
            format_seconds(statistics.median(times[kind])),
            f"{speedup(times['int8'], times[kind]):.2f}x",
        ]
        for (kind, run), (code, weights) in zip(runners.items(), stored, strict=True)
    ]


def worst_cosine(run: Peer, model: nn.Module, batches: Sequence[Batch], pooled: Callable[..., Tensor]) -> float:
    def cosine(batch: Batch) -> float:
        found = torch.from_numpy(run(*map(Tensor.numpy, batch)))
        return float(F.cosine_similarity(pooled(found, *batch), pooled(model(*batch), *batch)))

    return min(map(cosine, batches))


def minilm() -> list[list[str]]:
    tokenizer = AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    encoded = [tokenizer(line, padding="max_length", max_length=128, return_tensors="pt") for line in TEXT.splitlines()]
    sentences = [(each.input_ids, each.attention_mask) for each in encoded]
    return compare("minilm", sentences, lambda states, ids, mask: (states * mask[..., None]).sum(1))


def resnet50() -> list[list[str]]:
    random = torch.Generator().manual_seed(1)
    images = [(torch.randn(1, 3, 224, 224, generator=random),) for _ in range(32)]
    return compare("resnet50", images[16:], lambda logits, image: logits, calibration=images[:16])


def chat() -> list[list[str]]:
    """The libraries take turns at each token of the text, which gives both their speed and their perplexity."""
    model, tokenizer = pretrained()
    tokens, folders = np.array(tokenizer.encode(TEXT)), {}
    for mode in (None, "int8", "int4"):
        compile_model(model, folders.setdefault(mode or "float32", OUT / f"chat-{mode or 'float32'}"), mode)
    decoders = {mode: rushlight.load(folder).entries["decode"] for mode, folder in folders.items()}
    seconds, surprise = dict.fromkeys(decoders, 0.0), dict.fromkeys(decoders, 0.0)
    for token, following in pairwise(tokens):
        for mode, decode in decoders.items():
            start, logits = time.perf_counter(), decode(token[None])
            seconds[mode] += time.perf_counter() - start
            surprise[mode] -= float(torch.from_numpy(logits).log_softmax(0)[following])
    count = len(tokens) - 1
    return [
        [
            *(mode, *map(format_bytes, sizes(folder)), f"{math.exp(surprise[mode] / count):.1f}"),
            *(f"{count / seconds[mode]:.1f}", f"{seconds['float32'] / seconds[mode]:.2f}x"),
        ]
        for mode, folder in folders.items()
    ]


def main(names: list[str]) -> None:
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    if rows := [row for measure in (minilm, resnet50) if measure.__name__ in names for row in measure()]:
        print_table(["Model", "Kind", "Code", "Weights", "Worst cosine", "Time", "Time over our int8's"], rows)
    if "chat" in names:
        print()
        print_table(["SmolLM2", "Code", "Weights", "Perplexity", "Tokens a second", "vs float32"], chat())


if __name__ == "__main__":
    main(sys.argv[1:] or ["minilm", "resnet50", "chat"])
