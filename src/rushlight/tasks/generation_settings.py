"""What a repository's generation config asks of each token's choice."""

import warnings
from collections.abc import Collection, Iterable
from typing import Any

from rushlight.errors import Error, Note

# They say how transformers runs, or matter only to beams, and change no token that is chosen here.
_INERT = {
    *(
        "_from_model_config",
        "transformers_version",
        "use_cache",
        "cache_implementation",
        "pad_token_id",
        "bos_token_id",
    ),
    *("early_stopping", "length_penalty", "num_beam_groups", "diversity_penalty", "num_return_sequences"),
    *("output_attentions", "output_hidden_states", "output_scores", "output_logits", "return_dict_in_generate"),
    *("renormalize_logits", "remove_invalid_values", "low_memory", "disable_compile", "num_beams", "do_sample"),
    *("assistant_confidence_threshold", "assistant_lookbehind", "num_assistant_tokens", "target_lookbehind"),
    "num_assistant_tokens_schedule",
}
_ONLY_FOR_SAMPLING = {"typical_p", "epsilon_cutoff", "eta_cutoff", "top_h"}
_NEUTRAL = {"typical_p": 1, "encoder_repetition_penalty": 1, "guidance_scale": 1}


def check_settings(name: str, config: Any, known: Collection[str]) -> None:
    """Refuses what would choose other tokens than the task does."""
    stated = {key: each for key, each in config.to_diff_dict().items() if each and each != _NEUTRAL.get(key)}
    understood = type(config)().to_dict().keys() | {"no_speech_threshold", "condition_on_prev_tokens"}
    idle = _INERT if config.do_sample else _INERT | _ONLY_FOR_SAMPLING
    if others := sorted(stated.keys() & understood - idle - set(known)):
        raise Error(
            f"hf:{name} sets {', '.join(others)} in its generation config, which tasks lack. "
            "Build from a copy of the repository without that"
        )
    if stated.get("num_beams", 1) > 1:
        message = f"hf:{name} asks for a search with {config.num_beams} beams, and the task takes one token at a time"
        warnings.warn(Note(message), stacklevel=1)


def ids_in(setting: int | Iterable[int] | None, count: int) -> list[int]:
    """Those that the model scores."""
    return [each for each in ([setting] if isinstance(setting, int) else setting or ()) if 0 <= each < count]


def id_in(setting: int | Iterable[int] | None, count: int) -> int:
    return [*ids_in(setting, count), -1][0]
