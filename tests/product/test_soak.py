"""No wrong answer, hang or leak under a server's habits. `make soak` runs it for longer."""

import itertools
import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import torch
from torch import nn

import rushlight
from rushlight.driver.publish import publish, staging
from rushlight.loader.folder import read_manifest


def test_threads_call_fork_and_reload_while_the_folder_is_rebuilt(request, tmp_path):
    seconds, x, answers = request.config.getoption("--soak-seconds"), torch.randn(64, 256).numpy(), []
    for number, activation in enumerate([nn.ReLU(), nn.ReLU(), nn.Tanh()]):
        model = nn.Sequential(nn.Linear(256, 512), activation, nn.Linear(512, 64))
        answers.append(rushlight.build(model, x, tmp_path / str(number))(x))
    np.savez(tmp_path / "answers", x, *answers)
    folder = shutil.copytree(tmp_path / "0", tmp_path / "served")
    command = [sys.executable, Path(__file__).with_name("soak.py"), folder, str(seconds), tmp_path / "answers.npz"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        deadline, rebuilds = time.monotonic() + seconds + 180, itertools.count()
        while server.poll() is None and time.monotonic() < deadline:
            with staging(folder) as stage:
                shutil.copytree(built := tmp_path / str(next(rebuilds) % 3), stage, dirs_exist_ok=True)
                publish(stage, folder, read_manifest(built))
            time.sleep(0.02)
        server.kill()
        assert server.wait() == 0
        counts = json.loads(server.stdout.read())
    print(f"{next(rebuilds)} rebuilds, {counts}")
    assert counts["fork"]
    assert sum(f"build {number}" in counts for number in range(3)) > 1
    assert counts["grew by"] < 64e6  # Each reload that leaked would add 0.7 MB.
