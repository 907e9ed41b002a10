"""Models that went through each of PyTorch's own ways to quantize."""

import warnings

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.ao import quantization as ao


class Stubbed(nn.Module):
    """As the older flow wants it written."""

    def __init__(self):
        super().__init__()
        self.quant, self.dequant = ao.QuantStub(), ao.DeQuantStub()
        self.stem = nn.Sequential(nn.Conv2d(3, 16, 3, 2, 1), nn.BatchNorm2d(16), nn.ReLU())
        self.block = nn.Sequential(nn.Conv2d(16, 16, 3, padding=1, groups=16), nn.ReLU6(True), nn.Conv2d(16, 16, 1))
        self.add, self.cat, self.mul = (torch.ao.nn.quantized.FloatFunctional() for _ in range(3))
        self.side, self.head = nn.Sequential(nn.Conv2d(16, 8, 1), nn.Hardswish()), nn.Linear(24, 10)

    def forward(self, x):
        x = F.max_pool2d(self.stem(self.quant(x)), 2)
        x = self.add.add_relu(self.block(x), x)
        x = self.cat.cat([self.mul.mul(x, x.sigmoid()), self.side(x)], 1)
        return self.dequant(self.head(F.adaptive_avg_pool2d(x, 1).flatten(1)))


class Plain(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 16, 3, 2, 1), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2))
        self.block = nn.Sequential(nn.Conv2d(16, 16, 3, padding=1, groups=16), nn.ReLU(), nn.Conv2d(16, 16, 1))
        self.head = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(16, 10))

    def forward(self, x):
        x = self.stem(x)
        return self.head((self.block(x) + x).relu())


def image():
    return torch.randn(2, 3, 16, 16)


def rows():
    return torch.randn(2, 5, 64)


def mlp():
    return nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 24)).eval()


def _observed(model, make):
    with torch.no_grad():
        for _ in range(4):
            model(make())
    return model


def engine():
    return "qnnpack" if torch.backends.quantized.engine == "qnnpack" else "x86"


def converted():
    model = ao.fuse_modules(Stubbed().eval(), ["stem.0", "stem.1", "stem.2"])
    model.qconfig = ao.get_default_qconfig(engine())
    return ao.convert(_observed(ao.prepare(model), image)), image


def converted_by_fx():
    from torch.ao.quantization.quantize_fx import convert_fx, prepare_fx

    prepared = prepare_fx(Plain().eval(), ao.get_default_qconfig_mapping(engine()), (image(),))
    return convert_fx(_observed(prepared, image)), image


def trained(version):
    model = ao.fuse_modules_qat(Stubbed(), ["stem.0", "stem.1", "stem.2"])
    model.qconfig = ao.get_default_qat_qconfig("x86", version)
    return _observed(ao.prepare_qat(model), image).apply(ao.disable_observer).eval(), image


def dynamic():
    return ao.quantize_dynamic(mlp()), rows


def pt2e(style, is_dynamic):
    pytest.importorskip("torchao")
    from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e
    from torchao.quantization.pt2e.quantizer import x86_inductor_quantizer as x86
    from torchao.testing.pt2e import _xnnpack_quantizer as xnnpack

    if style == "x86":
        config = x86.get_default_x86_inductor_quantization_config(is_dynamic=is_dynamic)
        quantizer = x86.X86InductorQuantizer().set_global(config)
    else:
        config = xnnpack.get_symmetric_quantization_config(is_per_channel=True, is_dynamic=is_dynamic)
        quantizer = xnnpack.XNNPACKQuantizer().set_global(config)
    model, make = (mlp(), rows) if is_dynamic and style != "x86" else (Plain().eval(), image)
    prepared = prepare_pt2e(torch.export.export(model, (make(),)).module(), quantizer)
    return convert_pt2e(_observed(prepared, make)), make


def by_torchao(name, group=None):
    quantization = pytest.importorskip("torchao.quantization")
    options = (torch.int4, quantization.PerGroup(group)) if group else ()
    quantization.quantize_(model := mlp(), getattr(quantization, name)(*options))
    return model, rows


# From its name to the function that makes it, and the kernels that it must run on.
_STATIC = {"int8_full_product", "int8_sliding"}
_FLOWS = {
    "convert": (converted, _STATIC),
    "convert_fx": (converted_by_fx, _STATIC),
    "quantize_dynamic": (dynamic, {"int8_full_dynamic_product"}),
    "training": (lambda: trained(0), _STATIC),
    "training with fused observers": (lambda: trained(1), _STATIC),
    "PT2E x86": (lambda: pt2e("x86", False), _STATIC),
    "PT2E x86 dynamic": (lambda: pt2e("x86", True), {"int8_full_dynamic_product"}),
    "PT2E XNNPACK": (lambda: pt2e("xnnpack", False), _STATIC),
    "PT2E XNNPACK dynamic": (lambda: pt2e("xnnpack", True), {"int8_full_dynamic_product"}),
    "int8 weights": (lambda: by_torchao("Int8WeightOnlyConfig"), {"int8_weights"}),
    "int8 dynamic": (lambda: by_torchao("Int8DynamicActivationInt8WeightConfig"), {"int8_full_product"}),
    "int4 weights": (lambda: by_torchao("IntxWeightOnlyConfig", 32), {"int4_symmetric_weights"}),
    "int4 dynamic": (lambda: by_torchao("Int8DynamicActivationIntxWeightConfig", 64), {"int4_product"}),
}
FLOWS = {name: kernels for name, (_, kernels) in _FLOWS.items()}


def made_by(name):
    """The model, and a function that makes an input."""
    with warnings.catch_warnings(action="ignore"):
        return _FLOWS[name][0]()
