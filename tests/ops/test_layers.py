"""Ordinary torch.nn layers, most of which reach the kernels through decompositions."""

import pytest
import torch
import torch.nn.functional as F
from checks import check
from torch import nn


class SideBySide(nn.ModuleList):
    def forward(self, x):
        return [layer(x) for layer in self]


def check_layers(x, *layers):
    model = SideBySide(layers).eval()
    for tensor in model.state_dict().values():
        if tensor.is_floating_point() and tensor.dim() == 1:  # Norms start as the identity, which would hide a slip.
            tensor.uniform_(0.5, 1.5)
    check(model, x)


def test_norms():
    check_layers(
        torch.randn(2, 6, 5, 4),
        nn.BatchNorm2d(6),
        nn.BatchNorm2d(6, affine=False),
        nn.GroupNorm(3, 6),
        nn.InstanceNorm2d(6, affine=True),
        nn.InstanceNorm2d(6, track_running_stats=True),
        nn.LayerNorm((5, 4), bias=False),
        nn.RMSNorm(4),
        nn.Sequential(nn.Conv2d(6, 3, 2), nn.BatchNorm2d(3), nn.PReLU(3)),
    )


def test_core_aten_group_norm():
    check(
        lambda x, scale: torch.native_group_norm(x, scale, None, 2, 6, 5, 3, 0.1)[0],
        torch.randn(2, 6, 5),
        torch.randn(6),
    )


def test_images():
    check_layers(
        torch.randn(2, 4, 6, 8),
        nn.Conv2d(4, 3, 3, padding=1, padding_mode="reflect"),
        nn.Conv2d(4, 3, (3, 5), padding="same"),
        nn.PixelShuffle(2),
        nn.Unfold(3, stride=2),
        nn.GLU(1),
        nn.AdaptiveAvgPool2d(1),
        nn.AdaptiveMaxPool2d(1),
        *(nn.Upsample(scale_factor=1.5, mode=mode) for mode in ("nearest", "bilinear", "bicubic")),
    )


def test_rearrangements():
    def model(x):
        return F.native_channel_shuffle(x, 2), torch.combinations(x[0, 0], 3, True)

    check(model, torch.randn(2, 6, 4))


def test_sequences_without_a_batch():
    pools = [
        nn.MaxPool1d(3, 2, ceil_mode=True),
        nn.AvgPool1d(3, 2, 1),
        nn.AdaptiveAvgPool1d(4),
        nn.AdaptiveMaxPool1d(4),
    ]
    check_layers(torch.randn(3, 10), nn.Conv1d(3, 2, 3), *pools)


@pytest.mark.parametrize("kind", [nn.GRU, nn.LSTM])
def test_recurrent_layers(kind):
    check_layers(torch.randn(2, 3, 5), kind(5, 4, batch_first=True, bidirectional=True))


def test_transformer_layer():
    check_layers(torch.randn(2, 5, 8), nn.TransformerEncoderLayer(8, 2, 12, batch_first=True))


def test_fixed_attention_masks():
    causal = torch.ones(5, 5, dtype=torch.bool).tril()
    masks = [causal, causal.t(), causal.tril(-1), torch.ones_like(causal), causal.float(), causal.float().log()]
    check(lambda x: [F.scaled_dot_product_attention(x, x, x, mask) for mask in masks], torch.randn(2, 5, 3))


def test_products():
    def model(a, b, v):
        return [
            (a[0].mm(b[0]), a.bmm(b), a[0].mv(v), v.dot(v), v @ b, a @ v, F.linear(a, v), F.linear(v, a[0], v[:1])),
            (torch.addmm(a[0, 0, :2], a[0], b[0]), torch.addmm(v[0], a[0], b[0], beta=2, alpha=-1)),
            (
                torch.einsum("bij,bjk->ki", a, b),
                F.bilinear(v, v[:2], b, v[:2]),
                a.long() @ b.long(),
                v.double() @ b.double(),
            ),
        ]

    check(model, torch.randn(2, 3, 4) * 3, torch.randn(2, 4, 2) * 3, torch.randn(4))


def test_attention_that_the_fused_kernel_does_not_serve():
    def model(q, k, mask):
        wide, attend = q.double(), F.scaled_dot_product_attention
        return [
            attend(wide, wide, wide, mask),
            attend(wide, wide[:, :2], wide[:, 2:], is_causal=True, scale=0.3, enable_gqa=True),
            attend(q, k, k[:, :1], mask, enable_gqa=True),
            torch.ops.aten._scaled_dot_product_flash_attention_for_cpu(q, q, q, 0, True)[0],
            torch._masked_softmax(q @ q.mT, mask[1:3], 3, 1),
        ]

    check(model, torch.randn(2, 4, 5, 3), torch.randn(2, 2, 5, 3), torch.ones(5, 5, dtype=torch.bool).tril(-1))


def test_quantization_that_a_model_spells_out():
    def model(x, scales, zeros, weight):
        return [
            torch.fake_quantize_per_tensor_affine(x, 0.1, 3, -8, 7),
            torch.fake_quantize_per_tensor_affine(x.log(), scales[:1], zeros[:1], 0, 15),
            torch.fake_quantize_per_channel_affine(x, scales, zeros, 0, 0, 15),
            torch._int_mm(weight, weight.T),
            torch._weight_int8pack_mm(x, weight, x[0, :5]),
        ]

    ties, weight = torch.arange(-24, 24).reshape(3, 16) * 0.05, torch.randint(-128, 128, (5, 16), dtype=torch.int8)
    check(model, ties, torch.tensor([0.1, 0.3, 0.02]), torch.tensor([5, 0, 9], dtype=torch.int32), weight)


@pytest.mark.parametrize("dtype", [torch.uint16, torch.uint32])
def test_wide_unsigned_integers(dtype):
    x = torch.tensor([0, 7, torch.iinfo(dtype).max]).to(dtype)
    check(lambda x: (x / 3, x.long(), x * x, x == x[2], x.sum(), (x.double() / 2).to(dtype)), x)
    try:
        x[x.long() % 3]
    except NotImplementedError:
        pytest.skip(f"this release of PyTorch cannot index a tensor of {dtype}")
    check(lambda x: x[x.long() % 3], x)
