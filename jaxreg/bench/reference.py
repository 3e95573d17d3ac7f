"""The judge: costs and gradients in float64 NumPy, sharing no code with what is timed."""

import numpy as np
from jaxtyping import Float
from scipy.special import expit, kl_div, logsumexp

from jaxreg.bench.workloads import Problem


def cost(problem: Problem, coef: np.ndarray, intercept: np.ndarray | float, l2: float) -> float:
    X, y, family = problem
    coef = np.asarray(coef, np.float64)
    z = X @ coef + np.asarray(intercept, np.float64)
    if family == "linear":
        losses = (z - y) ** 2 / 2
    elif family == "logistic":
        losses = np.logaddexp(0, np.where(y == 1, -z, z))
    elif family == "poisson":
        losses = kl_div(y, np.exp(z))
    else:
        losses = logsumexp(z, axis=1) - z[np.arange(len(y)), y]
    return float(losses.mean() + l2 / 2 * np.sum(coef**2))


def logistic_gradient(problem: Problem, theta: Float[np.ndarray, "... p"]) -> Float[np.ndarray, "... p"]:
    return (expit(theta @ problem.X.T) - problem.y) @ problem.X / len(problem.y)
