"""Runs a suite with every step cut into its smallest pieces, which three threads take in turn."""

import platform
import subprocess
from functools import partial
from pathlib import Path

from checks import RUNNABLE_TARGETS, require

from .sanitized import Suite, _through_pipes

_TAKEN = "for (rl_size begin, end; rl_take_range(job, index, &begin, &end);)"
_IN_TURN = """
    rl_size grain = s->job.grain, stride = grain * rl_least(3, s->job.work / grain);
    for (rl_size begin = index * grain, end; (end = rl_least(begin + grain, s->job.work)) > begin; begin += stride)"""


def assert_same_on_threads(suite: Suite, folder: Path, monkeypatch) -> None:
    monkeypatch.setattr("rushlight.plan.threads.WORTH_SHARING", 0)
    source = suite.emit(RUNNABLE_TARGETS[0], folder)
    assert _TAKEN in source.read_text()
    source.write_text(source.read_text().replace(_TAKEN, _IN_TURN))
    driver = Path(__file__).with_name("threaded_driver.c")
    subprocess.run(
        [require("clang"), "-O0", "-fsanitize=thread", "-I.", driver, "-o", "driver"], cwd=folder, check=True
    )
    # ThreadSanitizer cannot start where addresses are randomized widely.
    command, inputs = (
        ["setarch", platform.machine(), "-R", folder / "driver"],
        [x for case in suite.cases for x in case.inputs],
    )
    shared, alone = (suite.run(partial(_through_pipes, ["env", *more, *command]), inputs) for more in ([], ["ALONE=1"]))
    assert shared[0] == alone[0] == 0
    assert [each.tobytes() for each in shared[1]] == [each.tobytes() for each in alone[1]]
