"""Fourier transforms, and the complex tensors around them."""

import math

import pytest
import torch
import torch.nn.functional as F
from checks import check

import rushlight

from .cases import case, check_sizes, for_cases, tensor

pytestmark = pytest.mark.filterwarnings("ignore:.*(A window was not provided|return_complex|imaginary part|padded)")
LENGTHS = [1, 2, 3, 4, 5, 6, 8, 12, 15, 16, 49, 53, 64, 106, 400]


def on_pairs(function):
    """The same function, with real tensors in and out. It reads its first argument as complex if told to."""

    def paired(x, *others, is_complex, **options):
        y = function(torch.view_as_complex(x) if is_complex else x, *others, **options)
        return torch.view_as_real(y.resolve_conj()) if y.is_complex() else y

    paired.__name__ = function.__name__
    return paired


def transform(rng):
    name, form = rng.choice(["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"]), rng.choice(["", "", "2", "n"])
    shape = [rng.choice(LENGTHS), *(rng.choice([1, 2, 3, 6, 17]) for _ in range(rng.randrange(3)))]
    rng.shuffle(shape)
    dims = rng.sample(range(-len(shape), 0), min({"": 1, "2": 2, "n": rng.randint(1, 3)}[form], len(shape)))
    sizes = rng.choice([None, None, [rng.choice(LENGTHS[:12]) for _ in dims]])
    options = {"s": sizes, "dim": dims} if form else {"n": sizes and sizes[0], "dim": dims[0]}
    if rng.random() < 0.3:
        del options["dim"]
    is_complex = rng.random() < 0.6
    x = tensor(rng, *shape, *[2] * is_complex, dtype=rng.choice([torch.float32] * 5 + [torch.float64, torch.int32]))
    norm = rng.choice([None, "forward", "backward", "ortho"])
    return case(on_pairs(getattr(torch.fft, name + form)), x, is_complex=is_complex, norm=norm, **options)


def short_time(rng):
    n_fft, batch, is_complex = rng.choice([8, 15, 20]), rng.choice([(), (1,), (2,)]), rng.random() < 0.25
    width = rng.choice([n_fft, n_fft, n_fft - 2, n_fft - 3])
    options = {"n_fft": n_fft, "hop_length": rng.choice([None, 1, 3]), "win_length": width}
    options |= {name: rng.random() < 0.6 for name in ("center", "normalized", "onesided")}
    window = rng.choice([None, torch.hamming_window(width)])

    def stft(x, **options):
        return torch.stft(x, window=window, **options)

    def istft(x, **options):
        return torch.istft(x, window=window, **options)

    if rng.random() < 0.5:
        x = tensor(rng, *batch, n_fft // 2 + 1 if options["onesided"] else n_fft, rng.randint(2, 20), 2)
        options |= {"length": rng.choice([None, 7, 90]), "return_complex": is_complex}
        return case(on_pairs(istft), x, is_complex=True, **options)
    options |= {"pad_mode": rng.choice(["reflect", "constant"]), "return_complex": rng.random() < 0.8}
    options |= {} if options["center"] else {"align_to_window": rng.random() < 0.3 and (n_fft - width) % 2 == 0}
    return case(
        on_pairs(stft), tensor(rng, *batch, rng.randint(20, 70), *[2] * is_complex), is_complex=is_complex, **options
    )


test_transforms = for_cases(transform, 40)
test_short_time_transforms = for_cases(short_time, 20)


def check_complex(model, *shapes):
    def paired(*pairs):
        results = model(*map(torch.view_as_complex, pairs))
        return [torch.view_as_real(each.resolve_conj()) if each.is_complex() else each for each in results]

    check(paired, *(torch.randn(*shape, 2) for shape in shapes))


def test_arithmetic():
    weight = torch.randn(4, 3, dtype=torch.complex64)

    def model(z, w):
        x = w.real
        return [
            *(z + w, x - z, z.sub(w, alpha=2j), 1j - z, z * w, z * x, x * 2j, z / w, x / z, z / 3, 2 / z, -z, z.conj()),
            *(z**2, z**-2, z**0.5, z**1.3, z**w, 2**z, z.square(), z.exp(), z.log(), z.sin(), z.cos(), z.sgn()),
            *(
                z.abs(),
                (z * 1e30).abs(),
                (z * 1e30) / (w * 1e30),
                z.angle(),
                z.conj().imag + 1,
                (z * 0).sqrt(),
                z.norm(),
            ),
            *(torch.polar(x, z.imag), torch.complex(z.imag, x), z == z[0], z != 1j, z.isnan(), z.bool(), z.float()),
            *(x.to(torch.complex64), z.cdouble() * w, x.long() * z, z @ weight, w @ w),
            *(torch.einsum("ij,jk->ki", z, weight), F.linear(z, weight.T, weight[0])),
        ]

    check_complex(model, (3, 4), (4,))


def test_moving_and_summing():
    def model(z):
        written = torch.zeros(4, 6, dtype=torch.complex64)
        written[:3, 1:5] = z
        written[3] = 1 - 2j
        return [
            *(written, z.T.reshape(2, 6), z[1:, ::2], z[None, 0].expand(2, 4), z.flip(0), torch.fft.fftshift(z)),
            *(
                torch.cat([z, z.real]),
                torch.stack([z, z * z], -1),
                *z.chunk(2, 1),
                *z.unbind(),
                F.pad(z, (1, -1), value=2),
            ),
            *(z[[2, 0]], z.gather(1, z.abs().argsort(1)), torch.where(z.real > 0, z, 1j), z.masked_fill(z.imag > 0, 3)),
            *(z.sum(), z.mean(0), z.cumsum(1), torch.ones_like(z), z.repeat(2, 1), z.mH),
        ]

    check_complex(model, (3, 4))


def test_rotary_embedding():
    def model(queries):
        angles = torch.outer(torch.arange(queries.shape[1]), 100 ** -torch.linspace(0, 1, 4))
        turns = torch.polar(torch.ones_like(angles), angles)[:, None]
        return torch.view_as_real(torch.view_as_complex(queries.reshape(*queries.shape[:-1], -1, 2)) * turns).flatten(3)

    check_sizes(model, (1, 5, 3, 8), (1, 2, 3, 8), (1, 33, 3, 8))


def test_real_bins_have_pytorchs_angle():
    check(lambda x: [torch.fft.rfft(x, n).angle() for n in (6, 20, 53, 106)], torch.randn(9, 106))


def test_a_nan_stays_in_its_own_row():
    x = torch.randn(3, 53)
    x[1, 4] = math.nan
    check(lambda x: [torch.fft.rfft(x, n).abs() for n in (15, 53)], x)


def test_dynamic_sizes():
    window = torch.hann_window(16)

    def model(x):
        spectra = torch.stft(x, 16, 4, window=window, return_complex=True)
        return [
            (spectra.abs() ** 2, torch.istft(spectra * spectra, 16, 4, window=window)),
            (torch.fft.fft2(x, norm="ortho").real, torch.fft.irfft(torch.fft.rfft(x) * 1j, x.shape[1])),
            (torch.fft.rfft(x, 200).imag, torch.fft.hfft(x.double())),
        ]

    check_sizes(model, (3, 40), (2, 18), (19, 53), (4, 128), (2, 127))


def test_an_operator_without_a_complex_rule_is_refused_by_name():
    with pytest.raises(rushlight.Error, match=r"aten\.cumprod: .* on complex numbers"):
        rushlight.build(lambda x: torch.fft.fft(x).cumprod(0).real, torch.randn(4))
