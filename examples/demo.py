"""Compiles digits.py, runs it, and prints its size and speed beside PyTorch's."""

import json
import statistics
import timeit
from collections.abc import Callable
from pathlib import Path

import torch
from digits import digits

import rushlight

FOLDER = Path("build/digits")


def microseconds(run: Callable[[], object]) -> float:
    return statistics.median(timeit.repeat(run, number=50, repeat=21)) / 50 * 1e6


def main() -> None:
    model, (example,) = digits()
    print(f"Compiling examples/digits.py into {FOLDER} ...")
    library = rushlight.build(model, (example,), out=FOLDER, name="digits")
    manifest = json.loads((FOLDER / "manifest.json").read_bytes())

    torch.set_num_threads(1)
    image = torch.randn_like(example)
    array = image.numpy()
    with torch.inference_mode():
        difference = (library(image) - model(image)).abs().max()
        ours, theirs = microseconds(lambda: library(array)), microseconds(lambda: model(image))
    torch_bytes = sum(path.stat().st_size for path in (Path(torch.__file__).parent / "lib").glob("*.so*"))

    print(f"\n{'':<10} {'code':>12} {'one thread':>12}")
    print(f"{'rushlight':<10} {manifest['code_bytes'] / 1e3:>9,.0f} KB {ours:>9.0f} us")
    print(f"{'PyTorch':<10} {torch_bytes / 1e3:>9,.0f} KB {theirs:>9.0f} us")
    print(f"\n{theirs / ours:.1f}x as fast. On a new input, the largest difference is {difference:.1e}.")
    print(f"To run it from C: cd {FOLDER} && cc example.c libdigits.a -o example && ./example")


if __name__ == "__main__":
    main()
