"""Writes stored/. Run it at the released commit 690f7de, on x86-64, and never with later source:

    mkdir ../released && git archive 690f7de src | tar x -C ../released
    PYTHONPATH=../released/src python tests/released/make_fixtures.py

The files stand for those that users have, so a test that fails on them is never mended by making them again.
"""

import copy
import os
import runpy
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
from torch.export import Dim
from torch.utils._pytree import tree_leaves

import rushlight
from rushlight.loader.folder import read_manifest
from rushlight.passes.order import OPTIMIZE

HERE = Path(__file__).resolve().parent
STORED = HERE / "stored"
ROWS = {0: Dim("rows", max=20)}


def command(*arguments):
    subprocess.run([sys.executable, "-m", "rushlight", *map(str, arguments)], cwd=HERE, check=True)


def record(path, model, library, calls):
    """For each call in turn: its inputs, what eager PyTorch gives, and what the release gave."""
    arrays, model = {}, copy.deepcopy(model)
    for number, (entry, inputs) in enumerate(calls):
        with torch.no_grad():
            eager = getattr(model, entry)(*inputs)
        for kind, tensors in {"in": inputs, "eager": eager, "released": library.entries[entry](*inputs)}.items():
            for place, tensor in enumerate(tree_leaves(tensors)):
                arrays[f"{number}.{entry}.{kind}.{place}"] = tensor.contiguous().numpy()
    np.savez(path.with_suffix(".npz"), **arrays)


def forward(*calls):
    return [("forward", inputs) for inputs in calls]


def make_folders(models, folder):
    model, x = models.net()
    calls = forward((torch.randn(1, 2, 5, 5),), (torch.randn(3, 2, 5, 5),))
    calibration = [x, *(inputs[0] for _, inputs in calls)]
    builds = {
        "levels": {"target": "linux-x86_64"},
        "int8": {"target": "linux-x86_64", "quantize": "int8", "calibration": calibration},
    }
    for name, options in builds.items():
        library = rushlight.build(model, x, folder / name, dynamic_shapes=[ROWS], **options)
        record(folder / name, model, library, calls)
    model, entries = models.Counter().eval(), {"scaled": torch.randn(3)}
    library = rushlight.build(model, torch.randn(2, 4), folder / "wasm32", target="wasm32", entries=entries)
    calls = [*forward((torch.randn(2, 4),), (torch.randn(2, 4),)), ("scaled", (torch.randn(3),))]
    record(folder / "wasm32", model, library, calls)


def make_model_files(models, folder, runtime):
    """With earlier/tour.model and earlier/winograd_4x4.model, these name every kernel."""

    def pack(name, model, calls, **options):
        library = rushlight.pack(model.eval(), calls[0], runtime=runtime, out=folder / f"{name}.model", **options)
        record(folder / name, model, library, forward(*calls))

    torch.manual_seed(0)
    images = [torch.randn(2, 6, 6, 6) for _ in range(2)]
    pack("static", models.Images(), [(each,) for each in images], quantize="int8", calibration=images)
    for mode in ("int8", "int4", "float16"):
        calls = [(torch.randn(2, 4, 3, 3), torch.randint(3, (rows,))) for rows in (2, 1, 9)]
        pack(mode, models.Layers(), calls, quantize=mode, dynamic_shapes=[None, ROWS])
    pack("sparse", models.pruned(), [(torch.randn(rows, 90),) for rows in (2, 1, 17)], dynamic_shapes=[ROWS])
    pack("winograd_2x2", models.wide_convolution(), [(models.signs(1, 32, 7, 7),)])
    bound = rushlight.bind(rushlight.trace(models.shifted, torch.ones(4)), models.shift, "bound")
    rushlight.pack(bound, runtime=runtime, out=folder / "bound.model")


def make_texts(models, folder):
    """The trace, and the text after each pass that changes it, if the release can parse and build that."""
    model, x = models.net()
    program, texts = rushlight.trace(model, x, [ROWS]), set()
    np.savez(folder / "weights.npz", **{name: each.numpy() for name, each in model.state_dict().items()})
    for name, run in {"trace": lambda program: program, **OPTIMIZE}.items():
        program = run(program)
        if (text := str(program)) in texts:
            continue
        texts.add(text)
        try:
            library = rushlight.build(rushlight.parse(text, model.state_dict()), x)
        except Exception as error:
            print(f"The release cannot build its text after {name}: {error!r}")
            continue
        (folder / f"{name}.txt").write_text(text, encoding="utf-8")
    record(folder / "net", model, library, forward((torch.randn(3, 2, 5, 5),)))


def anonymous(member):
    member.uid, member.gid, member.uname, member.gname, member.mtime = 0, 0, "", "", 0
    return member


def main():
    assert "fuse-attention" not in OPTIMIZE, "this is not the released source"
    os.chdir(HERE)  # Spans then name models.py with no folder.
    models = SimpleNamespace(**runpy.run_path("models.py"))
    with tempfile.TemporaryDirectory() as temporary:
        full, files = Path(temporary, "full"), Path(temporary, "files")
        for part in ("folders", "models", "texts"):
            (files / part).mkdir(parents=True)
        make_texts(models, files / "texts")
        make_folders(models, files / "folders")
        command("runtime", "--ops", "all", "--backends", "all", "--dispatch", "dynamic", "-o", full)
        make_model_files(models, files / "models", full)
        kernels = sorted([*read_manifest(full)["runtime"]["kernels"], "rl_loop", "rl_bound_function"])
        (STORED / "kernels.txt").write_text("\n".join(kernels) + "\n")
        command("ops", "models.py:net", "-o", STORED / "selected_operators.yaml")
        options = ["--ops", "aten::conv2d,aten::linear,aten::relu,aten::flatten", "--backends", "all"]
        command("runtime", *options, "--target", "linux-x86_64-sse2", "-o", files / "runtime")

        places = [HERE.parents[1], Path(rushlight.__file__).parent, sys.prefix, temporary]
        for path in (each for each in (*files.rglob("*"), STORED / "selected_operators.yaml") if each.is_file()):
            assert not any(os.fsencode(each) in path.read_bytes() for each in places), f"{path} holds a path"
        with tarfile.open(STORED / "files.tar.xz", "w:xz", preset=9) as archive:
            for path in sorted(files.iterdir()):
                archive.add(path, path.name, filter=anonymous)


if __name__ == "__main__":
    main()
