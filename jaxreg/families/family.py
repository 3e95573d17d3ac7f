"""A model as the loss of one row, and what JAX derives from it."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Shaped

from jaxreg.checks import whole

RowFunction = Callable[[Array, Array], Array]
Predictors = Float[Array, "outputs rows"]
Targets = Shaped[Array, " rows"]


def identity(z: Any) -> Any:
    return z


def zero(*_: Any) -> float:
    return 0.0


class Likelihood(NamedTuple):
    """A row's log-likelihood is `constant(y, precision) - precision * loss(z, y)`.

    The precision is the row's weight over the dispersion.
    """

    constant: Callable[[np.ndarray, Any], Any] = zero  # in NumPy
    least: Callable[[np.ndarray], Any] = zero  # the loss of a perfect prediction of y, in NumPy
    pearson: RowFunction | None = None  # a residual whose variance is the dispersion; None fixes that at 1


class Domain(NamedTuple):
    """The valid targets."""

    words: str
    holds: Callable[[Any], Any]


@dataclass(frozen=True, eq=False)
class Family:
    """A smooth loss of one row's predictor `z` and target `y`, with the facts that a loss cannot imply.

    Only `loss` is needed. The methods take many rows, laid along the last axis, where XLA vectorises best.
    """

    loss: RowFunction
    _: KW_ONLY
    name: str = "custom"
    mean: Callable[[Array], Array] = identity  # what `predict` makes of z
    outputs: int = 1  # the entries of z, which is a scalar if there is one
    likelihood: Likelihood | None = None  # without it there are only sandwich errors, and no AIC
    link: Callable[[Any], Any] | None = None  # the inverse of `mean`, in NumPy; it gives the first intercept
    domain: Domain | None = None
    # With "classes", z has an entry for each class, and adding a number to them all changes nothing.
    targets: Literal["real", "binary", "classes"] = "real"
    # Positive where scaling z up would take the row's loss to its least. None if data cannot be separated.
    margin: Callable[[Any, Any], Any] | None = None
    quadratic: bool = False  # the loss is (z - y)² / 2

    def __post_init__(self) -> None:
        if not callable(self.loss) or not callable(self.mean):
            raise TypeError("a Family's loss and mean must be functions, as in Family(loss=lambda z, y: (z - y) ** 2)")
        whole("outputs", self.outputs, 1)

    @property
    def symmetric(self) -> bool:
        """Whether moving all the outputs alike changes nothing."""
        return self.targets == "classes"

    def over_rows(self, function: RowFunction, z: Predictors, y: Targets) -> Float[Array, " rows"]:
        """Apply a function of one row, such as the loss, to every row."""
        return jax.vmap(function, in_axes=(-1, 0))(z if self.symmetric or self.outputs > 1 else z[0], y)

    def slopes(self, z: Predictors, y: Targets) -> tuple[Predictors, Float[Array, " rows"]]:
        """The derivative of each row's loss by its predictor, and the loss."""
        losses, pull_back = jax.vjp(lambda z: self.over_rows(self.loss, z, y), z)
        return pull_back(jnp.ones_like(losses))[0], losses

    def curvatures(self, z: Predictors, y: Targets, output: Array | int) -> Predictors:
        """The derivative of `slopes` by one output: a column of each row's Hessian."""
        along = jnp.broadcast_to((jnp.arange(len(z)) == output)[:, None], z.shape).astype(z.dtype)
        return jax.jvp(lambda z: self.slopes(z, y)[0], (z,), (along,))[1]
