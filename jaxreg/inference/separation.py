"""Separated data: the cost falls for ever along some direction, so there is no optimum."""

from dataclasses import replace

import numpy as np

from jaxreg.solvers.objective import Objective, Theta

L2 = 1e-8  # the penalty that stands in for none, on columns scaled to a range of 1
WATCH = 1e-10  # the relative gap below which large steps are suspect
FAR = 30.0  # steps ahead at which to look; a separated row's loss has fallen by e⁻³⁰ there


def recedes(objective: Objective, theta: Theta, grad: Theta, direction: Theta) -> bool:
    """Whether the cost levels off along Newton's `direction`, where near an optimum it would turn up."""
    slope = np.vdot(grad, direction)
    near, far = (np.vdot(objective(theta + length * direction).grad, direction) for length in (1.0, FAR))
    # A parabola's slope would rise FAR times as much over the longer stretch.
    return bool(far - slope < FAR / 5 * (near - slope) and far > 1e-4 * slope)


def penalised(objective: Objective) -> Objective:
    """The objective with `L2`. Scaling by each column's range makes the solution independent of its units."""
    low, high = objective.design.extremes()
    gain = objective.design.columns.gain
    span = high - low if gain[-1] else np.maximum(high, 0) - np.minimum(low, 0)
    return replace(objective, ridge=np.append(L2 * (span * gain[:-1]) ** 2, 0))
