import ctypes
import re
import runpy
import subprocess
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from checks import assert_close
from torch import nn

import rushlight

EXAMPLE = Path(__file__).parents[2] / "examples" / "accelerator"
HALVE = """
#include <math.h>
#include <stddef.h>
int %s(const float *x, size_t rank, const size_t *shape, float *y, size_t y_rank, const size_t *y_shape) {
    (void)y_rank, (void)y_shape;
    size_t count = 1;
    while (rank--) count *= shape[rank];
    for (size_t i = 0; i < count; i++) y[i] = x[i] / %s;
    return isnan(x[0]);
}"""


class Halve(nn.Module):
    def forward(self, x):
        return x / 2


@torch.library.custom_op("binding_test::split", mutates_args=())
def split(x: torch.Tensor, shift: torch.Tensor | None, times: int) -> tuple[torch.Tensor, torch.Tensor]:
    return x * times + (0 if shift is None else shift), x > 0


split.register_fake(lambda x, shift, times: (torch.empty_like(x), x > 0))


@pytest.fixture(scope="module")
def halving():
    model = nn.Sequential(nn.Conv2d(2, 3, 1), Halve()).eval()
    shapes = [{0: torch.export.Dim("batch", max=4)}]
    return model, rushlight.trace(model, torch.randn(2, 2, 4, 5), shapes)


def source_file(folder, text):
    (folder / "user.c").write_text(text, encoding="utf-8-sig", newline="\r\n")
    return folder / "user.c"


def test_the_worked_example(tmp_path):
    library = rushlight.build(f"{EXAMPLE / 'model.py'}:accelerated", out=tmp_path)
    x = torch.randn(4, 16)
    torch.manual_seed(0)
    torch.randn(4, 16)
    assert_close(library(x), runpy.run_path(str(EXAMPLE / "model.py"))["Denoiser"]()(x))

    source = (tmp_path / "model.c").read_text()
    assert all(f"return driver_{name}(" in source for name in ("soft_threshold", "channel_gain", "gate"))
    exported = subprocess.check_output(["nm", "-D", "libmodel.so"], cwd=tmp_path, text=True)
    assert "driver" not in exported
    subprocess.run(["gcc", "-Wall", "-Wextra", "-Werror", "model.c", "example.c"], cwd=tmp_path, check=True)
    subprocess.run(["./a.out"], cwd=tmp_path, check=True)


@pytest.mark.parametrize("part", [Halve, "1"])
def test_c_gets_row_major_tensors_of_dynamic_size(halving, tmp_path, part):
    model, program = halving
    bound = rushlight.bind(program, part, "halve", source_file(tmp_path, HALVE % ("halve", 2)))
    parsed = rushlight.parse(str(bound), model.state_dict())
    assert str(parsed) == str(bound)
    x = torch.randn(3, 2, 4, 5)
    library = rushlight.build(parsed, x)
    assert_close(library(x), model(x))
    with pytest.raises(rushlight.Error, match="bound C function reported a failure"):
        library(x * torch.nan)


def test_a_wrong_function_fails_the_check(halving, tmp_path):
    bound = rushlight.bind(halving[1], Halve, "halve", source_file(tmp_path, HALVE % ("halve", 3)))
    with pytest.raises(rushlight.Error, match=r"first diverges in module '1' .* the C function halve"):
        rushlight.build(bound)


def test_a_wrong_signature_is_a_compile_error(halving, tmp_path):
    bound = rushlight.bind(halving[1], Halve, "halve", source_file(tmp_path, "\nint halve(float *x) { return 0; }"))
    with pytest.raises(rushlight.Error, match=r"source of halve:2:5: error: conflicting types"):
        rushlight.build(bound)


