"""A slice of the conformance suite, and the suite's own judgement."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import torch
from checks import IS_PINNED_TORCH

from conformance.records import Records
from conformance.samples import Sample
from conformance.verdicts import Verdict, judge
from conformance.workers import in_workers
from rushlight.ops.registry import POINTWISE

X = [torch.arange(4.0)]
REFUSED_IN_SLICE = {"equal", "nn.functional.instance_norm"}  # not exportable, and in training mode


def test_a_slice_passes(tmp_path):
    command = [sys.executable, "-m", "conformance", "--slice", "16", "--folder", tmp_path]
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    verdicts = [each for path in tmp_path.iterdir() for each in Records(path).verdicts.items()]
    assert len(verdicts) == 48
    refused = {name for name, verdict in verdicts if verdict.outcome != "pass"}
    # Each release has other entries, and so another slice.
    assert refused == REFUSED_IN_SLICE if IS_PINNED_TORCH else len(refused) <= 6, done.stdout


def test_a_refusal_hides_no_wrong_sample(monkeypatch):
    monkeypatch.setitem(POINTWISE, torch.ops.aten.sin.default, POINTWISE[torch.ops.aten.cos.default])
    random, sine = Sample(lambda x: torch.poisson(x), X, "random"), Sample(lambda x: x.sin(), X, "sine")
    assert judge([random]).outcome == "refused"
    verdict = judge([random, sine])
    assert (verdict.outcome, verdict.sample) == ("wrong", "sine")


def test_a_crash_is_one_verdict():
    def crash_once(name):
        if name == "bad":
            os.kill(os.getpid(), signal.SIGKILL)
        return Verdict("pass")

    verdicts = dict(in_workers(crash_once, ["first", "bad", "last"], jobs=2))
    assert verdicts == {"first": Verdict("pass"), "bad": Verdict("crash", "Killed"), "last": Verdict("pass")}


def test_verdicts_of_other_code_are_kept_but_not_current(tmp_path, monkeypatch):
    Records(tmp_path / "verdicts").add("old", Verdict("pass"))
    monkeypatch.setattr(Records, "code", "changed")
    Records(tmp_path / "verdicts").add("new", Verdict("refused", "why"))
    records = Records(tmp_path / "verdicts")
    assert records.verdicts == {"old": Verdict("pass"), "new": Verdict("refused", "why")}
    assert records.current == {"new"}
