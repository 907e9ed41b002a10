"""Measures pruned linear layers on the sparse kernels, beside the same weights on the dense ones.

`python benchmarks/sparse.py` prints a Markdown table of layers with 90% zeros. With `thresholds`, it prints the share
of zeros at which the two are equally fast. docs/sparsity.md has the method.
"""

import json
import statistics
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from timing import interleaved, print_table, speedup
from torch import nn
from torch.export import Dim
from torch.nn.utils import prune

import rushlight
from rushlight import accuracy
from rushlight.kernels.gemm import Matmul
from rushlight.kernels.sparse import SparseRows
from rushlight.report.profile import timed
from rushlight.report.units import format_seconds

LAYERS = [(384, 384), (384, 1536), (768, 3072), (3072, 768), (2048, 2048)]
SWEPT_LAYERS = [(16, 256), (64, 256), (256, 256), (768, 768), (3072, 768)]
SWEPT_ROWS = [1, 2, 4, 16, 100, 784]
SWEPT_ZEROS = [0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.99]


def pruned(depth: int, columns: int, zeros: float) -> nn.Module:
    return prune.random_unstructured(nn.Linear(depth, columns), "weight", zeros).eval()


@contextmanager
def forced(is_sparse: bool) -> Iterator[None]:
    dense, sparse = (partial(patch.object, each, "applies") for each in (Matmul, SparseRows))
    with dense(return_value=not is_sparse), sparse(return_value=is_sparse):
        yield


def measure(depth: int, columns: int, rows: int, folder: Path) -> list[str]:
    layer, x = pruned(depth, columns, 0.9), torch.randn(rows, depth)
    sparse = rushlight.build(layer, x, folder / "sparse")
    with forced(False):
        dense = rushlight.build(layer, x, folder / "dense")
    sizes = [
        json.loads((folder / kind / "manifest.json").read_bytes())["weights_bytes"] for kind in ("dense", "sparse")
    ]
    x = torch.randn_like(x)
    times = interleaved({"dense": partial(dense, x.numpy()), "sparse": partial(sparse, x.numpy())})
    row = [
        f"{depth} to {columns}",
        str(rows),
        f"{sizes[0] / sizes[1]:.1f}x",
        f"{accuracy.error(sparse(x), layer(x)):.1e}",
    ]
    row += [format_seconds(statistics.median(each)) for each in times.values()]
    return [*row, f"{speedup(times['sparse'], times['dense']):.2f}x"]


def thresholds(depth: int, columns: int) -> list[str]:
    def times(is_sparse: bool, zeros: float) -> list[float]:
        shapes = [{0: Dim("rows", max=max(SWEPT_ROWS))}]
        with forced(is_sparse):
            library = rushlight.build(pruned(depth, columns, zeros), torch.randn(100, depth), dynamic_shapes=shapes)
        runs = [partial(library, torch.randn(rows, depth).numpy()) for rows in SWEPT_ROWS]
        return [min(timed(run) for _ in range(40)) for run in runs]

    gains = np.divide(times(False, 0), [times(True, zeros) for zeros in SWEPT_ZEROS]).T
    found = [np.interp(1, np.maximum.accumulate(each), SWEPT_ZEROS, np.nan, np.inf) for each in gains]
    texts = ["never" if np.isinf(each) else "under 50%" if np.isnan(each) else f"{each:.0%}" for each in found]
    return [f"{depth} to {columns}", *texts]


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    if sys.argv[1:] == ["thresholds"]:
        print_table(["Layer", *(f"Batch {rows}" for rows in SWEPT_ROWS)], (thresholds(*each) for each in SWEPT_LAYERS))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            rows = [measure(*layer, rows, Path(scratch)) for layer in LAYERS for rows in (1, 100)]
        print_table(["Layer", "Rows", "Smaller", "Error", "Dense", "Sparse", "Faster"], rows)
