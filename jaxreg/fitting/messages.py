"""How a fit ended, in words, with the remedy."""

from collections.abc import Sequence

from jaxreg.fitting.progress import Progress
from jaxreg.status import Code
from jaxreg.text import listed


def ending(progress: Progress) -> str:
    after = f"after {progress.n_iter} iteration{'s' * (progress.n_iter != 1)}"
    gap = f"an estimated {progress.gap / max(abs(progress.history[-1]), 1e-300):.0e} (relative) above the optimal cost"
    return {
        Code.CONVERGED: f"Converged {after}.",
        Code.MAX_ITER: f"Stopped at max_iter {after}, {gap}. Raise max_iter.",
        Code.STALLED: f"No step lowered the cost {after}, {gap}. Add some l2, or drop nearly dependent columns.",
        Code.NONFINITE: f"Diverged {after}; this is the last finite point. Lower the learning rate.",
    }[progress.code]


def wild(names: Sequence[str]) -> str:
    return f"Some values of {listed(names)} dwarf the rest; if they stand for missing values, drop those rows."


def separated(names: Sequence[str], l2: float, has_classes: bool) -> str:
    what = "The classes are separated" if has_classes else "The rows with an extreme y are separated from the rest"
    return (
        f"{what}{f' by {listed(names)}' * bool(names)}, so the cost has no minimum. This is the fit for l2 = {l2:.3g} "
        "on columns scaled to a range of 1. Pass l2 to choose a penalty yourself, or drop or merge those columns."
    )


def dependent(names: Sequence[str]) -> str:
    return (
        f"The data cannot determine the coefficients of {listed(names)}: the columns are constant or linearly "
        "dependent. These are the smallest coefficients that fit best. Drop the redundant columns, or pass l2."
    )
