"""Every built-in family's cost, held against its hand-derived gradient and finite differences."""

from collections.abc import Callable

import numpy as np

from jaxreg import costs, families, gradients
from jaxreg.gradcheck.check import check_grad, check_hvp
from jaxreg.gradcheck.report import Report

ROWS, COLUMNS, CLASSES = 30, 4, 3
SIZES = {"at zero": 0.0, "at a random point": 0.5, "in the tails": 50.0}  # of the coefficients


def check_families(only: str | None = None, doing: Callable[[str], None] = lambda _: None) -> dict[str, Report]:
    """A report for each family, or `only` one, at each kind of point; and one for its second derivatives."""
    reports = {}
    for family in families.FAMILIES.values() if only is None else [families.resolve(only)]:
        rng, many = np.random.default_rng(0), family.targets == "classes"
        X, y = rng.standard_normal((ROWS, COLUMNS)), rng.integers(CLASSES if many else 2, size=ROWS) * 1.0
        data = X, y + rng.random(ROWS) * (1 - y) if family.name in ("binomial", "gamma") else y
        theta = rng.standard_normal((COLUMNS, CLASSES) if many else COLUMNS)
        cost, gradient = getattr(costs, family.name), getattr(gradients, family.name)
        doing(family.name)
        for place, size in SIZES.items():
            reports[f"{family.name} {place}"] = check_grad(cost, size * theta, gradient, data)
        reports[f"{family.name} curvature at zero"] = check_hvp(cost, 0 * theta, args=data)
    return reports
