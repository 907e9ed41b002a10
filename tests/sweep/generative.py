"""Models that make, mend and restyle images."""

import math

import torch
import torch.nn.functional as F
from sweep.cases import batch, case, inputs, plane, structured
from torch import nn
from torch.nn.utils import parametrizations, spectral_norm


def masked_images():
    shape = (1, 3, 32, 32)
    masks = [(each != 0).float() for each in structured(*shape)[2:7]]
    masks = [(torch.rand(1, 1, 32, 32) > 0.5).float().repeat(1, 3, 1, 1), *masks]
    return [(torch.rand(shape) * scale, mask) for scale in (1, 255) for mask in masks]


class PartialConv(nn.Module):
    def __init__(self, ins, outs):
        super().__init__()
        self.conv, self.mask_conv = nn.Conv2d(ins, outs, 3, padding=1), nn.Conv2d(ins, outs, 3, padding=1, bias=False)
        nn.init.constant_(self.mask_conv.weight, 1.0)

    def forward(self, x, mask):
        output = self.conv(x * mask)
        bias = self.conv.bias.view(1, -1, 1, 1).expand_as(output)
        with torch.no_grad():
            count = self.mask_conv(mask)
        holes = count == 0
        output = (output - bias) * self.conv.weight[0].numel() / count.masked_fill_(holes, 1.0) + bias
        return output.masked_fill_(holes, 0.0), torch.ones_like(output).masked_fill_(holes, 0.0)


