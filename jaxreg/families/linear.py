"""Least squares."""

from jaxtyping import Array, Float

from jaxreg.families.family import Family


def loss(z: Float[Array, ""], y: Float[Array, ""]) -> Float[Array, ""]:
    """Half the squared error."""
    return (z - y) ** 2 / 2


LINEAR = Family("linear", loss, quadratic=True)
