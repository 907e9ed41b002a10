"""Builds models that are not in the zoo, and measures each dynamic library beside static ones.

`python benchmarks/pretrained.py [NAME...]` prints two Markdown tables. docs/performance.md describes the method.
"""

import json
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers
from timing import interleaved, print_table, speedup
from torch import Tensor, nn
from torch.export import Dim
from torch.utils._pytree import tree_leaves
from zoo import FirstOutput

import rushlight
from rushlight import accuracy
from rushlight.report.units import format_bytes, format_seconds


@dataclass(frozen=True)
class Case:
    """`inputs` makes new ones of a size. The library is built on the first of `sizes`, and checked on all."""

    model: nn.Module
    inputs: Callable[..., tuple[Tensor, ...]]
    sizes: list[tuple[int, ...]]
    dynamic_shapes: Any = None


def on_text(model: nn.Module) -> nn.Module:
    return FirstOutput(model, "input_ids", "attention_mask")


def padded_text(batch: int, length: int) -> tuple[Tensor, Tensor]:
    lengths = torch.randint(length // 2 + 1, length + 1, (batch, 1))
    return torch.randint(1000, 20000, (batch, length)), (torch.arange(length) < lengths).long()


def noise(*shape: int) -> tuple[Tensor]:
    return (torch.randn(shape),)


def vit() -> Case:
    model = transformers.AutoModelForImageClassification.from_pretrained("google/vit-base-patch16-224")
    return Case(FirstOutput(model, "pixel_values"), noise, [(1, 3, 224, 224)])


def wav2vec2() -> Case:
    model = transformers.AutoModelForCTC.from_pretrained("facebook/wav2vec2-base-960h")
    return Case(FirstOutput(model, "input_values"), noise, [(1, 32000)])


def t5_encoder() -> Case:
    return Case(on_text(transformers.T5EncoderModel.from_pretrained("google-t5/t5-small")), padded_text, [(1, 128)])


def minilm() -> Case:
    model = transformers.AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    axes = {0: Dim("batch", max=8), 1: Dim("length", max=256)}
    return Case(on_text(model), padded_text, [(2, 32), (1, 1), (1, 12), (1, 128), (8, 256)], [(axes, axes)])


def lstm() -> Case:
    model, axes = nn.LSTM(80, 256, num_layers=2, bidirectional=True), {0: Dim("length", max=500)}
    return Case(model, noise, [(20, 1, 80), (1, 1, 80), (500, 1, 80)], [axes])


def resnet50() -> Case:
    model = transformers.AutoModelForImageClassification.from_pretrained("microsoft/resnet-50")
    sizes = [(batch, 3, 224, 224) for batch in (2, 1, 4)]
    return Case(FirstOutput(model, "pixel_values"), noise, sizes, [({0: Dim("batch", max=4)},)])


CASES = {case.__name__: case for case in (vit, wav2vec2, t5_encoder, minilm, lstm, resnet50)}


def accuracy_row(name: str, case: Case, library: Callable[..., Any], folder: Path) -> list[str]:
    errors = []
    for size in case.sizes:
        inputs = case.inputs(*size)
        errors.append(accuracy.worst_error(tree_leaves(library(*inputs)), tree_leaves(case.model(*inputs))))
    inputs = case.inputs(*case.sizes[0])
    times = interleaved({"ours": partial(library, *inputs), "eager": partial(case.model, *inputs)})
    manifest = json.loads((folder / "manifest.json").read_bytes())
    sizes = [format_bytes(manifest[f"{part}_bytes"]) for part in ("code", "weights", "memory")]
    return [name, *sizes, f"{max(errors):.1e}", f"{speedup(times['ours'], times['eager']):.2f}x"]


def dynamic_rows(name: str, case: Case, library: Callable[..., Any]) -> Iterator[list[str]]:
    for size in case.sizes if case.dynamic_shapes else []:
        inputs = case.inputs(*size)
        static = rushlight.build(case.model, inputs)
        times = interleaved({"static": partial(static, *inputs), "dynamic": partial(library, *inputs)})
        ratio = speedup(times["static"], times["dynamic"])
        yield [name, "x".join(map(str, size)), format_seconds(min(times["static"])), f"{ratio:.2f}"]


def main(names: list[str]) -> None:
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    models, ratios = [], []
    for name in names:
        torch.manual_seed(0)
        case = CASES[name]()
        with tempfile.TemporaryDirectory() as folder:
            examples = case.inputs(*case.sizes[0])
            library = rushlight.build(case.model.eval(), examples, folder, dynamic_shapes=case.dynamic_shapes)
            models.append(accuracy_row(name, case, library, Path(folder)))
            ratios += dynamic_rows(name, case, library)
    print_table(["Model", "Code", "Weights", "Workspace", "Error", "vs PyTorch"], models)
    print()
    print_table(["Model", "Size", "Static", "Dynamic time over static"], ratios)


if __name__ == "__main__":
    main(sys.argv[1:] or list(CASES))
