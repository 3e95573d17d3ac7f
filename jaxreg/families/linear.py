"""Least squares."""

from typing import Any

import numpy as np
from jaxtyping import Array, Float

from jaxreg.families.family import Family, Likelihood, identity


def loss(z: Float[Array, ""], y: Float[Array, ""]) -> Float[Array, ""]:
    """Half the squared error."""
    return (z - y) ** 2 / 2


def pearson(z: Float[Array, ""], y: Float[Array, ""]) -> Float[Array, ""]:
    return y - z


def constant(y: Float[np.ndarray, " m"], precision: Any) -> Any:
    return np.log(precision / (2 * np.pi)) / 2


LINEAR = Family(loss, name="linear", link=identity, likelihood=Likelihood(constant, pearson=pearson), quadratic=True)
