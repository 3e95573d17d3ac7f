import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime
from support import FAMILIES, MORE_FAMILIES, data_path, problem, row_terms

from jaxreg import costs, gradients


@pytest.fixture(autouse=True)
def strict_float64():
    with jax.enable_x64(True), jax.numpy_rank_promotion("raise"):
        yield


def shape_of(family, p):
    return (p, 3) if family == "softmax" else (p,)


@pytest.mark.parametrize("family", FAMILIES)
@given(
    seed=st.integers(0, 1000),
    size=st.sampled_from([0.0, 0.1, 3.0]),
    reduction=st.sampled_from(["mean", "sum"]),
)
def test_three_gradients_agree(family, seed, size, reduction):
    X, y = problem(family, 20, 3, seed)
    theta = size * np.random.default_rng(seed).standard_normal(shape_of(family, 3))
    cost, divisor = getattr(costs, family), 20 if reduction == "mean" else 1

    def plain(flat):
        return row_terms(family, X @ flat.reshape(3, -1), y)[0].sum() / divisor

    by_hand = getattr(gradients, family)(theta, X, y, reduction)
    assert cost(theta, X, y, reduction) == pytest.approx(plain(theta), rel=1e-12)
    np.testing.assert_allclose(jax.grad(cost)(theta, X, y, reduction), by_hand, rtol=1e-10, atol=1e-13)
    np.testing.assert_allclose(approx_fprime(theta.ravel(), plain), by_hand.ravel(), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("label", [0, 1])
def test_logistic_is_right_at_a_logit_of_zero(label):
    def cost(z):
        return costs.logistic(z[None], np.ones((1, 1)), np.array([label]))

    assert cost(jnp.zeros(())) == pytest.approx(np.log(2))
    assert jax.grad(cost)(jnp.zeros(())) == 0.5 - label
    assert jax.hessian(cost)(jnp.zeros(())) == 0.25


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("family", ["logistic", "softmax"])
def test_tails_are_finite_and_exact(family, dtype):
    X, y = np.array([[1], [1], [-1], [-1]], dtype), np.array([0, 1, 0, 1])
    theta = np.array([1000] if family == "logistic" else [[0, 1000]], dtype)
    cost = jax.jit(getattr(costs, family), static_argnums=3)
    assert cost(theta, X, y, "sum") == 2000
    assert cost(theta, X, y).dtype == dtype
    assert jax.grad(cost)(theta, X, y).ravel()[-1] == getattr(gradients, family)(theta, X, y).ravel()[-1] == 0.5
    np.testing.assert_array_equal(jax.hessian(cost)(theta, X, y), 0)


@pytest.mark.parametrize("family", MORE_FAMILIES)
def test_further_families_match_their_formulas(family):
    X, y = problem(family, 20, 3)
    for theta in (np.zeros(3), np.array([12.0, -7, 20])):
        losses, slopes, _ = row_terms(family, X @ theta[:, None], y)
        value, grad = jax.jit(jax.value_and_grad(getattr(costs, family)))(theta, X, y)
        assert value == pytest.approx(losses.mean(), rel=1e-12)
        for found in (grad, jax.jit(getattr(gradients, family))(theta, X, y)):
            np.testing.assert_allclose(found, slopes[:, 0] @ X / 20, rtol=1e-11)


def test_logistic_keeps_its_digits_in_the_tail():
    X, y, theta = np.ones((1, 1)), np.ones(1), np.array([50.0])
    found = (
        costs.logistic(theta, X, y),
        -gradients.logistic(theta, X, y)[0],
        jax.hessian(costs.logistic)(theta, X, y)[0, 0],
    )
    np.testing.assert_allclose(found, np.exp(-50), rtol=1e-12)


def test_published_exam_scores():
    table = np.loadtxt(data_path("tables/ex2data1.txt"), delimiter=",")
    X, y = np.column_stack([np.ones(100), table[:, :2]]), table[:, 2]
    np.testing.assert_allclose(gradients.logistic(np.zeros(3), X, y), [-0.1, -12.0092, -11.2628], atol=1e-4)


@pytest.mark.parametrize("family", FAMILIES)
def test_jit_and_vmap(family):
    X, y = problem(family, 20, 3)
    thetas = np.random.default_rng(0).standard_normal((4, *shape_of(family, 3)))
    for function in (getattr(costs, family), getattr(gradients, family)):
        batched = jax.jit(jax.vmap(function, (0, None, None)))(thetas, X, y)
        np.testing.assert_allclose(batched, [function(theta, X, y) for theta in thetas], rtol=1e-10)


@pytest.mark.parametrize("module", [costs, gradients])
def test_bad_arguments_are_named(module):
    X = np.ones((3, 2))
    with pytest.raises(ValueError, match=r"y\[1\] is -1"):
        module.logistic(np.ones(2), X, np.array([1, -1, 1]))
    with pytest.raises(ValueError, match=r"y\[2\] is 3.*0 to 2"):
        module.softmax(np.ones((2, 3)), X, np.array([1, 2, 3]))
    with pytest.raises(ValueError, match=r"y has shape \(3, 1\)"):
        module.linear(np.ones(2), X, np.ones((3, 1)))
    with pytest.raises(ValueError, match="theta has shape"):
        module.linear(np.ones(3), X, np.ones(3))
    with pytest.raises(ValueError, match="reduction"):
        module.linear(np.ones(2), X, np.ones(3), "total")
    assert np.isnan(jax.jit(module.softmax)(np.ones((2, 3)), X, np.array([1, 2, 3]))).all()