@case(masked_images)
class Inpainter(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList([PartialConv(3, 32), PartialConv(32, 32), PartialConv(32, 32)])

    def forward(self, x, mask):
        for layer in self.layers:
            x, mask = layer(x, mask)
            x = F.leaky_relu(x, 0.2)
        return x, mask


@case(inputs((1, 3, 32, 32)))
class NormalizedFeatures(nn.Module):
    """With no bias, a black region stays zero up to the division."""

    def __init__(self):
        super().__init__()
        self.conv1, self.conv2 = nn.Conv2d(3, 32, 3, padding=1, bias=False), nn.Conv2d(32, 64, 3, padding=1, bias=False)

    def forward(self, x):
        x = self.conv2(F.relu(self.conv1(x)))
        return x / (torch.sqrt(torch.sum(x**2, dim=1, keepdim=True)) + 1e-10)


class MaskedConv(nn.Conv2d):
    def __init__(self, kind, ins, outs, size):
        super().__init__(ins, outs, size, padding=size // 2)
        self.register_buffer("mask", torch.ones_like(self.weight.data))
        self.mask[:, :, size // 2, size // 2 + (kind == "B") :] = 0
        self.mask[:, :, size // 2 + 1 :] = 0

    def forward(self, x):
        self.weight.data *= self.mask
        return super().forward(x)


@case(inputs((1, 1, 28, 28)))
class PixelCnn(nn.Sequential):
    def __init__(self):
        layers = [MaskedConv("A", 1, 32, 7), nn.ReLU(True), MaskedConv("B", 32, 32, 3), nn.BatchNorm2d(32)]
        super().__init__(*layers, nn.ReLU(True), nn.Conv2d(32, 4, 1))


@case(inputs((2, 16), (1, 16), (4, 16)), batch())
class DcganGenerator(nn.Module):
    def __init__(self):
        super().__init__()
        self.main = nn.Sequential(
            *(nn.ConvTranspose2d(16, 32, 6, 1, 0, bias=False), nn.BatchNorm2d(32), nn.ReLU(True)),
            *(nn.ConvTranspose2d(32, 32, 4, 2, 1, bias=False), nn.BatchNorm2d(32, 0.8), nn.ReLU(True)),
            *(nn.Upsample(scale_factor=2), nn.Conv2d(32, 32, 3, padding=1), nn.LeakyReLU(0.2, True)),
            *(nn.Conv2d(32, 3, 3, padding=1), nn.Tanh()),
        )

    def forward(self, z):
        return self.main(z.view(*z.shape, 1, 1))


@case(inputs((2, 3, 24, 24), offset=3))
class SpectralCritic(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1 = spectral_norm(nn.Conv2d(3, 32, 3, padding=1))
        self.conv2 = parametrizations.spectral_norm(nn.Conv2d(32, 32, 3, padding=1))
        self.qkv, self.gamma = nn.Conv2d(32, 40, 1), nn.Parameter(torch.tensor([0.5]))
        self.fc = parametrizations.weight_norm(nn.Linear(32, 4))
        for _ in range(5):  # The power iteration runs only in training.
            self.conv1(torch.zeros(1, 3, 4, 4))

    def forward(self, x):
        x = F.avg_pool2d(F.leaky_relu(self.conv2(F.leaky_relu(self.conv1(x), 0.1)), 0.1), 4)
        q, k, v = self.qkv(x).flatten(2).split([4, 4, 32], 1)
        attention = F.softmax(torch.bmm(q.permute(0, 2, 1), k), -1)
        x = self.gamma * torch.bmm(v, attention.permute(0, 2, 1)).view(x.size()) + x
        return self.fc(x.sum([2, 3]))


@case(inputs((2, 12)))
class HandWrittenSpectralNorm(nn.Module):
    """It takes a step of the power iteration on every call, in evaluation too."""

    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(8, 12))
        self.u, self.v = (nn.Parameter(torch.randn(n), requires_grad=False) for n in (8, 12))

    def forward(self, x):
        self.v.data = F.normalize(torch.mv(torch.t(self.weight.data), self.u.data), dim=0)
        self.u.data = F.normalize(torch.mv(self.weight.data, self.v.data), dim=0)
        return F.linear(x, self.weight / self.u.dot(self.weight.mv(self.v)).expand_as(self.weight))


@case(lambda: [(z, torch.randint(10, (len(z),))) for (z,) in inputs((3, 8), (1, 8), (4, 8))()], batch(), batch())
class ConditionalVaeDecoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Sequential(nn.Linear(18, 8 * 49), nn.BatchNorm1d(8 * 49), nn.ELU(), nn.Unflatten(1, (8, 7, 7)))
        self.up1, self.up2 = nn.ConvTranspose2d(8, 8, 3, 2, 1, output_padding=1), nn.ConvTranspose2d(8, 1, 3, 2, 1)

    def forward(self, z, labels):
        onehot = torch.zeros(labels.size(0), 10).to(labels.device)
        onehot.scatter_(1, labels.unsqueeze(1), 1)
        x = F.relu(self.up1(self.fc(torch.cat((z, onehot), dim=-1))))
        return torch.sigmoid(self.up2(x, output_size=(28, 28)))


@case(inputs((2, 3, 16, 16)))
class VectorQuantizer(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder, self.codebook = nn.Conv2d(3, 8, 4, 2, 1), nn.Embedding(20, 8)

    def forward(self, x):
        z = self.encoder(x).permute(0, 2, 3, 1).contiguous()
        flat, codes = z.view(-1, 8), self.codebook.weight
        nearest = ((flat**2).sum(1, keepdim=True) + (codes**2).sum(1) - 2 * flat @ codes.t()).argmin(1).unsqueeze(1)
        onehot = torch.zeros(nearest.shape[0], 20).scatter_(1, nearest, 1)
        quantized, usage = (onehot @ codes).view(z.shape), onehot.mean(0)
        perplexity = torch.exp(-torch.sum(usage * torch.log(usage + 1e-10)))
        return z + (quantized - z).detach(), F.mse_loss(quantized, z), perplexity


@case(inputs((1, 3, 28, 28), (1, 3, 8, 8), (1, 3, 37, 26)), plane(8, 40))
class GramFeatures(nn.Module):
    def __init__(self):
        super().__init__()
        self.mean, self.std = torch.tensor([0.48, 0.46, 0.41]).view(-1, 1, 1), torch.full((3, 1, 1), 0.23)
        layers = [nn.Conv2d(3, 32, 3, padding=1), nn.ReLU(True), nn.Conv2d(32, 32, 3, padding=1), nn.ReLU(True)]
        self.features, self.taps = nn.Sequential(*layers, nn.MaxPool2d(2)), []
        for index in (0, 2, 4):
            self.features[index].register_forward_hook(lambda module, args, output: self.taps.append(output))

    def gram(self, x):
        a, b, c, d = x.size()
        return torch.mm(x.view(a * b, c * d), x.view(a * b, c * d).t()).div(a * b * c * d)

    def forward(self, x):
        self.taps.clear()
        self.features((x - self.mean) / self.std)
        return [self.gram(each) for each in self.taps]


@case(inputs((1, 3, 28, 28), (1, 3, 8, 8), (1, 3, 37, 26)), plane(8, 40))
class FastStyleTransfer(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.residual = self.block(3, 32, 5), nn.Sequential(self.block(32, 32, 3), self.block(32, 32, 3))
        self.last = nn.Conv2d(32, 3, 3, padding=1, padding_mode="reflect")

    def block(self, ins, outs, size):
        layers = nn.ReflectionPad2d(size // 2), nn.Conv2d(ins, outs, size), nn.InstanceNorm2d(outs, affine=True)
        return nn.Sequential(*layers, nn.ReLU())

    def forward(self, x):
        x = self.first(x)
        return self.last(F.interpolate(x + self.residual(x), mode="nearest", scale_factor=2))


@case(inputs((1, 3, 26, 26), (1, 3, 8, 9), (1, 3, 40, 40), (1, 3, 27, 33)), plane(8, 40))
class SuperResolver(nn.Module):
    def __init__(self):
        super().__init__()
        self.head, self.act = nn.Conv2d(3, 32, 3, padding="same"), nn.PReLU(32)
        self.body = nn.Sequential(nn.Conv2d(32, 32, 4, 4), nn.GELU(), nn.ConvTranspose2d(32, 32, 4, 4))
        self.tail = nn.Sequential(nn.Conv2d(32, 32, 3, padding=1), nn.PixelShuffle(2), nn.Conv2d(8, 3, 1))

    def forward(self, x):
        h, w = x.shape[-2:]
        y = self.act(self.head(F.pad(x, (0, -w % 4, 0, -h % 4), "reflect")))
        y = self.tail(self.body(y).mul(0.1) + y)[..., : 2 * h, : 2 * w]
        return y + F.interpolate(x, scale_factor=2, mode="bicubic")


@case(
    lambda: [(x, torch.randint(1000, (len(x),))) for (x,) in inputs((2, 3, 24, 24), (1, 3, 24, 24))()], *[batch()] * 2
)
class DiffusionStep(nn.Module):
    def __init__(self):
        super().__init__()
        self.time, self.norm = nn.Sequential(nn.Linear(16, 32), nn.SiLU(), nn.Linear(32, 64)), nn.GroupNorm(8, 32)
        self.conv1, self.conv2, self.out = nn.Conv2d(3, 32, 3, 1, 1), nn.Conv2d(32, 32, 3, 1, 1), nn.Conv2d(32, 3, 1)
        self.alphas = torch.cumprod(1 - torch.linspace(1e-4, 0.02, 1000), 0)

    def forward(self, x, t):
        angles = t[:, None] * torch.exp(torch.arange(8, device=t.device) * -(math.log(10000) / 7))[None, :]
        scale, shift = self.time(torch.cat((angles.sin(), angles.cos()), -1))[(...,) + (None,) * 2].chunk(2, dim=1)
        w = self.conv2.weight
        w = (w - w.mean((1, 2, 3), keepdim=True)) * (w.var((1, 2, 3), unbiased=False, keepdim=True) + 1e-5).rsqrt()
        h = self.norm(F.conv2d(self.conv1(x), w, self.conv2.bias, padding=1)) * (scale + 1) + shift
        alpha = self.alphas.gather(-1, t.cpu()).reshape(t.shape[0], *((1,) * (x.dim() - 1)))
        return (x - (1 - alpha).sqrt() * self.out(F.silu(h))) / alpha.sqrt()


@case(inputs((2, 8)))
class ModulatedConvolution(nn.Module):
    def __init__(self):
        super().__init__()
        self.const, self.weight = nn.Parameter(torch.randn(1, 32, 24, 24)), nn.Parameter(torch.randn(1, 32, 32, 3, 3))
        self.style = nn.Linear(8, 32)

    def forward(self, z):
        n = z.shape[0]
        z = z * torch.rsqrt(torch.mean(z**2, dim=1, keepdim=True) + 1e-8)
        weight = self.weight * (self.style(z).view(n, 1, 32, 1, 1) + 1)
        weight = weight * torch.rsqrt(weight.pow(2).sum([2, 3, 4]) + 1e-8).view(n, 32, 1, 1, 1)
        x = self.const.repeat(n, 1, 1, 1).view(1, -1, 24, 24)
        return F.conv2d(x, weight.view(-1, 32, 3, 3), padding=1, groups=n).view(n, 32, 24, 24)


@case(inputs((2, 4, 8, 8), (1, 4, 4, 4), (3, 4, 12, 9)), batch() | plane(4, 12))
class GlowStep(nn.Module):
    def __init__(self):
        super().__init__()
        self.loc, self.scale = nn.Parameter(torch.randn(1, 4, 1, 1)), nn.Parameter(torch.rand(1, 4, 1, 1) + 0.5)
        self.weight, self.coupling = nn.Parameter(torch.randn(4, 4)), nn.Conv2d(2, 4, 3, padding=1)
        self.register_buffer("initialized", torch.tensor(1, dtype=torch.uint8))

    def forward(self, x):
        if self.initialized.item() == 0:
            self.loc.data.copy_(-x.mean((0, 2, 3), keepdim=True))
            self.initialized.fill_(1)
        logdet = x.size(2) * x.size(3) * (self.scale.abs().log().sum() + torch.slogdet(self.weight.double())[1].float())
        a, b = F.conv2d(self.scale * (x + self.loc), self.weight.inverse()[..., None, None]).chunk(2, 1)
        log_s, t = self.coupling(a).chunk(2, 1)
        return torch.cat([a, (b + t) * torch.sigmoid(log_s + 2)], 1), logdet + F.logsigmoid(log_s + 2).sum((1, 2, 3))
