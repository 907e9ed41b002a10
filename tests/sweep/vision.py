"""Classifiers, segmenters and detectors."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from sweep.cases import batch, case, inputs, plane
from torch import nn
from torch.autograd import Variable


def conv_bn(ins, outs, stride=1):
    return nn.Sequential(nn.Conv2d(ins, outs, 3, stride, 1, bias=False), nn.BatchNorm2d(outs), nn.ReLU(inplace=True))


@case(inputs((2, 1, 28, 28), (1, 1, 28, 28), (4, 1, 28, 28)), batch())
class SpatialTransformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.localization = nn.Sequential(nn.Conv2d(1, 4, 7), nn.MaxPool2d(4), nn.Tanh())
        self.fc_loc, self.conv, self.fc = nn.Linear(100, 6), nn.Conv2d(1, 6, 5), nn.Linear(864, 10)
        self.fc_loc.weight.data.mul_(0.2)
        self.fc_loc.bias.data.copy_(torch.tensor([1.0, 0, 0, 0, 1, 0]))

    def forward(self, x):
        theta = self.fc_loc(self.localization(x).view(-1, 100)).view(-1, 2, 3)
        x = F.grid_sample(x, F.affine_grid(theta, x.size(), align_corners=False), align_corners=False)
        x = F.dropout(F.relu(F.max_pool2d(self.conv(x), 2)), training=self.training)
        return F.log_softmax(self.fc(x.view(-1, int(np.prod(x.size()[1:])))), dim=1)


@case(inputs((1, 3, 32, 32), (1, 3, 16, 16), (1, 3, 48, 17), (1, 3, 27, 41)), plane(16, 48))
class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.inc, self.down1, self.down2 = conv_bn(3, 32), conv_bn(32, 32), conv_bn(32, 32)
        self.up1, self.up2 = nn.ConvTranspose2d(32, 32, 2, 2), nn.Upsample(None, 2, "bilinear", True)
        self.conv1, self.conv2, self.outc = conv_bn(64, 32), conv_bn(64, 32), nn.Conv2d(32, 2, 1)

    def join(self, x, skip):
        dy, dx = skip.size()[2] - x.size()[2], skip.size()[3] - x.size()[3]
        return torch.cat([skip, F.pad(x, [dx // 2, dx - dx // 2, dy // 2, dy - dy // 2])], dim=1)

    def forward(self, x):
        x1 = self.inc(x)
        x2 = self.down1(F.max_pool2d(x1, 2))
        x = self.conv1(self.join(self.up1(self.down2(F.max_pool2d(x2, 2))), x2))
        return self.outc(self.conv2(self.join(self.up2(x), x1)))


@case(inputs((2, 3, 28, 28), (1, 3, 8, 8), (3, 3, 40, 25)), batch() | plane(8, 40))
class SeCbamResNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem, self.body = conv_bn(3, 32), nn.Sequential(conv_bn(32, 32), *conv_bn(32, 32)[:2])
        self.mlp = nn.Sequential(nn.Flatten(), nn.Linear(32, 8), nn.ReLU(), nn.Linear(8, 32))
        self.spatial, self.fc = nn.Conv2d(2, 1, 7, padding=3), nn.Linear(32, 10)

    def forward(self, x):
        x = self.stem(x)
        out = self.body(x)
        size = (out.size(2), out.size(3))
        gate = self.mlp(F.avg_pool2d(out, size, stride=size)) + self.mlp(F.max_pool2d(out, size, stride=size))
        out = out * torch.sigmoid(gate).unsqueeze(2).unsqueeze(3).expand_as(out)
        out = out * self.spatial(torch.cat((out.max(1)[0].unsqueeze(1), out.mean(1).unsqueeze(1)), 1)).sigmoid()
        out += x
        return self.fc(F.avg_pool2d(F.relu(out), out.size()[2:]).view(out.size(0), -1))


class SameConv(nn.Conv2d):
    def forward(self, x):
        (h, w), k, s = x.size()[-2:], self.kernel_size[0], self.stride[0]
        pad_h, pad_w = max((math.ceil(h / s) - 1) * s + k - h, 0), max((math.ceil(w / s) - 1) * s + k - w, 0)
        if pad_h > 0 or pad_w > 0:
            x = F.pad(x, [pad_w // 2, pad_w - pad_w // 2, pad_h // 2, pad_h - pad_h // 2])
        return F.conv2d(x, self.weight, self.bias, self.stride, 0, self.dilation, self.groups)


class Swish(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * torch.sigmoid(x)


@case(inputs((1, 3, 32, 32), (1, 3, 12, 13), (1, 3, 48, 30), (1, 3, 33, 47)), plane(12, 48))
class SamePaddedMbConv(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem, self.depthwise = SameConv(3, 16, 3, 2), SameConv(16, 16, 5, 2, groups=16)
        self.bn, self.squeeze, self.project = nn.BatchNorm2d(16), SameConv(16, 16, 1), SameConv(16, 8, 1)

    def forward(self, x):
        x = Swish.apply(self.bn(self.depthwise(Swish.apply(self.stem(x)))))
        return self.project(x * torch.sigmoid(self.squeeze(F.adaptive_avg_pool2d(x, 1))))


@case(inputs((2, 3, 16, 16), (1, 3, 8, 8), (3, 3, 24, 32)), batch() | plane(8, 32))
class VisionTransformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.patches, self.cls = nn.Conv2d(3, 16, 4, 4), nn.Parameter(torch.randn(1, 1, 16))
        self.pos = nn.Parameter(torch.randn(1, 16, 4, 4))
        self.norm, self.qkv, self.head = nn.LayerNorm(16), nn.Linear(16, 48), nn.Linear(16, 5)

    def forward(self, x):
        x = self.patches(x)
        x = x + F.interpolate(self.pos, size=x.shape[-2:], mode="bicubic", align_corners=False)
        x = torch.cat((self.cls.expand(x.shape[0], -1, -1), x.flatten(2).transpose(1, 2)), dim=1)
        B, N, C = x.shape
        q, k, v = self.qkv(self.norm(x)).reshape(B, N, 3, 2, C // 2).permute(2, 0, 3, 1, 4)
        attn = (torch.einsum("bhid,bhjd->bhij", q, k) * 8**-0.5).softmax(dim=-1)
        return self.head((x + torch.einsum("bhij,bhjd->bhid", attn, v).transpose(1, 2).reshape(B, N, C))[:, 0])


@case(inputs((1, 8, 10, 10), (1, 8, 8, 8), (1, 8, 16, 5), (1, 8, 13, 7)), plane(5, 16))
class ShiftedWindows(nn.Module):
    def __init__(self):
        super().__init__()
        self.qkv, self.table = nn.Linear(8, 24), nn.Parameter(torch.randn(49))
        self.register_buffer("index", torch.randint(49, (16, 16)))

    def windows(self, x):
        B, H, W, C = x.shape
        return x.view(B, H // 4, 4, W // 4, 4, C).permute(0, 1, 3, 2, 4, 5).contiguous().view(-1, 16, C)

    def forward(self, x):
        H, W = x.shape[2:]
        x = F.pad(x.permute(0, 2, 3, 1), (0, 0, 0, (4 - W % 4) % 4, 0, (4 - H % 4) % 4))
        _, Hp, Wp, _ = x.shape
        regions, bands = torch.zeros(1, Hp, Wp, 1), (slice(0, -4), slice(-4, -2), slice(-2, None))
        for i, rows in enumerate(bands):
            for j, columns in enumerate(bands):
                regions[:, rows, columns, :] = 3 * i + j
        regions = self.windows(regions)
        mask = (regions != regions.transpose(1, 2)) * -100.0
        q, k, v = self.qkv(self.windows(torch.roll(x, (-2, -2), (1, 2))).tanh()).chunk(3, -1)
        x = (q @ k.transpose(1, 2) + self.table[self.index] + mask).softmax(-1) @ v
        x = x.view(1, Hp // 4, Wp // 4, 4, 4, 8).permute(0, 1, 3, 2, 4, 5).reshape(1, Hp, Wp, 8)
        return torch.roll(x, (2, 2), (1, 2))[:, :H, :W].contiguous()


@case(inputs((1, 3, 48, 48), (1, 3, 16, 16), (1, 3, 64, 50)), plane(16, 64))
class YoloWithCachedGrid(nn.Module):
    def __init__(self):
        super().__init__()
        self.backbone = nn.Sequential(conv_bn(12, 32), conv_bn(32, 32), conv_bn(32, 32, 2), nn.Conv2d(32, 14, 1))
        self.register_buffer("anchors", torch.tensor([[10.0, 13], [16, 30]]).view(1, 2, 1, 1, 2))
        self.grid = [torch.zeros(1)]

    def forward(self, x):
        x = self.backbone(F.pixel_unshuffle(x[..., : x.size(2) // 2 * 2, : x.size(3) // 2 * 2], 2))
        bs, _, ny, nx = x.shape
        x = x.view(bs, 2, 7, ny, nx).permute(0, 1, 3, 4, 2).contiguous()
        if self.grid[0].shape[2:4] != x.shape[2:4]:
            yv, xv = torch.meshgrid([torch.arange(ny), torch.arange(nx)], indexing="ij")
            self.grid[0] = torch.stack((xv, yv), 2).view(1, 1, ny, nx, 2).float()
        y = x.sigmoid()
        y[..., 0:2] = (y[..., 0:2] * 2.0 - 0.5 + self.grid[0]) * 4
        y[..., 2:4] = (y[..., 2:4] * 2) ** 2 * self.anchors
        return y.view(bs, -1, 7)


@case(inputs((2, 3, 24, 24), offset=10))
class OldYoloLayer(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.anchors, self.grid_size = nn.Conv2d(3, 12, 4, 4), [(10, 14), (23, 27)], 0

    def forward(self, x):
        FloatTensor = torch.cuda.FloatTensor if x.is_cuda else torch.FloatTensor
        p = self.conv(x.clamp(max=20))
        g = p.size(2)
        p = p.view(x.size(0), 2, 6, g, g).permute(0, 1, 3, 4, 2).contiguous()
        if g != self.grid_size:
            self.grid_size = g
            self.grid_x = torch.arange(g).repeat(g, 1).view([1, 1, g, g]).type(FloatTensor)
            self.scaled = FloatTensor([(w / 4, h / 4) for w, h in self.anchors]).view(1, 2, 1, 1, 2)
        boxes = FloatTensor(p[..., :4].shape)
        boxes[..., 0] = torch.sigmoid(p[..., 0]).data + self.grid_x
        boxes[..., 1] = torch.sigmoid(p[..., 1]).data + self.grid_x.transpose(2, 3)
        boxes[..., 2:] = torch.exp(p[..., 2:4].data) * self.scaled
        return boxes.view(x.size(0), -1, 4) * 4, p[..., 4:].sigmoid()


@case(inputs((1, 3, 32, 32), (1, 3, 24, 24), (1, 3, 47, 38)), plane(24, 48))
class PyramidPooling(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(conv_bn(3, 32), conv_bn(32, 32), nn.MaxPool2d(3, 2, 1))
        self.stages = nn.ModuleList(nn.Sequential(nn.AdaptiveAvgPool2d(n), nn.Conv2d(32, 4, 1)) for n in (1, 2, 3, 6))
        self.atrous, self.head = nn.Conv2d(32, 8, 3, padding=4, dilation=4), nn.Conv2d(24, 3, 1)

    def forward(self, image):
        x = self.stem(image)
        priors = [F.interpolate(each(x), x.shape[2:], mode="bilinear", align_corners=True) for each in self.stages]
        return {"out": F.interpolate(self.head(torch.cat([*priors, self.atrous(x)], 1)), image.shape[2:])}


@case(inputs((2, 3, 28, 28)))
class NormalizedTracedBackbone(nn.Module):
    def __init__(self):
        super().__init__()
        backbone = nn.Sequential(conv_bn(3, 32), conv_bn(32, 32), nn.AdaptiveAvgPool2d(1), nn.Flatten()).eval()
        self.backbone, self.fc = torch.jit.trace(backbone, torch.rand(1, 3, 28, 28)), nn.Linear(32, 4)

    def forward(self, x):
        x = x.clone()
        mean, std = (torch.as_tensor(each, dtype=x.dtype) for each in ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]))
        if (std == 0).any():
            raise ValueError("std is zero")
        x.sub_(mean[:, None, None]).div_(std[:, None, None])
        with torch.no_grad():
            features = self.backbone(x)
        return self.fc(features)


@case(inputs((2, 3, 24, 24), (1, 3, 24, 24), (3, 3, 24, 24)), batch())
class DenseShuffleNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = conv_bn(3, 32)
        self.dense = nn.ModuleList(
            nn.Sequential(nn.BatchNorm2d(n), nn.ReLU(), nn.Conv2d(n, 32, 3, padding=1)) for n in (32, 64)
        )
        self.grouped, self.p = nn.Conv2d(96, 96, 1, stride=2, groups=4), nn.Parameter(torch.ones(1) * 3)

    def forward(self, x):
        x = self.stem(x)
        for layer in self.dense:
            x = torch.cat([x, layer(x)], 1)
        n, c, h, w = x.data.size()
        x = x.view(n, 4, c // 4, h, w).transpose(1, 2).contiguous().view(n, -1, h, w)
        shortcut = F.pad(x[:, :48, ::2, ::2], (0, 0, 0, 0, 24, 24), "constant", 0)
        x = (self.grouped(x) + shortcut).clamp(min=1e-6).pow(self.p)
        return F.normalize(F.avg_pool2d(x, (x.size(-2), x.size(-1))).pow(1.0 / self.p).flatten(1))


@case(inputs((2, 1, 16, 16), (1, 1, 16, 16), (3, 1, 16, 16)), batch())
class CapsuleNetwork(nn.Module):
    def __init__(self):
        super().__init__()
        self.primary, self.W = nn.Conv2d(1, 8, 7, 3), nn.Parameter(0.3 * torch.randn(1, 32, 3, 6, 4))

    def squash(self, x):
        squared = (x**2).sum(-1, keepdim=True)
        return squared / (1 + squared) * x / torch.sqrt(squared + 1e-8)

    def forward(self, x):
        u = self.squash(self.primary(x).view(x.size(0), -1, 4))
        u_hat = torch.matmul(self.W, u[:, :, None, :, None]).squeeze(-1)
        b = Variable(torch.zeros(x.size(0), 32, 3, 1))
        for _ in range(3):
            v = self.squash((F.softmax(b, dim=2) * u_hat).sum(dim=1, keepdim=True))
            b = b + (u_hat * v).sum(-1, keepdim=True)
        lengths = v.squeeze(1).norm(dim=-1)
        return lengths, Variable(torch.eye(3)).index_select(0, lengths.max(dim=1)[1].data)


@case(inputs((1, 1, 24, 40), (1, 1, 24, 24), (1, 1, 24, 61)), {3: plane(24, 64)[3]})
class Crnn(nn.Module):
    def __init__(self):
        super().__init__()
        self.cnn = nn.Sequential(conv_bn(1, 32), conv_bn(32, 32), nn.MaxPool2d((24, 2), (24, 2), (0, 1)))
        self.rnn, self.fc = nn.LSTM(32, 8, bidirectional=True), nn.Linear(16, 11)

    def forward(self, x):
        x = self.cnn(x)
        assert x.size(2) == 1, "the height must be 1"
        x, _ = self.rnn(x.squeeze(2).permute(2, 0, 1))
        T, b, h = x.size()
        return self.fc(x.view(T * b, h)).view(T, b, -1).log_softmax(2)


@case(inputs((1, 3, 28, 28), (1, 3, 24, 24), (1, 3, 31, 40), offset=10), plane(24, 40))
class SoftArgmaxPose(nn.Module):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(conv_bn(5, 32), conv_bn(32, 32), nn.Conv2d(32, 4, 1))

    def forward(self, x):
        n, _, h, w = x.shape
        ys, xs = torch.meshgrid(torch.linspace(-1, 1, h), torch.linspace(-1, 1, w), indexing="ij")
        heat = self.net(torch.cat([x, xs.expand(n, 1, -1, -1), ys.expand(n, 1, -1, -1)], 1))
        heat = F.softmax(heat.view(n, 4, -1), 2).view_as(heat)
        return heat, torch.stack([(heat * (xs + 1)).sum((2, 3)) * (w - 1), (heat * (ys + 1)).sum((2, 3)) * h], -1) / 2
