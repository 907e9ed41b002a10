"""The data that the page of a program holds."""

import json
import os
import re
from html.parser import HTMLParser

import pytest
import torch
from torch import nn

import rushlight
from rushlight import ir
from rushlight.driver.trace import trace_through
from rushlight.page.page import program_page
from rushlight.page.sources import excerpts
from rushlight.passes.order import OPTIMIZE, STRUCTURE

X = torch.ones(2, 4)


class Page(HTMLParser):
    def __init__(self, program, title="title"):
        super().__init__()
        self.tags, self.texts = [], []
        self.html = program_page(program, title)
        self.feed(self.html)
        data = json.loads(next(text for text in self.texts if text.startswith('{"title"')))
        self.graphs, self.sources = data["graphs"], data["sources"]
        self.modules = {module["path"]: module for module in data["modules"]}

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data)

    def linked(self, card):
        return [self.graphs[number] for number in card["links"]]


def edges(graph):
    return sorted(
        (graph["cards"][source]["title"], graph["cards"][target]["title"]) for source, target, *_ in graph["edges"]
    )


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.norm = nn.Linear(4, 4), nn.BatchNorm1d(4)

    def forward(self, x):
        self.kept = x.exp()
        return x + self.norm(self.linear(x))


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.block, self.head = Block(), nn.Linear(4, 4, bias=False)
        self.head.weight = self.block.linear.weight

    def forward(self, x):
        return self.head(self.block(self.block(x))) * self.block.kept


@pytest.fixture(scope="module")
def net():
    return rushlight.trace(Net().eval(), X)


def test_the_tree_has_classes_and_counts_each_parameter_once(net):
    assert [(path, each["cls"].rpartition(".")[2], each["count"]) for path, each in Page(net).modules.items()] == [
        ("", "Net", 28),
        ("block", "Block", 28),
        ("block.linear", "Linear", 20),
        ("block.norm", "BatchNorm1d", 8),
        ("head", "Linear", 16),
    ]


def test_a_method_is_drawn_with_shapes_lines_and_links(net):
    page = Page(net)
    first, second = (page.graphs[number] for number in page.modules["block"]["methods"])
    assert edges(first) == [
        ("%x", "Linear"),
        ("%x", "add"),
        ("BatchNorm1d", "add"),
        ("Linear", "BatchNorm1d"),
        ("add", "return"),
    ]
    call = next(card for card in second["cards"] if card["title"] == "Linear")
    assert call["type"] == "f32[2,4]"
    assert page.sources[call["file"]][str(call["line"])].strip() == "return x + self.norm(self.linear(x))"
    (method,) = page.linked(call)
    assert method["name"] == "block.linear.forward1"
    assert method["cards"][1]["weights"] == [["weight", "f32[4,4]"], ["bias", "f32[4]"]]


def test_the_flattened_model_is_drawn_too(net):
    titles = [card["title"] for card in Page(net).graphs[-1]["cards"]]
    assert (titles.count("Linear"), titles.count("Block")) == (3, 0)


def outline(groups):
    return {group["label"]: outline(group["groups"]) or group["end"] - group["start"] for group in groups}


def test_each_call_of_a_module_is_a_group_whose_cards_are_named_from_it():
    model = nn.Sequential(nn.Sequential(Block(), Block()), nn.ReLU(), Block()).eval()
    flat = Page(rushlight.trace(model, X)).graphs[-1]
    assert outline(flat["groups"]) == {"0": {"0": 3, "1": 3}, "2": 3}
    assert [card["label"] for card in flat["cards"][4:9]] == ["linear", "norm", "", "1", "linear"]


def test_a_long_list_is_cut_into_ranges():
    (graph, *_) = Page(rushlight.trace(nn.Sequential(*(nn.Tanh() for _ in range(13))), X)).graphs
    assert outline(graph["groups"]) == {"0 … 2": 3, "3 … 5": 3, "6 … 8": 3, "9 … 11": 3}


def test_torchs_own_blocks_are_opened_down_to_their_layers():
    block = nn.TransformerEncoderLayer(4, 2, 8)
    flat = Page(rushlight.trace(nn.Sequential(block).eval(), X)).graphs[-1]
    assert {"MultiheadAttention", "LayerNorm"} <= {card["title"] for card in flat["cards"]}


def attributes(card):
    return " ".join(f"{name}={text}{'*' * is_default}" for name, text, is_default in card["attrs"])


def test_a_layer_has_its_attributes_with_the_defaults_marked():
    program = rushlight.trace(nn.Sequential(nn.Conv2d(2, 4, 3, padding=(0, 1), bias=False)), torch.ones(1, 2, 5, 5))
    assert attributes(Page(program).graphs[0]["cards"][1]) == (
        "in_channels=2 out_channels=4 kernel_size=(3, 3) stride=(1, 1)* padding=(0, 1) dilation=(1, 1)* groups=1* "
        "bias=False padding_mode='zeros'*"
    )
    without_model = Page(rushlight.parse(str(program)))
    for graph in without_model.graphs:
        assert attributes(graph["cards"][1]) == "stride=(1, 1)* padding=(0, 1) dilation=(1, 1)* groups=1*"


