"""Columns that are linear combinations of others. The decision depends on neither units, weights nor row count."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from jaxtyping import Float

from jaxreg.design.dense import Dense
from jaxreg.design.folded import EPS, stack
from jaxreg.design.split import Design

RANK = 1e-13  # singular values below this are the factorisation's rounding, given columns of unit length
INPUT_ROUNDING = 4 * EPS  # of a column that was computed from others, relative to its distance from zero
SAMPLE_ROWS = 1024  # beyond two for each column

# Each row is a change of the standardised coefficients that moves no predictor. Other columns' entries are exactly 0.
Null = Float[np.ndarray, "k q"]


def null_space(design: Design) -> Null:
    """Found in a sample of rows, to which those that contradict it are added until there are none."""
    size = SAMPLE_ROWS + 2 * design.width
    sample = design.thinned(max(1, design.rows // size))
    triangle = sample.fold(_unweighted_triangle, stack)
    null, slack = _null_of(triangle, design)

    def contradicting(part: Dense) -> np.ndarray:
        rows = _contradictions(part, null, slack)
        return _unweighted_triangle(part.take(rows[:: -(-len(rows) // size)])) if len(rows) else triangle[:0]

    while sample.rows < design.rows and len(null) and len(more := design.fold(contradicting, stack)):
        triangle, before = stack(triangle, more), len(null)
        null, slack = _null_of(triangle, design)
        if len(null) == before:
            break
    return null


def _unweighted_triangle(part: Dense) -> Float[np.ndarray, "n q"]:
    return replace(part, weights=part.weights > 0, total=1.0).triangle()


def _null_of(triangle: Float[np.ndarray, "n q"], design: Design) -> tuple[Null, float]:
    """The null space, and how far its rounding may move a row."""
    columns = design.columns
    live = np.flatnonzero(columns.gain)
    lengths = np.linalg.norm(triangle[:, live], axis=0)
    # Where the intercept's column has length n, a column's shift has length n times the shift.
    level = np.abs(np.append(columns.shift, 0) * columns.gain)[live] * np.linalg.norm(triangle[:, -1])
    level, lengths = np.where(lengths > 0, level, 0), np.where(lengths > 0, lengths, 1)
    unit = np.vstack([triangle[:, live] / lengths, np.zeros((max(0, len(live) - len(triangle)), len(live)))])
    _, singular, directions = np.linalg.svd(unit, full_matrices=False)
    noise = RANK * singular[0] + INPUT_ROUNDING * np.linalg.norm(directions * (level / lengths), axis=1)
    flat = singular <= noise
    null = np.zeros((np.count_nonzero(flat), design.width))
    if not len(null):
        return null, 0.0
    # Rounding leaks into the other columns, the more so the nearer they are to being dependent themselves.
    leak = np.linalg.norm(directions[~flat] / singular[~flat, None], axis=0) * np.maximum(singular[flat].max(), EPS)
    members = np.linalg.norm(directions[flat], axis=0) > np.minimum(100 * leak, 1e-3)
    inside = np.linalg.svd(unit[:, members], full_matrices=False)[2][-len(null) :]
    null[:, live[members]] = inside / lengths[members]
    return null, float(noise[flat].max())


def _contradictions(design: Dense, null: Null, slack: float) -> np.ndarray:
    """The rows that a random combination of the null directions moves."""
    direction = np.random.default_rng(0).standard_normal(len(null)) @ null
    coef, b = direction[:-1], direction[-1] * design.columns.gain[-1]

    def moved(chunks: Iterator[slice]) -> np.ndarray:
        found = [np.zeros(0, int)]
        for rows in chunks:
            z = design.standardise(rows, np.empty((rows.stop - rows.start, len(coef)))) @ coef + b
            found.append(
                rows.start + np.flatnonzero((np.abs(z) > slack * len(null) ** 0.5) & (design.weights[rows] > 0))
            )
        return np.concatenate(found)

    return np.sort(np.concatenate(design.chunks(moved)))


def without(design: Design, null: Null) -> Design:
    """The design with just enough columns silenced to leave the rest independent. The intercept stays."""
    from scipy.linalg import qr

    spare = qr(null[:, :-1], mode="r", pivoting=True)[-1][: len(null)]
    gain = design.columns.gain.copy()
    gain[spare] = 0
    return design.with_columns(design.columns._replace(gain=gain))


def shortest(theta: Float[np.ndarray, "outputs q"], null: Null, lengths: Float[np.ndarray, " q"]) -> np.ndarray:
    """Of the coefficients that predict as `theta` does, those of least norm once multiplied by `lengths`."""
    members = null.any(axis=0)
    steps = np.linalg.lstsq((null * lengths)[:, members].T, (theta * lengths)[:, members].T)[0]
    return theta - steps.T @ null


def directions(design: Design, null: Null) -> Float[np.ndarray, "n q"]:
    """The null space in the user's units, with a direction for each constant column."""
    columns = design.columns
    coef, b = columns.restore(null)
    size = np.abs(null[:, -1]) + np.abs(coef) @ np.abs(columns.shift)
    b = np.where(np.abs(b) > 1e-9 * size, b, 0)
    constant = np.flatnonzero(columns.gain[:-1] == 0)
    alone = np.zeros((len(constant), design.width))
    alone[np.arange(len(constant)), constant], alone[:, -1] = 1, -columns.shift[constant]
    return np.vstack([np.column_stack([coef, b]), alone])
