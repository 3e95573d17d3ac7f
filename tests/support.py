"""Problems, and answers to them that owe nothing to jaxreg."""

import json
import os
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit, kl_div, log_ndtr, logsumexp, softmax

FAMILIES = ["linear", "logistic", "softmax"]
MORE_FAMILIES = ["probit", "binomial", "poisson", "gamma"]


def data_path(name):
    if "JAXREG_DATA" not in os.environ:
        pytest.skip("set JAXREG_DATA to the folder of real data sets")
    return Path(os.environ["JAXREG_DATA"], name)


def nist(name):
    """A certified set as (X, y, intercept), and its certified figures. Each power is rounded only once."""
    entry = json.loads(data_path("nist.json").read_text())[name]
    columns = [[Fraction(each) for each in column] for column in entry["x"]]
    X = np.array([[float(x**k) for x in column] for column in columns for k in range(1, entry["degree"] + 1)]).T
    return X, np.array(entry["y"], float), bool(entry["intercept"]), entry


def estimates(model, intercept=True):
    return np.concatenate([[model.intercept], model.coef])[1 - intercept :]


def problem(family, m=300, p=4, seed=0, classes=3, strength=1.0):
    """Correlated columns of about unit size, and noisy targets."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((m, p)) + 0.5 * rng.standard_normal((m, 1))
    z = strength * X @ rng.standard_normal((p, classes)) / np.sqrt(p) + 0.3
    if family == "linear":
        return X, z[:, 0] + rng.standard_normal(m)
    if family in ("logistic", "probit"):
        return X, (rng.random(m) < expit(z[:, 0])).astype(int)
    if family == "binomial":
        return X, rng.binomial(5, expit(z[:, 0])) / 5
    if family == "poisson":
        return X, rng.poisson(np.exp(z[:, 0] / 2))
    if family == "gamma":
        return X, rng.gamma(2, 100 * np.exp(z[:, 0] / 2))
    return X, np.argmax(z + rng.gumbel(size=z.shape), axis=1)


def row_terms(family, z, y):
    """Each row's loss, slopes (m, K) and Hessian (m, K, K), for predictors of shape (m, K)."""
    if family == "linear":
        return (z[:, 0] - y) ** 2 / 2, z - y[:, None], np.ones((len(y), 1, 1))
    if family == "poisson":
        return kl_div(y, np.exp(z[:, 0])), np.exp(z) - y[:, None], np.exp(z)[:, None]
    if family == "gamma":
        ratio = y[:, None] / np.exp(z)
        return (ratio - 1 - np.log(ratio))[:, 0], 1 - ratio, ratio[:, None]
    if family == "probit":
        sign = 2 * y[:, None] - 1
        mills = np.exp(-(z**2) / 2 - log_ndtr(sign * z)) / np.sqrt(2 * np.pi)
        return -log_ndtr(sign * z)[:, 0], -sign * mills, (mills * (mills + sign * z))[:, None]
    if family in ("logistic", "binomial"):
        loss = y * np.logaddexp(0, -z[:, 0]) + (1 - y) * np.logaddexp(0, z[:, 0])
        return loss, expit(z) - y[:, None], (expit(z) * expit(-z))[:, None]
    chance, eye = softmax(z, axis=1), np.eye(z.shape[1])
    loss = logsumexp(z, axis=1) - z[np.arange(len(y)), y]
    return loss, chance - eye[y], chance[:, :, None] * (eye - chance[:, None])


def excess(model, X, y, l2=0.0, weights=None, offset=None, intercept=True):
    """How far the model's cost lies above the optimum, relatively, by Newton's decrement in NumPy."""
    X = np.asarray(X, float)
    share = np.ones(len(y)) / len(y) if weights is None else weights / weights.sum()
    coef = model.coef.reshape(X.shape[1], -1)
    z = X @ coef + model.intercept + (0 if offset is None else offset.reshape(len(y), -1))
    loss, slopes, curvatures = row_terms(model.family, z, y)
    cost = share @ loss + l2 / 2 * np.sum(coef**2)
    assert model.cost == pytest.approx(cost, rel=1e-7)

    A = np.column_stack([X - share @ X, np.ones(len(y))]) if intercept else X
    ridge = np.append(np.full(X.shape[1], l2), [0] * intercept)
    grad = (A.T * share) @ slopes
    grad[: len(coef)] += l2 * coef
    K = z.shape[1]
    hessian = np.block([[(A.T * share * curvatures[:, j, k]) @ A for k in range(K)] for j in range(K)])
    hessian += np.diag(np.tile(ridge, K))
    scale = 1 / np.sqrt(np.diag(hessian) + 1e-300)
    grad = grad.T.ravel() * scale
    return grad @ np.linalg.lstsq(hessian * scale * scale[:, None], grad, rcond=1e-13)[0] / 2 / cost


def violation(model, X, y, family, l1=0.0, l2=0.0, weights=None, offset=None, intercept=True):
    """The most by which any coefficient breaks its optimality condition."""
    coef = np.asarray(model.coef, float).reshape(X.shape[1], -1)
    share = np.ones(len(y)) / len(y) if weights is None else weights / weights.sum()
    z = X @ coef + np.asarray(model.intercept) + (0 if offset is None else offset.reshape(len(y), -1))
    slopes = row_terms(family, z, y)[1] * share[:, None]
    l1, l2 = (np.broadcast_to(each, X.shape[1])[:, None] for each in (l1, l2))
    grad = X.T @ slopes + l2 * coef
    broken = np.where(coef == 0, np.abs(grad) - l1, np.abs(grad + l1 * np.sign(coef)))
    return max(broken.max(), intercept * np.abs(slopes.sum(axis=0)).max())


def assert_same(found, wanted, tol=1e-7):
    assert found.status == wanted.status
    np.testing.assert_allclose(found.coef, wanted.coef, rtol=tol, atol=tol)
    np.testing.assert_allclose(found.intercept, wanted.intercept, rtol=tol, atol=tol)
    np.testing.assert_allclose(found.cost, wanted.cost, rtol=tol)


def thinned(family, m=30_000):
    """Two thirds of the cells are zero."""
    X, y = problem(family, m, 40)
    return X * (np.random.default_rng(0).random(X.shape) < 1 / 3), y


def in_batches(*arrays, size=701):
    return [[None if each is None else each[i : i + size] for each in arrays] for i in range(0, len(arrays[1]), size)]


def people():
    """A data frame whose four terms are age, two of town's levels, and member."""
    import pandas as pd

    rng = np.random.default_rng(0)
    age, town, member = rng.uniform(18, 80, 300).round(2), rng.choice(list("cab"), 300), rng.random(300) < 0.4
    spent = (0.05 * age + (town == "b") - member + rng.normal(size=300)).round(3)
    return pd.DataFrame({"age": age, "town": town, "member": member, "spent": spent})
