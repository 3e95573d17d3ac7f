"""How well a model predicts some rows, which come a part at a time."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from jaxreg.design import tiles
from jaxreg.families import Family
from jaxreg.fitting.means import means
from jaxreg.fitting.result import Fit


class Rows(NamedTuple):
    z: np.ndarray  # the model's predictors
    y: np.ndarray
    weights: np.ndarray  # NaN for a row that cannot be scored

    def usable(self, model: Fit) -> "Rows":
        """With codes for labels. Shares of successes stay as they are."""
        y, known = self.y, ~np.isnan(self.weights)
        if model.classes is not None and not (y.dtype.kind == "f" and model.classes.dtype.kind == "i"):
            y = np.searchsorted(model.classes[:-1], y)
            known &= model.classes[y] == self.y
        return Rows(self.z[known], y[known].astype(float), self.weights[known])


def scores(model: Fit, parts: Iterable[Rows]) -> dict[str, Any]:
    """The mean loss; and the accuracy, or the root mean squared error."""
    rows, unscored, sums = 0, 0, np.zeros(3)
    for part in parts:
        z, y, weights = part.usable(model)
        rows, unscored = rows + len(y), unscored + len(part.y) - len(y)
        if len(y):
            losses = tiles.apply(Family.slopes, (model.model,), z.reshape(len(y), -1).T[:, None], y, weights)[1]
            if model.classes is None:
                errors = (means(model.model, z) - y) ** 2
            else:
                errors = np.abs((z > 0) - y) if z.ndim == 1 else z.argmax(axis=1) != y
            sums += weights.sum(), losses.sum(), weights @ errors
    if not sums[0] > 0:
        raise ValueError("no held-out row can be scored; hold out a larger share")
    loss, error = (sums[1:] / sums[0]).tolist()
    last = {"rms_error": error**0.5} if model.classes is None else {"accuracy": 1 - error}
    return {"rows": rows, "unscored": unscored, "mean_loss": loss} | last


def glimpse(model: Fit, parts: Iterable[Rows], share: float) -> tuple[np.ndarray, np.ndarray, Any]:
    """For a share of the rows: the mean or the probabilities, and the target or its code; and the classes."""
    rng = np.random.default_rng(0)
    kept = [
        (z, y, (weights > 0) & (rng.random(len(y)) < share)) for z, y, weights in (each.usable(model) for each in parts)
    ]
    z, y = (np.concatenate([each[k][each[2]] for each in kept]) for k in (0, 1))
    return means(model.model, z), y, model.classes
