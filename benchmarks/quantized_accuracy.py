"""Measures what quantizing costs pretrained models on real inputs. docs/quantization.md has the method.

`python benchmarks/quantized_accuracy.py [images] [chat]` prints Markdown tables.
"""

import sys
import warnings
from collections.abc import Iterator
from random import Random
from unittest.mock import MagicMock

import language
import skimage.data
import torch
import torch.nn.functional as F
from peers import OUT
from timing import print_table
from torch import Tensor

import rushlight
from rushlight.loader.folder import read_manifest
from rushlight.report.units import format_bytes

CLASSIFIERS = ["mobilenetv3_small_100.lamb_in1k", "efficientnet_b0.ra_in1k"]
PHOTOGRAPHS = ["astronaut", "chelsea", "coffee", "rocket"]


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


def chat_rows() -> Iterator[list[str]]:
    exact = None
    for kind in language.KINDS:
        library = language.build(kind, folder := OUT / f"chat-{kind}")
        scores = torch.from_numpy(language.scores_after_each(library, library.tokenize(language.TEXT))).log_softmax(1)
        exact = scores if exact is None else exact
        divergence = F.kl_div(scores, exact, reduction="batchmean", log_target=True)
        yield [kind, format_bytes(read_manifest(folder)["weights_bytes"]), f"{divergence:.4f}"]


def main(names: list[str]) -> None:
    warnings.simplefilter("ignore")
    torch.set_grad_enabled(False)
    if "chat" in names:
        print_table(["SmolLM2", "Weights", "KL"], chat_rows())
    if "images" in names:
        head = ["Model", "Weights", "Layers widened", "Same top class, of 100", "Mean cosine"]
        print_table(head, [*map(classifier_row, CLASSIFIERS)])


if __name__ == "__main__":
    main(sys.argv[1:] or ["images", "chat"])
