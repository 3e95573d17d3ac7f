"""A fitted model."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Float, Int, Shaped

from jaxreg.checks import SCAN_CELLS, require_finite
from jaxreg.families import FAMILIES, Family
from jaxreg.fitting import inputs
from jaxreg.fitting.means import means
from jaxreg.inference.evidence import Evidence
from jaxreg.plots import canvas, convergence
from jaxreg.status import Status
from jaxreg.tables.frames import is_frame
from jaxreg.tables.origin import ARRAY, Origin

if TYPE_CHECKING:
    from jaxreg.inference.summary import Interval, Summary


@dataclass(frozen=True, eq=False)
class Fit:
    """What `jaxreg.fit` returns. The arrays are NumPy's, in float64."""

    family: str
    coef: Float[np.ndarray, " p"] | Float[np.ndarray, "p K"]
    intercept: float | Float[np.ndarray, " K"]
    classes: Shaped[np.ndarray, " K"] | None  # sorted; a logistic model gives the log-odds of the second
    cost: float
    status: Status
    message: str  # the status in words, with the remedy
    n_iter: int = field(repr=False)
    history: Float[np.ndarray, " iterations"] = field(repr=False)  # the cost at the start and after each
    dependent: Int[np.ndarray, " n"] = field(repr=False)  # the columns whose coefficients the data cannot determine
    separating: Int[np.ndarray, " n"] = field(repr=False)  # those whose coefficients would be infinite
    l1: float | Float[np.ndarray, " p"] = field(repr=False)
    l2: float | Float[np.ndarray, " p"] = field(repr=False)
    had_offset: bool = field(repr=False)
    own: Family | None = field(repr=False)  # the family, unless it is built in
    stopped_short: bool = field(repr=False)  # of the optimum, or of its stand-in if the data are separated
    origin: Origin = field(default=ARRAY, repr=False)
    evidence: Evidence | None = field(default=None, repr=False)
    summaries: dict[tuple, "Summary"] = field(default_factory=dict, repr=False)  # by their options, for `save`

    def __getstate__(self) -> dict[str, Any]:
        """A pickle carries no training rows."""
        return vars(self) | {"evidence": None}

    @property
    def model(self) -> Family:
        return self.own or FAMILIES[self.family]

    @property
    def names(self) -> list[str]:
        """Of the rows of `coef`."""
        return self.origin.names(range(len(self.coef)))

    @property
    def missing(self) -> dict[str, int]:
        """The missing values in each column of a data frame, for which rows were left out."""
        return self.origin.missing

    @property
    def converged(self) -> bool:
        return self.status is Status.CONVERGED

    def predictor(self, X: Any, offset: Any = None) -> Float[np.ndarray, " m"] | Float[np.ndarray, "m K"]:
        """Xβ + b + offset. A data frame's columns are matched by name, and a row with a missing value gives NaN."""
        X, offset, absent = self._rows(X, offset)
        z = self._predictor(X, offset)
        z[absent] = np.nan
        return z

    def _rows(self, X: Any, offset: Any) -> tuple[Any, Any, Any]:
        encoding = self.origin.encoding
        if not is_frame(X) or encoding is None or encoding.first_index is not None:
            return inputs.on_host(X), offset, slice(0)
        from jaxreg.tables import sample

        return sample.for_prediction(X, encoding, encoding.offset if offset is None else offset)

    def _predictor(self, X: Any, offset: Any) -> np.ndarray:
        if X.shape[1] != len(self.coef):
            raise ValueError(f"X has {X.shape[1]} columns, but the model was fitted on {len(self.coef)}")
        if self.had_offset and offset is None:
            raise ValueError("the model was fitted with an offset, so pass offset= for these rows (zeros for none)")
        m = X.shape[0]
        z, rows = np.empty((m, *self.coef.shape[1:])), max(1, SCAN_CELLS // max(1, X.shape[1]))
        with np.errstate(all="ignore"):
            if X.dtype == np.float64:
                z = X @ self.coef
            else:
                for start in range(0, m, rows):
                    np.matmul(X[start : start + rows], self.coef, out=z[start : start + rows])
        if not np.isfinite(z).all():
            require_finite("X", X)
        z += self.intercept
        if (offset := inputs.offset(offset, m, np.size(self.intercept))) is not None:
            z += offset.reshape(z.shape)
        return z

    def predict(self, X: Any, offset: Any = None) -> Shaped[np.ndarray, " m"]:
        """Each row's most probable class, or its mean if there are none. A missing value gives None or NaN."""
        z = self.predictor(X, offset)
        if self.classes is None:
            return means(self.model, z)
        found = self.classes[(z > 0).astype(np.intp) if z.ndim == 1 else z.argmax(axis=1)]
        absent = np.isnan(z if z.ndim == 1 else z[:, 0])
        return np.where(absent, np.array(None), found) if absent.any() else found

    def predict_proba(self, X: Any, offset: Any = None) -> Float[np.ndarray, "m K"]:
        """Each row's probability of each of `classes`."""
        if self.classes is None:
            raise ValueError(f'family="{self.family}" has no classes, so no probabilities; use predict')
        z = self.predictor(X, offset)
        # The first class's own logit keeps a probability that 1 - σ(z) would round to zero.
        return means(self.model, np.stack([-z, z], axis=1) if z.ndim == 1 else z)

    def save(self, path: str | Path) -> None:
        """Write the model, with any summary computed so far but no training rows, for `jaxreg.load`."""
        from jaxreg.fitting import saved

        saved.save(self, path)

    def plot(self, path: str | Path | None = None) -> Any:
        """The cost's convergence as a Matplotlib figure, saved to `path` if one is given."""
        if not len(self.history):
            raise ValueError("one of many fits keeps no history; call plot() on what fit returns")
        return canvas.saved(convergence.draw(self.history, self.status), path)

    def summary(self, cov: str | None = None, cluster: Any = None, weights_are: str | None = None) -> "Summary":
        """Standard errors, tests and goodness of fit, from the arrays that were fitted.

        Args:
            cov: "classical", or "hc0" to "hc3" for sandwich errors. The default is "classical" if there is a
                likelihood, "hc0" if not, and "hc1" with `cluster`.
            cluster: A label for each row. Rows with the same one may depend on each other.
            weights_are: "frequency", "sampling" or "precision". A weighted fit needs it.
        """
        from jaxreg.fitting import reporting

        return reporting.summary(self, cov, cluster, weights_are)

    def predict_interval(
        self, X: Any, offset: Any = None, *, level: float = 0.95, kind: str = "mean", summary: "Summary | None" = None
    ) -> "Interval":
        """Each row's mean or probability with its bounds, or with `kind="observation"` the bounds of a new y.

        The covariance is that of `summary`, which defaults to `self.summary()`.
        """
        from jaxreg.fitting import reporting

        return reporting.interval(self, X, offset, level, kind, summary)
