"""Prints the tables of constants in src/rushlight/kernels/math/. Run it with no arguments."""

import textwrap
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import mpmath as mp
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Function = Callable[[mp.mpf], mp.mpf]


@dataclass(frozen=True)
class Fit:
    """A polynomial that stands for `target` between `low` and `high`."""

    name: str
    target: Function
    low: float
    high: float
    degree: int
    weight: Function | None = None  # What an error costs at each point. By default, errors are relative.
    leading: tuple[float, ...] = ()  # The first coefficients, where they must be exact.


def scaled_erfc(t: mp.mpf) -> mp.mpf:
    a = 2 * (1 + t) / (1 - t)
    return mp.erfc(a) * mp.exp(a * a) * (1 + 2 * a)


def gelu_root(a: mp.mpf) -> mp.mpf:
    return mp.root(mp.ncdf(-a), 8)


def gelu_weight(a: mp.mpf) -> mp.mpf:
    """The error of gelu over max(1, a), with a floor that keeps small results accurate too."""
    return 8 * gelu_root(a) ** 7 * min(max(a, 0.25), 1)


def over_argument(odd: Function) -> Function:
    """odd(x) / x, as a function of x squared."""
    return lambda z: odd(mp.sqrt(z)) / mp.sqrt(z)


FITS = [
    Fit("expm1_over_r", lambda r: mp.expm1(r) / r, -0.347, 0.347, 5, leading=(1,)),
    Fit("rough_exp", mp.exp, -0.347, 0.347, 5, leading=(1,)),
    Fit("r_over_tanh", lambda z: 1 / over_argument(mp.tanh)(z), 0, 0.0301, 2, leading=(1,)),
    Fit("erf_rest", lambda z: over_argument(mp.erf)(z) - 1, 0, 1, 6, weight=lambda z: 1),
    Fit("log_erfc", lambda d: mp.log(mp.erfc(1 + d)), 0, 3, 6, weight=lambda d: mp.erfc(1 + d)),
    Fit("scaled_erfc", scaled_erfc, -1, 0.68, 9),
    Fit("eighth_root", gelu_root, 0, 5.5, 7, weight=gelu_weight),
    Fit("atanh_rest", lambda z: 2 * (over_argument(mp.atanh)(z) - 1) / z, 0, 0.0295, 2, weight=lambda z: z),
    Fit("sin_rest", lambda z: (over_argument(mp.sin)(z) - 1) / z, 0, 0.625, 2, weight=lambda z: z),
    Fit("cosine", lambda z: mp.cos(mp.sqrt(z)), 0, 0.625, 4, leading=(1, -0.5)),
    Fit("atan_rest", lambda z: (over_argument(mp.atan)(z) - 1) / z, 0, 1, 7, weight=lambda z: z),
]


def minimax(basis: Array, target: Array) -> Array:
    """Lawson's method: least squares, repeated with ever more emphasis on the points that fit worst."""
    emphasis = np.ones_like(target)
    for _ in range(200):
        scale = np.sqrt(emphasis / emphasis.sum())
        solution = np.linalg.lstsq(basis * scale[:, None], target * scale)[0]
        emphasis = scale**2 * (np.abs(basis @ solution - target) + 1e-20)
    return solution


def solve(fit: Fit) -> tuple[list[float], float]:
    """The coefficients, constant first, and the worst weighted error."""
    points = fit.low + (fit.high - fit.low) * (np.polynomial.chebyshev.chebpts1(400) + 1) / 2
    values = np.array([float(fit.target(mp.mpf(x))) for x in points])
    weights = np.array([float(fit.weight(mp.mpf(x))) for x in points]) if fit.weight else 1 / values
    basis = np.vander(points, fit.degree + 1, increasing=True) * weights[:, None]
    rest = values * weights
    coefficients = []
    # Rounding one coefficient at a time lets the later ones make up for it.
    for power in range(fit.degree + 1):
        exact = fit.leading[power] if power < len(fit.leading) else minimax(basis[:, power:], rest)[0]
        coefficients.append(float(np.float32(exact)))
        rest = rest - coefficients[-1] * basis[:, power]
    return coefficients, float(np.abs(rest).max())


def split(value: mp.mpf, widths: Iterable[int]) -> list[float]:
    """Pieces that add up to `value`, each with the given number of significant bits."""
    pieces = []
    for width in widths:
        with mp.workprec(width):
            pieces.append(float(+value))
        value -= pieces[-1]
    return pieces


def print_table(name: str, values: Iterable[float]) -> None:
    literals = ", ".join(f"{np.float32(value)!s}f" for value in values)
    print(f"static const float {name}[] = {{", textwrap.indent(textwrap.fill(literals, 110), "    "), "};", sep="\n")


def main() -> None:
    mp.mp.prec = 300
    for fit in FITS:
        coefficients, error = solve(fit)
        print(f"/* Worst error before rounding in the arithmetic: {error:.1e} */")
        print_table(fit.name, coefficients)
    print_table("ln2", split(mp.log(2), [12, 24]))
    print_table("half_pi", split(mp.pi / 2, [9, 9, 9, 9, 24]))
    with mp.workprec(1400):  # Floats need the first 8 words, and doubles all.
        print("2 / pi:", ", ".join(f"{int(2 / mp.pi * 2 ** (32 * word)) % 2**32:#010x}" for word in range(39)))
    print(f"pi / 4: {int(mp.nint(mp.pi * 2**30)):#010x}")


if __name__ == "__main__":
    main()
