import gc
import sys
import tempfile

import pytest
import torch
from hypothesis import HealthCheck, settings
from product.support import Outcome
from runtime import exact_bounds
from sampling import pytest_collection_modifyitems  # noqa: F401
from skips import pytest_terminal_summary  # noqa: F401

import rushlight
from rushlight.cli.main import main
from rushlight.kernels.registry import BACKENDS
from rushlight.runtime.build import build_runtime
from rushlight.runtime.selection.lists import read_selection
from rushlight.toolchain.targets import find_target

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")
torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def pytest_collection_finish():
    # Otherwise every full collection walks all of PyTorch's modules, and tracing sets off many.
    gc.freeze()
    gc.set_threshold(50_000)


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="run all cases of the tests that are marked long")
    parser.addoption("--packed", action="store_true", help="run models on a shared runtime, in place of compiling them")
    parser.addoption("--target", help="build for this target where a test names none, and run under its emulator")
    parser.addoption("--fuzz-seconds", type=int, help="fuzz the model loader for this long, from a new seed")
    parser.addoption("--soak-seconds", type=int, default=5, help="how long the loader is soaked")
    parser.addoption("--fuzz-32-bit", action="store_true", help="fuzz with 32-bit sizes; needs g++-multilib")


@pytest.fixture(scope="session")
def full_runtime(tmp_path_factory):
    """Every operator, with dynamic dispatch."""
    folder = tmp_path_factory.mktemp("full_runtime")
    build_runtime(read_selection("all"), folder, find_target("native"), BACKENDS, is_dynamic=True)
    return folder


@pytest.fixture(scope="session")
def exact_runtime(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exact_runtime")
    with pytest.MonkeyPatch.context() as monkeypatch:
        exact_bounds.patch_runtime(monkeypatch)
        build_runtime(read_selection("all"), folder, find_target("native"), BACKENDS)
    return folder


@pytest.fixture(autouse=True)
def packed(request, monkeypatch):
    if not request.config.getoption("--packed"):
        return
    runtime, build = request.getfixturevalue("exact_runtime"), rushlight.build
    exact_bounds.patch_packing(monkeypatch)

    def pack(model, inputs=None, *more, dynamic_shapes=None, **options):
        if more or options:
            return build(model, inputs, *more, dynamic_shapes=dynamic_shapes, **options)
        with tempfile.TemporaryDirectory() as folder:
            return rushlight.pack(model, inputs, runtime=runtime, out=f"{folder}/model", dynamic_shapes=dynamic_shapes)

    monkeypatch.setattr(rushlight, "build", pack)


@pytest.fixture(autouse=True)
def other_target(request, monkeypatch):
    if not (target := request.config.getoption("--target")):
        return
    build = rushlight.build

    def build_for_it(*arguments, **options):
        try:
            return build(*arguments, **{"target": target} | options)
        except rushlight.Error as error:
            if f"too large for {target}" in str(error):
                pytest.skip("too large for the target")
            raise

    monkeypatch.setattr(rushlight, "build", build_for_it)


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs the command in this process, which spares importing torch again."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["rushlight", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        return Outcome(stop.value.code, *capsys.readouterr())

    return run
