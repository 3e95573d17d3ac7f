"""The residuals of least squares, and their products with X, in nearly twice float64's precision.

Numbers are cut into slices so short that BLAS multiplies and adds them without rounding (Ozaki, Ogita, Oishi and
Rump). A result is a pair of float64 numbers, high and low, that add up to it.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxreg.design.rows import Rows
from jaxreg.design.split import Design

Pair = tuple[Any, Any]

BITS = 20  # in a slice, which leaves 13 for the carries of a sum
TERMS = 2**13  # in such a sum


def two_sum(a: Any, b: Any) -> Pair:
    """Knuth's: the rounded sum, and its error."""
    high = a + b
    part = high - a
    return high, (a - (high - part)) + (b - part)


def two_product(a: Any, b: Any) -> Pair:
    """Dekker's: the rounded product, and its error."""
    (a_high, a_low), (b_high, b_low), high = _halves(a), _halves(b), a * b
    return high, (a_high * b_high - high) + a_high * b_low + a_low * b_high + a_low * b_low


def _halves(a: Any) -> Pair:
    mantissa, exponent = np.frexp(a)
    high = np.ldexp(np.rint(np.ldexp(mantissa, 26)), exponent - 26)
    return high, a - high


def total(terms: Iterable[Any]) -> Pair:
    high, low = 0.0, 0.0
    for term in terms:
        high, error = two_sum(high, term)
        low = low + error
    return two_sum(high, low)


def _unit(values: Any, axis: int | None = None) -> Any:
    """The power of two just above the largest magnitude."""
    return np.ldexp(1.0, np.frexp(np.maximum(values.max(axis), -values.min(axis)))[1])


def _slices(values: np.ndarray, unit: Any) -> np.ndarray:
    """Three arrays that add up to `values / unit`: two of `BITS` bits each, and the rest."""
    parts: Any = np.empty((3, *values.shape))
    rest = np.divide(values, unit, out=parts[2])
    for part, bits in zip(parts, (BITS, 2 * BITS), strict=False):
        shifter = 1.5 * 2.0 ** (52 - bits)
        np.add(rest, shifter, out=part)
        part -= shifter
        rest -= part
    return parts


def _product(vector: np.ndarray, sliced: np.ndarray) -> Iterator[np.ndarray]:
    """Terms that add up to the vector times a sliced matrix."""
    unit = _unit(vector)
    return iter((_slices(vector, unit) @ sliced).reshape(9, -1) * unit)


def least_squares(design: Design, coef: Float[np.ndarray, " p"], b: float) -> tuple[float, Float[np.ndarray, " q"]]:
    """The cost of coefficients in the user's units, and its gradient in the standardised ones."""
    weight_unit = _unit(np.float64(design.total))

    def terms(design: Rows, rows: slice) -> Iterator[np.ndarray]:
        w = design.weights[rows] / weight_unit
        present = slice(None) if w.all() else w > 0
        if not (w := w[present]).size:
            return
        X = np.ones((len(w), design.width))
        X[:, :-1] = design.read(rows)[present]
        units = _unit(X, axis=0)
        sliced = _slices(X, units)
        offset = 0.0 if design.offset is None else design.offset[rows, 0][present].astype(float)
        z = _product(np.append(coef, b) * units, sliced.mT)
        high, low = total([*z, offset, -design.y[rows][present].astype(float)])
        weighted, error = two_product(w, high)
        for part in (*_product(weighted, sliced), (error + w * low) @ X / units):
            yield np.append(part * units, 0)
        yield np.append(np.zeros(design.width), weighted @ high / 2)

    def of_part(part: Rows) -> Pair:
        shares = part.chunks(lambda chunks: total(each for rows in chunks for each in terms(part, rows)), most=TERMS)
        return total([np.zeros(design.width + 1), *(each for pair in shares for each in pair)])

    high, low = design.fold(of_part, lambda one, other: total([*one, *other]))
    shift, scale = np.append(design.columns.shift, 0), weight_unit / design.total
    centred = total([high[:-1], low[:-1], *two_product(-shift, high[-2]), -shift * low[-2]])[0]
    return float(high[-1] * scale), centred * design.columns.gain * scale
