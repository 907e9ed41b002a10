"""Models of sound and other signals, some of which stream."""

import math

import torch
import torch.nn.functional as F
from sweep.cases import batch, case, inputs, is_real
from torch import nn
from torch.export import Dim
from torch.nn.utils import weight_norm


def samples(axis, least, most):
    return {axis: Dim("samples", min=least, max=most)}


class MaxNormConv(nn.Conv2d):
    def forward(self, x):
        self.weight.data = torch.renorm(self.weight.data, p=2, dim=0, maxnorm=0.4)
        return super().forward(x)


class MaxNormLinear(nn.Linear):
    def forward(self, x):
        with torch.no_grad():
            norm = self.weight.norm(2, dim=1, keepdim=True).clamp(min=0.125)
            self.weight *= norm.clamp(max=0.25) / norm
        return super().forward(x)


@case(inputs((2, 1, 6, 64), (1, 1, 6, 64)), batch())
class EegNet(nn.Sequential):
    def __init__(self):
        super().__init__(
            *(nn.ZeroPad2d((7, 8, 0, 0)), nn.Conv2d(1, 4, (1, 16), bias=False), nn.BatchNorm2d(4)),
            *(MaxNormConv(4, 8, (6, 1), groups=4, bias=False), nn.BatchNorm2d(8), nn.ELU(), nn.AvgPool2d((1, 4))),
            *(nn.Conv2d(8, 8, (1, 7), padding="same", groups=8), nn.Conv2d(8, 8, 1), nn.ELU(), nn.AvgPool2d((1, 4))),
            *(nn.Dropout(0.25), nn.Flatten(), MaxNormLinear(32, 4)),
        )


@case(inputs((1, 1, 64), (1, 1, 17), (1, 1, 200)), samples(2, 17, 200))
class WaveNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.start, self.end = nn.Conv1d(1, 8, 1), nn.Conv1d(8, 16, 1)
        self.gates = nn.ModuleList(nn.Conv1d(8, 16, 2, dilation=2**i) for i in range(4))
        self.mixes = nn.ModuleList(nn.Conv1d(8, 8, 1) for _ in range(4))

    def forward(self, x):
        x, skips = self.start(torch.sign(x) * torch.log1p(255 * x.abs()) / math.log(256)), []
        for gate, mix in zip(self.gates, self.mixes, strict=True):
            a, b = gate(x).chunk(2, dim=1)
            skips.append(mix(torch.tanh(a) * torch.sigmoid(b)))
            x = skips[-1] + x[:, :, -skips[-1].size(2) :]
        return self.end(F.relu(sum(each[:, :, -x.size(2) :] for each in skips)))


@case(inputs((2, 3, 30), (1, 3, 1), (3, 3, 100)), batch() | samples(2, 1, 100))
class TemporalConvNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.convs = nn.ModuleList(weight_norm(nn.Conv1d(8, 8, 3, padding=2 * d, dilation=d)) for d in (1, 2, 4))
        self.widen, self.fc = nn.Conv1d(3, 8, 1), nn.Linear(8, 2)

    def forward(self, x):
        x = self.widen(x)
        for conv in self.convs:
            x = F.relu(x + F.relu(conv(x)[:, :, : -conv.padding[0]].contiguous()))
        return self.fc(x[:, :, -1])


@case(inputs((1, 400), (1, 128), (1, 1000), (1, 333), offset=1), samples(1, 128, 1000))
class StftEnhancer(nn.Module):
    def __init__(self):
        super().__init__()
        self.gru, self.fc = nn.GRU(33, 16, batch_first=True), nn.Linear(16, 33)

    def forward(self, wave):
        window = torch.hann_window(64).to(wave.device)
        spectrum = torch.stft(wave, 64, 16, window=window, return_complex=True)
        magnitude, phase = spectrum.abs(), spectrum.angle()
        mask = torch.sigmoid(self.fc(self.gru(torch.log1p(magnitude).transpose(1, 2))[0])).transpose(1, 2)
        return torch.istft(mask * magnitude * torch.exp(1j * phase), 64, 16, window=window, length=wave.size(-1))


