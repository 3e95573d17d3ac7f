"""scikit-learn's estimators, with its names, meanings and defaults, fitted by jaxreg.

The options that only steer its solvers are accepted and have no effect: every fit goes to the optimum.
"""

import warnings
from numbers import Integral
from typing import Any

import numpy as np

try:
    from sklearn import config_context, linear_model
    from sklearn.base import is_classifier
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.metrics import get_scorer
    from sklearn.model_selection import check_cv
    from sklearn.utils.class_weight import compute_class_weight
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import _check_sample_weight, validate_data
except ImportError:
    raise ImportError("jaxreg.sklearn needs scikit-learn; install it with: pip install scikit-learn") from None

import jaxreg
from jaxreg import checks
from jaxreg.design.workers import float64_scope
from jaxreg.families import SOFTMAX
from jaxreg.fitting import labels
from jaxreg.inference import rank

TIGHT = 1e-7  # a smaller `tol` asks for more digits than `fit` gives by default
ABSENT = -745.0  # the logit of a class without weight, whose exponential is zero
GLIMPSE = 1000  # labels, which show a target that is not classes
STRENGTHS = (1e4, 1e-4)  # the ends of scikit-learn's own grid


class _Adapter:
    def _checked(self: Any, X: Any, y: Any, sample_weight: Any) -> tuple[Any, Any, Any]:
        self._validate_params()
        if getattr(self, "positive", False):
            raise ValueError("positive=True is not supported; use scikit-learn's own estimator for that")
        several = self.__sklearn_tags__().target_tags.multi_output
        options = {"multi_output": several, "y_numeric": not is_classifier(self), "ensure_all_finite": False}
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=[np.float64, np.float32], **options)  # pyright: ignore
        if sample_weight is not None:
            sample_weight = _check_sample_weight(sample_weight, X, dtype=np.float64, ensure_non_negative=True)
        return X, y, sample_weight

    def _call(self: Any, function: Any, *args: Any, **options: Any) -> Any:
        tol = 1e-20 if self.tol < TIGHT else None
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", jaxreg.ConvergenceWarning)
            found = function(*args, intercept=self.fit_intercept, tol=tol, **options)
        for each in caught:
            kind = ConvergenceWarning if each.category is jaxreg.ConvergenceWarning else each.category
            warnings.warn(str(each.message), kind, stacklevel=3)
        return found


class _Regressor(_Adapter):
    family = "linear"

    def _penalties(self, total: float) -> tuple[Any, Any]:
        """`l1` and `l2`, for rows of this weight in all."""
        raise NotImplementedError

    def fit(self: Any, X: Any, y: Any, sample_weight: Any = None) -> Any:
        X, y, weights = self._checked(X, y, sample_weight)
        targets = y.reshape(len(y), -1).T
        l1, l2 = (np.ravel(each) for each in self._penalties(len(y) if weights is None else weights.sum()))
        if len(l2) not in (1, len(targets)):
            raise ValueError(
                f"Number of targets and number of penalties do not correspond: {len(l2)} != {len(targets)}"
            )
        if len(targets) > 1 == len(l2) and not checks.is_sparse(X):
            models = list(self._call(jaxreg.fit_many, X, targets, self.family, l1=l1[0], l2=l2[0], weights=weights))
        else:
            pairs = zip(targets, np.broadcast_to(l2, len(targets)), strict=True)
            models = [self._call(jaxreg.fit, X, y, self.family, l1=l1[0], l2=own, weights=weights) for y, own in pairs]
        counts = [max(1, each.n_iter) for each in models]
        self.n_iter_ = counts[0] if len(counts) == 1 else counts
        found = np.array([np.append(each.coef, each.intercept) for each in models])
        if len(models[0].dependent):
            found = _shortest(found, models[0], X, weights, self.fit_intercept)
        coef, intercept = found[:, :-1].astype(X.dtype), found[:, -1].astype(X.dtype)
        flat = y.ndim == 1 or (len(models) == 1 and not isinstance(self, linear_model.LinearRegression))
        self.coef_, self.intercept_ = coef[0] if flat else coef, intercept[0] if y.ndim == 1 else intercept
        return self


