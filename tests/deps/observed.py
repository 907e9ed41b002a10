"""The calls from one operator to another that PyTorch's profiler sees while real code runs."""

import contextlib
import itertools

import torch
from torch import nn
from torch.ao import quantization
from torch.ao.nn import quantized

from rushlight.errors import quietly


def edges_of(calls):
    """Each (parent, child) pair of operators. A call that raises has still made its calls."""
    with quietly(), torch.autograd.profiler.profile(use_kineto=False) as profile:
        for call in calls:
            with contextlib.suppress(Exception):
                call()
    edges = set()
    for event in profile.function_events:
        parent = event.cpu_parent
        if parent and _is_operator(parent.name) and _is_operator(event.name):
            edges.add((parent.name, event.name))
    return edges


def _is_operator(name):
    """Python defines torch_nn's and prims' operators, and autograd's events have longer names."""
    namespace, *rest = name.split("::")
    return len(rest) == 1 and rest[0].isidentifier() and namespace not in ("torch_nn", "prims")


def opinfo_edges(dtype, samples_each, stride=1):
    from torch.testing._internal.common_methods_invocations import op_db

    torch.set_num_threads(1)

    def call(info, sample):
        return lambda: info.op(sample.input, *sample.args, **sample.kwargs)

    edges = set()
    for info in op_db[::stride]:
        if dtype in info.supported_dtypes("cpu"):
            with quietly():
                samples = list(itertools.islice(info.sample_inputs("cpu", dtype, set_seed=False), samples_each))
            edges |= edges_of(call(info, sample) for sample in samples)
    return edges


class _Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.functional = quantized.FloatFunctional()

    def forward(self, x):
        x = self.functional.add_relu(self.functional.add(x, x), self.functional.mul(x, x))
        return self.functional.cat([self.functional.add_scalar(x, 1.0), self.functional.mul_scalar(x, 2.0)], 1)


def _static_layers():
    fused = torch.ao.nn.intrinsic
    line, plane, volume = (2, 4, 6), (2, 4, 6, 6), (2, 4, 6, 6, 6)
    for shape, rank in ((line, "1d"), (plane, "2d"), (volume, "3d")):
        convolution, transposed = getattr(nn, f"Conv{rank}"), getattr(nn, f"ConvTranspose{rank}")
        yield from ((shape, each) for each in (convolution(4, 4, 3), convolution(4, 4, 3, groups=4)))
        yield shape, transposed(4, 4, 3)
        yield shape, getattr(fused, f"ConvReLU{rank}")(convolution(4, 4, 1), nn.ReLU())
        yield shape, getattr(nn, f"InstanceNorm{rank}")(4, affine=True)
        yield from ((shape, getattr(nn, f"{kind}Pool{rank}")(2)) for kind in ("Max", "Avg", "AdaptiveAvg"))
    yield from ((line, each) for each in (nn.Linear(6, 5), fused.LinearReLU(nn.Linear(6, 5), nn.ReLU())))
    yield volume, nn.BatchNorm3d(4)
    norms = nn.BatchNorm2d(4), nn.LayerNorm(6), nn.GroupNorm(2, 4)
    activations = nn.ReLU(), nn.ReLU6(), nn.Hardswish(), nn.ELU(), nn.LeakyReLU(), nn.Sigmoid(), nn.Tanh(), nn.PReLU()
    others = nn.Upsample(scale_factor=2), nn.Upsample(scale_factor=2, mode="bilinear"), nn.Dropout(), _Residual()
    yield from ((plane, each) for each in (*norms, *activations, *others, nn.Flatten(), nn.ReflectionPad2d(1)))


def _quantized_calls():
    for shape, layer in _static_layers():
        model, x = nn.Sequential(quantization.QuantStub(), layer, quantization.DeQuantStub()).eval(), torch.randn(shape)
        is_per_tensor = "Transpose" in type(layer).__name__ or torch.backends.quantized.engine == "qnnpack"
        model.qconfig = quantization.default_qconfig if is_per_tensor else quantization.default_per_channel_qconfig
        observed = quantization.prepare(model)
        observed(x)
        yield lambda observed=observed, x=x: quantization.convert(observed)(x)
    recurrent = nn.LSTM(4, 4), nn.GRU(4, 4), nn.LSTMCell(4, 4), nn.GRUCell(4, 4), nn.RNNCell(4, 4)
    for layer, dtype in itertools.product((nn.Linear(4, 4), *recurrent), (torch.qint8, torch.float16)):
        model = nn.Sequential(layer).eval()
        yield lambda model=model, dtype=dtype: quantization.quantize_dynamic(model, dtype=dtype)(torch.randn(2, 4))
    for table in (nn.Embedding(8, 4), nn.EmbeddingBag(8, 4, mode="sum", include_last_offset=True)):
        table.qconfig = quantization.float_qparams_weight_only_qconfig
        offsets = [torch.tensor([0, 2])] if isinstance(table, nn.EmbeddingBag) else []
        convert = getattr(quantized, type(table).__name__).from_float
        yield lambda table=table, offsets=offsets, convert=convert: convert(table)(torch.tensor([1, 2]), *offsets)


def quantized_edges(engine):
    """Converting and running modules, statically and dynamically quantized."""
    before, torch.backends.quantized.engine = torch.backends.quantized.engine, engine
    try:
        with quietly():
            calls = list(_quantized_calls())
        return edges_of(calls)
    finally:
        torch.backends.quantized.engine = before
