"""An app that uses several Swift packages, built by Swift's package manager on Linux.

That skips a slice for Apple's systems. So it is pointed at the slice's headers, and at NAME.c compiled for Linux.
"""

import json
import shutil
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from checks import assert_close, require
from product.support import output_of
from targets.support import varied_model, varied_program
from tasks import repositories
from torch import nn
from torch.export import Dim

import rushlight
from rushlight import host
from rushlight.errors import Note
from rushlight.packaging.package import package

pytestmark = [pytest.mark.apps, pytest.mark.filterwarnings("ignore::rushlight.errors.Note")]

TARGET = {"x86_64": "macos-x86_64-sse2", "aarch64": "macos-arm64"}[host.ARCHITECTURE]
LONG = "the quick é fox. " * 3000
TASKS = {
    "sentences": (repositories.sentence_encoder, {"task": "embed"}),
    "tones": (repositories.text_classifier, {"task": "classify"}),
    "pictures": (repositories.image_classifier, {"task": "classify"}),
    "chat": (repositories.chat_model, {"task": "generate", "context": 64}),
    "ids": (repositories.chat_model, {"task": "generate", "context": 64, "token_ids": True}),
    "ears": (repositories.whisper, {"task": "transcribe"}),
}
APP = """// swift-tools-version:5.9
import PackageDescription
let names = %s
let package = Package(
    name: "App",
    dependencies: names.map { .package(path: "../packages/" + $0) },
    targets: [.executableTarget(name: "App", dependencies: names.map { .product(name: $0, package: $0) })]
)
"""


class Awkward(nn.Module):
    """Several entries, Swift's keywords as names, bools, complex numbers, a derived size, noise and threads."""

    def __init__(self):
        super().__init__()
        self.layer = nn.Conv2d(16, 32, 5)
        self.register_buffer("total", torch.zeros(2))

    def default(self, grid, _in, self_):
        return {"signs": grid > 0.5, "spectrum": torch.complex(grid, -grid), "sum": _in.sum() * self_}

    def add_up(self, x):
        self.total += x

    def read(self):
        return self.total + torch.rand(2)

    def convolve(self, image):
        return self.layer(image)


def ramp(count):
    return (torch.arange(count) % 7 + 1) / 8


def build_models(folder):
    rushlight.build(varied_program(), out=folder / "net", name="net", target=TARGET)
    rows, flags = Dim("rows", min=2, max=9), torch.ones(8, dtype=torch.bool)
    entries = {"default": (torch.ones(4, 5), flags, torch.tensor(1.0).double()), "add_up": (torch.ones(2),), "read": ()}
    entries["convolve"] = (torch.ones(1, 16, 40, 40),)
    shapes = {"default": ({0: rows, 1: Dim("columns", min=2, max=9)}, {0: 2 * rows}, None)}
    options = {"entries": entries, "dynamic_shapes": shapes, "embed_weights": True}
    rushlight.build(Awkward().eval(), out=folder / "data", name="data", target=TARGET, **options)
    for name, (make, options) in TASKS.items():
        (source := folder.with_name("repositories") / name).mkdir(parents=True)
        make(source)
        rushlight.build(f"hf:{source}", out=folder / name, name=name, target=TARGET, **options)


def run_app(folder):
    names, flags = sorted(each.name for each in (folder / "builds").iterdir()), ["-Xswiftc", "-warnings-as-errors"]
    for name in names:
        written = package([folder / "builds" / name], "swift", folder / "packages", "1.0.0", None)
        output_of("cc", "-O1", "-fPIC", "-c", folder / "builds" / name / f"{name}.c", folder=folder)
        flags += ["-Xcc", f"-I{next(written.glob('*/*/Headers'))}", "-Xlinker", folder / f"{name}.o"]
    (sources := folder / "app/Sources/App").mkdir(parents=True, exist_ok=True)
    shutil.copy(Path(__file__).with_name("App.swift"), sources / "main.swift")
    (folder / "app/Package.swift").write_text(APP % json.dumps(names))
    weights = Path(shutil.copy(folder / "builds/net/net.weights", folder)).read_bytes()
    (folder / "flipped").write_bytes(weights[:-1] + bytes([weights[-1] ^ 1]))
    (folder / "empty").touch()
    return json.loads(output_of("swift", "run", "--quiet", "--package-path", "app", *flags, folder=folder))


