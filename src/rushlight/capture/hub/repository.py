"""Refuses a repository whose model is more than a stock class of transformers and its weights."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from rushlight.errors import Error

# The other entries of an auto_map are tokenizers and processors, which are no part of what is built.
_DEFINES_THE_MODEL = re.compile(r"Auto(Config|Model|Backbone)")


def check_repository(transformers: ModuleType, name: str, location: str) -> None:
    # Without peft, transformers ignores an adapter. With it, it reports nothing on the weights underneath.
    if find_file(transformers, location, "adapter_config.json"):
        raise Error(
            f"hf:{name} holds a PEFT adapter (adapter_config.json), which rushlight does not apply. "
            "Merge it with merge_and_unload(), and name a new folder that save_pretrained wrote."
        )
    if is_local(location) and not (Path(location) / "config.json").is_file():
        raise Error(f"hf:{name} is not a folder with a config.json. Name the folder that save_pretrained wrote.")
    whole, _ = transformers.PreTrainedConfig.get_config_dict(location)
    for config in _with_nested(whole):
        if config.get("quantization_config"):
            raise Error(f"hf:{name} is already quantized. Name its floating-point original.")
        auto_map = config.get("auto_map") or {}
        if own := [f"{auto} to {target}" for auto, target in auto_map.items() if _DEFINES_THE_MODEL.match(auto)]:
            raise Error(
                f"hf:{name} has code of its own (its auto_map sets {', '.join(own)}), and rushlight never runs a "
                "repository's own. A stock class may compute something else. Load the model yourself in a "
                "file.py:function, with the class that you trust."
            )


def is_local(location: str) -> bool:
    return Path(location).exists() or location.startswith((".", "/", "~"))


def find_file(transformers: ModuleType, location: str, file: str) -> str | None:
    if is_local(location):
        path = Path(location) / file
        return str(path) if path.is_file() else None
    found: str | None = transformers.utils.cached_file(
        location, file, _raise_exceptions_for_missing_entries=False, _raise_exceptions_for_connection_errors=False
    )
    return found


def _with_nested(config: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    yield config
    for value in config.values():
        if isinstance(value, Mapping) and "model_type" in value:
            yield from _with_nested(value)
