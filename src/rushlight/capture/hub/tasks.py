"""Which whole task a repository's model has."""

import json
import re
import warnings
from pathlib import Path
from typing import Any

from rushlight.capture.hub.loading import reading_repository
from rushlight.capture.hub.repository import find_file
from rushlight.errors import Note

# By the name of the config's class of model. The first that matches counts.
_KINDS = {
    "whisper": r"^WhisperForConditionalGeneration$",
    "ctc": r"ForCTC$",
    "classify_text": r"ForSequenceClassification$",
    "classify_image": r"ForImageClassification",
    "generate": r"(ForCausalLM|LMHeadModel|ForConditionalGeneration|MTModel)$",
}
TASKS = {"embed": ["embed"], "classify": ["classify_text", "classify_image"], "generate": ["generate"]}
TASKS["transcribe"] = ["whisper", "ctc"]


def stages_of(name: str) -> list[dict[str, Any]]:
    """Those that a sentence-transformers repository lists, with the class's own name as each one's type."""
    with reading_repository(name) as (transformers, location):
        path = find_file(transformers, location, "modules.json")
        stages = json.loads(Path(path).read_bytes()) if path else []
        return [each | {"type": each["type"].rpartition(".")[2]} for each in stages]


def kinds_of(name: str) -> list[str]:
    """The kinds of task that the repository is made for, the likeliest first."""
    with reading_repository(name) as (transformers, location):
        config, _ = transformers.PreTrainedConfig.get_config_dict(location)
    named = (config.get("architectures") or ["ForImageClassification" * ("pretrained_cfg" in config)])[0]
    pools = any(each["type"] == "Pooling" for each in stages_of(name))
    return ["embed"] * pools + [kind for kind, pattern in _KINDS.items() if re.search(pattern, named)][:1]


def task_of(kind: str) -> str:
    return next(task for task, kinds in TASKS.items() if kind in kinds)


def note_later_stages(name: str) -> None:
    if later := ", ".join(each["type"] for each in stages_of(name)[1:]):
        message = f"hf:{name} is built without the stages that its modules.json adds to the transformer: {later}"
        warnings.warn(Note(message), stacklevel=1)