def in_python(folder, name):
    """The same source as a library for this machine, so that the task gives the same bits."""
    copy, manifest = shutil.copytree(folder / "builds" / name, folder / "linux" / name), "manifest.json"
    output_of("cc", "-shared", folder / f"{name}.o", "-o", f"lib{name}.so", folder=copy)
    described = json.loads((copy / manifest).read_text())
    described["target"] |= {"system": "linux", "name": ""}
    (copy / manifest).write_text(json.dumps(described))
    return rushlight.load(copy)


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    require("swift")
    folder = tmp_path_factory.mktemp("swift")
    with warnings.catch_warnings(action="ignore", category=Note):
        build_models(folder / "builds")
        seen = run_app(folder)
    return SimpleNamespace(seen=seen, **{name: in_python(folder, name) for name in ["data", *TASKS]})


def test_a_model_follows_pytorch(app):
    model, inputs = varied_model(), (ramp(60).view(5, 12), torch.tensor([0, 3, 6, 2, 5]))
    first, shape, places, places_shape, second = map(torch.tensor, app.seen["varied"])
    assert_close([first.view(*shape), places.view(*places_shape)], model(*inputs))
    assert_close(second.view(*shape), model(*inputs)[0])
    assert app.seen["after reset"] and app.seen["downloaded"]


def test_entries_of_every_kind_and_threads(app):
    signs, shape, spectrum, spectrum_shape, total = app.seen["mixed"]
    expected = Awkward().default(ramp(12).view(3, 4), torch.tensor([1, 0, 1, 1, 0, 0]), 2.5)
    assert (signs, shape, total) == (expected["signs"].flatten().tolist(), [3, 4], [7.5])
    assert_close(torch.tensor(spectrum).view(spectrum_shape), torch.view_as_real(expected["spectrum"]))
    app.data.seed(7)
    assert_close(np.float32(app.seen["noisy"]), app.data.entries["read"]() + np.float32([200, 400]))
    assert app.seen["same bits"]


def test_embedding_and_tokenizing(app):
    assert_close(np.float32(app.seen["embed"]), app.sentences.embed(["the fox", "", LONG, [2, 9, 3]]))
    assert app.seen["tokenize"] == [app.sentences.tokenize(each) for each in ("the é\0 fox", LONG)]
    assert app.seen["detokenize"] == app.sentences.detokenize(app.sentences.tokenize("the quick fox"))


def test_classifying(app):
    rows = (np.arange(9 * 40) * 37 % 256).astype(np.uint8).reshape(9, 40)
    expected = [app.tones.classify(*each) for each in (["the fox"], ["a", LONG], [[2, 9, 3], [0, 1, 1]])]
    expected += [app.pictures.classify(each) for each in (rows.reshape(9, 10, 4), rows[:, :33].reshape(9, 11, 3))]
    for found, labels in zip(app.seen["texts"] + app.seen["images"], expected, strict=True):
        assert [(name, np.float32(score)) for name, score in found] == labels


def test_generating(app):
    answer = "".join(app.chat.generate([{"role": "user", "content": "the fox"}], max_tokens=6))
    assert answer and app.seen["chat"] == [answer, answer, "maxTokens"]
    assert app.seen["sampled"] == "".join(app.chat.generate("the", max_tokens=8, top_k=20, seed=5))
    greedy = list(app.ids.generate([5, 6], max_tokens=4))
    assert app.seen["ids"] == [greedy, greedy[:1]]


def test_transcribing(app):
    sound = ramp(40_000).numpy()
    assert app.seen["transcript"] == app.ears.transcribe(sound, language="de", max_tokens=5)
    segments = [(round(start, 3), round(end, 3), *rest) for start, end, *rest in app.seen["segments"]]
    assert segments and segments == app.ears.transcribe(sound, timestamps=True)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("ragged", "x must have shape [rows, 12] with rows from 2 to 20"),
        ("disagreeing", "ids must have shape [rows]"),
        ("too few", "has 12 values as [1, 12]"),
        ("lying", "has 1 values as [3, 4]"),
        ("bad index", "an index is out of range"),
        ("no threads", "threads must be from 1"),
        ("flipped", "damaged"),
        ("empty", "cut short"),
        ("absent", "cannot read"),
        ("bad id", "a token id or type is out of range"),
        ("cut image", "360 bytes are not 10 rows"),
        ("stopped", "CancellationError"),
        ("nested", "its own callback"),
        ("long prompt", "context is 64"),
        ("bad option", "out of range"),
        ("no language", "no language fr"),
    ],
)
def test_a_mistake_is_thrown(app, mistake, message):
    assert message in app.seen[mistake]
