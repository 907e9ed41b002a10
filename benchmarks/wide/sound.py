"""Vocoders, codecs and speech encoders."""

import torch
import transformers as hf
from torch import Tensor, nn
from zoo import Case, FirstOutput

from wide.blocks import Call, Residual


def _with_usual_weights(model: nn.Module) -> nn.Module:
    """transformers starts these so small that the output would be all but constant."""
    for layer in model.modules():
        if isinstance(layer, nn.Conv1d | nn.ConvTranspose1d):
            layer.reset_parameters()
    return model


def hifigan_v2() -> Case:
    rates = {"upsample_rates": [8, 8, 2, 2], "upsample_kernel_sizes": [16, 16, 4, 4]}
    model = hf.SpeechT5HifiGan(hf.SpeechT5HifiGanConfig(upsample_initial_channel=128, **rates))
    return _with_usual_weights(model), (torch.randn(1, 86, 80),)


def codec_encoder() -> Case:
    """The convolutions of a neural codec, on a second of sound."""
    layers, width = [nn.Conv1d(1, 32, 7, padding=3)], 32
    for stride in (2, 4, 5, 8):
        inner = nn.Conv1d(width, width // 2, 3, padding=1), nn.ELU(), nn.Conv1d(width // 2, width, 1)
        layers += [Residual(nn.ELU(), *inner), nn.ELU(), nn.Conv1d(width, width := 2 * width, 2 * stride, stride)]
    return nn.Sequential(*layers, nn.ELU(), nn.Conv1d(width, 128, 7, padding=3)), (torch.randn(1, 1, 24000),)


def conformer() -> Case:
    sizes = {"hidden_size": 144, "num_attention_heads": 4, "intermediate_size": 576, "num_hidden_layers": 8}
    model = hf.Wav2Vec2BertModel(hf.Wav2Vec2BertConfig(position_embeddings_type="rotary", **sizes))
    return FirstOutput(model, "input_features"), (torch.randn(1, 200, 160),)


def streaming_denoiser() -> Case:
    """One frame of a spectrum, and the recurrent state."""

    def step(first: nn.Module, gru: nn.Module, last: nn.Module, frame: Tensor, state: Tensor) -> Tensor:
        hidden, state = gru(first(frame).relu(), state)
        return torch.cat([(last(hidden).sigmoid() * frame).flatten(), state.flatten()])

    model = Call(step, nn.Linear(257, 256), nn.GRU(256, 256, 2), nn.Linear(256, 257))
    return model, (torch.randn(1, 1, 257), torch.randn(2, 1, 256))


MODELS = [hifigan_v2, codec_encoder, conformer, streaming_denoiser]
