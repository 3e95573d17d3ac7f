"""The tutorial's first forms of the costs: one example at a time. They are references, and slow on purpose."""

import numpy as np
from jaxtyping import Float

Vector = Float[np.ndarray, " p"]


def linear(theta: Vector, X: Float[np.ndarray, "m p"], y: Float[np.ndarray, " m"]) -> tuple[float, Vector]:
    """The mean of (θ·x - y)² / 2, and its gradient."""
    cost, grad = 0.0, np.zeros(len(theta))
    for x, target in zip(X, y, strict=True):
        error = theta @ x - target
        cost += error**2 / 2
        grad += error * x
    return cost / len(y), grad / len(y)


def logistic(theta: Vector, X: Float[np.ndarray, "m p"], y: Float[np.ndarray, " m"]) -> tuple[float, Vector]:
    """The sum of -y log h - (1 - y) log(1 - h), where h = σ(θ·x), and its gradient."""
    cost, grad = 0.0, np.zeros(len(theta))
    for x, label in zip(X, y, strict=True):
        z = theta @ x
        log_h, log_one_minus_h = -np.logaddexp(0, -z), -np.logaddexp(0, z)
        cost -= label * log_h + (1 - label) * log_one_minus_h
        grad += (np.exp(log_h) - label) * x
    return cost, grad
