"""The stages of a sentence-transformers repository that follow its transformer."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn

from rushlight.errors import Error
from rushlight.tasks.repository import file_of, settings_of
from rushlight.tasks.task import Request


def _weighted_mean(tokens: Tensor) -> Tensor:
    weights = torch.arange(1, tokens.shape[0] + 1, dtype=tokens.dtype)[:, None]
    return (tokens * weights).sum(0) / weights.sum()


# In the order in which older configs join them, and with the flag that those have for each.
_MODES: dict[str, tuple[str, Callable[[Tensor], Tensor]]] = {
    "cls": ("cls_token", lambda tokens: tokens[0]),
    "max": ("max_tokens", lambda tokens: tokens.amax(0)),
    "mean": ("mean_tokens", lambda tokens: tokens.mean(0)),
    "mean_sqrt_len_tokens": ("mean_sqrt_len_tokens", lambda x: x.sum(0) / torch.ones_like(x[:, 0]).sum().sqrt()),
    "weightedmean": ("weightedmean_tokens", _weighted_mean),
    "lasttoken": ("lasttoken", lambda tokens: tokens[-1]),
}


class Pooling(nn.Module):
    def __init__(self, modes: Sequence[str]) -> None:
        super().__init__()
        self.modes = modes

    def forward(self, tokens: Tensor) -> Tensor:
        return torch.cat([_MODES[each][1](tokens) for each in self.modes])


class Dense(nn.Module):
    def __init__(self, settings: Mapping[str, Any], activation: nn.Module) -> None:
        super().__init__()
        inputs, outputs = settings["in_features"], settings["out_features"]
        self.linear, self.activation = nn.Linear(inputs, outputs, settings.get("bias", True)), activation
        self.residual: nn.Module | None = None
        if settings.get("use_residual"):
            self.residual = nn.Identity() if inputs == outputs else nn.Linear(inputs, outputs, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        result: Tensor = self.activation(self.linear(x))
        return result if self.residual is None else result + self.residual(x)


class Normalize(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return F.normalize(x, dim=-1)


class Truncate(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width

    def forward(self, x: Tensor) -> Tensor:
        return x[: self.width]


def later_stages(request: Request, stages: Sequence[Mapping[str, Any]], has_prompt: bool) -> nn.Sequential:
    """Without any, the tokens are averaged, as sentence-transformers does."""
    if not stages:
        return nn.Sequential(Pooling(["mean"]))
    first, *later = stages
    if first["type"] != "Transformer" or first["path"] or [each["type"] for each in later[:1]] != ["Pooling"]:
        listed = ", ".join(each["type"] for each in stages)
        raise Error(f"hf:{request.name} has the stages {listed}, and embed needs a Transformer and then Pooling")
    return nn.Sequential(*(_stage(request, each, has_prompt) for each in later if each["type"] != "Dropout")).eval()


def _stage(request: Request, stage: Mapping[str, Any], has_prompt: bool) -> nn.Module:
    settings, refusal = settings_of(request, f"{stage['path']}/config.json"), f"the stage {stage['type']}"
    names = {settings.get(f"module_{side}_name") or "sentence_embedding" for side in ("input", "output")}
    match stage["type"] if names == {"sentence_embedding"} else None:
        case "Normalize":
            return Normalize()
        case "Pooling" if settings:
            flagged = [mode for mode, (flag, _) in _MODES.items() if settings.get(f"pooling_mode_{flag}")]
            modes = settings.get("pooling_mode") or flagged or "mean"
            modes = [modes] if isinstance(modes, str) else modes
            if _MODES.keys() >= set(modes) and (settings.get("include_prompt", True) or not has_prompt):
                return Pooling(modes)
            refusal = f"pooling by {', '.join(modes)}" + " that leaves out its prompt" * has_prompt
        case "Dense" if settings:
            function = settings.get("activation_function", "torch.nn.Tanh")
            if function.startswith("torch.nn.") and hasattr(nn, kind := function.rpartition(".")[2]):
                return _loaded(request, stage, Dense(settings, getattr(nn, kind)()))
            refusal = f"the activation {function}"
        case "LayerNorm" if settings:
            (module := nn.Sequential()).add_module("norm", nn.LayerNorm(settings["dimension"]))
            return _loaded(request, stage, module)
        case "Pooling" | "Dense" | "LayerNorm":
            raise Error(f"hf:{request.name} lacks {stage['path']}/config.json")
    raise Error(f"hf:{request.name} has {refusal}, which the task embed lacks")


def _loaded(request: Request, stage: Mapping[str, Any], module: nn.Module) -> nn.Module:
    if path := file_of(request, f"{stage['path']}/model.safetensors"):
        module.load_state_dict(load_file(path))
    elif path := file_of(request, f"{stage['path']}/pytorch_model.bin"):
        module.load_state_dict(torch.load(path, map_location="cpu", weights_only=True))
    else:
        raise Error(f"hf:{request.name} lacks the weights of its stage {stage['path']}")
    return module.requires_grad_(False)
