"""What the models of two classes, or of the share of successes, have in common."""

from typing import Any

import numpy as np
from jaxtyping import Float

from jaxreg.families.family import Domain, Likelihood


def margin(z: Any, y: Any) -> Any:
    """The predictor of the row's own class, or zero for a row that has some of each."""
    return z * (y == 1) - z * (y == 0)


def constant(y: Float[np.ndarray, " m"], trials: Any) -> Any:
    """The log of the binomial coefficient."""
    if not _mixed(y):
        return 0.0
    from scipy.special import gammaln

    return gammaln(trials + 1) - gammaln(trials * y + 1) - gammaln(trials * (1 - y) + 1)


def entropy(y: Float[np.ndarray, " m"]) -> Any:
    if not _mixed(y):
        return 0.0
    from scipy.special import entr

    return entr(y) + entr(1 - y)


def is_share(y: Any) -> Any:
    return (y >= 0) & (y <= 1)


def _mixed(y: np.ndarray) -> bool:
    return bool(np.any((y > 0) & (y < 1)))


SHARES = Domain("from 0 to 1", is_share)
LIKELIHOOD = Likelihood(constant, entropy)
