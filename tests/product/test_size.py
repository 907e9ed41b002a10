"""`rushlight size`. Figures are checked against the object file's symbols and the models' own tensors."""

import json
import re
import shutil
import subprocess
import sys
from collections import Counter
from html.parser import HTMLParser

import pytest
import torch
from elftools.elf.elffile import ELFFile
from product.support import Apply, output_of
from torch import nn

import rushlight
from rushlight.report.size.accounts import accounts_of
from rushlight.report.size.charges import Owner, shares
from rushlight.report.units import parse_bytes

HOSTILE = "</script><img src=x onerror=alert(1)>[red]$data\x1b[2J\n"
VIEWS = ("kernels", "operators", "modules")


class Net(nn.Module):
    """A convolution and linear layers share the GEMM, and `left` and `right` share a weight."""

    def __init__(self):
        super().__init__()
        self.conv, self.relu, self.act = nn.Conv2d(3, 16, 3), nn.ReLU(), nn.GELU()
        self.left, self.right = nn.Linear(16, 32, bias=False), nn.Linear(16, 32, bias=False)
        self.right.weight = self.left.weight
        self.add_module(HOSTILE, Apply(torch.sin))
        self.root = Apply(torch.log)
        self.register_buffer("total", torch.zeros(32))

    def forward(self, x):
        rows = self.relu(self.conv(x)).flatten(2).mT
        y = self.act(self.left(rows)).sum(1) + self.right(rows[:, 0])
        self.total += y[0]
        return self.root(getattr(self, HOSTILE)(y) + 2)


@pytest.fixture(scope="module")
def net(tmp_path_factory):
    folder = tmp_path_factory.mktemp("net")
    torch.manual_seed(0)
    rushlight.build(Net().eval(), torch.randn(1, 3, 10, 10), folder)
    return folder


def described(folder):
    return {name: account.description() for name, account in accounts_of(folder).items()}


@pytest.fixture(scope="module")
def report(net):
    return described(net)


def charged(account, by, **where):
    sums = Counter()
    for charge in account["charges"]:
        if where.items() <= charge.items():
            sums[charge[by]] += charge["bytes"]
    return sums


def assert_sums_are_exact(report, folder):
    manifest = json.loads((folder / "manifest.json").read_text())
    assert report["code"]["bytes"] == (folder / "libmodel.so").stat().st_size
    assert report["weights"]["bytes"] == (folder / "model.weights").stat().st_size
    assert report["state"]["bytes"] == manifest["state_bytes"]
    assert report["workspace"]["bytes"] == manifest["memory_bytes"] - manifest["state_bytes"]
    for account in report.values():
        assert all(charge["bytes"] > 0 for charge in account["charges"])
        for view in VIEWS:
            assert account[view] == charged(account, view[:-1])
            assert sum(account[view].values()) == account["bytes"]


def test_every_view_sums_to_its_file(cli, net, report):
    assert json.loads(cli("size", net, "--json").out) == report
    assert_sums_are_exact(report, net)


def test_each_symbol_is_charged_its_size_and_padding_hides_nothing(net, report, tmp_path):
    output_of("ar", "x", net / "libmodel.a", folder=tmp_path)
    with (tmp_path / "model.o").open("rb") as file:
        elf = ELFFile(file)
        symbols = [each for each in elf.get_section_by_name(".symtab").iter_symbols() if each["st_size"]]
        sizes = {each.name: each["st_size"] for each in symbols if not each.name.startswith(".L")}
        for name in sizes:
            if jumps := elf.get_section_by_name(f".rodata.{name}") if elf.has_section(f".text.{name}") else None:
                sizes[name] += jumps["sh_size"]
        most_padding = sum(each["sh_addralign"] for each in elf.iter_sections() if each["sh_flags"] & 2)
    by_symbol = charged(report["code"], "symbol")
    assert {"rl_steps", "rl_gemm_blocks", "model_forward"} <= sizes.keys()
    assert {name: by_symbol[name] for name in sizes} == sizes
    assert report["code"]["kernels"]["(padding)"] < most_padding


def test_a_shared_helper_is_split_among_its_kernels(report):
    parts = charged(report["code"], "kernel", symbol="rl_gemm_blocks")
    assert parts.keys() == {"rl_f32_convolution", "rl_f32_matmul"}
    assert max(parts.values()) - min(parts.values()) <= 1
    assert charged(report["code"], "module", symbol="rl_f32_matmul").keys() == {"left", "right"}


def test_an_operator_pays_for_what_it_brings_in_and_not_for_what_it_is_fused_into(report):
    code = report["code"]
    assert charged(code, "operator", symbol="rl_activate_rows").keys() == {"aten::gelu"}
    assert charged(code, "module", symbol="rl_trig_reduce").keys() == {HOSTILE}
    assert charged(code, "module", symbol="rl_log").keys() == {"root"}
    assert "aten::relu" not in code["operators"]


