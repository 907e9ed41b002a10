"""The example.html of a model that is built for the web."""

import json
import re
import shutil

import pytest
import torch
from checks import assert_close
from targets.browser import assert_suits_any_screen, example_page, opened, settled
from targets.support import runnable
from torch import nn

import rushlight
from rushlight.emit.companions.web_page import example_page as page_text
from rushlight.emit.interface import interface_of

HOSTILE = "</script><img src=x>@name@"


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(9, 30)
        self.register_buffer("calls", torch.zeros(1))

    def forward(self, scale, ids, mask):
        self.calls += 1
        return {"rows": self.table(ids) * scale * self.calls, HOSTILE: ids * mask}


INPUTS = torch.ones(30), torch.tensor([3, 8]), torch.tensor([True, False])


@pytest.fixture(scope="module")
def model():
    return Net().eval().requires_grad_(False)


@pytest.fixture(scope="module")
def program(model):
    return rushlight.trace(model, INPUTS)


@pytest.fixture(scope="module")
def folder(program, tmp_path_factory):
    rushlight.build(program, out=(folder := tmp_path_factory.mktemp("net")), target=runnable("wasm32"))
    return folder


def test_the_page_holds_each_tensors_name_as_data(program):
    text = page_text([interface_of(program, "net")], lambda port: "Float32Array")
    (entry,) = json.loads(re.search(r'application/json">(.*?)</script>', text, re.DOTALL)[1])
    inputs = [(each["name"], each["dtype"], each["shape"], each.get("value")) for each in entry["inputs"]]
    assert inputs == [("scale", "float32", [30], None), ("ids", "int64", [2], "3"), ("mask", "bool", [2], "1")]
    assert [each["name"] for each in entry["outputs"]] == ["rows", HOSTILE]
    assert '<link rel="icon" href="data:,">' in text  # or the browser asks for /favicon.ico


@pytest.mark.apps
def test_it_names_the_tensors_and_shows_their_values_and_the_time(folder, model):
    with example_page(folder) as page:
        assert "inputs are made up" in page.inner_text("body")
        assert page.locator(".tensor strong").all_inner_texts() == ["scale", "ids", "mask", "rows", HOSTILE]
        assert float(re.match(r"([\d.]+) ms a run, over [\d,]+ runs?\.", page.inner_text(".time"))[1]) > 0
        rows, products = page.locator(".outputs .tensor").all()
        assert "float32 [2, 30]" in rows.inner_text() and "The first 8 of 60 values" in rows.inner_text()
        rows.locator("button").click()
        shown = torch.tensor([float(each) for each in rows.locator("pre").inner_text().split()])
        assert_close(shown.view(2, 30), model.table.weight[[3, 3]] * (torch.arange(30) % 7 + 1) / 8)
        assert products.locator("pre").inner_text().split() == ["3", "3"]
        assert_suits_any_screen(page)


@pytest.mark.apps
def test_the_code_that_it_offers_runs(folder):
    with example_page(folder) as page:
        page.add_script_tag(type="module", content=page.inner_text(".usage") + "document.title = out_rows.shape;")
        page.wait_for_function("document.title === '2,30'")


@pytest.mark.apps
def test_opened_as_a_file_it_says_how_to_serve_it(folder):
    with opened((folder / "example.html").as_uri()) as page:
        assert "python -m http.server" in settled(page)


@pytest.mark.apps
@pytest.mark.parametrize("missing", ["model.mjs", "model.weights"])
def test_it_names_a_file_that_is_missing(folder, tmp_path, missing):
    shutil.copytree(folder, tmp_path / "copy", ignore=shutil.ignore_patterns(missing))
    with example_page(tmp_path / "copy", may_log=True) as page:
        assert re.match(f"Failed: .*{missing}", settled(page))
