"""A built folder, as a C programmer uses it."""

import platform
import re
import shutil
import subprocess
from collections import OrderedDict
from pathlib import Path

import pytest
import torch
from checks import assert_close
from product.support import output_of
from torch import nn

import rushlight

STRICT = ("-Wall", "-Wextra", "-Werror")
AWKWARD = ["1st", "a b", "*/", "/*", "??/", "back\\", '"', "'", "two\nlines", "é日", "$name", "a_b", "context", "OK"]


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def each_of(*programs):
    return [pytest.param(program, marks=needs(program)) for program in programs]


class Varied(nn.Module):
    """Reaches most kernels."""

    def __init__(self):
        super().__init__()
        depthwise = [nn.Conv2d(8, 8, size, padding="same", groups=8) for size in (3, 5)]
        self.image = nn.Sequential(nn.Conv2d(3, 8, 3), nn.GELU(), *depthwise, nn.MaxPool2d(2), nn.AvgPool2d(2))
        self.text = nn.Sequential(nn.Embedding(5, 8), nn.TransformerEncoderLayer(8, 2, 8, batch_first=True))

    def forward(self, image, ids, keep):
        scores = self.text(ids) @ self.image(image).flatten(2)
        return torch.where(keep, scores.softmax(-1), 0), scores.argmax(), scores > 0, ids // 2, ids[:0]


@pytest.fixture(scope="module")
def varied(tmp_path_factory):
    folder = tmp_path_factory.mktemp("varied")
    torch.manual_seed(0)
    inputs = torch.randn(1, 3, 10, 10), torch.tensor([[0, 4, 2]]), torch.tensor([True, False, True, True])
    rushlight.build(Varied().eval(), inputs, folder, name="varied")
    return folder


def run_example(folder, *inputs, compiler="cc"):
    output_of(compiler, *STRICT, "example.c", *inputs, "-o", "example", folder=folder)
    return output_of("./example", folder=folder)


def printed_numbers(text):
    return torch.tensor([float(word) for word in text.split() if not word.startswith("out") and word != "..."])


@pytest.mark.parametrize("compiler", each_of("gcc", "clang"))
@pytest.mark.parametrize("flags", ["-O2", "-O0 -std=c11", "-O1 -std=c99"])
@pytest.mark.long(keep=3)
def test_the_source_compiles_without_warnings_and_agrees_with_the_archive(varied, compiler, flags):
    from_source = run_example(varied, "varied.c", *flags.split(), compiler=compiler)
    from_archive = run_example(varied, "libvaried.a", compiler=compiler)
    assert_close(printed_numbers(from_source), printed_numbers(from_archive))


def test_the_example_prints_what_the_model_computes(scorer, folder):
    features = ((torch.arange(8) % 7 + 1) / 8).reshape(2, 4)
    expected = torch.cat([each.flatten() for each in scorer.model(features, torch.tensor([1, 1]))])
    assert_close(printed_numbers(run_example(folder, "libmodel.a")), expected)


@pytest.mark.parametrize("compiler", each_of("gcc", "clang", "g++", "clang++"))
def test_each_misuse_gets_its_status_in_c_and_cpp(scorer, retrained, folder, compiler):
    program = shutil.copy(Path(__file__).with_name("statuses.c"), folder / ("main.cc" if "+" in compiler else "main.c"))
    output_of(compiler, *STRICT, "-pedantic", program, "libmodel.a", "-o", "main", folder=folder)
    printed = output_of("./main", "model.weights", retrained.folder / "model.weights", folder=folder)
    assert_close(printed_numbers(printed), scorer.model(torch.zeros(2, 4), torch.tensor([4, 1]))[0].flatten())