def test_constants_and_steps_have_owners(report):
    assert "conv" in charged(report["code"], "module", symbol="rl_steps")
    assert charged(report["code"], "operator", symbol="rl_steps")["(reset)"]
    # Sine reduces large arguments with a table of the digits of 2 / pi.
    assert charged(report["code"], "symbol", module=HOSTILE).keys() > {"rl_sin", "rl_trig_reduce"}
    assert charged(report["code"], "symbol", kernel="(runtime)")["(constants)"] <= 64


def test_weights_go_to_those_who_read_them(report):
    modules = report["weights"]["modules"]
    assert modules["left"] == modules["right"] == 16 * 32 * 4 // 2
    assert modules["conv"] >= (16 * 3 * 3 * 3 + 16) * 4
    assert modules["(headers)"] == 64


def test_the_workspace_goes_to_what_is_alive_at_its_fullest(report):
    modules = report["workspace"]["modules"]
    assert (modules["conv"], modules["left"]) == (8 * 8 * 16 * 4, 8 * 8 * 32 * 4)
    assert report["state"]["operators"] == {"aten::add_": 32 * 4}


def test_kernels_that_the_linker_folded_share_their_bytes(tmp_path):
    class Flips(nn.Module):
        def forward(self, signed, unsigned):
            return signed.flip(0), unsigned.flip(0)

    rushlight.build(Flips(), (torch.arange(9).to(torch.int8), torch.arange(9).to(torch.uint8)), tmp_path)
    report = described(tmp_path)
    assert_sums_are_exact(report, tmp_path)
    (symbol,) = (name for name in charged(report["code"], "symbol") if name.startswith("rl_loop"))
    assert charged(report["code"], "kernel", symbol=symbol).keys() == {"rl_loop1", "rl_loop2"}


def test_bound_c_is_charged_its_strings_and_data(tmp_path):
    (tmp_path / "driver.c").write_text(
        """#include <stdlib.h>
        static float zeros[5000], factors[300] = {1};
        int twice(const float *x, size_t r, const size_t *s, float *y, size_t yr, const size_t *ys) {
            if (getenv("RUSHLIGHT_NEVER_SET")) zeros[r] = factors[yr]++;
            for (size_t i = 0; i < s[0]; i++) y[i] = x[i] * 2 * factors[s[0] - 4] + zeros[i];
            return 0;
        }"""
    )
    program = rushlight.trace(nn.Sequential(Apply(lambda x: x * 2)), torch.ones(4))
    rushlight.build(rushlight.bind(program, Apply, "twice", source=tmp_path / "driver.c"), out=tmp_path / "built")
    report = described(tmp_path / "built")
    assert_sums_are_exact(report, tmp_path / "built")
    own = charged(report["code"], "symbol", module="0")
    assert (own["factors"], own["zeros"]) == (1200, 0)
    assert own["(constants)"] - len("RUSHLIGHT_NEVER_SET\0") in (0, 4)  # x86-64 loads 1.0 from memory.


def test_shares_are_equal_at_each_level_and_lose_no_byte():
    owners = [Owner("k", "add", "a"), Owner("k", "add", "b"), Owner("k", "mul", "a"), Owner("l", "add", "a")]
    assert [count for _, count in shares(803, owners)] == [101, 100, 201, 401]


def test_the_tables_sum_and_keep_names_as_text(cli, net, report):
    text = cli("size", net).out
    assert "\x1b" not in text and "[red]$data\\x1b[2J\\n" in text
    for name, section in zip(report, text.split("\n\n"), strict=True):
        tables = section.split("\n  by ")[1:]
        sums = [sum(int(row.split()[0].replace(",", "")) for row in each.splitlines()[1:]) for each in tables]
        assert sums == [report[name]["bytes"]] * 3


def test_a_diff_says_what_changed(cli, net, report, scorer, retrained):
    old, compared = described(scorer.folder), json.loads(cli("size", net, "--diff", scorer.folder, "--json").out)
    for name, account in compared.items():
        change = account.pop("change")
        assert change["bytes"] == report[name]["bytes"] - old[name]["bytes"]
        assert [sum(change[view].values()) for view in VIEWS] == [change["bytes"]] * 3
    assert compared == report
    text = cli("size", net, "--diff", scorer.folder).out
    assert f"+{report['code']['operators']['aten::conv2d']:,}  aten::conv2d  [new]" in text
    assert f"-{old['code']['operators']['aten::embedding']:,}  aten::embedding  [gone]" in text
    same = cli("size", scorer.folder, "--diff", retrained.folder).out
    assert [line.endswith("as before") for line in same.splitlines() if line] == [True] * 3


