"""Transformers on very short and on long inputs, and time series."""

import torch
import transformers as hf
from torch import nn
from zoo import Case, FirstOutput

from wide.blocks import Residual


def _bert(tokens: int, width: int, layers: int) -> Case:
    sizes = {"hidden_size": width, "intermediate_size": 4 * width, "num_attention_heads": width // 64}
    model = hf.BertModel(hf.BertConfig(num_hidden_layers=layers, max_position_embeddings=max(tokens, 512), **sizes))
    return FirstOutput(model, "input_ids"), (torch.randint(1000, 30000, (1, tokens)),)


def bert_8_tokens() -> Case:
    return _bert(8, 256, 4)


def bert_2048_tokens() -> Case:
    return _bert(2048, 128, 2)


def llama_32_tokens() -> Case:
    sizes = {"hidden_size": 288, "intermediate_size": 768, "num_attention_heads": 6, "num_key_value_heads": 2}
    model = hf.LlamaModel(hf.LlamaConfig(num_hidden_layers=6, **sizes))
    return FirstOutput(model, "input_ids", use_cache=False), (torch.randint(0, 32000, (1, 32)),)


def patchtst() -> Case:
    patches = {"context_length": 512, "patch_length": 16, "patch_stride": 8}
    model = hf.PatchTSTForPrediction(hf.PatchTSTConfig(num_input_channels=7, prediction_length=96, **patches))
    return FirstOutput(model, "past_values"), (torch.randn(1, 512, 7),)


def temporal_convolutions() -> Case:
    def causal(gap: int) -> nn.Module:
        return nn.Sequential(nn.ConstantPad1d((4 * gap, 0), 0), nn.Conv1d(25, 25, 5, dilation=gap), nn.ReLU())

    blocks = (Residual(causal(2**level), causal(2**level)) for level in range(7))
    return nn.Sequential(nn.Conv1d(4, 25, 1), *blocks, nn.Conv1d(25, 1, 1)), (torch.randn(1, 4, 1024),)


MODELS = [bert_8_tokens, bert_2048_tokens, llama_32_tokens, patchtst, temporal_convolutions]
