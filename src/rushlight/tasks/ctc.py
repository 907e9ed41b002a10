"""The task transcribe, for a model that scores a letter or a blank for each frame of the waveform."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.export import Dim

from rushlight import accuracy, c_source
from rushlight.check.trials import TaskCheck, Trial
from rushlight.errors import Error
from rushlight.loader.library import Library
from rushlight.loader.tasks.files import SAMPLE_RATE
from rushlight.tasks.agreement import Answers, require_close
from rushlight.tasks.repository import model_of, processor_of, refuse_options, tokenizer_of
from rushlight.tasks.samples import made_up_sound, sounds_in
from rushlight.tasks.sources import SESSION_BYTES, Sources
from rushlight.tasks.task import Request, Task
from rushlight.tasks.text import add_spellings
from rushlight.tasks.tokenizer.spellings import cleans_up

_USUAL_SECONDS, _EXAMPLE_SECONDS = 30, 1.5
_LONGEST_WORD = c_source.constants("tasks/c/ctc.h")["RL_LONGEST_WORD"]
_VARIANCE_FLOOR = 1e-7
_LIMIT = 10 * accuracy.LIMIT  # The two normalize in different orders, and these deep models magnify that rounding.


class FrameScores(nn.Module):
    def __init__(self, model: Any, normalizes: bool) -> None:
        super().__init__()
        self.model, self.normalizes = model, normalizes

    def forward(self, samples: Tensor) -> Tensor:
        if self.normalizes:
            samples = samples - samples.mean()
            samples = samples / (samples.square().mean() + _VARIANCE_FLOOR).sqrt()
        logits: Tensor = self.model(samples[None]).logits
        return logits[0]


def _frame_sizes(name: str, config: Any) -> tuple[int, int]:
    """The samples that one frame sees, and those between two frames."""
    if getattr(config, "add_adapter", False) or not hasattr(config, "conv_stride"):
        raise Error(f"hf:{name} does not make its frames as wav2vec 2.0 does, by convolutions of the waveform alone")
    reach = hop = 1
    for kernel, stride in zip(config.conv_kernel, config.conv_stride, strict=True):
        reach, hop = reach + (kernel - 1) * hop, hop * stride
    return reach, hop


def ctc(request: Request) -> Task:
    refuse_options(request, "a speech model", has_context=True)
    model, tokenizer, extractor = (
        model_of(request),
        tokenizer_of(request),
        processor_of(request, "AutoFeatureExtractor"),
    )
    kinds = type(extractor).__name__, type(tokenizer).__name__
    if kinds != ("Wav2Vec2FeatureExtractor", "Wav2Vec2CTCTokenizer") or extractor.sampling_rate != SAMPLE_RATE:
        raise Error(
            f"hf:{request.name} has a {' and a '.join(kinds)}, and the task needs those of wav2vec 2.0, at 16 kHz"
        )
    module, (reach, hop) = FrameScores(model, extractor.do_normalize).eval(), _frame_sizes(request.name, model.config)
    seconds, scores = request.context or _USUAL_SECONDS, model.config.vocab_size
    frames, fewest = seconds * SAMPLE_RATE // hop, reach + hop

    summary = f"for sound of any length, {seconds} s at a time"
    sources = Sources(
        "ctc", {"task": "transcribe", "summary": summary, "languages": [], "language": "", "translates": False}
    )
    tokens, delimiter = tokenizer.convert_ids_to_tokens(range(scores)), str(tokenizer.word_delimiter_token)
    texts = [tokenizer.replace_word_delimiter_char if each == delimiter else each for each in tokens]
    spellings = [((each.lower() if tokenizer.do_lower_case else each).encode(),) * 2 for each in texts]
    sources.constants |= {"HOP": hop, "FRAME_SAMPLES": reach, "WINDOW_FRAMES": frames, "FEWEST_SAMPLES": fewest}
    sources.constants |= {"SCORE_COUNT": scores, "BLANK": tokenizer.pad_token_id}
    sources.constants["DELIMITER"] = tokens.index(delimiter) if delimiter in tokens else -1
    sources.buffers |= {"SESSION": SESSION_BYTES, "WINDOW": 4 * fewest, "SCORES": 4 * frames * scores}
    sources.buffers["SPELLED"] = add_spellings(sources, spellings, cleans_up(tokenizer), _LONGEST_WORD)
    sources.headers.append("ctc.h")
    sources.declare("transcribe.h")

    def calibration(source: Any) -> dict[str, Any]:
        windows = (each for sound in sounds_in(source) for each in torch.tensor(sound).split(frames * hop))
        return {"forward": [each for each in windows if len(each) >= fewest]}

    longest = torch.from_numpy(made_up_sound(seconds))[: frames * hop]
    example = longest[: int(_EXAMPLE_SECONDS * SAMPLE_RATE)]
    trials = [Trial("forward", (each,), f"on {len(each):,} samples") for each in (longest[:fewest], example, longest)]
    shapes = {"forward": [{0: Dim("count", min=fewest, max=frames * hop)}]}
    check = TaskCheck(trials, partial(_check, model, tokenizer, extractor))
    return Task(module, {"forward": (example,)}, shapes, sources.extension(), check, calibration)


@torch.no_grad()
def _check(model: Any, tokenizer: Any, extractor: Any, library: Library, is_quantized: bool) -> str:
    """A frame is often a near tie, so transformers' tokenizer also reads the library's own scores."""
    sound = made_up_sound(_EXAMPLE_SECONDS)
    own, found = library(torch.from_numpy(sound)), library.transcribe(sound)
    Answers(is_quantized=False).compare(found, tokenizer.decode(own.argmax(-1)), None, "a made-up sound")
    exact = model(**extractor(sound, sampling_rate=SAMPLE_RATE, return_tensors="pt")).logits[0]
    if not is_quantized:
        require_close(own, exact, "a frame's score", _LIMIT)
    same = float((own.argmax(-1) == exact.argmax(-1)).float().mean())
    return f"{same:.0%} of a made-up sound's frames have transformers' letter" + (" in float32" if is_quantized else "")
