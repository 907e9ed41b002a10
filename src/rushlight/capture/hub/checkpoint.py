"""Judges the ways in which a checkpoint and the model that it was loaded into disagree."""

import re
import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from rushlight.capture.hub.inputs import format_shape
from rushlight.errors import Error, Note

_NAMES_SHOWN = 6
# Checkpoints carry these for no output's sake: a pooler that the head does not read, what masks inputs in training,
# and constants that older versions of transformers saved.
_INERT = re.compile(
    r"""(^|\.) (
        pooler\..* | mask_token | masked_spec_embed | num_batches_tracked | (attn|attention)\.(masked_)?bias
        | position_ids | inv_freq | causal_mask | attn_mask | relative_position_index | _float_tensor | version
    )$""",
    re.VERBOSE,
)
# An encoder is often published with the heads that pretrained it, though it is used without them.
_PRETRAINING_HEAD = re.compile(
    r"""cls\.(predictions|seq_relationship)\. | lm_head\.(dense|layer_norm|decoder|bias) | lm_predictions\.
    | (mask_|discriminator_|generator_)?predictions\. | generator_lm_head\. | sop_classifier\.
    | vocab_(transform|layer_norm|projector)\. | quantizer\. | project_(q|hid)\.""",
    re.VERBOSE,
)
# Many base classes always make a pooler, though the model was trained and saved without one.
_OPTIONAL_OUTPUT = "pooler_output"


def check_shapes(name: str, mismatched: Iterable[tuple[str, Sequence[int], Sequence[int]]]) -> None:
    described = [
        f"{key} is {format_shape(tuple(saved))} and should be {format_shape(tuple(wanted))}"
        for key, saved, wanted in mismatched
    ]
    if described:
        raise Error(f"hf:{name} has weights that do not fit its config: {_listed(described)}. Correct config.json.")


def check_unused_weights(name: str, model: Any, unused: Iterable[str]) -> None:
    """A spare head is harmless beside the model's own. A weight from its body, or its only head, is not."""
    kind, body = type(model).__name__, model.base_model
    computed = {key for module in (model, body) for key, _ in module.named_buffers()}
    keys = {key for key in unused if not _INERT.search(key) and key not in computed}
    parts = {model.base_model_prefix, *(part for module in (model, body) for part, _ in module.named_children())}
    needed = {key for key in keys if not _PRETRAINING_HEAD.match(key)}
    if in_body := {key for key in needed if key.partition(".")[0] in parts}:
        raise Error(
            f"hf:{name} has weights for which its config gives {kind} no place: {_listed(in_body)}. "
            "Correct config.json, or load the model yourself in a file.py:function."
        )
    if needed and body is model:
        raise Error(
            f"hf:{name} has a head that {kind} would drop: {_listed(needed)}. Name the class with that head under "
            '"architectures" in config.json, or load the model yourself in a file.py:function.'
        )
    if keys:
        warnings.warn(Note(f"hf:{name} is built as {kind}, without the head {_listed(keys)}"), stacklevel=1)


def outputs_to_omit(name: str, model: Any, lacking: Mapping[str, Collection[str]]) -> set[str]:
    """`lacking` has, for each output in order, the missing weights that it is computed from."""
    spoiled = {output for output, weights in lacking.items() if weights}
    weights = _listed({weight for each in lacking.values() for weight in each})
    if spoiled - {_OPTIONAL_OUTPUT} or next(iter(lacking), None) in spoiled:
        raise Error(
            f"hf:{name} lacks weights that {type(model).__name__} needs: {weights}. They would be random. "
            'Name a complete checkpoint, or the class that saved this one under "architectures" in config.json.'
        )
    if spoiled:
        warnings.warn(Note(f"hf:{name} is built without {_OPTIONAL_OUTPUT}, as it lacks {weights}"), stacklevel=1)
    return spoiled


def refuse_missing(name: str, model: Any, missing: Iterable[str]) -> None:
    """For a task, which reads every weight but the inert ones and an unused pooler."""
    has_head = model.base_model is not model
    if needed := {key for key in missing if not _INERT.search(key) or (has_head and "pooler." in key)}:
        outputs_to_omit(name, model, {"answer": needed})


def _listed(names: Collection[str]) -> str:
    rest = len(names) - _NAMES_SHOWN
    return ", ".join(sorted(names)[:_NAMES_SHOWN]) + (f" and {rest} more" if rest > 0 else "")
