import pytest
from deps.support import PROJECT, link, zig

from rushlight.deps.pytorch import include_folders
from rushlight.toolchain.bitcode import ir_of_source


@pytest.fixture(scope="module", autouse=True)
def cache_folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder := tmp_path_factory.mktemp("cache")))
        yield folder / "rushlight"


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    """The test project in each form that can be read. It is compiled for x86-64, whatever the host."""
    folder = tmp_path_factory.mktemp("project")
    flags = ["-O2", "-fPIC", *(f"-isystem{each}" for each in include_folders())]
    names = "kernels", "helpers"
    for name in names:
        (folder / f"{name}.ll").write_text(ir_of_source(PROJECT / f"{name}.cpp", flags, "x86_64"))
        zig("clang", "-O2", "-emit-llvm", folder / f"{name}.ll", "-o", folder / f"{name}.bc")
    return {
        "ir": [folder / f"{name}.ll" for name in names],
        "optimized bitcode": [folder / f"{name}.bc" for name in names],
        "library": [link(folder / "project.so", *(folder / f"{name}.bc" for name in names))],
    }
