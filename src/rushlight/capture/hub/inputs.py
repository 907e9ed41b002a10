"""Makes up example inputs for a transformers model, from its config."""

import inspect
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from rushlight.errors import Error

Shape = tuple[int, ...]

_TEXT_LENGTH = 128
_IMAGE_SIZE = 224
_AUDIO_SAMPLES = 16_000
_AUDIO_FRAMES = 100
# Each of these has one element for each token of input_ids.
_TOKEN_INPUTS = ("input_ids", "attention_mask", "token_type_ids")


def choose_shapes(model: Any, overrides: Mapping[str, Shape]) -> dict[str, Shape]:
    """The model's inputs in order, with the user's shapes in place of the usual ones."""
    usual = _usual_shapes(model)
    if "input_ids" in usual and "token_type_ids" in inspect.signature(model.forward).parameters:
        valid = usual | {"token_type_ids": usual["input_ids"]}  # An input only on request: it is mostly all zeros.
    else:
        valid = usual
    for name, shape in overrides.items():
        if name not in valid:
            raise Error(f"{type(model).__name__} has no input {name!r}. --shape takes {', '.join(valid)}.")
        if len(shape) != len(valid[name]):
            raise Error(f"{name} has {len(valid[name])} dimensions, as in --shape {name}={format_shape(valid[name])}.")

    token_shapes = {tuple(shape) for name, shape in overrides.items() if name in _TOKEN_INPUTS}
    if len(token_shapes) > 1:
        raise Error(f"{', '.join(name for name in _TOKEN_INPUTS if name in overrides)} must have one shape.")
    shapes = usual | {name: shape for shape in token_shapes for name in _TOKEN_INPUTS if name in usual}
    if overrides and not _has_two_towers(model):
        batch = next(iter(overrides.values()))[0]
        shapes = {name: (batch, *shape[1:]) for name, shape in shapes.items()}
    return shapes | {name: tuple(shape) for name, shape in overrides.items()}


def _usual_shapes(model: Any) -> dict[str, Shape]:
    config, accepted = model.config, inspect.signature(model.forward).parameters
    wanted = ["input_ids", "pixel_values", "input_features"] if _has_two_towers(model) else [model.main_input_name]
    shapes: dict[str, Shape] = {}
    for name in (name for name in wanted if name in accepted):
        if name == "input_ids":
            shapes[name] = (1, _text_length(model, _part(config, "text_config", "encoder")))
            if "attention_mask" in accepted:
                shapes["attention_mask"] = shapes[name]
        elif name in ("pixel_values", "pixel_values_videos"):
            shapes[name] = _image_shape(_part(config, "vision_config", "encoder"))
        elif name in ("input_features", "input_values"):
            shapes[name] = _audio_shape(name, _part(config, "audio_config", "encoder"))
    if not shapes:
        raise Error(
            f"rushlight cannot make up the input {model.main_input_name!r} of {type(model).__name__}. "
            "Pass file.py:function, where the function returns the model and its example inputs."
        )
    if config.is_encoder_decoder and "decoder_input_ids" in accepted:
        shapes["decoder_input_ids"] = (1, _text_length(model, _part(config, "decoder", "text_config")))
    return shapes


def _has_two_towers(model: Any) -> bool:
    return hasattr(model, "get_text_features")


def _part(config: Any, *names: str) -> Any:
    """The first of these nested configs that exists, or else the whole."""
    parts = (getattr(config, name, None) for name in names)
    return next((part for part in parts if hasattr(part, "model_type")), config)


def _text_length(model: nn.Module, config: Any) -> int:
    return min(_TEXT_LENGTH, most_positions(model, config) or _TEXT_LENGTH)


def most_positions(model: nn.Module, config: Any) -> int | None:
    limits = [getattr(config, name, None) for name in ("max_position_embeddings", "max_target_positions")]
    for name, table in model.named_modules():
        # RoBERTa and its kin count positions from just after the padding index.
        if name.endswith("position_embeddings") and isinstance(table, nn.Embedding) and table.padding_idx is not None:
            limits.append(table.num_embeddings - table.padding_idx - 1)
    return min((limit for limit in limits if isinstance(limit, int) and limit > 0), default=None)


def _image_shape(config: Any) -> Shape:
    if stated := (getattr(config, "pretrained_cfg", None) or {}).get("input_size"):  # timm
        return (1, *stated)
    size = getattr(config, "image_size", None) or _IMAGE_SIZE
    height, width = (size, size) if isinstance(size, int) else size
    frames = [config.num_frames] if hasattr(config, "num_frames") else []
    return (1, *frames, getattr(config, "num_channels", 3), height, width)


def _audio_shape(name: str, config: Any) -> Shape:
    if name == "input_values":
        if hasattr(config, "num_mel_bins") and hasattr(config, "time_stride"):  # A spectrogram transformer.
            return (1, config.max_length, config.num_mel_bins)
        return (1, config.audio_channels, _AUDIO_SAMPLES) if hasattr(config, "audio_channels") else (1, _AUDIO_SAMPLES)
    if hasattr(config, "input_feat_per_channel"):  # Speech2Text.
        return (1, _AUDIO_FRAMES, config.input_feat_per_channel * config.input_channels)
    if hasattr(config, "max_source_positions") and hasattr(config, "num_mel_bins"):  # Whisper, which halves its frames.
        return (1, config.num_mel_bins, 2 * config.max_source_positions)
    return (1, _AUDIO_FRAMES, getattr(config, "feature_projection_input_dim", getattr(config, "num_mel_bins", 80)))


def make_inputs(model: Any, shapes: Mapping[str, Shape]) -> tuple[Tensor, ...]:
    generator = torch.Generator().manual_seed(0)

    def make(name: str, shape: Shape) -> Tensor:
        if name == "input_ids":
            config = _part(model.config, "text_config", "encoder")
            return _make_text(config, shape, generator, padded="attention_mask" in shapes)
        if name == "decoder_input_ids":
            return _make_text(_part(model.config, "decoder", "text_config"), shape, generator, padded=False)
        if name == "attention_mask":
            return (torch.arange(shape[1]) < _unpadded(shape[1])).long().repeat(shape[0], 1)
        if name == "token_type_ids":
            return torch.zeros(shape, dtype=torch.long)
        return torch.randn(shape, generator=generator)

    return tuple(make(name, shape) for name, shape in shapes.items())


def _make_text(config: Any, shape: Shape, generator: torch.Generator, padded: bool) -> Tensor:
    """Random tokens, then one end-of-text token, which some heads look for, then padding."""
    vocabulary = torch.arange(config.vocab_size)
    end, padding = (_token(config, name) for name in ("eos_token_id", "pad_token_id"))
    ordinary = vocabulary[(vocabulary != end) & (vocabulary != padding)]
    tokens = ordinary[torch.randint(len(ordinary), shape, generator=generator)]
    length = _unpadded(shape[1]) if padded else shape[1]
    if end >= 0:
        tokens[:, length - 1] = end
    if padding >= 0:
        tokens[:, length:] = padding
    return tokens


def _token(config: Any, name: str) -> int:
    """A special token, or -1 if the vocabulary has none."""
    token = getattr(config, name, None)
    return token if isinstance(token, int) and token < config.vocab_size else -1


def _unpadded(length: int) -> int:
    # Padding a quarter lets the build's check see whether the mask is honored.
    return length - length // 4


def format_shape(shape: Shape) -> str:
    return "x".join(map(str, shape))
