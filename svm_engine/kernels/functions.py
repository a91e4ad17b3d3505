"""The functions that turn a distance or a dot product into a kernel value, on vectors."""

import math

from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import exprel

from svm_engine.jit import inlined
from svm_engine.simd import MAX_LANES, Vector, add_to_exponent, lanes, maximum, minimum, splat


def _exp2_coefficients(degree: int) -> tuple[float, ...]:
    """Coefficients, highest first, of p with 2**u = 1 + u * p(u) for |u| <= 1/2."""
    ln2 = math.log(2)
    fit = Chebyshev.interpolate(lambda u: ln2 * exprel(ln2 * u), degree, domain=[-0.5, 0.5])
    return tuple(float(value) for value in fit.convert(kind=Polynomial).coef[::-1])


# The lowest degrees whose error is below each precision's rounding.
_SINGLE, _DOUBLE = _exp2_coefficients(5), _exp2_coefficients(10)
_ATANH = tuple(1 / odd for odd in range(31, 0, -2))
# Results stay above 2**-60, which keeps later products clear of slow denormal numbers.
_LARGEST_EXPONENT = 60.0


@inlined
def _exp2_by(t: Vector, coefficients: tuple[float, ...], rounder: float) -> Vector:
    # Adding `rounder` pushes the fraction out and leaves the nearest integer in the low bits.
    shifted = t + rounder
    fraction = t - (shifted - rounder)
    series = splat(t, coefficients[0])
    for k in range(1, len(coefficients)):
        series = series * fraction + coefficients[k]
    return add_to_exponent(series * fraction + 1.0, shifted)


@inlined
def exp2(t: Vector) -> Vector:
    """2**t for t <= 60."""
    t = maximum(t, -_LARGEST_EXPONENT)
    if lanes(t) == MAX_LANES:
        return _exp2_by(t, _SINGLE, 1.5 * 2.0**23)
    return _exp2_by(t, _DOUBLE, 1.5 * 2.0**52)


@inlined
def log1p(t: Vector) -> Vector:
    """log(1 + t) for 0 <= t <= 1, as 2 * atanh(s), whose series gains a digit with each term."""
    s = t / (2.0 + t)
    series = splat(t, 0.0)
    for coefficient in _ATANH:
        series = series * (s * s) + coefficient
    return 2.0 * s * series


@inlined
def tanh(t: Vector) -> Vector:
    return 1.0 - 2.0 / (exp2(minimum(t * (2.0 / math.log(2.0)), _LARGEST_EXPONENT)) + 1.0)


@inlined
def power(t: Vector, degree: int) -> Vector:
    result = splat(t, 1.0)
    while degree > 0:
        if degree & 1:
            result = result * t
        t = t * t
        degree >>= 1
    return result
