"""Builds an entry's samples, and says how it went."""

import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import torch
from torch.utils._pytree import tree_leaves

import rushlight
from conformance.samples import Sample, together
from rushlight import accuracy
from rushlight.errors import first_line, quietly

Outcome = Literal["pass", "refused", "wrong", "crash"]
OUTCOMES: tuple[Outcome, ...] = ("pass", "refused", "wrong", "crash")  # from best to worst

# These come as a rushlight.Error too, but each is a fault of ours and no refusal.
_FAULTS = ("does not match PyTorch", "the model itself fails", "clang failed", "ld.lld failed", " cannot take (")


class Verdict(NamedTuple):
    outcome: Outcome
    reason: str = ""
    sample: str = ""


def judge(samples: Sequence[Sample]) -> Verdict:
    """The worst of the samples' verdicts. They are built apart only if they fail together, so no refusal hides one."""
    if not samples:
        return Verdict("refused", "PyTorch accepts none of its samples as dense tensors")
    joint = _judge_one(together(samples))
    if joint.outcome == "pass":
        return joint
    return max([*map(_judge_one, samples), joint], key=lambda verdict: OUTCOMES.index(verdict.outcome))


def _judge_one(sample: Sample) -> Verdict:
    library = None
    try:
        with quietly():
            library = rushlight.build(sample.function, tuple(sample.tensors))
        expected = sample.eager(has_noise="has_noise" in library.entry(None).context.description)
        error = accuracy.worst_error(_tensors(library(*sample.tensors)), _tensors(expected))
    except Exception as failure:
        if isinstance(failure, rushlight.Error) and library is None:
            outcome: Outcome = "wrong" if any(fault in str(failure) for fault in _FAULTS) else "refused"
            return Verdict(outcome, _reason(str(failure)), sample.description)
        frame = traceback.extract_tb(failure.__traceback__)[-1]
        where = f"{Path(frame.filename).name}:{frame.lineno}"
        return Verdict("wrong", f"{first_line(failure)} at {where}", sample.description)
    if error > accuracy.LIMIT:
        return Verdict("wrong", f"the error is {error:.2g}, and the self-check missed it", sample.description)
    return Verdict("pass")


def _tensors(result: Any) -> list[torch.Tensor]:
    return [torch.as_tensor(leaf).resolve_conj().resolve_neg() for leaf in tree_leaves(result) if leaf is not None]


def _reason(message: str) -> str:
    """The first line that says what is wrong."""
    first, *rest = message.splitlines()
    return rest[0].strip() if first.endswith(":") and rest else first