@case(inputs((2, 400), (1, 200), (3, 777), offset=1), batch() | samples(1, 200, 800))
class SpeakerEmbedder(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("window", torch.hamming_window(50))
        self.register_buffer("filters", torch.rand(33, 12))
        self.tdnn, self.attention = nn.Conv1d(12, 16, 3, dilation=2), nn.Conv1d(16, 16, 1)

    def forward(self, wave):
        wave = torch.cat((wave[:, :1], wave[:, 1:] - 0.97 * wave[:, :-1]), 1)
        power = torch.fft.rfft(wave.unfold(1, 50, 20) * self.window, n=64).abs().pow(2)
        mel = torch.log(power @ self.filters + 1e-6)
        x = F.relu(self.tdnn((mel - mel.mean(1, keepdim=True)).transpose(1, 2)))
        weights = torch.softmax(self.attention(x).tanh(), dim=2)
        mean = (x * weights).sum(2)
        return torch.cat((mean, (((x - mean[..., None]) ** 2 * weights).sum(2).clamp(min=1e-4)).sqrt()), 1)


@case(inputs((1, 4, 6), (1, 4, 1), (1, 4, 16)), samples(2, 1, 16))
class StreamingDetector(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.lstm, self.fc = nn.Conv1d(4, 8, 5), nn.LSTM(8, 8, batch_first=True), nn.Linear(8, 1)
        for name, shape in {"context": (1, 4, 4), "h": (1, 1, 8), "c": (1, 1, 8), "level": ()}.items():
            self.register_buffer(name, torch.zeros(shape), persistent=False)

    def forward(self, chunk):
        x = torch.cat([self.context, chunk], dim=2)
        self.context = x[:, :, -4:].detach()
        x, (self.h, self.c) = self.lstm(F.relu(self.conv(x)).transpose(1, 2), (self.h, self.c))
        self.level.data.mul_(0.9).add_(chunk.abs().mean(), alpha=0.1)
        return torch.sigmoid(self.fc(x)), self.level.clone()


@case(lambda: inputs((1, 8), offset=3)() * 2)
class RingBufferAttention(nn.Module):
    def __init__(self):
        super().__init__()
        self.qkv = nn.Linear(8, 24)
        self.register_buffer("cache", torch.zeros(2, 5, 8))
        self.register_buffer("steps", torch.zeros((), dtype=torch.long))

    def forward(self, frame):
        q, k, v = self.qkv(frame.tanh()).view(3, 8)
        self.cache[0, self.steps % 5] = k
        self.cache[1, self.steps % 5] = v
        self.steps += 1
        scores = (self.cache[0] @ q).masked_fill(torch.arange(5) >= self.steps, torch.finfo(q.dtype).min)
        return scores.softmax(0) @ self.cache[1]


def utterances():
    batches = ([20, 13], [40, 1, 7], [8], [9, 9])
    return [(torch.randn(len(each), max(each), 8) * is_real(each)[..., None], torch.tensor(each)) for each in batches]


@case(utterances, batch() | samples(1, 8, 40), batch())
class RelativeConformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.subsample, self.qkv = nn.Conv1d(8, 16, 3, 2, 1), nn.Linear(16, 48)
        self.positions = nn.Parameter(torch.randn(20, 16))
        self.conv = nn.Sequential(nn.Conv1d(16, 32, 1), nn.GLU(1), nn.Conv1d(16, 16, 7, padding=3, groups=16))

    def forward(self, x, lengths):
        x = self.subsample(x.transpose(1, 2)).transpose(1, 2)
        lengths = torch.div(lengths - 1, 2, rounding_mode="floor") + 1
        n, t, _ = x.shape
        padding = torch.arange(t).expand(n, t) >= lengths.unsqueeze(1)
        q, k, v = self.qkv(x).chunk(3, -1)
        shifted = F.pad(q @ self.positions[:t].t(), (1, 0)).view(n, t + 1, t)[:, 1:]
        scores = ((q @ k.transpose(1, 2) + shifted) / 4).masked_fill(padding[:, None], -float("inf"))
        x = x + scores.softmax(-1).masked_fill(padding[:, None], 0.0) @ v
        return x + self.conv(x.masked_fill(padding[..., None], 0).transpose(1, 2)).transpose(1, 2), lengths


@case(lambda: [(torch.randn(1, 6, 8), torch.tensor([each])) for each in ([2, 1, 3, 0, 2, 1], [1] * 6, [4] * 6)])
class LengthRegulator(nn.Module):
    def __init__(self):
        super().__init__()
        self.decoder = nn.Sequential(nn.Linear(8, 8), nn.Tanh())

    def forward(self, phonemes, durations):
        frames = torch.arange(24)[None, :, None]
        ends = durations.cumsum(1)[:, None]
        alignment = (frames < ends) & (frames >= F.pad(ends, (1, -1)))
        return self.decoder(alignment.type_as(phonemes) @ phonemes), alignment.any(-1).sum(1)


@case(inputs((1, 1, 100), (1, 1, 30), (1, 1, 240), (1, 1, 101)), samples(2, 30, 240))
class PeriodDiscriminator(nn.Module):
    def __init__(self):
        super().__init__()
        self.convs = nn.ModuleList(weight_norm(nn.Conv2d(n, 8, (5, 1), (3, 1), padding=(2, 0))) for n in (1, 8))

    def forward(self, x):
        b, c, t = x.shape
        x = F.pad(x, (0, (3 - t % 3) % 3), "reflect").view(b, c, -1, 3)
        for conv in self.convs:
            x = F.leaky_relu(conv(x), 0.1)
        return torch.flatten(x, 1, -1)


@case(inputs((2, 3, 24), (1, 3, 24)), batch())
class DecomposedForecaster(nn.Module):
    def __init__(self):
        super().__init__()
        self.seasonal, self.trend = nn.ModuleList(nn.Linear(24, 6) for _ in range(3)), nn.Linear(24, 6)
        self.spectral = nn.Parameter(torch.randn(3, 3, 4, dtype=torch.cfloat) / 3)

    def forward(self, x):
        self.mean = x.mean(2, keepdim=True).detach()
        self.std = torch.sqrt(x.var(2, keepdim=True, unbiased=False) + 1e-5).detach()
        x = (x - self.mean) / self.std
        trend = F.avg_pool1d(torch.cat([x[..., :1].repeat(1, 1, 2), x, x[..., -1:].repeat(1, 1, 2)], 2), 5, 1)
        modes = torch.zeros(x.size(0), 3, 13, dtype=torch.cfloat)
        modes[:, :, :4] = torch.einsum("bix,iox->box", torch.fft.rfft(x - trend)[:, :, :4], self.spectral)
        seasonal, out = torch.fft.irfft(modes, n=24), torch.zeros([x.size(0), 3, 6], dtype=x.dtype)
        for i, linear in enumerate(self.seasonal):
            out[:, i, :] = linear(seasonal[:, i, :])
        return (out + self.trend(trend)) * self.std + self.mean
