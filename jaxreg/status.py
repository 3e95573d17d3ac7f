"""How a solver ended."""

from enum import IntEnum, StrEnum


class ConvergenceWarning(UserWarning):
    """A solver stopped short of the optimum."""


class Status(StrEnum):
    """How `fit` or `minimize` ended. Each compares equal to its name in lower case."""

    CONVERGED = "converged"
    MAX_ITER = "max_iter"
    STALLED = "stalled"
    NONFINITE = "nonfinite"
    SEPARATED = "separated"


class Code(IntEnum):
    """A status as a number, which can be carried through `jit`."""

    RUNNING = 0
    CONVERGED = 1
    MAX_ITER = 2
    STALLED = 3
    NONFINITE = 4
    SEPARATED = 5
    # The last two ask the caller for a decision, and never reach a user.
    DRIFTING = 6  # the cost has stopped falling, but the steps have not shrunk
    ILL_CONDITIONED = 7  # the Cholesky factor cannot resolve the curvature

    @property
    def status(self) -> Status:
        return Status[self.name]