def _shortest(found: np.ndarray, model: jaxreg.Fit, X: Any, weights: Any, intercept: bool) -> np.ndarray:
    """Of the coefficients that predict alike, scikit-learn's are the shortest in the columns' own units."""
    if model.evidence is None or X.shape[0] <= X.shape[1]:
        peer: Any = linear_model.LinearRegression(fit_intercept=intercept, tol=1e-12)
        peer.fit(X, X @ found[:, :-1].T + found[:, -1], weights)
        return np.column_stack([peer.coef_, np.broadcast_to(peer.intercept_, len(found))])
    design = model.evidence.objective.design
    with float64_scope():
        null = rank.directions(design, rank.null_space(design))
    return rank.shortest(found, null, np.append(np.ones(X.shape[1]), 0))


class LinearRegression(_Regressor, linear_model.LinearRegression):
    def _penalties(self, total: float) -> tuple[Any, Any]:
        return 0.0, 0.0


class Ridge(_Regressor, linear_model.Ridge):
    def _penalties(self, total: float) -> tuple[Any, Any]:
        return 0.0, np.asarray(self.alpha) / total


class _Mixed(_Regressor):
    def _penalties(self: Any, total: float) -> tuple[Any, Any]:
        return self.alpha * self.l1_ratio, self.alpha * (1 - self.l1_ratio)


class ElasticNet(_Mixed, linear_model.ElasticNet):  # pyright: ignore[reportIncompatibleMethodOverride]
    pass


class Lasso(_Mixed, linear_model.Lasso):  # pyright: ignore[reportIncompatibleMethodOverride]
    pass


class PoissonRegressor(_Mixed, linear_model.PoissonRegressor):
    family = "poisson"

    @property
    def _base_loss(self) -> Any:
        """Its `predict` and `score` read this."""
        return self._get_loss()


class _Classifier(_Adapter):
    def _labelled(self: Any, X: Any, y: Any, sample_weight: Any) -> tuple[Any, np.ndarray, Any]:
        """X, the labels' codes and the rows' weights."""
        X, y, weights = self._checked(X, y, sample_weight)
        if y.dtype.kind not in "biu":
            check_classification_targets(y[:GLIMPSE])
        self.classes_ = np.unique(y) if y.dtype == object else labels.distinct(y, None, SOFTMAX)
        labels.require_count(self.classes_, SOFTMAX, weighted=False)
        codes = labels.codes(y, self.classes_).astype(np.uint16)
        if self.class_weight is not None:
            own = compute_class_weight(self.class_weight, classes=self.classes_, y=y, sample_weight=weights)
            weights = own[codes] * (1 if weights is None else weights)
        return X, codes, weights

    def _solved(self: Any, function: Any, X: Any, codes: np.ndarray, weights: Any, alpha: Any, ratio: Any) -> tuple:
        """Each class's coefficients and then its intercept, and the iterations."""
        count, strength = len(self.classes_), alpha / (len(codes) if weights is None else weights.sum())
        family, penalties = (
            "logistic" if count == 2 else "softmax",
            {"l1": strength * ratio, "l2": strength * (1 - ratio)},
        )
        model = self._call(function, X, codes, family, weights=weights, **penalties)
        coef, intercept = model.coef, np.asarray(model.intercept)
        if count == 2:
            return np.concatenate([coef, intercept[..., None]], axis=-1)[..., None, :], model.n_iter
        found = np.zeros((*intercept.shape[:-1], count, X.shape[1] + 1))
        found[..., -1] = ABSENT
        found[..., model.classes, :] = np.concatenate([coef.mT, intercept[..., None]], axis=-1)
        return found, model.n_iter

    def _keep(self, found: np.ndarray, dtype: Any) -> None:
        self.coef_, self.intercept_ = found[:, :-1].astype(dtype), found[:, -1].astype(dtype)


