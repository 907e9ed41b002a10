"""Measures what quantizing costs pretrained models on real inputs. docs/quantization.md has the method.

`python benchmarks/quantized_accuracy.py [images] [chat]` prints Markdown tables.
"""

import pydoc_data.topics
import statistics
import sys
import time
import warnings
from functools import partial
from pathlib import Path
from random import Random
from unittest.mock import MagicMock

import numpy as np
import skimage.data
import torch
import torch.nn.functional as F
from peers import OUT
from timing import interleaved, print_table, speedup
from torch import Tensor

import rushlight
from rushlight.loader.folder import read_manifest
from rushlight.loader.library import Library
from rushlight.report.units import format_bytes

sys.path.append(str(Path(__file__).parents[1] / "examples" / "chat"))
from compile_chat import CHUNK, compile_model, pretrained

CLASSIFIERS = ["mobilenetv3_small_100.lamb_in1k", "efficientnet_b0.ra_in1k"]
PHOTOGRAPHS = ["astronaut", "chelsea", "coffee", "rocket"]
TEXT = Path(__file__).with_name("quantized_text.txt").read_text(encoding="utf-8")


def crops(count: int, seed: int) -> list[Tensor]:
    """Squares of random sizes, normalized as for ImageNet."""
    draw, photographs = Random(seed), [torch.from_numpy(getattr(skimage.data, name)()) for name in PHOTOGRAPHS]
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])

    def crop(photograph: Tensor) -> Tensor:
        side = round(min(photograph.shape[:2]) * draw.uniform(0.4, 1))
        top, left = (draw.randint(0, size - side) for size in photograph.shape[:2])
        square = (photograph[top : top + side, left : left + side] / 255 - mean) / deviation
        return F.interpolate(square.permute(2, 0, 1)[None], 224, mode="bilinear", antialias=True).contiguous()

    return [crop(draw.choice(photographs)) for _ in range(count)]


def classifier_row(name: str) -> list[str]:
    # timm wants torchvision only for its data sets, and that does not load beside every build of torch.
    parts = ["", ".datasets", ".ops", ".ops.misc", ".transforms", ".transforms.functional"]
    sys.modules |= {f"torchvision{each}": MagicMock(FrozenBatchNorm2d=type("Unused", (), {})) for each in parts}
    import timm

    model, calibration, others = timm.create_model(name, pretrained=True).eval(), crops(32, 0), crops(100, 1)
    library = rushlight.build(model, calibration[0], OUT / name, quantize="int8", calibration=calibration)
    found, exact = (torch.cat([run(each) for each in others]) for run in (library, model))
    same, cosine = int((found.argmax(1) == exact.argmax(1)).sum()), F.cosine_similarity(found, exact).mean()
    widened = len((library.quantization or {})["widened"])
    return [name, format_bytes(read_manifest(OUT / name)["weights_bytes"]), str(widened), str(same), f"{cosine:.4f}"]


def read_prompt(library: Library, tokens: np.ndarray) -> None:
    library.reset()
    library.entries["prefill"](tokens)


def chat_rows() -> list[list[str]]:
    """The libraries take turns at each token of the text, which gives both their speed and their scores."""
    model, tokenizer = pretrained()
    tokens = np.array(tokenizer.encode(TEXT))
    manual = " ".join(" ".join(pydoc_data.topics.topics[each] for each in ("objects", "naming", "import")).split())
    batches = {"prefill": torch.tensor(tokenizer.encode(manual)).split(CHUNK)[:24]}
    kinds = {"float32": {}, "int8": {"quantize": "int8"}, "int4": {"quantize": "int4"}}
    kinds["int4, calibrated"] = {"quantize": "int4", "calibration": batches}
    for kind, options in kinds.items():
        compile_model(model, OUT / f"chat-{kind}", **options)
    libraries = {kind: rushlight.load(OUT / f"chat-{kind}") for kind in kinds}
    seconds, scores = ({kind: [] for kind in kinds} for _ in range(2))
    for token in tokens:
        for kind, library in libraries.items():
            start, logits = time.perf_counter(), library.entries["decode"](token[None])
            seconds[kind].append(time.perf_counter() - start)
            scores[kind].append(torch.from_numpy(logits).log_softmax(0))
    prompts = interleaved(
        {kind: partial(read_prompt, each, tokens[:CHUNK]) for kind, each in libraries.items()}, False, 5
    )
    exact = torch.stack(scores["float32"])
    return [
        [
            *(kind, format_bytes(read_manifest(OUT / f"chat-{kind}")["weights_bytes"])),
            f"{F.kl_div(torch.stack(scores[kind]), exact, reduction='batchmean', log_target=True):.4f}",
            *(f"{1 / statistics.median(seconds[kind]):.0f}", f"{speedup(seconds[kind], seconds['int8']):.2f}x"),
            *(f"{CHUNK / statistics.median(prompts[kind]):.0f}", f"{speedup(prompts[kind], prompts['int8']):.2f}x"),
        ]
        for kind in kinds
    ]


def main(names: list[str]) -> None:
    warnings.simplefilter("ignore")
    torch.set_grad_enabled(False)
    if "chat" in names:
        print_table(["SmolLM2", "Weights", "KL", "Decoding", "vs int8", "Reading a prompt", "vs int8"], chat_rows())
    if "images" in names:
        head = ["Model", "Weights", "Layers widened", "Same top class, of 100", "Mean cosine"]
        print_table(head, [*map(classifier_row, CLASSIFIERS)])


if __name__ == "__main__":
    main(sys.argv[1:] or ["images", "chat"])
