"""A long fit's latest point, in a file from which the same fit can go on."""

import time
import zipfile
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from jaxreg import files
from jaxreg.design import network
from jaxreg.solvers.objective import Objective, Theta

PAUSE = 20.0  # times as long as the last writing took, so that a quick fit is not slowed


class Checkpoint:
    def __init__(self, path: str | PathLike, objective: Objective) -> None:
        self.path, self.objective, self.due = Path(path), objective, 0.0
        design = objective.design
        self.identity = (
            f"{objective.family.name} {design.rows} {objective.shape} {design.checksum()} {design.mean_y:.9g}"
        )
        self.distributed = getattr(design, "distributed", False)

    def load(self, start: Theta) -> Theta:
        """The saved point, or else `start`, which is then saved. The first process reads and writes for them all."""

        def first() -> Theta:
            if self._writes and self.path.exists():
                return self._read()
            self.save(start)
            return start

        return network.gather("checkpoint", first)[0] if self.distributed else first()

    def save(self, theta: Theta, last: bool = False) -> None:
        """A point in other coordinates, as on a working set, is passed over."""
        began = time.monotonic()
        if self._writes and theta.shape == self.objective.shape and (last or began >= self.due):
            coef, intercept = self.objective.design.columns.restore(theta)
            with files.replaced(self.path) as file:
                np.savez(file, identity=self.identity, coef=coef, intercept=intercept)
            self.due = began + PAUSE * (time.monotonic() - began) * bool(coef.any())

    @property
    def _writes(self) -> bool:
        return not self.distributed or network.is_first()

    def _read(self) -> Theta:
        try:
            with self.path.open("rb") as file:
                saved: Any = np.load(file)
                identity, coef, intercept = (saved[name] for name in ("identity", "coef", "intercept"))
        except (ValueError, KeyError, IndexError, EOFError, zipfile.BadZipFile):
            raise ValueError(f"{self.path} is not a checkpoint; name another file") from None
        if identity != self.identity:
            raise ValueError(
                f"{self.path} is the checkpoint of other data or another family; delete it, or name another"
            )
        return self.objective.design.columns.change(coef, intercept)