def test_without_source_the_application_supplies_it(halving, tmp_path):
    model, program = halving
    bound = rushlight.bind(program, Halve, "halve_in_driver")
    with pytest.raises(rushlight.Error, match=r"halve_in_driver.*RTLD_GLOBAL"):
        rushlight.build(bound)
    source = source_file(tmp_path, HALVE % ("halve_in_driver", 2))
    subprocess.run(["gcc", "-shared", "-fPIC", source, "-o", tmp_path / "driver.so"], check=True)
    ctypes.CDLL(str(tmp_path / "driver.so"), ctypes.RTLD_GLOBAL)
    x = torch.randn(1, 2, 4, 5)
    assert_close(rushlight.build(bound)(x), model(x))


def test_an_operator_with_an_absent_tensor_and_two_results(tmp_path):
    source = """#include <stddef.h>
    #include <stdint.h>
    #define SHAPE(name) size_t name##_rank, const size_t *name##_shape
    int split(const float *x, SHAPE(x), const float *s, SHAPE(s), float *y, SHAPE(y), uint8_t *z, SHAPE(z), int64_t n) {
        for (size_t i = 0; i < x_shape[0]; i++) y[i] = x[i] * n + (s ? s[i] : 0), z[i] = x[i] > 0;
        return 0;
    }"""

    def model(x):
        return split(x, None, 3), split(x, x, -2)

    x = torch.randn(7)
    bound = rushlight.bind(rushlight.trace(model, x), "binding_test::split", "split", source_file(tmp_path, source))
    assert_close(rushlight.build(bound)(x), model(x))


@pytest.mark.parametrize(
    ("part", "function", "message"),
    [
        (nn.Linear, "f", "nothing to bind"),
        (split, "f", "nothing to bind"),
        ("9", "f", "neither a class nor the path"),
        ("aten::conv2", "f", "there is no operator aten::conv2"),
        ("aten::convolution", "f", "never calls aten::convolution, but it calls aten::conv2d"),
        (lambda x: x.relu(), "f", "mark it with @rushlight.wrap"),
        (Halve, "f(); int g", "cannot be the name"),
    ],
)
def test_mistakes_are_refused(halving, part, function, message):
    with pytest.raises(rushlight.Error, match=message):
        rushlight.bind(halving[1], part, function)


class Subtracts(nn.Module):
    def forward(self, a, b):
        return -b + a


