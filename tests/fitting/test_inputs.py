"""Bad input gets an error that names the place."""

from itertools import product

import jax
import numpy as np
import optax
import pytest
import scipy.sparse
from support import problem

import jaxreg

X, Y = problem("logistic")


def changed(array, index, value, dtype=float):
    array = np.array(array, dtype)
    array[index] = value
    return array


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize(
    ("solver", "shape"),
    [
        *product(["auto"], [(300, 4), (30_000, 40), (300_000, 4)]),
        *product(["lbfgs", "newton", optax.adam(0.1)], [(300, 4)]),
    ],
)
@pytest.mark.parametrize("family", ["linear", "logistic"])
def test_a_value_that_is_not_finite(family, shape, solver, value):
    X, y = problem(family, *shape)
    for row in (0, len(y) - 2):
        with pytest.raises(ValueError, match=rf"X\[{row}, 2\] is (NaN|inf)"):
            jaxreg.fit(changed(X, (row, 2), value), y, family, solver=solver)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": changed(Y, 5, np.nan)}, r"y\[5\] is NaN"),
        ({"y": Y[:-1]}, r"y has shape \(299,\), but X has 300 rows"),
        ({"y": Y * 0}, "y has 1 class"),
        ({"y": changed(Y, 0, 2, int)}, r'3 classes \(0, 1, 2\).*family="softmax"'),
        ({"y": changed(Y.astype(str), 4, None, object)}, r"y\[4\] is None"),
        ({"y": X[:, 0]}, 'family="linear"'),
        ({"X": X[:0], "y": Y[:0]}, "no rows"),
        ({"X": X[:, 0]}, "reshape"),
        ({"X": changed(X, (3, 1), "tall", object)}, r"X\[3, 1\] is 'tall'"),
        ({"X": np.ma.masked_greater(changed(X, (3, 1), 99), 98)}, r"X\[3, 1\].*masked"),
        ({"X": X * 1j}, "complex"),
        ({"y": scipy.sparse.csr_array(Y[:, None])}, "sparse"),
        ({"weights": changed(Y, 9, -1)}, r"weights\[9\] is -1"),
        ({"weights": Y * 0}, "all zero"),
        ({"weights": Y}, "1 class.*with weight"),
        ({"offset": changed(Y, 1, np.inf)}, r"offset\[1\] is inf"),
        ({"l2": -1}, "l2 is -1"),
        ({"l2": np.nan}, "l2 is nan"),
        ({"max_iter": 1.5}, "max_iter"),
        ({"family": "logit"}, "'logistic'"),
        ({"solver": "adam"}, "optax.adam"),
        ({"batch_size": 10}, "needs an optax optimiser"),
        ({"intercept": "no"}, "True or False"),
    ],
)
def test_fit_refuses(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        jaxreg.fit(**{"X": X, "y": Y, "family": "logistic"} | arguments)


def test_fit_cannot_be_traced():
    with pytest.raises(TypeError, match="solve under jit"):
        jax.jit(lambda X: jaxreg.fit(X, Y))(X)


def test_predict_refuses():
    model = jaxreg.fit(X, Y, "logistic", offset=X[:, 0])
    with pytest.raises(ValueError, match="pass offset="):
        model.predict(X)
    with pytest.raises(ValueError, match="3 columns"):
        model.predict(X[:, :3], offset=Y)
    with pytest.raises(ValueError, match=r"X\[2, 1\] is NaN"):
        model.predict(changed(X, (2, 1), np.nan), offset=Y)
    with pytest.raises(ValueError, match="no classes"):
        jaxreg.fit(X, Y).predict_proba(X)