def _is_given(value: Any) -> bool:
    return not (isinstance(value, str) and value in ("deprecated", "warn"))


class LogisticRegression(_Classifier, linear_model.LogisticRegression):
    def fit(self: Any, X: Any, y: Any, sample_weight: Any = None) -> Any:  # pyright: ignore
        X, codes, weights = self._labelled(X, y, sample_weight)
        if _is_given(self.C) and self.alpha != 1:
            raise ValueError("set either alpha or C, which is 1 / alpha, but not both")
        alpha = 1 / self.C if _is_given(self.C) else self.alpha
        found, n_iter = self._solved(jaxreg.fit, X, codes, weights, alpha, self.l1_ratio or 0)
        self._keep(found, X.dtype)
        self.n_iter_ = np.array([max(1, n_iter)])
        return self


class LogisticRegressionCV(_Classifier, linear_model.LogisticRegressionCV):
    def fit(self: Any, X: Any, y: Any, sample_weight: Any = None) -> Any:  # pyright: ignore
        X, codes, weights = self._labelled(X, y, sample_weight)
        given = self.Cs if _is_given(self.Cs) else self.alphas
        alphas = np.geomspace(*STRENGTHS, int(given)) if isinstance(given, Integral) else np.asarray(given, float)
        self.alphas_ = 1 / alphas if _is_given(self.Cs) and not isinstance(given, Integral) else alphas
        self.l1_ratios_ = np.asarray(self.l1_ratios, float)
        splitter: Any = check_cv(self.cv, codes, classifier=True)
        folds = splitter.split(X, codes)
        paths, scores, self.n_iter_ = map(
            np.array, zip(*(self._fold(X, codes, weights, *each) for each in folds), strict=True)
        )
        self.scores_, self.coefs_paths_ = scores, paths[..., : X.shape[1] + self.fit_intercept]

        # Ties go to the first alpha, and then to the first ratio.
        judges = (scores.sum(axis=0)[None] if self.refit else scores).mT
        strengths, ratios = np.unravel_index(judges.reshape(len(judges), -1).argmax(axis=1), judges.shape[1:])
        self.alpha_, self.l1_ratio_ = float(self.alphas_[strengths].mean()), float(self.l1_ratios_[ratios].mean())
        with np.errstate(divide="ignore"):
            self._Cs_, self._C_ = 1 / self.alphas_, float(np.mean(1 / self.alphas_[strengths]))
        if self.refit:
            self._keep(self._solved(jaxreg.fit, X, codes, weights, self.alpha_, self.l1_ratio_)[0], X.dtype)
        else:
            self._keep(paths[np.arange(len(paths)), ratios, strengths].mean(axis=0), X.dtype)
        return self

    def _fold(self: Any, X: Any, codes: np.ndarray, weights: Any, train: Any, test: Any) -> tuple:
        training = np.bincount(train, minlength=len(codes)) * (1 if weights is None else weights)
        solved = (self._solved(jaxreg.fit_path, X, codes, training, self.alphas_, each) for each in self.l1_ratios_)
        paths, n_iter = map(np.array, zip(*solved, strict=True))
        scorer: Any = get_scorer(self.scoring if _is_given(self.scoring) and self.scoring else "accuracy")
        held, more = (X[test], codes[test].astype(int)), {} if weights is None else {"sample_weight": weights[test]}
        judged = LogisticRegression()
        judged.classes_, scores = np.arange(len(self.classes_)), np.empty(paths.shape[:2])
        with config_context(assume_finite=True):
            for place in np.ndindex(scores.shape):
                judged._keep(paths[place], float)
                scores[place] = scorer(judged, *held, **more)
        return paths, scores, n_iter
