"""Least squares against NIST's certified values and exact rational arithmetic."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import estimates, nist

import jaxreg

SETS = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley", *(f"Wampler{i}" for i in range(1, 6))]


@pytest.mark.parametrize("name", SETS)
def test_certified_values(name):
    X, y, intercept, certified = nist(name)
    model = jaxreg.fit(X, y, intercept=intercept)
    table, hard = model.summary(), name == "Filip"
    assert model.converged
    assert not len(model.dependent)
    np.testing.assert_allclose(table.estimate, np.array(certified["coef"], float), rtol=1e-7 if hard else 1e-11)
    stderr = np.array(certified["stderr"], float)
    np.testing.assert_allclose(table.stderr, stderr, rtol=1e-6 if hard else 1e-7, atol=0 if stderr.any() else 1e-12)
    assert table.dispersion**0.5 == pytest.approx(float(certified["residual_sd"]), rel=1e-7, abs=1e-12)
    assert table.r2 == pytest.approx(float(certified["r2"]), rel=1e-8)


@pytest.mark.parametrize("name", ["Filip", "Wampler5", "Pontius"])
def test_repeating_the_rows_or_changing_the_units_loses_nothing(name):
    X, y, _, _ = nist(name)
    units = 2.0 ** (20 * np.arange(X.shape[1]) - 60)
    model = jaxreg.fit(np.tile(X * units, (2000, 1)), np.tile(y, 2000))
    assert model.converged
    np.testing.assert_allclose(estimates(model) * np.append(1, units), estimates(jaxreg.fit(X, y)), rtol=1e-11)


def exact(X, y, weights, offset, l2):
    rational = np.vectorize(Fraction, otypes=[object])
    A, w = rational(np.column_stack([np.ones(len(y)), X])), rational(weights)
    system = np.column_stack([(A.T * w) @ A, (A.T * w) @ (rational(y) - rational(offset))])
    for j in range(1, len(system)):
        system[j, j] += Fraction(l2) * w.sum()
    for j in range(len(system)):
        pivot = system[j] / system[j, j]
        system -= np.outer(system[:, j], pivot)
        system[j] = pivot
    return system[:, -1].astype(float)


@given(seed=st.integers(0, 1000), degree=st.integers(4, 8), l2=st.sampled_from([0, 1e-12]))
def test_polynomials_with_weights_and_offsets_equal_the_exact_answer(seed, degree, l2):
    rng = np.random.default_rng(seed)
    X = rng.uniform(2, 5, (30, 1)) ** np.arange(1, degree + 1)
    y, offset, weights = rng.standard_normal(30), rng.standard_normal(30), rng.random(30) * (rng.random(30) < 0.9)
    model = jaxreg.fit(X, y, weights=weights, offset=offset, l2=l2)
    assert model.converged
    np.testing.assert_allclose(estimates(model), exact(X, y, weights, offset, l2), rtol=1e-10)


def test_a_coefficient_of_exactly_zero_converges():
    model = jaxreg.fit(np.c_[np.arange(2001, 2009), [2, 1, 4, 3, 7, 6, 9, 8]], [3, 5, 8, 9, 11, 14, 15, 17])
    assert model.converged
    np.testing.assert_allclose(
        model.coef, [np.polyfit(np.arange(8), [3, 5, 8, 9, 11, 14, 15, 17], 1)[0], 0], atol=1e-12
    )
