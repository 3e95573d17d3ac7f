"""The Taylor test of a gradient."""

from typing import Any

import numpy as np

from jaxreg.plots.canvas import panels


def draw(taylor: Any) -> Any:
    figure, (ax,) = panels(1)
    shown = taylor.remainders > 0
    ax.plot(taylor.steps[shown], taylor.remainders[shown], ".", label="remainder")
    title = "The remainder stays in the noise"
    if np.isfinite(taylor.slope):
        ends = taylor.fitted[[0, -1]] * [0.3, 30]
        first = taylor.remainders[taylor.steps == taylor.fitted[0]]
        ax.plot(ends, first * (ends / taylor.fitted[0]) ** taylor.slope, label="fit")
        title = f"Slope {taylor.slope:.2f} (2 if right, 1 if wrong)"
    if taylor.noise > 0:
        ax.axhline(taylor.noise, color="grey", linestyle=":", label="noise")
    ax.set(xlabel="step h, relative to x", ylabel="|f(x + hv) - f(x) - h g·v|", title=title, xscale="log")
    ax.set_yscale("log" if shown.any() else "linear")
    ax.legend()
    return figure
