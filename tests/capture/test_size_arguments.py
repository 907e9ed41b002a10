"""A dynamic size stays dynamic when it is passed to a function, or used to pad."""

import math

import pytest
import torch
import torch.nn.functional as F
from checks import check_on
from product.support import place, refusal
from torch import nn
from torch.export import Dim

import rushlight


def same_padding(x):
    h, w = (max((math.ceil(n / 2) - 1) * 2 + 3 - n, 0) for n in x.shape[2:])
    return F.max_pool2d(F.pad(x, (w // 2, w - w // 2, h // 2, h - h // 2)), 3, 2)


def unshuffled(x):
    h, w = x.shape[2:]
    return F.pixel_shuffle(F.pixel_unshuffle(F.pad(x, (0, (4 - w % 4) % 4, 0, -h % 4)), 4), 2)


def resynthesized(x):
    window = torch.hann_window(8)
    spectra = torch.stft(x[0, 0], 8, 2, window=window, return_complex=True)
    return torch.istft(spectra * 2, 8, 2, window=window, length=x.shape[3])


def windows(x):
    makers = torch.hann_window, torch.hamming_window, torch.blackman_window, torch.bartlett_window, torch.kaiser_window
    return [make(x.shape[2], periodic=periodic) for make in makers for periodic in (True, False)]


def spaced(x):
    h, w = x.shape[2:]
    grids = torch.linspace(-1, 1, h), torch.linspace(0, w - 1, steps=w, dtype=x.dtype), torch.linspace(0, h, 5)
    return grids, torch.logspace(0, 1, w, base=2), torch.fft.fftfreq(h), torch.fft.rfftfreq(w, d=0.1)


def pooled(x):
    h, w = x.shape[2:]
    whole = F.avg_pool2d(x, x.shape[2:]), F.max_pool2d(x, (h, w), stride=(h, w)), F.lp_pool2d(x, 2, (h, w))
    rows = F.avg_pool1d(x[0], w), F.max_pool1d(x[0], kernel_size=w), nn.MaxPool1d(w, return_indices=True)(x[0])
    parts = F.avg_pool2d(x, (h // 2, w // 3), padding=1, ceil_mode=True), F.max_pool2d(x, (h // 2, 2), (2, w // 4))
    return whole, rows, parts, F.avg_pool3d(x[None], (1, h, w)), F.adaptive_avg_pool2d(x, (h // 2, w // 2))


MODELS = {
    "negated remainder": lambda x: F.pad(x, (0, -x.shape[3] % 4)).unflatten(3, (-1, 4)).sum(-1),
    "padded or cropped": lambda x: F.pad(x, (0, 16 - x.shape[3], 12 - x.shape[2], 1)),
    "rounded floats": lambda x: F.pad(
        x, (0, math.ceil(x.shape[3] / 8) * 8 - x.shape[3], 0, math.floor(x.shape[2] / 3))
    ),
    "len": lambda x: x[0, 0].reshape(len(x[0, 0]), -1) * len([1, 2]),
    "unfolded": lambda x: x.unfold(3, x.shape[3] // 2, 2),
    "diagonals": lambda x: (x.triu(x.shape[3] - x.shape[2]), torch.eye(x.shape[2]), x.roll(x.shape[3] // 2, 3)),
    **{each.__name__: each for each in (same_padding, unshuffled, resynthesized, windows, spaced, pooled)},
}
SIZES = [{2: Dim("h", min=8, max=40), 3: Dim("w", min=8, max=40)}]


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.long(keep=4)
def test_every_size_is_served(name):
    calls = [(torch.randn(1, 2, *size),) for size in [(18, 18), (8, 9), (9, 14), (32, 39), (11, 16)]]
    check_on(MODELS[name], calls, dynamic_shapes=SIZES)


def test_a_size_of_one():
    def model(x):
        return (
            torch.linspace(2, 3, x.shape[0]) * x,
            torch.hann_window(x.shape[0]),
            torch.kaiser_window(x.shape[0], False),
        )

    check_on(model, [(torch.randn(size),) for size in (4, 1, 2)], dynamic_shapes=[{0: Dim("n", max=4)}])


def test_the_line_that_makes_an_assumption_is_named():
    def model(x):
        return x[:, :, : int(x.shape[2] / 3)]

    assert place(model, "int(") in refusal(model, torch.randn(1, 2, 18, 18), dynamic_shapes=SIZES)


def test_the_program_verifies_and_its_text_parses():
    program = rushlight.trace(pooled, torch.randn(1, 2, 18, 18), SIZES)
    program.verify()
    assert str(rushlight.parse(str(program))) == str(program)


def test_the_line_that_fixes_a_size_is_named():
    class Rows(nn.Module):
        def forward(self, x):
            x = x.relu()
            return sum(x[:, :, row] for row in range(x.shape[2]))

    message = refusal(nn.Sequential(Rows()), torch.randn(1, 2, 9, 9), dynamic_shapes=SIZES)
    assert f"becomes a constant in module '0' ({place(Rows, 'range')})" in message
