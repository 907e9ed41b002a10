"""One pattern hands every convolution of a network to one C function."""

import subprocess

import pytest
import torch
from checks import assert_close, require
from ir.accelerator import DRIVER, network, pattern, with_statistics
from product.support import output_of
from targets.support import NARROW, runnable
from torch import nn
from torch.export import Dim

import rushlight
from rushlight.loader.folder import read_manifest

X = torch.linspace(-9, 9, 2 * 3 * 7 * 6).sin().reshape(2, 3, 7, 6) * 8
pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same'")


@pytest.fixture(scope="module")
def model():
    torch.manual_seed(0)
    return network().requires_grad_(False)


@pytest.fixture(scope="module")
def bound(model):
    program = rushlight.trace(model, X, [{0: Dim("batch", max=3)}])
    return rushlight.bind(program, pattern(), "driver_convolution", DRIVER)


def steps_in(folder):
    return read_manifest(folder)["entries"]["forward"]["steps"]


def calls_of_c(folder):
    return sum(step["kernel"].startswith("rl_extern") for step in steps_in(folder))


def test_every_convolution_goes_to_the_driver(model, bound, tmp_path):
    library = rushlight.build(bound, out=tmp_path)
    x = torch.randn(3, 3, 7, 6) * 8
    assert_close(library(x), model(x))
    assert calls_of_c(tmp_path) == 8
    # The rest is the odd padding of the first layer, and the SiLU.
    assert {step["module"] for step in steps_in(tmp_path) if step["operator"] != "driver_convolution"} == {"0", "8"}

    strict = ["-Wall", "-Wextra", "-Werror", "-fsyntax-only"]
    subprocess.run([require("gcc"), *strict, "-include", "model-bound.h", DRIVER], cwd=tmp_path, check=True)
    subprocess.run(["gcc", *strict, "-pedantic", "model-bound.h"], cwd=tmp_path, check=True)
    assert "const int64_t *attr_stride, size_t attr_stride_count" in (tmp_path / "model-bound.h").read_text()
    rushlight.build(torch.neg, X, out=tmp_path)
    assert not (tmp_path / "model-bound.h").exists()


def test_the_text_folds_the_weights_that_it_is_given(bound):
    other = network().requires_grad_(False)
    parsed = rushlight.parse(str(bound), other.state_dict())
    assert str(parsed) == str(bound)
    assert_close(rushlight.build(parsed, X)(X), other(X))


@pytest.mark.parametrize("target", NARROW)
def test_on_other_targets(model, bound, target):
    assert_close(rushlight.build(bound, target=runnable(target))(-X), model(-X))


APPLICATION = """
#include <stdio.h>
#include "rushlight.h"
#include "%s"
#define TENSOR(t) (t).data, (t).rank, (t).shape
#define LIST(t) (t).data, (t).shape[0]
#define NUMBER(type, t) *(const type *)(t).data

static int convolve(void *user, const rushlight_call *call) {
    const rushlight_tensor *in = call->inputs;
    return call->input_count != 12 ||
           driver_convolution(TENSOR(in[0]), TENSOR(in[1]), TENSOR(in[2]), TENSOR(in[3]), TENSOR(call->outputs[0]),
                              LIST(in[4]), LIST(in[5]), LIST(in[6]), NUMBER(int64_t, in[7]), NUMBER(int64_t, in[8]),
                              NUMBER(int64_t, in[9]), NUMBER(double, in[10]), NUMBER(double, in[11]));
}

int main(void) {
    static _Alignas(64) char file[1 << 16], memory[1 << 18];
    const rushlight_kernel kernel = {"driver_convolution", "CPU", convolve, NULL};
    float x[2 * 3 * 7 * 6], y[2 * 2 * 2 * 4];
    rushlight_tensor in = {x, sizeof x, rushlight_FLOAT32, 4, {2, 3, 7, 6}}, out = {y, sizeof y};
    rushlight_context context;
    size_t bytes = fread(file, 1, sizeof file, fopen("model", "rb"));
    if (!fread(x, sizeof x, 1, fopen("x", "rb")) || rushlight_init(&context, file, bytes, memory, sizeof memory) ||
        rushlight_use_kernels(&context, &kernel, 1) || rushlight_run(&context, "forward", &in, 1, &out, 1)) return 1;
    for (size_t i = 0; i < sizeof y / sizeof *y; i++) printf("%%.9g\\n", y[i]);
}"""


