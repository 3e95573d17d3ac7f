"""The estimators, against scikit-learn's own."""

import numpy as np
import pytest
from sklearn import linear_model
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from support import problem

from jaxreg import sklearn as ours

NAMES = [
    "LinearRegression",
    "Ridge",
    "Lasso",
    "ElasticNet",
    "PoissonRegressor",
    "LogisticRegression",
    "LogisticRegressionCV",
]
TIGHT = {"tol": 1e-12, "max_iter": 100_000}
NEWTON = TIGHT | {"solver": "newton-cholesky"}


@pytest.mark.parametrize(
    ("name", "family", "options"),
    [
        ("LinearRegression", "linear", {}),
        ("Ridge", "linear", {"alpha": 30.0, "fit_intercept": False}),
        ("Lasso", "linear", {"alpha": 0.1} | TIGHT),
        ("ElasticNet", "linear", {"alpha": 0.1, "l1_ratio": 0.3} | TIGHT),
        ("PoissonRegressor", "poisson", NEWTON),
        ("LogisticRegression", "logistic", {"class_weight": "balanced"} | NEWTON),
        ("LogisticRegression", "softmax", {"alpha": 9.0, "l1_ratio": 0.5} | TIGHT),
        ("LogisticRegressionCV", "softmax", {"scoring": "neg_log_loss"} | NEWTON),
        (
            "LogisticRegressionCV",
            "logistic",
            {"scoring": "neg_log_loss", "refit": False, "l1_ratios": [0.2, 0.9], "alphas": [9.0, 1.0]} | TIGHT,
        ),
    ],
)
def test_the_changed_import_gives_the_same_model(name, family, options):
    (X, y), weights = problem(family), np.arange(300) % 4 * 1.0
    found, wanted = (getattr(each, name)(**options).fit(X, y, weights) for each in (ours, linear_model))
    for attribute in ("coef_", "intercept_", "scores_", "alpha_"):
        np.testing.assert_allclose(getattr(found, attribute, 0), getattr(wanted, attribute, 0), atol=1e-6, strict=False)
    assert np.shape(found.coef_) == np.shape(wanted.coef_)
    assert found.score(X, y) == pytest.approx(wanted.score(X, y))


def test_dependent_columns_get_scikit_learns_coefficients():
    X, y = problem("linear")
    X[:, 3] = 10 * X[:, 0] + 2
    np.testing.assert_allclose(*(each.LinearRegression().fit(X, y).coef_ for each in (ours, linear_model)), atol=1e-9)


def test_in_a_pipeline_and_a_search():
    X, y = problem("logistic")
    found, wanted = (
        GridSearchCV(
            make_pipeline(StandardScaler(), each.LogisticRegression()), {f"logisticregression__{name}": values}
        ).fit(X, y)
        for each, name, values in ((ours, "C", [0.001, 1.0]), (linear_model, "alpha", [1000.0, 1.0]))
    )
    np.testing.assert_allclose(found.cv_results_["mean_test_score"], wanted.cv_results_["mean_test_score"])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning", "ignore:The least populated class")
@pytest.mark.parametrize("name", NAMES)
def test_check_estimator(name):
    results = check_estimator(
        getattr(ours, name)(**{"cv": 2, "alphas": 2} if name.endswith("CV") else {}), on_fail=None
    )
    assert len(results) > 40
    assert [(each["check_name"], str(each["exception"])[:300]) for each in results if each["status"] == "failed"] == []
