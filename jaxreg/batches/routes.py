"""What is left of a batch takes the quickest route that can finish it."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from jaxreg.batches import small
from jaxreg.batches.fits import Fits
from jaxreg.fitting.estimation import estimate
from jaxreg.fitting.penalty import Penalty
from jaxreg.fitting.problem import Problem
from jaxreg.meter import Advance
from jaxreg.pure.descent import Limits

NEWTON_ROOT = 0.55  # Newton's last step squares the gap, so it may stop at about the root of the tolerance
FINEST, COARSEST = 1e-14, 1e-8  # of that earlier stop


class Problems(NamedTuple):
    like: Problem  # has the family, the classes and the shapes
    arrays: small.Arrays
    problem: Callable[[int], Problem]  # raises ValueError for a bad one


def finish(
    batch: Problems, places: Iterable[int], penalty: Penalty, limits: Limits, fits: Fits, advance: Advance
) -> None:
    """Small problems go many at a time. The large, the hard and the bad ones get all the care of `fit`."""
    places = np.fromiter(places, int)
    if small.suits(batch.like, len(places)):
        early = limits._replace(tol=max(limits.tol, FINEST, min(limits.tol**NEWTON_ROOT, COARSEST)))
        places = list(small.run(batch.like, batch.arrays, places, penalty, early, fits, advance))
    for i in map(int, places):
        try:
            fits.put(i, estimate(batch.problem(i), penalty, *limits))
        except ValueError as error:
            fits.put_invalid(i, error)
        advance(1)
