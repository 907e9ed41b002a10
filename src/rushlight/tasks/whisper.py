"""The task transcribe, for Whisper."""

import struct
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.export import Dim

from rushlight.check.trials import EntryCall, TaskCheck, Trial
from rushlight.errors import Error, quietly
from rushlight.loader.library import Library
from rushlight.loader.tasks.files import SAMPLE_RATE
from rushlight.tasks.agreement import Answers, Ties
from rushlight.tasks.decoders import EncoderDecoder, extent
from rushlight.tasks.generation_settings import check_settings, ids_in
from rushlight.tasks.repository import model_of, processor_of, refuse_options, tokenizer_of
from rushlight.tasks.samples import made_up_sound, sounds_in
from rushlight.tasks.sources import SESSION_BYTES, Sources
from rushlight.tasks.task import Request, Task
from rushlight.tasks.text import add_tokenizer
from rushlight.tasks.tokenizer.check import check_tokenizer

_SETTINGS = ("eos_token_id", "decoder_start_token_id", "max_length", "suppress_tokens", "begin_suppress_tokens")
_CHECKED_TOKENS = 6


class LogMel(nn.Module):
    """Of one window, whose ends C has mirrored. C also scales it, since that depends on the whole sound."""

    window: Tensor
    filters: Tensor

    def __init__(self, extractor: Any) -> None:
        super().__init__()
        self.hop = extractor.hop_length
        self.register_buffer("window", torch.hann_window(extractor.n_fft))
        self.register_buffer("filters", torch.from_numpy(extractor.mel_filters).float())

    def forward(self, samples: Tensor) -> Tensor:
        spectrum = torch.view_as_real(torch.fft.rfft(samples.unfold(0, len(self.window), self.hop) * self.window))
        return (spectrum.square().sum(-1) @ self.filters).clamp(min=1e-10).log10().T


class Whisper(EncoderDecoder):
    def __init__(self, model: Any, extractor: Any, features: Tensor) -> None:
        super().__init__(model, model.config.max_target_positions, features)
        self.front_end = LogMel(extractor)

    def spectrogram(self, samples: Tensor) -> Tensor:
        features: Tensor = self.front_end(samples)
        return features


def _features(extractor: Any, sound: NDArray[np.float32]) -> Any:
    """As the pipeline prepares them."""
    whole = {"truncation": False, "padding": "longest"} if len(sound) > extractor.n_samples else {}
    return extractor(sound, sampling_rate=SAMPLE_RATE, return_tensors="pt", return_attention_mask=True, **whole)


