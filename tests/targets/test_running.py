"""Libraries for other machines give PyTorch's answers under their emulators."""

import platform
import shutil
import signal

import numpy as np
import pytest
import torch
from checks import assert_close, check, require
from product.support import refusal
from targets.support import (
    APPLE,
    NARROW,
    OTHER_CORES,
    RUNNABLE,
    assert_follows_the_model,
    runnable,
    varied_inputs,
    varied_model,
)
from torch import nn
from torch.export import Dim

import rushlight
from rushlight.errors import Note
from rushlight.loader import emulated, guests
from rushlight.loader.folder import read_manifest
from rushlight.loader.library import Library
from rushlight.toolchain.emulators import Emulator
from rushlight.toolchain.targets import TARGETS

EMULATED = "linux-riscv64"


@pytest.mark.parametrize("target", [*RUNNABLE, *OTHER_CORES, "linux-aarch64-dotprod"])
def test_a_loaded_folder_follows_the_model(built, target):
    folder = built(runnable(target))
    assert read_manifest(folder)["error"] < 1e-5
    assert_follows_the_model(rushlight.load(folder))


@pytest.mark.parametrize("target", ["native", "linux-riscv64", *NARROW])
def test_embedded_weights_need_no_file(built, target):
    folder = built(target if target == "native" else runnable(target), embed_weights=True)
    assert not list(folder.glob("*.weights"))
    assert_follows_the_model(rushlight.load(folder))


def test_every_byte_value_survives_embedding():
    table = torch.arange(256, dtype=torch.uint8).repeat_interleave(3)
    table = torch.cat(
        [table, torch.tensor([*b'??/\\"\x001'], dtype=torch.uint8), torch.randint(256, (1_100_000,)).byte()]
    )
    check(lambda x: x ^ table, torch.ones(1, dtype=torch.uint8), embed_weights=True)


def on_processor(monkeypatch, folder, processor):
    """Under QEMU, even on a machine that could run the library itself."""
    emulator = Emulator(require("qemu-x86_64"), "", ("-cpu", processor))
    monkeypatch.setattr(guests, "emulator_for", lambda target: emulator)
    manifest = read_manifest(folder)
    context = emulated.EmulatedContext(folder, manifest, TARGETS["linux-x86_64"])
    return Library(folder, manifest, context=context), context.guest.words_at(context.context, 1)[0]


@pytest.mark.parametrize(
    ("processor", "level"),
    [
        ("qemu64", "sse2"),
        ("SandyBridge", "sse2"),
        ("Haswell,-fma", "sse2"),
        ("Haswell,-xsave", "sse2"),
        ("Haswell", "avx2"),
    ],
)
def test_one_library_takes_the_best_level_of_each_processor(built, monkeypatch, processor, level):
    folder = built(runnable("linux-x86_64"))
    library, chosen = on_processor(monkeypatch, folder, processor)
    assert read_manifest(folder)["target"]["levels"][chosen] == level
    assert_follows_the_model(library)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 processor")
def test_this_processor_gets_its_best_level(built):
    context = rushlight.load(built("linux-x86_64")).entry(None).context
    levels = [TARGETS[f"linux-x86_64-{name}"] for name in read_manifest(built("linux-x86_64"))["target"]["levels"]]
    assert context._context.raw[0] == max(number for number, each in enumerate(levels) if each.runs_here())


def test_a_single_level_refuses_a_plainer_processor(built, monkeypatch):
    with pytest.raises(rushlight.Error, match="avx2, which this processor lacks"):
        on_processor(monkeypatch, built(runnable("linux-x86_64-avx2")), "qemu64")


def test_the_dot_product_option_refuses_a_plainer_processor(built, monkeypatch):
    folder, emulator = (
        built(runnable("linux-aarch64-dotprod")),
        Emulator(require("qemu-aarch64"), "", ("-cpu", "cortex-a53")),
    )
    monkeypatch.setattr(guests, "emulator_for", lambda target: emulator)
    with pytest.raises(rushlight.Error, match="dotprod, which this processor lacks"):
        emulated.EmulatedContext(folder, read_manifest(folder), TARGETS["linux-aarch64-dotprod"])


def test_all_targets_share_one_weights_file(built):
    assert len({(built(target) / "net.weights").read_bytes() for target in [*RUNNABLE, *APPLE]}) == 1


def test_targets_share_int8_weights_whatever_their_products(tmp_path):
    x, layer = torch.randn(1, 32, 20, 20), torch.nn.Conv2d(32, 32, 3)
    for name in (names := [runnable("linux-x86_64-sse2"), runnable("linux-aarch64-dotprod")]):
        rushlight.build(layer, x, tmp_path / name, target=name, quantize="int8", calibration=[x])
    assert len({read_manifest(tmp_path / name)["fingerprint"] for name in names}) == 1


def test_run_uses_the_emulator_and_bench_refuses_it(cli, built, tmp_path):
    folder, inputs = built(runnable(EMULATED)), varied_inputs()
    for number, each in enumerate(inputs):
        np.save(tmp_path / f"{number}.npy", each)
    assert cli("run", folder, tmp_path / "0.npy", tmp_path / "1.npy", "-o", tmp_path / "out.npz").status == 0
    assert_close(list(np.load(tmp_path / "out.npz").values()), varied_model()(*inputs))
    cli("bench", folder).assert_failed("measure on the device")


