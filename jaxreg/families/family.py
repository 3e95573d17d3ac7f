"""A model as the loss of one row, and what JAX derives from it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Shaped

RowFunction = Callable[[Array, Array], Array]
Predictors = Float[Array, "outputs rows"]
Targets = Shaped[Array, " rows"]


@dataclass(frozen=True, eq=False)
class Family:
    """A loss of one row's predictor `z` and target `y`, with the facts that a loss cannot imply.

    The methods take many rows, laid along the last axis, where XLA vectorises best.
    """

    name: str
    loss: RowFunction
    mean: Callable[[Array], Array] = lambda z: z
    # With "classes", z has an entry for each class, and adding a number to them all changes nothing.
    targets: Literal["real", "binary", "classes"] = "real"
    # Positive where scaling z up would take the row's loss to zero. None if data cannot be separated.
    margin: RowFunction | None = None
    quadratic: bool = False

    def over_rows(self, function: RowFunction, z: Predictors, y: Targets) -> Float[Array, " rows"]:
        """Apply the loss or the margin to every row."""
        return jax.vmap(function, in_axes=(-1, 0))(z if self.targets == "classes" else z[0], y)

    def slopes(self, z: Predictors, y: Targets) -> tuple[Predictors, Float[Array, " rows"]]:
        """The derivative of each row's loss by its predictor, and the loss."""
        losses, pull_back = jax.vjp(lambda z: self.over_rows(self.loss, z, y), z)
        return pull_back(jnp.ones_like(losses))[0], losses

    def curvatures(self, z: Predictors, y: Targets, output: Array | int) -> Predictors:
        """The derivative of `slopes` by one output: a column of each row's Hessian."""
        along = jnp.broadcast_to((jnp.arange(len(z)) == output)[:, None], z.shape).astype(z.dtype)
        return jax.jvp(lambda z: self.slopes(z, y)[0], (z,), (along,))[1]
