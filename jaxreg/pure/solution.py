"""What `solve` returns."""

from typing import Any, NamedTuple

import numpy as np
from jax.core import Tracer
from jaxtyping import Array, Bool, Float, Int

from jaxreg.products import contract
from jaxreg.status import Code, statuses


class Solution(NamedTuple):
    """A pytree, so under `vmap` each field gains the batch's axis."""

    coef: Float[Array, " p"] | Float[Array, "p K"]
    intercept: Float[Array, ""] | Float[Array, " K"]
    cost: Float[Array, ""]
    n_iter: Int[Array, ""]
    code: Int[Array, ""]  # the status, as a number that can be traced

    @property
    def converged(self) -> Bool[Array, ""]:
        return self.code == Code.CONVERGED

    @property
    def status(self) -> Any:
        """A `Status`, or for a batch an array of them."""
        if isinstance(self.code, Tracer):
            raise TypeError("a status is text, which cannot be traced; use converged, or return the whole solution")
        return statuses(np.asarray(self.code))

    def predictor(self, X: Float[Array, "m p"]) -> Float[Array, " m"] | Float[Array, "m K"]:
        """Xβ + b, for one solution."""
        return contract("mp,p...->m...", X, self.coef) + self.intercept[None]
