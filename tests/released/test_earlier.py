"""The first samples of each format still open. The files in earlier/ are never made again."""

import platform
import shutil
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from checks import assert_close
from product.support import output_of

import rushlight
from benchmarks.structured import structured_images

EARLIER = Path(__file__).with_name("earlier")


def test_a_folder_of_format_version_1_still_loads(cli, tmp_path):
    """It computes `{"scores": x @ [[1, 4], [2, 5], [3, 6]] + [0.5, -0.5], "next": step + 1}`."""
    folder = shutil.copytree(EARLIER / "tiny", tmp_path / "built")
    output_of("cc", "-shared", "-fPIC", "tiny.c", "-o", "libtiny.so", folder=folder)
    manifest = folder / "manifest.json"
    manifest.write_text(manifest.read_text().replace("x86_64", platform.machine()))  # The C suits any machine.
    result = rushlight.load(folder)([[1.0, 0.0, -2.0]], step=[7])
    assert list(result) == ["scores", "next"]
    assert_close(result, [np.array([[-4.5, -8.5]], np.float32), np.array([8])])
    assert "Latency" in cli("bench", folder).out
    assert "tiny.py:6" in cli("why", "aten::sum", folder).out


def test_a_file_of_format_version_1_still_runs(full_runtime):
    arrays = np.load(EARLIER / "tour.npz")
    inputs, outputs = ([arrays[name] for name in arrays if name.startswith(kind)] for kind in ("in", "out"))
    assert_close(rushlight.load(full_runtime, model=EARLIER / "tour.model")(inputs), outputs)


def test_a_stored_file_with_4x4_tiles_runs_and_keeps_its_zeros(full_runtime):
    """It holds this layer and a leaky ReLU, for inputs of this shape."""
    weight = torch.arange(33 * 32 * 9, dtype=torch.float64).square().sin().float().reshape(33, 32, 3, 3) / 16
    library = rushlight.load(full_runtime, model=EARLIER / "winograd_4x4.model")
    for x in structured_images((2, 32, 15, 14)).values():
        found, expected = library(x), F.leaky_relu(F.conv2d(x, weight, padding=1))
        assert_close(found, expected)
        assert not found[F.max_pool2d(x.abs().amax(1, keepdim=True), 3, 1, 1).expand_as(found) == 0].any()


def test_text_of_version_1_still_opens():
    text = (EARLIER / "version_1.txt").read_text(encoding="utf-8")
    weights = {"fc.weight": torch.eye(3), "fc.bias": torch.ones(3)}
    x = torch.randn(5, 3)
    assert_close(rushlight.parse(text, weights)(x), {"y": ((x + 1) * torch.tensor([1, 2, 3])).reshape(-1)})
