"""A wild value in X is a wall. The optimum ignores its row if the other rows lead away from it, else its column."""

import numpy as np
import pytest
from support import excess, problem

import jaxreg

SHAPES = [(300, 4), (30_000, 40), (300_000, 4)]


@pytest.mark.parametrize("row", [0, 1], ids=["in the sample of units", "outside it"])
@pytest.mark.parametrize(("size", "l2"), [(999_999_999, 0), (1e30, 1e-4)])
@pytest.mark.parametrize(
    ("family", "shape"), [*(("logistic", each) for each in SHAPES), ("poisson", SHAPES[0])], ids=str
)
def test_a_code_for_a_missing_value(family, shape, size, l2, row):
    X, y = problem(family, *shape)
    y[row], others = 0, np.arange(len(y)) != row
    share = others.mean()
    without_row = jaxreg.fit(X, y, family, l2=l2 / share, weights=others)
    without_column = jaxreg.fit(X * (np.arange(shape[1]) > 0), y, family, l2=l2 / share, weights=others)
    for side, wanted, slack in ((-1, without_row, 1e-9), (1, without_column, 1e-7)):
        X[row, 0] = side * size * np.sign(without_row.coef[0])
        model = jaxreg.fit(X, y, family, l2=l2)
        assert model.status == "converged"
        assert model.cost == pytest.approx(wanted.cost * share, rel=slack)


@pytest.mark.parametrize("value", [-1e9, 1e9])
def test_a_wild_value_does_not_separate_classes(value):
    X, y = problem("softmax", 400, 4)
    X[0, 0], y[0] = value, 0
    model = jaxreg.fit(X, y, "softmax")
    assert model.status == "converged"
    assert excess(model, X, y) < 1e-9


def test_a_row_that_overflows_at_the_subsamples_fit():
    X, y = problem("poisson", 300_000, 4)
    X[1] = 9999 * np.sign(jaxreg.fit(X, y, "poisson").coef)
    model = jaxreg.fit(X, y, "poisson")
    assert model.converged
    assert excess(model, X, y) < 1e-9


def test_a_fit_that_stops_short_names_the_wild_column():
    X, y = problem("logistic")
    X[5, 2] = 1e9
    with pytest.warns(jaxreg.ConvergenceWarning, match="values of x2 dwarf"):
        jaxreg.fit(X, y, "logistic", max_iter=2)