def test_a_budget_fails_one_byte_over(cli, net, report):
    code, weights = report["code"]["bytes"], report["weights"]["bytes"]
    assert cli("size", net, "--max", f"{code / 1000} kB", "--max", f"weights={weights}").status == 0
    over = cli("size", net, "--json", "--max", code - 1, "--max", "state=100")
    over.assert_failed(f"code: {code:,} bytes, which is 1 over the budget of {code - 1:,}; state: 128 bytes")
    assert json.loads(over.out) == report
    cli("size", net, "--max", "stack=1").assert_failed("choose from code, weights, workspace, state")


@pytest.mark.parametrize("text", ["20000", "20KB", "20 kB", " 20k ", "20,000", "20\u202f000 bytes", "20_000B", ".02MB"])
def test_sizes_as_people_type_them(text):
    assert parse_bytes(text) == 20_000


def test_binary_units_and_fractions_are_exact():
    assert [parse_bytes(text) for text in ("20 KiB", "1.005KB", "1.5GB", "0")] == [20_480, 1_005, 1_500_000_000, 0]


@pytest.mark.parametrize(
    "text", ["", "KB", "-1", "1,5MB", "0,500MB", "20.000", "nan", "1e3", "20 TB", "2 0", "9" * 5000]
)
def test_what_is_no_size_is_refused(text):
    with pytest.raises(rushlight.Error, match="is not a size"):
        parse_bytes(text)


def edited(**fields):
    return lambda data: json.dumps(json.loads(data) | fields).encode()


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("libmodel.so", lambda data: data[:-1] + b"?", "is not what libmodel.a links to"),
        ("libmodel.so", None, "cannot read"),
        ("libmodel.a", lambda data: data[:200], "libmodel.a is damaged"),
        ("libmodel.a", None, "libmodel.a is missing"),
        ("model.weights", lambda data: data[:-8], "cut short"),
        ("manifest.json", lambda data: data.replace(b'"buffers"', b'"other"'), "build the model again"),
        ("manifest.json", edited(buffers=[]), "manifest.json is damaged"),
        ("manifest.json", edited(memory_bytes=1), "manifest.json is damaged"),
    ],
)
def test_a_damaged_folder_is_refused(cli, folder, file, change, message):
    path = folder / file
    path.write_bytes(change(path.read_bytes())) if change else path.unlink()
    cli("size", folder).assert_failed(message)


def test_the_page_overwrites_no_file_of_the_build(cli, folder):
    cli("size", folder, "--html", folder / "model.c").assert_failed("is a file of the build")
    cli("size", folder, "--html", folder / "no" / "page.html").assert_failed("cannot write")


class Markup(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data)


@pytest.fixture(scope="module")
def page(net, tmp_path_factory):
    """Written by a process in which torch cannot be imported."""
    path = tmp_path_factory.mktemp("page") / "size.html"
    script = "import sys; sys.modules['torch'] = None; from rushlight.cli.main import main; main()"
    output_of(sys.executable, "-c", script, "size", net, "--html", path)
    return path


def test_the_page_holds_all_that_it_needs_and_names_only_as_data(page, report):
    markup = Markup(page.read_text())
    assert [tag for tag, _ in markup.tags if tag in ("script", "img", "link")] == ["script", "script"]
    assert not any({"src", "href"} & attributes.keys() for _, attributes in markup.tags)
    data = json.loads(next(text for text in markup.texts if text.startswith('{"code"')))
    assert data == {name: account["charges"] for name, account in report.items()}


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
def test_a_browser_draws_areas_in_proportion_and_names_as_text(page, report, tmp_path):
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--dump-dom"]
    command = ["chromium", *flags, f"--user-data-dir={tmp_path}", f"{page.as_uri()}#view=module"]
    markup = Markup(subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout)
    assert "img" not in dict(markup.tags)
    assert any(text.startswith(HOSTILE) for text in markup.texts if "function" not in text)
    areas = {}
    for _, attributes in markup.tags:
        if "tile" in attributes.get("class", "") and "--depth: 0" in attributes["style"]:
            width, height = (
                float(re.search(rf"{side}: ([\d.]+)", attributes["style"])[1]) for side in ("width", "height")
            )
            areas[re.split(" \u203a |: [0-9]", attributes["title"])[0]] = width * height
    code = report["code"]
    expected = {name or "(top)": count / code["bytes"] for name, count in code["modules"].items()}
    assert {name: area / sum(areas.values()) for name, area in areas.items()} == pytest.approx(expected, abs=1e-4)
