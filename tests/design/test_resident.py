"""The accelerator's path. Without a GPU, the same code runs on the CPU's backend."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from support import FAMILIES, excess, problem

import jaxreg
from jaxreg.design import build
from jaxreg.design.resident import Resident

needs_gpu = pytest.mark.skipif(jax.default_backend() != "gpu", reason="needs a GPU")


@pytest.fixture(autouse=True)
def accelerator(monkeypatch):
    monkeypatch.setattr(build, "is_accelerator", lambda device: True)


def on_device(X):
    with jax.enable_x64(True):
        return jax.device_put(X)


@pytest.mark.parametrize("family", FAMILIES)
def test_fits_without_reading_rows_back(family, monkeypatch):
    monkeypatch.setattr(Resident, "read", lambda *_: pytest.fail("rows went to the host"))
    X, y = problem(family, 60_000, 30)
    X = X * np.geomspace(0.01, 100, 30) + 5
    model = jaxreg.fit(on_device(X), y, family, l2=1e-5)
    assert model.converged
    assert excess(model, X, y, 1e-5) < 1e-9


def test_weights_offset_timestamps_and_a_rare_column():
    X, y = problem("logistic", 50_000, 30)
    rng = np.random.default_rng(1)
    X[:, 0], X[:, 1] = 1.7e9 + 1e3 * X[:, 0], np.arange(len(X)) % 5001 == 7
    options = {"weights": rng.integers(3, size=len(y)) * 1.0, "offset": rng.standard_normal(len(y)), "l2": 1e-6}
    assert excess(jaxreg.fit(X, y, "logistic", **options), X, y, **options) < 1e-9


@pytest.mark.parametrize("solver", ["auto", optax.lbfgs()], ids=["auto", "optax"])
def test_a_small_float32_table(solver):
    X, y = problem("logistic")
    X = X.astype(np.float32)
    model = jaxreg.fit(jnp.asarray(X), jnp.asarray(y), "logistic", solver=solver)
    assert excess(model, X, y) < 1e-9
    np.testing.assert_array_equal(model.predict(jnp.asarray(X)), model.predict(X))


def test_names_a_nan():
    X, y = problem("linear", 60_000, 30)
    X[41, 2] = np.nan
    with pytest.raises(ValueError, match=r"X\[41, 2\] is NaN"):
        jaxreg.fit(on_device(X), y)


@needs_gpu
def test_products_keep_the_bits_that_tf32_drops():
    X, theta = np.full((256, 256), 1 + 2.0**-15, np.float32), np.eye(256, 16, dtype=np.float32) * 2**15
    X[:, 0] = 1
    # Every logit but the first is 1 higher, unless X is rounded to ten bits.
    cost = jaxreg.costs.softmax(theta, X, np.zeros(256, int))
    assert cost == pytest.approx(np.log(1 + 15 * np.e), rel=1e-5)
