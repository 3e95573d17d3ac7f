"""Coefficients and held-out scores, against the penalty."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxreg.plots.canvas import panels
from jaxreg.text import printable

NAMED = 10  # the largest coefficients; Matplotlib has this many colours

Values = Float[np.ndarray, " n"]


def coefficients(name: str, penalties: Values, coef: Float[np.ndarray, "n p"], names: Sequence[str]) -> Any:
    figure, ax, order = _against(name, penalties, "coefficient")
    sizes = np.abs(coef).max(axis=0)
    ranked = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    if len(ranked) > NAMED:
        ax.plot(penalties[order], coef[order][:, ranked[NAMED:]], color="lightgrey", linewidth=0.7)
    lines = [ax.plot(penalties[order], coef[order, j], marker="." * (len(order) < 30))[0] for j in ranked[:NAMED]]
    ax.axhline(0, color="black", linewidth=0.5)
    legend = figure.legend(lines, [printable(names[j]) for j in map(int, ranked[:NAMED])], loc="outside right upper")
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


def validation(
    name: str, penalties: Values, mean: Values, stderr: Values, best: int, one_se: int, score: str, ax: Any = None
) -> Any:
    figure, ax, order = _against(name, penalties, f"{score}, held out", ax)
    ax.fill_between(
        penalties[order], (mean - stderr)[order], (mean + stderr)[order], alpha=0.2, label="one standard error"
    )
    ax.plot(penalties[order], mean[order], ".-")
    ax.axvline(penalties[best], color="black", linestyle="--", label=f"best: {penalties[best]:.3g}")
    ax.axvline(penalties[one_se], color="grey", linestyle=":", label=f"strongest within it: {penalties[one_se]:.3g}")
    ax.legend()
    return figure


def _against(name: str, penalties: Values, label: str, ax: Any = None) -> tuple[Any, Any, np.ndarray]:
    ax = ax or panels(1, (6.0, 4.0))[1][0]
    if penalties.all():
        ax.set_xscale("log")
    elif penalties.any():
        ax.set_xscale("symlog", linthresh=penalties[penalties > 0].min())
    ax.set(xlabel=name, ylabel=label)
    return ax.figure, ax, np.argsort(penalties)
