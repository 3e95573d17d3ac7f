"""The table of estimates, and the tests and intervals that follow from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import special

from jaxreg import checks
from jaxreg.inference import layout
from jaxreg.inference.goodness import Goodness
from jaxreg.inference.uncertainty import Uncertainty
from jaxreg.text import listed

Column = Float[np.ndarray, " terms"]

LOG_ODDS = ("logistic", "binomial", "softmax")


class Interval(NamedTuple):
    estimate: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


class Test(NamedTuple):
    statistic: float  # χ², or F if the dispersion is estimated
    df: int
    pvalue: float


@dataclass(frozen=True, eq=False, repr=False)
class Summary(Goodness):
    """What `Fit.summary` returns. A figure that is not defined is NaN, and `notes` says why."""

    family: str
    terms: list[str]  # the intercept first; with several outputs, one output after another
    estimate: Column
    cov: str
    clusters: int | None
    df: float  # of the t distribution; infinite for the normal
    notes: list[str]
    uncertainty: Uncertainty | None
    sample: tuple  # the same for fits of the same targets

    @cached_property
    def stderr(self) -> Column:
        if self.uncertainty is None:
            return np.full(len(self.terms), np.nan)
        return self.uncertainty.stderr()[:, self._order].ravel()

    @property
    def statistic(self) -> Column:
        """t, or z if `df` is infinite."""
        with np.errstate(all="ignore"):
            return self.estimate / self.stderr

    @property
    def pvalue(self) -> Column:
        """Two-sided."""
        return 2 * special.stdtr(self.df, -np.abs(self.statistic))

    @property
    def covariance(self) -> Float[np.ndarray, "terms terms"]:
        return self._covariance_of(np.eye(len(self.terms)))

    def interval(self, level: float = 0.95) -> Interval:
        """Wald's confidence interval for each term."""
        reach = self.quantile(level) * self.stderr
        return Interval(self.estimate, self.estimate - reach, self.estimate + reach)

    def odds_ratios(self, level: float = 0.95) -> Interval:
        """The factor by which one more unit of each term multiplies the odds."""
        if self.family not in LOG_ODDS:
            raise ValueError(f'family="{self.family}" does not model log-odds; see interval()')
        with np.errstate(over="ignore"):
            return Interval(*np.exp(self.interval(level)))

    def wald(self, hypothesis: str | Sequence[str] | Any, value: Any = 0.0) -> Test:
        """Test that the named terms, or the rows of a matrix times `estimate`, all equal `value`."""
        self.require_errors()
        matrix = self._matrix(hypothesis)
        covariance, count = self._covariance_of(matrix), len(matrix)
        if np.isnan(covariance).any():
            raise ValueError("the hypothesis involves coefficients that the data do not determine")
        scale = np.sqrt(np.diagonal(covariance))
        if not scale.all() or np.linalg.matrix_rank(correlation := covariance / scale / scale[:, None]) < count:
            raise ValueError("the parts of the hypothesis repeat one another, or outnumber what the clusters can test")
        distance = (matrix @ self.estimate - value) / scale
        return self._test(distance @ np.linalg.solve(correlation, distance), count, self.df)

    def likelihood_ratio(self, other: "Summary") -> Test:
        """Test the smaller of two nested models of the same rows against the larger."""
        if not isinstance(other, Summary):
            raise TypeError("likelihood_ratio takes the other model's summary()")
        if (self.family, self.sample) != (other.family, other.sample):
            raise ValueError("the two models must have the same family, y and weights")
        for each in (self, other):
            each.require_errors()
            if each.cov != "classical":
                raise ValueError(f'a likelihood ratio trusts the model, unlike cov="{each.cov}"; use wald')
        small, large = sorted((self, other), key=lambda each: each.n_parameters)
        count, fall = int(large.n_parameters - small.n_parameters), small.deviance - large.deviance
        if count == 0 or fall < -1e-8 * small.deviance:
            raise ValueError("the models are not nested: one must have more parameters, and fit no worse")
        return self._test(max(fall, 0) / large.dispersion, count, large.df)

    def to_frame(self, level: float = 0.95) -> Any:
        """The table as a pandas data frame."""
        import pandas as pd  # pyright: ignore[reportMissingImports]

        columns = {name: getattr(self, name) for name in ("estimate", "stderr", "statistic", "pvalue")}
        return pd.DataFrame(columns | self.interval(level)._asdict(), pd.Index(self.terms, name="term"))

    def quantile(self, level: float) -> float:
        """The standard errors that a two-sided interval reaches to each side."""
        if not 0 < checks.nonnegative("level", level) < 1:
            raise ValueError(f"level is {level}, but must lie between 0 and 1, such as 0.95")
        return -special.stdtrit(self.df, (1 - level) / 2)

    def require_errors(self) -> Uncertainty:
        if self.uncertainty is None:
            raise ValueError(self.notes[0])
        return self.uncertainty

    def __repr__(self) -> str:
        return layout.as_text(self)

    def _repr_html_(self) -> str:
        return layout.as_html(self)

    @property
    def _order(self) -> np.ndarray:
        """Where each of an output's terms lies among the columns, whose last is the intercept's."""
        gain = self.require_errors().columns.gain
        return np.arange(-int(gain[-1]), len(gain) - 1)

    def _covariance_of(self, matrix: Float[np.ndarray, "n terms"]) -> Float[np.ndarray, "n n"]:
        if (known := self.uncertainty) is None:
            return np.full((len(matrix), len(matrix)), np.nan)
        spread = np.zeros((len(matrix), len(known.inner), len(known.basis)))
        spread[:, :, self._order] = matrix.reshape(*spread.shape[:2], -1)
        return known.of_combinations(spread)

    def _matrix(self, hypothesis: Any) -> Float[np.ndarray, "n terms"]:
        given = np.atleast_1d(hypothesis)
        if given.dtype.kind in "UO":
            if unknown := [str(name) for name in given if name not in self.terms]:
                raise ValueError(f"there is no term {listed(unknown)}; the terms are {listed(self.terms)}")
            return (given[:, None] == np.array(self.terms)).astype(float)
        matrix = np.atleast_2d(checks.as_numbers("hypothesis", given))
        if matrix.shape[1:] != (len(self.terms),) or not len(matrix):
            raise ValueError(f"hypothesis has shape {given.shape}, but must be names, or (rows, {len(self.terms)})")
        return matrix

    @staticmethod
    def _test(chi2: float, count: int, df: float) -> Test:
        if np.isinf(df):
            return Test(float(chi2), count, float(special.chdtrc(count, chi2)))
        return Test(float(chi2 / count), count, float(special.fdtrc(count, df, chi2 / count)))
