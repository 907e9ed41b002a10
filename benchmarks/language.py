"""SmolLM2, built as its task, for the benchmarks that use it."""

import pydoc_data.topics
from pathlib import Path

import numpy as np

import rushlight
from rushlight.loader.library import Library

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXT = Path(__file__).with_name("quantized_text.txt").read_text(encoding="utf-8")
MANUAL = " ".join(" ".join(pydoc_data.topics.topics[each] for each in ("objects", "naming", "import")).split())
KINDS = {
    "float32": {},
    "int8": {"quantize": "int8"},
    "int4": {"quantize": "int4"},
    "int4, calibrated": {"quantize": "int4", "calibration": [MANUAL[:14_000]]},
}


def build(kind: str, folder: Path, context: int | None = None) -> Library:
    return rushlight.build(f"hf:{NAME}", out=folder, task="generate", context=context, **KINDS[kind])


def scores_after_each(library: Library, tokens: list[int]) -> np.ndarray:
    """From the task's own entry, a token at a time."""
    inputs = ((np.array([token], np.int32), np.zeros(seen, bool)) for seen, token in enumerate(tokens, 1))
    scores = np.stack([library.entries["decode"](*each) for each in inputs])
    library.reset()
    return scores