def test_a_layer_whose_constructor_passes_its_arguments_on():
    page = Page(rushlight.trace(nn.Sequential(nn.GRU(4, 3)), X))
    assert "input_size=4 hidden_size=3 num_layers=1* bias=True*" in attributes(page.graphs[0]["cards"][1])


def test_every_stage_is_drawn_with_every_value_connected():
    program = trace_through({}, Net().eval(), X)
    for run in (lambda program: program, *STRUCTURE.values(), *OPTIMIZE.values()):
        page = Page(program := run(program))
        assert page.modules["block.linear"]["count"] == 20
        cards = [card for graph in page.graphs for card in graph["cards"]]
        assert {"exp", "mul"} <= {card["title"] for card in cards}
        for flat in (graph for graph in page.graphs if graph["kind"] == "flattened"):
            assert [card["title"] for card in flat["cards"]].count("Linear") == 3
        assert all(each["card"] is not None for card in cards for each in card["arguments"] if each["text"][0] == "%")
    assert {graph["kind"] for graph in page.graphs[1:]} == {"composite"}


def test_a_program_without_its_model_or_weights(net):
    page = Page(rushlight.parse(str(net)))
    assert page.modules["block.linear"]["cls"].endswith(".Linear")
    assert page.modules["block.linear"]["count"] == 20


def test_a_fork_links_to_its_function():
    page = Page(rushlight.trace(lambda x: rushlight.wait(rushlight.fork(torch.exp, x)), X))
    assert page.modules == {}
    assert edges(page.graphs[0]) == [("%x", "fork"), ("fork", "wait"), ("wait", "return")]
    assert list(map(edges, page.linked(page.graphs[0]["cards"][1]))) == [[("%x", "exp"), ("exp", "return")]]


def test_literals_show_what_they_capture_and_variables_can_be_called():
    page = Page(
        rushlight.parse("""rushlight 1
        inputs dict('x': tensor)
        outputs tensor
        fn @forward(%x: f32[3]) -> (f32[3],) {
          %y: f32[3] = @apply(fn() -> f32[3] {
            %negated: f32[3] = aten.neg(%x)
            return %negated
          })
          return (%y,)
        }
        fn @apply(%f: fn() -> f32[3]) -> f32[3] {
          %result: f32[3] = %f()
          return %result
        }""")
    )
    assert edges(page.graphs[0]) == [("%x", "apply"), ("apply", "return")]
    apply, literal = page.linked(page.graphs[0]["cards"][1])
    assert edges(apply) == [("%f", "%f"), ("%f", "return")]
    assert [card["kind"] for card in literal["cards"]] == ["captured", "operator", "output"]


def test_ten_thousand_calls():
    value = x = ir.Var(ir.TensorType(torch.float32, (3,)), "x")
    body = ir.Builder()
    for _ in range(10_000):
        value = body.add(x.type, torch.ops.aten.mul.Tensor, value, x)
    program = rushlight.trace(torch.neg, torch.ones(3)).with_entry(ir.Function([x], body.body, (value,)))
    page = Page(program)
    assert (len(page.graphs[0]["cards"]), len(page.graphs[0]["edges"])) == (10_002, 20_000)
    assert len(page.html) < 8_000_000


def test_users_text_stays_text(net):
    text = "</script><!--<img src=x>&amp;$title"
    model = nn.Sequential()
    model.add_module(text, nn.ReLU())
    page = Page(rushlight.trace(model, X), text)
    assert page.tags == Page(net).tags
    assert text in page.modules
    assert text in page.texts


def test_a_title_that_is_not_unicode_can_be_written(net):
    assert Page(net, os.fsdecode(b"\xff.pt2")).html.encode().count(b".pt2</title>") == 1


def test_it_loads_nothing_and_parses_no_markup():
    page = Page(rushlight.trace(nn.ReLU(), X))
    assert not any({"src", "href"} & attrs.keys() for _, attrs in page.tags)
    assert not re.search(
        r"url\(|@import|fetch\(|innerHTML|insertAdjacentHTML",
        page.html,
    )


def test_only_lines_near_a_call_are_quoted(tmp_path):
    file = tmp_path / "model.py"
    file.write_bytes(b"# coding: latin-1\n\x0c\n'\xe9'\n" + b"pass\n" * 9)
    assert excerpts([(str(file), 1)]) == {str(file): {1: "# coding: latin-1", 2: "", 3: "'é'", 4: "pass"}}


def test_only_regular_python_files_are_read(tmp_path):
    (tmp_path / "notes.txt").write_text("private")
    (tmp_path / "link.py").symlink_to("notes.txt")
    (tmp_path / "loop.py").symlink_to("loop.py")
    (tmp_path / "huge.py").write_text("pass\n" * 500_000)
    (tmp_path / "binary.py").write_bytes(b"\xff\xfe\xfd")
    (tmp_path / "folder.py").mkdir()
    os.mkfifo(tmp_path / "pipe.py")
    files = [*map(str, tmp_path.iterdir()), f"{tmp_path}/missing.py", "nul\0.py"]
    assert excerpts((file, 1) for file in files) == {file: {} for file in files}
