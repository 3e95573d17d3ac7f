import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gradient_cases import right_cases, wrong_cases
from hypothesis import given
from hypothesis import strategies as st

from jaxreg import check_grad

X = np.array([0.3, -1.2, 0.8, 2.0])


def verdict(case):
    return check_grad(case.f, case.x, case.grad).verdict


@pytest.mark.parametrize("case", list(right_cases(7))[::5], ids=lambda case: case.name)
def test_right_gradients_pass(case):
    assert verdict(case) == ("pass" if case.smooth else "inconclusive")


@pytest.mark.parametrize("case", list(wrong_cases(7))[3::9], ids=lambda case: case.name)
def test_wrong_gradients_do_not(case):
    assert verdict(case) in (("fail", "inconclusive") if "0.1%" in case.name and "32" in case.name else ("fail",))


@given(size=st.integers(-12, 12), unit=st.integers(-12, 12), entry=st.integers(0, 3))
def test_the_verdict_is_free_of_scale(size, unit, entry):
    size, unit = 10.0**size, 10.0**unit

    def f(x):
        return size * np.sin(np.asarray(x) / unit).sum()

    grad = size * np.cos(X) / unit
    assert check_grad(f, X * unit, grad).ok
    grad[entry] *= 1.001
    assert [each.index for each in check_grad(f, X * unit, grad).wrong] == [(entry,)]


@pytest.mark.parametrize(
    ("f", "x", "grad", "why"),
    [
        (lambda x: jnp.abs(x).sum(), np.array([0.0, 1]), np.array([0.3, 1]), "kink"),
        (lambda x: (x**1.5).sum(), np.array([0.0, 1]), None, "edge"),
        (lambda x: jnp.log(x).sum(), -np.ones(2), None, "not finite"),
        (lambda x, rng=np.random.default_rng(0): (x**2 + np.sin(x)).sum() + rng.normal(), X, 2 * X, "noise"),  # noqa: B008
    ],
)
def test_inconclusive_says_why(f, x, grad, why):
    report = check_grad(f, x, grad)
    assert (report.verdict, report.ok) == ("inconclusive", False)
    assert why in report.reason


def test_a_slope_outside_both_sides_of_a_kink_fails():
    assert check_grad(lambda x: jnp.abs(x).sum(), np.zeros(1), np.array([1.5])).verdict == "fail"


@pytest.mark.parametrize(
    ("f", "precision"),
    [
        (lambda x: jnp.floor(x + 0.5).sum(), "float64"),
        (lambda x: (x**2).sum() if x[0] > 0 else x.sum(), "float64"),
        (
            lambda x: jax.lax.while_loop(lambda c: c[0] < 3, lambda c: (c[0] + 1, jnp.sin(c[1])), (0, x))[1].sum(),
            "float64",
        ),
        (lambda x: jnp.sum(x * jax.random.normal(jax.random.key(0), (4,))) ** 2, "float32"),
        (lambda x: jax.lax.scan(lambda c, a: (jnp.tanh(c + a), None), jnp.float32(0), x)[0], "float32"),
    ],
    ids=["flat", "branch", "while", "random", "float32 carry"],
)
def test_awkward_programs(f, precision):
    report = check_grad(f, jnp.asarray(X))
    assert (report.verdict, report.precision) == ("pass", precision)
    assert not jax.config.jax_enable_x64


def test_one_wrong_entry_in_a_million():
    x, calls = np.random.default_rng(0).standard_normal(10**6), []

    def f(x):
        calls.append(None)
        return np.dot(np.asarray(x), np.asarray(x))

    grad = 2 * x
    grad[123_456] *= 1.001
    assert [entry.index for entry in check_grad(f, x, grad).wrong] == [(123_456,)]
    assert len(calls) <= 500
