"""Naming the slip behind a wrong gradient, where the pattern is plain."""

import numpy as np

from jaxreg.functions.layout import Layout

CLOSE = 1e-4  # relative: how well a pattern must fit, beyond the error bars


def name(
    layout: Layout,
    claim: np.ndarray,
    truth: np.ndarray,
    error: np.ndarray,
    wrong: np.ndarray,
    counts: set[int],
) -> str:
    """The slip in the whole gradient, or else in each leaf. `counts` are lengths that a mean may divide by."""
    if not np.isfinite(claim[wrong]).all():
        return (
            "it is not finite where f is. In autodiff that comes from the untaken branch of jnp.where, or from "
            "sqrt or a norm at 0: make the input of that branch safe too"
        )
    shape = layout.leaves[0].shape if len(layout.leaves) == 1 else ()
    if whole := _pattern(claim, truth, error, shape, counts):
        return f"it {whole}"
    found = []
    for leaf in (leaf for leaf in layout.leaves if wrong[leaf.span].any() and len(layout.leaves) > 1):
        if slip := _pattern(claim[leaf.span], truth[leaf.span], error[leaf.span], leaf.shape, counts):
            found.append(f"the leaf x{leaf.path} {slip}")
    if not found and wrong.any() and (slip := _pattern(claim[wrong], truth[wrong], error[wrong], (), counts)):
        found.append(f"{'that entry' if wrong.sum() == 1 else 'each wrong entry'} {slip}")
    return "; ".join(found[:3])


def _pattern(claim: np.ndarray, truth: np.ndarray, error: np.ndarray, shape: tuple[int, ...], counts: set[int]) -> str:
    known = np.isfinite(truth) & np.isfinite(error)
    if not known.any():
        return ""

    def fits(guess: np.ndarray, factor: float = 1.0) -> bool:
        room = 2 * abs(factor) * error + CLOSE * np.minimum(np.abs(claim), np.abs(guess))
        return bool(np.all((np.abs(claim - guess) <= room)[known]))

    if fits(truth):
        return ""
    if not claim.any():
        return "is left at zero: look for a missing term or a stop_gradient"
    if fits(-truth):
        return "has a flipped sign"
    if len(shape) == 2:
        # A transposed square, or any matrix that was flattened in one order and reshaped in the other.
        for turned in (claim.reshape(shape[::-1]).T.ravel(), claim.reshape(shape).T.ravel()):
            if np.all((np.abs(turned - truth) <= 2 * error + CLOSE * np.abs(turned))[known]):
                return "is transposed"
    clearest = np.flatnonzero(known)[np.argmax((np.abs(truth) / (error + 1e-300))[known])]
    factor = float(claim[clearest] / truth[clearest])
    if np.isfinite(factor) and fits(factor * truth, factor) and (known.sum() > 1 or _whole(factor)):
        return f"is off by a constant factor of {_factor(factor, counts)}"
    shift = (claim - truth)[np.flatnonzero(known)[np.argmin(error[known])]]
    if np.count_nonzero(abs(shift) > 4 * error + 2 * CLOSE * np.abs(claim)) > 1 and fits(truth + shift):
        return f"is off by a constant shift of {shift:.4g}"
    return ""


def _whole(factor: float) -> int:
    """The integer that the factor or its inverse is, or 0."""
    size = max(abs(factor), 1 / abs(factor)) if factor else 0
    return round(size) if size > 1.5 and abs(size - round(size)) < 10 * CLOSE * size else 0


def _factor(factor: float, counts: set[int]) -> str:
    whole = _whole(factor)
    if not whole:
        return f"{factor:.5g}"
    text = f"{'-' * int(factor < 0)}{'1/' * int(abs(factor) < 1)}{whole}"
    if whole > 2 and whole in counts:
        return f"{text}: one of the cost and the gradient is a sum over {whole} rows, and the other a mean"
    return text + (": look for a lost 2 or 1/2" if whole == 2 else ": is a sum mixed with a mean?")
