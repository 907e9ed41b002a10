"""Small models that between them reach every kernel, and every kind of statement and instruction."""

import torch
import torch.nn.functional as F
from torch import nn
from torch.export import Dim

import rushlight
from rushlight.ir.detection import DEFORM_CONV2D, NMS, ROI_ALIGN, SUPPRESS


class Cache(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("rows", torch.ones(6, 3))
        self.register_buffer("count", torch.tensor(0))

    def forward(self, x):
        self.rows[(self.count + torch.arange(x.shape[0])) % 6] = x
        self.count += x.shape[0]
        return self.rows.sum(0)


def control(x):
    y = torch.cond(x.sum() > 0, lambda x: x + 1, lambda x: x * 2, (x,))
    return torch.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, y * y.mean()), (torch.tensor(0), y))[1]


def tour():
    """By name: a model, its inputs, and its dynamic shapes."""
    torch.manual_seed(0)
    r, rows = torch.randn, [{0: Dim("rows", max=5)}]

    def images(*shape):
        return r(shape).movedim(1, -1).contiguous()

    def on_images(layer, *shape):
        """With channels last at both ends, the kernel reads and writes the caller's tensors."""
        return lambda x: layer(x.movedim(-1, 1)).movedim(1, -1), (images(*shape),), None

    pruned = r(21, 40) * (torch.rand(21, 40) < 0.01) + torch.eye(21, 40) * (torch.arange(40) < 3)
    attention = F.scaled_dot_product_attention
    return {
        "linear": (nn.Sequential(nn.Linear(5, 7), nn.GELU("tanh")), (r(3, 5),), rows),
        "matmul": (lambda a, b, c: a @ b + c, (r(2, 3, 4), r(2, 4, 5), r(2, 3, 5)), None),
        "convolution": on_images(nn.Conv2d(4, 2, 2, 2, 1, groups=2), 2, 4, 5, 4),
        "convolution_3d": on_images(nn.Conv3d(4, 12, 2, padding=1, groups=2), 2, 4, 2, 3, 2),
        "winograd": on_images(nn.Conv2d(32, 32, 3, padding=1), 1, 32, 9, 7),
        "winograd_2x2": on_images(nn.Conv2d(32, 128, 3, padding=1), 1, 32, 9, 7),
        "winograd_2x4": on_images(nn.Conv2d(32, 32, 3, padding=1), 2, 32, 7, 7),
        "depthwise": on_images(nn.Sequential(nn.Conv2d(3, 3, 2, groups=3), nn.SiLU()), 2, 3, 3, 7),
        "depthwise_3x3": on_images(nn.Conv2d(3, 3, 3, 2, 1, groups=3), 2, 3, 5, 4),
        "depthwise_3d": on_images(nn.Conv3d(3, 3, 2, padding=1, groups=3), 2, 3, 2, 3, 2),
        "pairs": on_images(nn.Conv1d(48, 32, 9), 2, 48, 32),
        "sliding": on_images(nn.Conv2d(17, 17, 5, padding=2, groups=17), 2, 17, 3, 8),
        "grouped": on_images(nn.Conv2d(20, 20, 3, padding=1, groups=5), 2, 20, 3, 3),
        "planar": (nn.Sequential(nn.Conv2d(2, 2, 3, 2, 1), nn.SiLU(), nn.MaxPool2d(2, 1)), (r(2, 2, 7, 64),), None),
        "resize_pixels": (lambda x: F.interpolate(x.movedim(3, 1), (3, 4), mode="bilinear"), (r(2, 2, 3, 5),), None),
        "resize": (nn.Upsample(scale_factor=1.5, mode="bilinear"), (r(1, 2, 3, 5),), None),
        "grid_sample": (
            lambda x, grid: F.grid_sample(x, grid, align_corners=True),
            (r(2, 2, 3, 4), r(2, 2, 3, 2)),
            None,
        ),
        "transpose": (lambda x: x.mT, (r(2, 9, 17),), None),
        "interleave": (nn.PixelShuffle(3), (r(2, 9, 2, 17),), None),
        "channel_norms": (lambda x: (x.softmax(1), F.group_norm(x, 2, x[0, :, 0])), (r(2, 4, 9),), None),
        "transposed": on_images(nn.ConvTranspose2d(2, 3, 3, 2, 1), 2, 2, 3, 2),
        "planar_sliding": (nn.Sequential(nn.Conv2d(2, 1, (7, 2), 1, 1), nn.SiLU()), (r(2, 2, 12, 30),), None),
        "planar_transposed": (nn.ConvTranspose2d(2, 2, 3, 2, 1), (r(2, 2, 3, 33),), None),
        "max_pool": on_images(nn.MaxPool2d(3, 2, 1, ceil_mode=True), 2, 3, 5, 4),
        "average_pool": on_images(nn.AdaptiveAvgPool2d((3, 2)), 2, 3, 5, 5),
        "attention": (attention, (r(2, 2, 3, 4), r(2, 2, 5, 4), r(2, 2, 5, 3), r(3, 5)), None),
        "row_attention": (attention, (r(2, 2, 1, 4), r(2, 2, 5, 4), r(2, 2, 5, 3), r(1, 5)), None),
        "norms": (lambda x, w: (x.softmax(1), F.layer_norm(x, (9,), w, w)), (r(3, 9), r(9)), None),
        "sort": (lambda x: (x.argsort(), x.argsort(stable=True)), (r(2, 20),), None),
        "top": (lambda x: (x.topk(2)[1], x.topk(9)[1]), (r(2, 130),), None),
        "order": (lambda x: (x.kthvalue(2)[1], x.mode()[1]), (r(2, 7),), None),
        "fourier": (lambda x: torch.fft.irfft(torch.fft.rfft(x)), (r(3, 12),), None),
        "chirp": (torch.fft.fft, (r(2, 53),), None),
        "solve": (torch.linalg.solve, (r(2, 3, 3).double(), r(2, 3, 2).double()), None),
        "cholesky": (lambda x: torch.linalg.cholesky_ex(x)[0], (torch.eye(3).double() + 0.1,), None),
        "qr": (torch.linalg.qr, (r(4, 3).double(),), None),
        "singular": (torch.linalg.svdvals, (r(3, 4).double(),), None),
        "exponential": (torch.linalg.matrix_exp, (r(2, 3, 3).double(),), None),
        "gather": (lambda x, i: (x[i], x.gather(1, i[:, None])), (r(4, 3), torch.tensor([2, 0])), None),
        "scatter": (lambda x, i: x.index_add(1, i, x[:, :2]), (r(4, 3), torch.tensor([2, 2])), None),
        "row_dots": (nn.Sequential(nn.Linear(20, 2), nn.Hardswish()), (r(31, 20),), None),
        "reductions": (
            lambda x: (x.sum(0), (x * x).sum(0), x.mean(), x.argmax(1), x.cumprod(1), (x > 0).any(0)),
            (r(3, 20),),
            rows,
        ),
        "integers": (lambda i: ((i // 3).to(torch.int8) << 2, i.short() % 5 == 1), (torch.arange(-4, 9),), None),
        "picking": (lambda x: x[x[:, 0] > 0].tanh(), (r(4, 3),), rows),
        "control": (control, (r(4),), None),
        "recurrent": (nn.RNN(2, 3), (r(3, 1, 2),), rows),
        "sparse": (lambda x: F.linear(x, pruned, pruned[:, 0]).tanh(), (r(3, 40),), rows),
        "state": (Cache(), (r(2, 3),), rows),
        "suppress": (lambda *x: SUPPRESS(*x, 3), (r(2, 5, 4), r(2, 2, 5), torch.tensor(0.1), torch.tensor(0.0)), None),
        "nms": (lambda x, groups: NMS(x, x[:, 0].round(), groups, 0.1)[:9], (r(1001, 4), torch.arange(1001) % 3), None),
        "roi_align": (
            lambda *x: ROI_ALIGN(*x, (2, 3), 2.0, 0, False, "avg"),
            (r(2, 3, 4, 5), r(3, 4), torch.tensor([1, 0, 1])),
            None,
        ),
        "deform": (
            lambda *x: DEFORM_CONV2D(*x, None, (1, 1), (1, 0), (1, 1)),
            (r(2, 4, 3, 3), r(3, 4, 2, 1), r(2, 8, 2, 3), r(2, 4, 2, 3)),
            None,
        ),
    }


def quantized_tour():
    """By name: a model, its inputs, and the options that quantize it."""
    torch.manual_seed(0)
    x, first, depthwise = torch.randn(2, 4, 3, 3), nn.Conv2d(4, 6, 2, padding=1, groups=2), nn.Conv2d(6, 6, 2, groups=6)
    mixing, last, table = nn.Conv2d(6, 6, 1), nn.Linear(6, 5), nn.Embedding(3, 6)

    def images(x):
        y = F.max_pool2d(depthwise(first(x).tanh()).tanh(), 2)
        return last(((mixing(y) + y) + y).flatten(1))

    def layers(x, ids):
        return first(x), last(table(ids)) + x[0, 0, 0, 0]

    words, wide = torch.randn(65, 64), torch.randn(3, 32)

    def language(ids):
        return F.linear(F.linear(F.embedding(ids, words), words[:64] / 8), words)

    def given(x):
        fixed = torch.fake_quantize_per_tensor_affine(x, 0.02, 128, 0, 255)
        own = torch.fake_quantize_per_tensor_affine(x, x.abs().amax() / 127, torch.tensor(128).int(), 0, 255)
        int8, int4 = (torch.fake_quantize_per_tensor_affine(wide, 2 / top, 0, -top, top - 1) for top in (128, 8))
        return F.linear(fixed, int8), F.linear(own, int8), F.linear(x, int4), F.linear(own, int4)

    def dilated(x):
        return [F.conv2d(x, depthwise.weight[:4], None, 1, 2, gap, 4) for gap in (1, 2)]

    cube, square = nn.Conv3d(2, 3, 2, padding=1), nn.Conv2d(32, 16, 3, padding=1)
    volume, image = torch.randn(2, 2, 2, 3, 2), torch.randn(1, 32, 18, 20)
    colours = torch.randn(1, 4, 2, 70)
    both, rows = (x, torch.tensor([0, 2])), [None, {0: Dim("rows", max=5)}]
    return {
        "static": (images, (x,), {"quantize": "int8", "calibration": [x]}),
        "dilated": (dilated, (x,), {"quantize": "int8", "calibration": [x]}),
        "volume": (cube, (volume,), {"quantize": "int8", "calibration": [volume]}),
        "winograd_int8": (square, (image,), {"quantize": "int8", "calibration": [image]}),
        "colours": (first, (colours,), {"quantize": "int8", "calibration": [colours]}),
        "language": (language, both[1:], {"quantize": "int4"}),
        "widened_int4": (nn.Linear(32, 17), (torch.randn(25, 32),), {"quantize": "int4"}),
        "given": (given, (wide,), {}),
        **{mode: (layers, both, {"quantize": mode, "dynamic_shapes": rows}) for mode in ("int8", "int4", "float16")},
    }


@torch.library.custom_op("tour::shift", mutates_args=())
def shift(x: torch.Tensor, absent: torch.Tensor | None, amount: float) -> torch.Tensor:
    return x + amount


shift.register_fake(lambda x, absent, amount: torch.empty_like(x))


def with_bound_function():
    """relu(x) + 1.5, on four floats. The application's function "bound" does the adding."""
    return rushlight.bind(rushlight.trace(lambda x: shift(x.relu(), None, 1.5), torch.ones(4)), shift, "bound")
