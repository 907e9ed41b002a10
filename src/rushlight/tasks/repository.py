"""The parts of a repository that a task reads."""

import json
from pathlib import Path
from typing import Any

from rushlight.capture.hub.checkpoint import refuse_missing
from rushlight.capture.hub.inputs import most_positions
from rushlight.capture.hub.loading import load_model, reading_repository
from rushlight.capture.hub.repository import find_file
from rushlight.errors import Error
from rushlight.tasks.task import Request
from rushlight.tasks.tokenizer.check import ADVICE

_UNSTATED = 10**9  # A tokenizer with no limit gives a length beyond this.
_USUAL_LENGTH = 512
_TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json", "vocab.txt", "vocab.json", "spiece.model")


def model_of(request: Request, auto_class: str | None = None) -> Any:
    model, missing = load_model(request.name, auto_class)
    refuse_missing(request.name, model, missing)
    return model.eval().requires_grad_(False)


def file_of(request: Request, file: str) -> Path | None:
    with reading_repository(request.name) as (transformers, location):
        path = find_file(transformers, location, file)
    return Path(path) if path else None


def settings_of(request: Request, file: str) -> dict[str, Any]:
    """Empty if the file is absent."""
    try:
        return dict(json.loads(path.read_bytes())) if (path := file_of(request, file)) else {}
    except ValueError as error:
        raise Error(f"hf:{request.name} has a {file} that is not JSON: {error}") from error


def processor_of(request: Request, auto_class: str, **options: object) -> Any:
    with reading_repository(request.name) as (transformers, location):
        return getattr(transformers, auto_class).from_pretrained(location, trust_remote_code=False, **options)


def tokenizer_of(request: Request, **options: object) -> Any:
    """None if the repository has none and the task is on token ids. transformers would make up an empty one."""
    if any(file_of(request, each) for each in _TOKENIZER_FILES):
        return processor_of(request, "AutoTokenizer", **options)
    if request.has_tokenizer:
        raise Error(f"hf:{request.name} has no tokenizer. Save one beside the model. {ADVICE}")
    return None


def _fix_rotations(model: Any) -> int | None:
    """Some rotary embeddings change with the length of the whole text, which a cache cannot follow.

    They are held to their first frequencies, and the result is the length up to which those apply.
    """
    limits = []
    for module in model.modules():
        if (kind := getattr(module, "rope_type", None)) in ("dynamic", "longrope"):
            settings, module.rope_type = module.config.rope_parameters, "default"
            is_long = kind == "longrope"
            limits.append(
                settings["original_max_position_embeddings"] if is_long else module.config.max_position_embeddings
            )
    return min(limits, default=None)


def context_of(request: Request, model: Any, stated: int | None, fewest: int = 2) -> int:
    """The most tokens that the task reads: as was asked for, or else as the repository states, within the model's."""
    positions = _fix_rotations(model) or most_positions(model, model.config.get_text_config(decoder=True))
    if request.context and positions and request.context > positions:
        raise Error(
            f"hf:{request.name} can be built for {positions:,} tokens, so its context cannot be {request.context:,}"
        )
    if request.context and request.context < fewest:
        raise Error(f"the context must be at least {fewest} for this model and its special tokens")
    limits = [each for each in (stated, positions) if each and each < _UNSTATED]
    return request.context or min(limits, default=_USUAL_LENGTH)


def refuse_options(request: Request, what: str, has_context: bool = False) -> None:
    if request.context and not has_context:
        raise Error(f"{what} has no context to set")
    if not request.has_tokenizer:
        raise Error(f"{what} reads no text, so it is not built on token ids")