def whisper(request: Request) -> Task:
    refuse_options(request, "Whisper")
    model, tokenizer, extractor = (
        model_of(request),
        tokenizer_of(request),
        processor_of(request, "AutoFeatureExtractor"),
    )
    check_settings(request.name, model.generation_config, _SETTINGS)
    if (
        extractor.sampling_rate != SAMPLE_RATE
        or extractor.dither
        or not hasattr(model.generation_config, "no_timestamps_token_id")
    ):
        raise Error(f"hf:{request.name} needs sound at 16 kHz with no dither, and Whisper's own generation_config.json")
    sound = made_up_sound(extractor.n_samples / SAMPLE_RATE + 1)
    features = _features(extractor, sound[: extractor.n_samples * 2 // 3])["input_features"][0]
    window = torch.from_numpy(sound[: extractor.n_samples - extractor.hop_length + extractor.n_fft])
    module, most = Whisper(model, extractor, features).eval(), model.config.max_target_positions

    first = torch.tensor([model.generation_config.decoder_start_token_id], dtype=torch.int32)
    calls = [EntryCall("encode", (features,)), EntryCall("decode", (first, extent(1)))]
    trials = [
        Trial("spectrogram", (window,), "on the spectrogram"),
        Trial("decode", (first + 1, extent(2)), "on the second token of a transcript", earlier=calls),
        Trial("decode", (first, extent(most)), "at the end of the context"),
    ]

    def calibration(source: Any) -> dict[str, Any]:
        starts = ((each, at) for each in sounds_in(source) for at in range(0, len(each), extractor.n_samples))
        return {
            "encode": [
                _features(extractor, each[at:][: extractor.n_samples])["input_features"][0] for each, at in starts
            ]
        }

    entries = {"spectrogram": (window,), "encode": (features,), "decode": (first, extent(2))}
    sources, shapes = _sources(request, model, tokenizer, extractor), {"decode": [None, {0: Dim("seen", max=most)}]}
    sources.buffers |= {"WINDOW": window.nbytes, "FEATURES": features.nbytes}
    check = TaskCheck(trials, partial(_check, model, tokenizer, extractor))
    return Task(module, entries, shapes, sources.extension(), check, calibration, in_float=("front_end",))


def _sources(request: Request, model: Any, tokenizer: Any, extractor: Any) -> Sources:
    config, scores, most = model.generation_config, model.config.vocab_size, model.config.max_target_positions
    is_multilingual = hasattr(config, "lang_to_id") and getattr(config, "is_multilingual", True)
    languages = {token.strip("<|>"): id for token, id in config.lang_to_id.items()} if is_multilingual else {"en": -1}
    tasks = getattr(config, "task_to_id", {}) if is_multilingual else {}
    forced = dict(
        getattr(config, "forced_decoder_ids", None) or getattr(model.config, "forced_decoder_ids", None) or ()
    )
    language = _stated_language(config, languages, forced)
    stated_task: Any = tasks.get(
        getattr(config, "task", None), forced.get(2) if forced.get(2) in tasks.values() else -1
    )

    summary = f"{len(languages)} language{'s' * is_multilingual} and sound of any length"
    described = {"languages": [*languages], "language": language, "translates": "translate" in tasks}
    sources = Sources("whisper", {"task": "transcribe", "summary": f"for {summary}", **described})
    listed, rows = sources.tables.listed, (struct.pack("<i8s", id, code.encode()) for code, id in languages.items())
    latest = getattr(config, "max_initial_timestamp_index", None)
    sources.constants |= {
        **{"HOP": extractor.hop_length, "FFT": extractor.n_fft, "MEL_BINS": extractor.feature_size},
        **{"WINDOW_FRAMES": extractor.nb_max_frames, "MOST_TOKENS": most, "SCORE_COUNT": scores},
        **{"START_OF_TRANSCRIPT": config.decoder_start_token_id, "END_OF_TEXT": ids_in(config.eos_token_id, scores)[0]},
        "NO_TIMESTAMPS": config.no_timestamps_token_id,
        "LAST_FIRST_TIMESTAMP": scores if latest is None else config.no_timestamps_token_id + 1 + latest,
        "ALWAYS_HAS_TIMESTAMPS": bool(getattr(config, "return_timestamps", False)),
        "TRANSLATE": tasks.get("translate", -1),
        "TRANSCRIBE": tasks.get("transcribe", -1) if stated_task < 0 else stated_task,
        "TASK_AFTER_DETECTION": stated_task,
        "LANGUAGES": sources.tables.add(struct.pack("<I", len(languages)) + b"".join(rows)),
        "SUPPRESSED": listed(ids_in(config.suppress_tokens, scores)),
        "SUPPRESSED_FIRST": listed(ids_in(config.begin_suppress_tokens, scores)),
    }
    spelled = add_tokenizer(sources, tokenizer, most, request.is_compact)
    sources.buffers |= {"SESSION": SESSION_BYTES, "HISTORY": 4 * most, "SCORES": 4 * scores, "SPELLED": most * spelled}
    sources.headers.append("whisper.h")
    sources.declare("transcribe.h")
    return sources


def _stated_language(config: Any, languages: dict[str, int], forced: dict[int, int | None]) -> str:
    """The code of the language that the repository is fixed to, or nothing."""
    from transformers.models.whisper.tokenization_whisper import TO_LANGUAGE_CODE

    named = (getattr(config, "language", None) or "").lower().strip("<|>")
    codes = [TO_LANGUAGE_CODE.get(named, named), *(code for code, id in languages.items() if id == forced.get(1))]
    return next((each for each in codes if each in languages), "")


@torch.no_grad()
def _check(model: Any, tokenizer: Any, extractor: Any, library: Library, is_quantized: bool) -> str:
    check_tokenizer(library, tokenizer)
    answers, window = Answers(is_quantized), extractor.n_samples / SAMPLE_RATE
    count = min(_CHECKED_TOKENS, model.config.max_target_positions - 4)
    for seconds in (window / 7, window * 1.1):
        sound, ties = made_up_sound(seconds), Ties()
        with quietly():
            options = {"do_sample": False, "num_beams": 1, "max_new_tokens": count, "logits_processor": [ties]}
            options |= {"return_timestamps": True} if seconds > window else {}
            ids = model.generate(**_features(extractor, sound), use_cache=True, **options)[0].tolist()
        expected = tokenizer.backend_tokenizer.decode([each for each in ids if each < tokenizer.eos_token_id])
        answers.compare(
            library.transcribe(sound, max_tokens=count),
            expected,
            0 if ties.were_near else None,
            f"{seconds:.1f} s of a made-up sound",
        )
    return answers.describe("transcripts")
