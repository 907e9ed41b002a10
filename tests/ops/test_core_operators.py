"""Every core ATen operator has a rule, a decomposition that is shown to work, or a reason for having neither."""

from operator import attrgetter

import torch
from checks import check

from rushlight.ir.schema import operator_name
from rushlight.ops.registry import DECOMPOSITIONS, EXPANSIONS, has_kernel

aten = torch.ops.aten

# The arguments of a call that PyTorch's decomposition must compile, given a [2, 3, 4, 5] tensor.
DECOMPOSED = {
    "_native_batch_norm_legit": lambda x: (x, x[0, :, 0, 0], None, x[1, :, 0, 0], x[0, :, 1, 1].abs(), False, 0.1, 0.2),
    "_native_batch_norm_legit.no_stats": lambda x: (x, None, x[0, :, 0, 0], True, 0.1, 0.2),
    "adaptive_avg_pool1d": lambda x: (x[0], [3]),
    "avg_pool1d": lambda x: (x[0], [2], [2], [1], True, False),
    "col2im": lambda x: (x[0].mT[:, :4], [3, 3], [2, 2], [1, 1], [0, 0], [1, 1]),
    "grid_sampler_2d": lambda x: (x, x[..., :2], 0, 1, True),
    "native_dropout": lambda x: (x, 0.5, False),
    "native_layer_norm": lambda x: (x, [4, 5], x[0, 0], None, 0.2),
    "reflection_pad1d": lambda x: (x[0], [2, -1]),
    "reflection_pad2d": lambda x: (x, [2, 1, 0, 3]),
    "reflection_pad3d": lambda x: (x, [2, 1, 0, 3, 1, 2]),
    "repeat": lambda x: (x, [2, 1, 2, 1, 3]),
    "replication_pad2d": lambda x: (x, [7, -1, 0, 3]),
    "replication_pad3d": lambda x: (x, [2, 1, 0, 3, 4, 2]),
    "upsample_bilinear2d.vec": lambda x: (x, [7, 3], True, None),
    "upsample_nearest2d.vec": lambda x: (x, None, [1.5, 2]),
    "var.dim": lambda x: (x, [1, -1], False, True),
}
REASONS = {
    "only training needs it": """_adaptive_avg_pool2d_backward avg_pool2d_backward convolution_backward
        embedding_dense_backward max_pool2d_with_indices_backward native_group_norm_backward
        native_layer_norm_backward""",
    "draw-noise takes it, and tests/noise tests it": "rand randn randperm",
    "export turns it into a size": "sym_is_contiguous sym_numel sym_size.int sym_storage_offset sym_stride.int",
    "capture respells it": "atan2.out resize_ view",
    "split-complex takes it, and test_fourier.py tests it": "_fft_c2r _fft_r2c",
}


def overload(name):
    return attrgetter(name if "." in name else f"{name}.default")(aten)


def test_every_core_operator_is_accounted_for():
    names = [name.removeprefix("aten::") for name in torch._C._dispatch_get_all_op_names() if name.startswith("aten::")]
    core = {each for each in map(overload, names) if torch.Tag.core in each.tags}
    assert len(core) > 180
    known = {*EXPANSIONS, *DECOMPOSITIONS, *map(overload, [*DECOMPOSED, *" ".join(REASONS.values()).split()])}
    assert sorted(operator_name(each) for each in core - known if not has_kernel(each)) == []


def test_the_decompositions_work():
    check(lambda x: [overload(name)(*arguments(x)) for name, arguments in DECOMPOSED.items()], torch.randn(2, 3, 4, 5))
