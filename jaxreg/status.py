"""How a solver ended."""

from enum import IntEnum, StrEnum
from typing import Any


class ConvergenceWarning(UserWarning):
    """A solver stopped short of the optimum."""


class Status(StrEnum):
    """How a fit or `minimize` ended. Each compares equal to its name in lower case."""

    CONVERGED = "converged"
    MAX_ITER = "max_iter"
    STALLED = "stalled"
    NONFINITE = "nonfinite"
    SEPARATED = "separated"
    INVALID = "invalid"  # bad input to a fit that is traced or one of many, which cannot raise an error


class Code(IntEnum):
    """A status as a number, which can be carried through `jit`."""

    RUNNING = 0
    CONVERGED = 1
    MAX_ITER = 2
    STALLED = 3
    NONFINITE = 4
    SEPARATED = 5
    INVALID = 6
    # The last two ask the caller for a decision, and never reach a user.
    DRIFTING = 7  # the cost has stopped falling, but the steps have not shrunk
    ILL_CONDITIONED = 8  # the Cholesky factor cannot resolve the curvature

    @property
    def status(self) -> Status:
        return Status[self.name]


def statuses(codes: Any) -> Any:
    """The `Status` of each of a NumPy array of codes."""
    import numpy as np

    return np.array([Status.__members__.get(code.name) for code in Code], object)[codes]
