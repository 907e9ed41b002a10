"""The task classify for images.

Processors state their sizes in many ways. So one is watched as it resizes, and is given plain colours.
"""

from functools import partial
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor, nn

from rushlight import c_source
from rushlight.check.trials import TaskCheck
from rushlight.errors import Error
from rushlight.loader.library import Library
from rushlight.tasks.classify import Answer, compare_labels, with_labels
from rushlight.tasks.repository import model_of, processor_of, refuse_options
from rushlight.tasks.samples import images_in, made_up_image
from rushlight.tasks.task import Request, Task

_MOST_SIDE, _MOST_COMPACT_SIDE = 16_384, 1_024
_FILTERS = c_source.enumeration("tasks/c/resize.h", "rl_resize_filter").values()
_PROBES = ((307, 461), (463, 301), (40, 57), (350, 350))  # heights and widths


class Logits(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, planes: Tensor) -> Tensor:
        logits: Tensor = self.model(pixel_values=planes).logits
        return logits[0]


class FrontEnd(NamedTuple):
    """An image is resized to `size`, or else so that its shorter side is `shorter_side`. Its middle `kept` is used."""

    size: tuple[int, int]
    shorter_side: int
    kept: tuple[int, int]
    filter: int
    is_bgr: bool
    levels: NDArray[np.float32]  # [plane, value]
    rounds_to_even: bool  # where the crop would start at half a pixel

    def planes(self, image: NDArray[np.uint8]) -> NDArray[np.float32]:
        sides = image.shape[:2]
        height, width = [self.shorter_side * side // min(sides) for side in sides] if self.shorter_side else self.size
        resized = np.asarray(Image.fromarray(image).resize((width, height), self.filter))
        top, left = map(
            round if self.rounds_to_even else int, ((height - self.kept[0]) / 2, (width - self.kept[1]) / 2)
        )
        middle = resized[top:, left:][: self.kept[0], : self.kept[1]]
        return np.stack([self.levels[plane][middle[..., 2 - plane if self.is_bgr else plane]] for plane in range(3)])


def _processed(processor: Any, image: NDArray[np.uint8]) -> Tensor:
    planes: Tensor = processor(Image.fromarray(image), return_tensors="pt")["pixel_values"]
    return planes.float()


def _front_end(processor: Any) -> FrontEnd:
    def refusal(reason: str) -> Error:
        return Error(f"the image processor {type(processor).__name__} cannot be matched, as it {reason}")

    def plain(*colour: int) -> NDArray[np.float32]:
        return _processed(processor, np.full((2, 2, 3), colour, np.uint8))[0, :, 0, 0].numpy()

    images = [made_up_image(*each) for each in _PROBES]
    with patch.object(Image.Image, "resize", autospec=True, side_effect=Image.Image.resize) as resize:
        expected = [_processed(processor, each)[0].numpy() for each in images]
    if resize.call_count != len(images) or len({each.shape for each in expected}) > 1 or len(expected[0]) != 3:
        raise refusal("does not resize each image once, to three planes of one size")
    (_, wide, *rest), options = resize.call_args_list[0]
    if (filter := options.get("resample", rest[0] if rest else Image.Resampling.BICUBIC)) not in _FILTERS:
        raise refusal(f"resizes with the filter {Image.Resampling(filter).name}")
    shorter_side = 0 if wide == resize.call_args_list[1].args[1] else min(wide)
    levels = np.stack([plain(value, value, value) for value in range(256)], axis=1)
    is_bgr = bool(plain(255, 0, 0)[0] != levels[0, 255])
    # These resize to sides of every remainder, which is where two ways of cropping part.
    sides = [(2 * shorter_side, 2 * (shorter_side + more)) for more in range(1, 5) if shorter_side]
    images += [made_up_image(*each[::order]) for each in sides for order in (1, -1)]
    expected += [_processed(processor, each)[0].numpy() for each in images[len(expected) :]]
    for rounds_to_even in (False, True):
        found = FrontEnd(wide[::-1], shorter_side, expected[0].shape[1:], int(filter), is_bgr, levels, rounds_to_even)
        if all(np.array_equal(found.planes(image), planes) for image, planes in zip(images, expected, strict=True)):
            return found
    raise refusal("does more than resize, crop the middle and normalize")


def _may_go_down_first() -> bool:
    """Some releases of Pillow resize a tall image down first, which rounds otherwise."""
    tall, filter = Image.fromarray(made_up_image(90, 20)), Image.Resampling.BICUBIC
    return tall.resize((16, 16), filter) != tall.resize((16, 90), filter).resize((16, 16), filter)


def classify_image(request: Request) -> Task:
    refuse_options(request, "an image classifier")
    module, processor = Logits(model_of(request)).eval(), processor_of(request, "AutoImageProcessor", backend="pil")
    front, most = _front_end(processor), _MOST_COMPACT_SIDE if request.is_compact else _MOST_SIDE
    height, width = front.kept
    summary = f"an image of up to {most:,} pixels a side, seen at {width} by {height}"
    sources = with_labels("classify_image", module.model.config, summary, most_side=most)
    sources.constants |= {"IMAGE_HEIGHT": height, "IMAGE_WIDTH": width, "FILTER": front.filter, "IS_BGR": front.is_bgr}
    sources.constants["ROUNDS_TO_EVEN"] = front.rounds_to_even
    sources.constants |= {"RESIZED_HEIGHT": front.size[0], "RESIZED_WIDTH": front.size[1]}
    sources.constants |= {"SHORTER_SIDE": front.shorter_side, "LEVELS": sources.tables.add(front.levels.tobytes())}
    sources.constants["MAY_GO_DOWN_FIRST"] = _may_go_down_first()
    sources.buffers["PLANES"] = 12 * height * width
    sources.need_scratch(12 * height * width + 4 * (8 * most + 9 * (height + width)) + 3 * max(height, width))
    sources.headers.append("classify_image.h")
    sources.declare("classify_image.h")

    def calibration(source: Any) -> dict[str, Any]:
        return {"forward": [_processed(processor, each) for each in images_in(source)]}

    entries = {"forward": (_processed(processor, made_up_image(*_PROBES[0])),)}
    return Task(
        module, entries, {}, sources.extension(), TaskCheck((), partial(_check, module, processor)), calibration
    )


@torch.no_grad()
def _check(module: Logits, processor: Any, library: Library, is_quantized: bool) -> str:
    pipeline = transformers.ImageClassificationPipeline(module.model, image_processor=processor, device="cpu")
    images = [made_up_image(2 * height // 3, width // 2) for height, width in _PROBES[:2]]
    answers = [
        Answer(library.classify(each), library(_processed(processor, each)), partial(pipeline, Image.fromarray(each)))
        for each in images
    ]
    return compare_labels(module.model.config, answers, is_quantized)