def test_in_a_model_file(model, bound, full_runtime, tmp_path):
    rushlight.pack(bound, runtime=full_runtime, out=tmp_path / "model")
    X.numpy().tofile(tmp_path / "x")
    (tmp_path / "main.c").write_text(APPLICATION % DRIVER, encoding="utf-8")
    output_of(require("gcc"), f"-I{full_runtime}", "main.c", full_runtime / "librushlight.a", folder=tmp_path)
    printed = output_of(tmp_path / "a.out", folder=tmp_path).split()
    assert_close(torch.tensor(list(map(float, printed))), model(X).flatten())


def test_an_exported_model_in_core_operators(model, capsys):
    exported = torch.export.export(model, (X,)).run_decompositions()
    grouped = rushlight.ir.group(rushlight.trace(exported), pattern(), "layer")
    assert "matched 8 places (2 with add, 6 with clamp)\n" in capsys.readouterr().err
    assert "batch_norm" not in str(grouped)
    assert_close(grouped(X), model(X))


def test_modules_that_no_occurrence_crosses_stay(model, bound):
    assert str(bound).count("extern='driver_convolution'") == 8
    assert {"2", "3", "8"} <= bound.methods().keys()
    assert {"0", "1", "2.main", "3.shortcut.1"}.isdisjoint(bound.methods())
    assert_close(bound.to_fx()(X), model(X))


CONV2D = """
#include "model-bound.h"
%s
#define TENSOR(name) name, name##_rank, name##_shape
#define DECLARE(name) float *name, size_t name##_rank, const size_t *name##_shape
int conv2d(const DECLARE(x), const DECLARE(w), const DECLARE(b), DECLARE(y), const int64_t *stride, size_t strides,
           const int64_t *padding, size_t paddings, const int64_t *dilation, size_t dilations, int64_t groups) {
    return strides != 2 || paddings != 2 || dilations != 2 ||
           driver_convolution(TENSOR(x), TENSOR(w), TENSOR(b), NULL, 0, NULL, TENSOR(y), stride, 2, padding, 2,
                              dilation, 2, groups, 0, 0, 0, 0);
}"""


def test_the_operator_alone(model, tmp_path):
    (tmp_path / "conv2d.c").write_text(CONV2D % DRIVER.read_text(encoding="utf-8"), encoding="utf-8")
    program = rushlight.bind(rushlight.trace(model, X), "aten::conv2d", "conv2d", tmp_path / "conv2d.c")
    assert_close(rushlight.build(program, out=tmp_path / "out")(-X), model(-X))
    assert calls_of_c(tmp_path / "out") == 8


@pytest.mark.apps
def test_resnet_50(tmp_path, capsys):
    transformers = pytest.importorskip("transformers")
    model = with_statistics(transformers.ResNetModel(transformers.ResNetConfig(return_dict=False)))
    assert sum(isinstance(each, nn.Conv2d) for each in model.modules()) == 53
    program = rushlight.bind(rushlight.trace(model, torch.randn(1, 3, 40, 33)), pattern(), "driver_convolution", DRIVER)
    assert "matched 53 places (16 with add, 49 with clamp)\n" in capsys.readouterr().err
    x = torch.randn(1, 3, 40, 33)
    assert_close(rushlight.build(program, out=tmp_path)(x), model(x))
    assert calls_of_c(tmp_path) == 53
    assert {step["module"] for step in steps_in(tmp_path) if step["operator"] != "driver_convolution"} == {
        "embedder.pooler",
        "pooler",
    }
