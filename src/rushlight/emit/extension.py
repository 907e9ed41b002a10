"""What a task adds to a library, around the model's own entries."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from rushlight.plan.memory import aligned

CONTEXT_FIELDS = "\n    void *text_memory;\n    size_t text_memory_bytes, cached, is_answering;"
ON_INIT = "    context->text_memory = NULL, context->cached = context->is_answering = 0;\n"
ON_RESET = "context->cached = context->is_answering = 0;"


@dataclass(frozen=True)
class Extension:
    """In its texts, NAME stands for the library's name."""

    description: Mapping[str, Any]  # for the manifest, with the number of arguments of each of its `functions`
    tables: bytes  # for the end of the weights
    buffers: Mapping[str, int]  # the bytes of each, which follow the workspace
    scratch_bytes: int  # of the workspace, which it borrows between calls of the model
    declarations: str
    definitions: str
    examples: Mapping[str, str]  # by file, in the place of those for the model alone
    javascript: str
    typescript: str

    def place(self, tables_at: int, state_bytes: int, model_bytes: int) -> tuple[str, int]:
        """The macros that say where its parts are, and the end of its memory."""
        start = max(model_bytes, state_bytes + aligned(self.scratch_bytes))
        *starts, end = accumulate(map(aligned, self.buffers.values()), initial=start)
        places = {"TABLES": tables_at, "SCRATCH": state_bytes, **dict(zip(self.buffers, starts, strict=True))}
        return "".join(f"#define RL_{name}_AT ((size_t){at})\n" for name, at in places.items()), end


def named(text: str, name: str) -> str:
    return re.sub(r"(?<![A-Za-z0-9_])(lib)?NAME(?![A-Za-z0-9])", lambda found: (found[1] or "") + name, text)