def test_a_missing_emulator_is_named(cli, tmp_path, monkeypatch):
    (tmp_path / "m.py").write_text("import torch\ndef m(): return torch.nn.Linear(3, 2), (torch.ones(1, 3),)")
    monkeypatch.setenv("PATH", str(tmp_path))
    status, out, _ = cli("build", f"{tmp_path}/m.py:m", "-o", tmp_path / "out", "--target", "cortex-m4")
    assert status == 0
    assert "not run, as qemu-system-arm is not installed (apt install qemu-system-arm)" in out
    assert read_manifest(tmp_path / "out")["error"] is None
    np.save(tmp_path / "x.npy", np.ones((1, 3), np.float32))
    cli("run", tmp_path / "out", tmp_path / "x.npy", "-o", tmp_path / "y.npz").assert_failed(
        "apt install qemu-system-arm"
    )
    rows = {line.split()[0]: line for line in cli("targets").out.splitlines() if line}
    assert rows.keys() >= {*TARGETS, "native", "portable"}
    assert all("built only" in rows[name] for name in ("cortex-m4", "linux-riscv64", "ios-arm64", "windows-x86_64"))
    assert "runs" in rows["native"]


def test_a_target_with_no_emulator_is_built_and_says_that_it_was_not_run(tmp_path):
    with pytest.warns(Note, match="not run, as there is no emulator for ios-arm64"):
        library = rushlight.build(torch.neg, torch.ones(2), tmp_path, target="ios-arm64")
    with pytest.raises(rushlight.Error, match="cannot run here"):
        library(torch.ones(2))
    with pytest.raises(rushlight.Error, match="built for ios-arm64"):
        rushlight.load(tmp_path)
    assert "Give `out`" in refusal(torch.neg, torch.ones(2), target="ios-arm64")


def test_a_model_that_traces_wrongly_is_refused_even_where_nothing_can_run(tmp_path):
    def model(x):
        return x + torch.compiler.is_exporting()

    assert "does not match PyTorch" in refusal(model, torch.ones(2), tmp_path / "out", target="macos-arm64")
    assert not (tmp_path / "out").exists()


def test_a_dead_emulator_is_an_error(built):
    library = rushlight.load(built(runnable(EMULATED)))
    library.entry(None).context.guest._process.send_signal(signal.SIGKILL)
    with pytest.raises(rushlight.Error, match="stopped under qemu-riscv64"):
        library(*varied_inputs())


@pytest.mark.parametrize(("target", "file"), [(EMULATED, "libnet.a"), ("wasm32", "net.wasm")])
def test_a_cut_library_is_named(built, tmp_path, target, file):
    folder = shutil.copytree(built(runnable(target)), tmp_path / "copy")
    (folder / file).write_bytes((folder / file).read_bytes()[:500])
    with pytest.raises(rushlight.Error, match=file):
        rushlight.load(folder)


def test_the_stated_stack_holds_a_long_sort(tmp_path):
    library = rushlight.build(lambda x: x.sort()[0], torch.randn(20_000), tmp_path, target=runnable("cortex-m4"))
    library(torch.randn(20_000))
    assert library.entry(None).context.guest.stack_used <= read_manifest(tmp_path)["stack_bytes"]


@pytest.mark.parametrize("core", ["cortex-m4", *OTHER_CORES])
def test_the_stated_stack_holds_the_deepest_call(built, core):
    folder = built(runnable(core))
    library, stated = rushlight.load(folder), read_manifest(folder)["stack_bytes"]
    assert_follows_the_model(library)
    assert 0.8 * stated < library.entry(None).context.guest.stack_used <= stated
    assert f"#define net_STACK_BYTES ((size_t){stated})" in (folder / "net.h").read_text()


@pytest.mark.parametrize("target", NARROW)
def test_numbers_stay_whole_where_sizes_have_32_bits(target):
    def model(x, n, long):
        count = x.shape[0]
        return (
            torch.arange(0, 2**33, 2**30) + n,
            n // 7 + n % (n - 5) + (n >> 3),
            x * (count * 2**40 // 2**39),
            (n.double().sqrt() / 3).float() + n.float(),
            nn.functional.adaptive_avg_pool1d(long, 60_001),
            x.sort().values,
        )

    inputs = (torch.randn(40), torch.tensor([2**62 + 1, 2**33, 9]).repeat(3)[:8], torch.randn(1, 1, 70_000))
    check(model, *inputs, target=runnable(target), dynamic_shapes=({0: Dim("count", min=2, max=300)}, None, None))


@pytest.mark.parametrize("target", NARROW)
def test_several_entries_share_their_state(target):
    class Counter(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.zeros(2))

        def add(self, x):
            self.total += x

        def read(self):
            return self.total * 2

    library = rushlight.build(Counter(), entries={"add": (torch.ones(2),), "read": ()}, target=runnable(target))
    library.entries["add"](torch.tensor([1.0, 2]))
    assert library.entries["read"]().tolist() == [2, 4]