class CallsByKeyword(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = Subtracts()

    def forward(self, x, y):
        return self.inner(b=y, a=x), self.inner(y, b=x), self.inner(a=x, b=x)


def test_a_module_gets_its_tensors_in_the_order_of_its_signature(tmp_path):
    (tmp_path / "subtract.c").write_text("""
        int subtract(const float *a, size_t a_rank, const size_t *a_shape, const float *b, size_t b_rank,
                     const size_t *b_shape, float *y, size_t y_rank, const size_t *y_shape) {
            for (size_t i = 0; i < y_shape[0]; i++) y[i] = a[i] - b[i];
            return 0;
        }""")
    model, inputs = CallsByKeyword(), torch.randn(2, 3).unbind()
    program = rushlight.bind(rushlight.trace(model, inputs), Subtracts, "subtract", tmp_path / "subtract.c")
    assert_close(rushlight.build(program)(*inputs), model(*inputs))


TENSORS = """#include <math.h>
#include <stddef.h>
#include <stdint.h>
#define TENSOR(name) float *name, size_t name##_rank, const size_t *name##_shape
"""


@torch.library.custom_op("binding_test::describe", mutates_args=())
def describe(
    x: torch.Tensor,
    sizes: list[int],
    gains: list[float] | None,
    mode: str,
    flag: bool,
    low: float | None,
    n: int | None,
) -> torch.Tensor:
    found = [len(sizes), sum(sizes), sum(gains or [-1]), sum(mode.encode()), flag, -7 if low is None else low]
    return torch.tensor([*found, -8 if n is None else n], dtype=torch.float32) + x[0]


describe.register_fake(lambda x, *attributes: x.new_empty(7))


def test_each_kind_of_attribute(tmp_path):
    source = """int describe(const TENSOR(x), TENSOR(y), const int64_t *sizes, size_t size_count, const double *gains,
                             size_t gain_count, const char *mode, int64_t flag, double low, int64_t n) {
        y[0] = size_count, y[1] = y[3] = 0, y[2] = gains ? 0 : -1;
        while (size_count--) y[1] += sizes[size_count];
        while (gain_count--) y[2] += gains[gain_count];
        while (*mode) y[3] += (unsigned char)*mode++;
        y[4] = flag, y[5] = isnan(low) ? -7 : low, y[6] = n == INT64_MIN ? -8 : n;
        for (int i = 0; i < 7; i++) y[i] += x[0];
        return 0;
    }"""

    def model(x):
        fixed = describe(x, [], None, "", False, None, None)
        return fixed, describe(x, [3, -4, 2 * x.shape[0]], [0.5, 2], '"é*/\n', True, -1.5, x.shape[0])

    program = rushlight.trace(model, torch.randn(3), [{0: torch.export.Dim("n", max=9)}])
    bound = rushlight.bind(program, describe, "describe", source_file(tmp_path, TENSORS + source))
    x = torch.randn(5)
    assert_close(rushlight.build(rushlight.parse(str(bound)), torch.randn(3))(x), model(x))


def test_numbers_in_the_text_of_an_earlier_release(tmp_path):
    source = "int f(const TENSOR(x), TENSOR(y), int64_t n, double a) { *y = *x * n + a; return 0; }"
    text = f"""rushlight 1
    inputs dict('x': tensor)
    outputs tensor
    fn @forward(%x: f32[1]) -> (f32[1],) {{
      %y: f32[1] = fn(%1: f32[1]) -> f32[1] [extern='f', source={TENSORS + source!r}, numbers=(3, -0.5)] {{
        %2: f32[1] = aten.mul.Tensor(%1, 3)
        %3: f32[1] = aten.add.Tensor(%2, -0.5)
        return %3
      }}(%x)
      return (%y,)
    }}"""
    assert rushlight.build(rushlight.parse(text), torch.ones(1))(torch.full((1,), 2.0)).tolist() == [5.5]
    with pytest.raises(rushlight.Error, match="attributes of a bound function"):
        rushlight.build(rushlight.parse(text.replace("numbers=", "attributes=")), torch.ones(1))


def test_one_prototype_serves_all_calls(tmp_path):
    source = """int add(const TENSOR(a), const TENSOR(b), TENSOR(y), double alpha) {
        for (size_t i = 0; i < y_shape[0]; i++) y[i] = a[i] + alpha * b[b_rank ? i : 0];
        return 0;
    }"""

    def model(x):
        return torch.add(x + 2, x, alpha=0.5)

    x = torch.randn(4)
    bound = rushlight.bind(
        rushlight.trace(model, x), "aten::add.Tensor", "add", source_file(tmp_path, TENSORS + source)
    )
    assert_close(rushlight.build(bound)(-x), model(-x))
    mixed = rushlight.bind(rushlight.trace(lambda x: (x + x, x.long() + 1), x), torch.add, "add", tmp_path / "user.c")
    with pytest.raises(rushlight.Error, match=r"add cannot take both \(const float .* and \(const int64_t"):
        rushlight.build(mixed)


def test_a_pooling_gets_whole_lists():
    bound = rushlight.bind(rushlight.trace(lambda x: F.max_pool2d(x, [2]), torch.ones(1, 1, 4, 4)), F.max_pool2d, "f")
    assert "('kernel_size', 'int[]', (2, 2)), ('stride', 'int[]', (2, 2))" in str(bound)


@rushlight.wrap
def project(x, layer):
    return layer(x).relu()


class Projects(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(2, 2), nn.Linear(2, 2)

    def forward(self, x):
        return project(x, self.first) - project(x, self.second)


@pytest.mark.parametrize(("part", "as_function"), [(project, False), ("project", True)])
def test_a_wrapped_function_gets_the_tensors_that_it_reads(part, as_function, tmp_path):
    source = """int project(const TENSOR(x), const TENSOR(w), const TENSOR(b), TENSOR(y)) {
        for (int i = 0; i < 2; i++) y[i] = w[2 * i] * x[0] + w[2 * i + 1] * x[1] + b[i];
        for (int i = 0; i < 2; i++) y[i] = y[i] > 0 ? y[i] : 0;
        return 0;
    }"""
    model, x = Projects(), torch.tensor([3.0, -4.0])
    program = rushlight.trace((lambda x: model(x)) if as_function else model, x)
    bound = rushlight.bind(program, part, "project", source_file(tmp_path, TENSORS + source))
    library = rushlight.build(rushlight.parse(str(bound), model.state_dict()), x)
    assert_close((library(x), library(-x)), (model(x), model(-x)))


def mixed(x, other=None, *, gain=2, offsets=(0, 0), mode="add"):
    y = x * gain + sum(offsets)
    return y if other is None else y + other if mode == "add" else y - other


@pytest.mark.parametrize("through_text", [False, True])
def test_a_wrapped_function_gets_its_numbers_lists_strings_and_absent_tensors(through_text, tmp_path):
    source = """int mixed(const TENSOR(x), const TENSOR(other), TENSOR(y), double gain, const int64_t *offsets,
                          size_t count, const char *mode) {
        for (int i = 0; i < 3; i++) {
            y[i] = x[i] * (float)gain + (other ? *mode == 'a' ? other[i] : -other[i] : 0);
            for (size_t j = 0; j < count; j++) y[i] += (float)offsets[j];
        }
        return 0;
    }"""
    kept, constant = rushlight.wrap(mixed), torch.randn(3)

    def model(x):
        first = kept(x, gain=0.5, offsets=[1, 2, 3])
        return kept(x), first, kept(x, x), kept(mode="subtract", other=first, x=constant)

    program = rushlight.trace(model, x := torch.randn(3))
    program = rushlight.parse(str(program)) if through_text else program
    bound = rushlight.bind(program, "mixed", "mixed", source_file(tmp_path, "#include <stdint.h>\n" + TENSORS + source))
    assert_close(rushlight.build(bound, x, tmp_path / "out")(-x), model(-x))
    assert "const float *in_other," in (tmp_path / "out/model-bound.h").read_text()


def test_a_wrapped_function_gets_a_tensor_that_it_never_reads():
    second = rushlight.wrap(lambda unread, x, size: x * 2)
    program = rushlight.trace(lambda a, b: second(a, b, 3), (torch.ones(1), torch.ones(2)))
    assert re.search(
        r"fn\(%\w+: f32\[1\], %\w+: f32\[2\]\).*inputs=\('unread', 'x'\)", str(rushlight.bind(program, second, "f"))
    )
    program = rushlight.trace(lambda a: second(a, a, len(a)), torch.ones(2), [{0: torch.export.Dim("n", max=4)}])
    with pytest.raises(rushlight.Error, match="'size' is a dynamic size"):
        rushlight.bind(program, second, "f")


def test_a_patterns_constants_come_in_order_of_first_use(tmp_path):
    source = """int affine(const TENSOR(x), const TENSOR(a), const TENSOR(b), TENSOR(y)) {
        for (int i = 0; i < 3; i++) y[i] = x[i] * a[i] + b[i];
        return 0;
    }"""
    a, b, x = torch.randn(3), torch.randn(3), torch.randn(3)
    program, pattern = (rushlight.trace(lambda x: x * a + b, x) for _ in range(2))
    bound = rushlight.bind(program, pattern, "affine", source_file(tmp_path, TENSORS + source))
    assert_close(rushlight.build(bound)(-x), b - x * a)


def test_a_part_may_be_named_as_the_text_does_and_a_module_itself_gets_advice(halving):
    model, program = halving
    assert str(rushlight.bind(program, "aten.conv2d", "f")) == str(rushlight.bind(program, "aten::conv2d", "f"))
    with pytest.raises(rushlight.Error, match="traced function that takes its weights"):
        rushlight.bind(program, model, "f")
    with pytest.raises(rushlight.Error, match="it was inlined"):
        rushlight.bind(program.flatten(leaves=[]), "1", "f")