@pytest.mark.parametrize("files", [["libmodel.a", "libvaried.a"], ["model.c", "varied.c"]], ids=["archives", "sources"])
def test_two_models_link_into_one_program(folder, varied, files):
    expected = run_example(folder, "libmodel.a") + run_example(varied, "libvaried.a")
    shutil.copy(folder / "example.c", folder / "first.c")
    shutil.copytree(varied, folder, dirs_exist_ok=True)
    output_of("cc", "-c", "-Dmain=first", "first.c", folder=folder)
    output_of("cc", "-c", "-Dmain=second", "example.c", folder=folder)
    both = '#include "model.h"\n#include "varied.h"\nint first(void), second(void);\n'
    (folder / "both.c").write_text(both + "int main(void) { return first() || second(); }\n")
    output_of("cc", *STRICT, "both.c", "first.o", "example.o", *files, "-o", "both", folder=folder)
    assert_close(printed_numbers(output_of("./both", folder=folder)), printed_numbers(expected))


@pytest.mark.parametrize("command", ["--dynamic libvaried.so", "--extern-only libvaried.a"])
def test_a_library_imports_nothing_and_exports_only_its_own_names(varied, command):
    symbols = re.findall(r" (\w) (\S+)\n", output_of("nm", *command.split(), folder=varied))
    assert sorted(symbols) == [("T", f"varied_{name}") for name in ("forward", "init", "reset", "use_threads")]


def test_a_library_has_no_mutable_globals(varied):
    assert not re.search(r" [bBdD] ", output_of("nm", "libvaried.a", folder=varied))


def test_a_library_holds_only_the_kernels_that_its_model_reaches(scorer, varied):
    small, large = (scorer.folder / "model.c").read_text(), (varied / "varied.c").read_text()
    for kernel in ("rl_f32_convolution", "rl_f32_depthwise", "rl_f32_softmax", "rl_f32_layer_norm", "rl_f32_max_pool"):
        assert kernel in large
        assert kernel not in small
    assert (scorer.folder / "libmodel.so").stat().st_size < (varied / "libvaried.so").stat().st_size / 2


@needs("qemu-x86_64")
@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 has optional instructions")
@pytest.mark.parametrize(
    ("target", "processor", "status"),
    [("avx512", "Haswell", 4), ("avx2", "Haswell", 0), ("avx2", "IvyBridge", 4), ("avx2", "Nehalem", 4)],
)
def test_a_processor_that_lacks_the_instructions_gets_a_status(cli, tmp_path, target, processor, status):
    torch.export.save(torch.export.export(nn.Softmax(0), (torch.ones(40),)), tmp_path / "softmax.pt2")
    assert cli("build", tmp_path / "softmax.pt2", "-o", tmp_path, "--target", target).status == 0
    output_of("cc", "example.c", "libmodel.a", "-o", "example", folder=tmp_path)
    assert subprocess.run(["qemu-x86_64", "-cpu", processor, "example"], cwd=tmp_path).returncode == status


@pytest.mark.parametrize("compiler", each_of("gcc", "clang"))
def test_names_and_paths_stay_text(tmp_path, compiler):
    source = "def function(parts): return {key: layers(part) for key, part in parts.items()}"
    layers = nn.Sequential(OrderedDict((name, nn.Softmax(0)) for name in AWKWARD))
    scope = {"layers": layers}
    exec(compile(source, "/1 a*/b/??\\ \"'é\n*.py", "exec"), scope)
    model = nn.Module()
    model.layers, model.forward = layers, scope["function"]
    parts = {name: torch.randn(3) for name in AWKWARD}
    folder = tmp_path / "".join(AWKWARD)

    results = rushlight.build(model, (parts,), folder, name="in", target="portable")(parts)
    assert list(results) == AWKWARD
    assert_close(results, model(parts))
    assert run_example(folder, "in.c", "-std=c99", compiler=compiler).count("\n") == len(AWKWARD)


@pytest.mark.parametrize("name", ["int", "class", "out", "main", "stdio", "library"])
def test_a_name_that_means_something_else_in_c_is_harmless(tmp_path, name):
    rushlight.build(lambda context: {"OK": -context}, torch.ones(1), tmp_path, name, target="portable")
    assert run_example(tmp_path, f"{name}.c").endswith(": -0.125\n")
