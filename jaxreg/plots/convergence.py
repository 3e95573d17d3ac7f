"""How a solver's cost fell."""

from typing import Any

import numpy as np
from jaxtyping import Float

from jaxreg.plots.canvas import panels


def draw(history: Float[np.ndarray, " iterations"], status: str) -> Any:
    figure, (ax,) = panels(1)
    excess = history - history.min()
    shown = np.flatnonzero(excess > 0)
    ax.plot(shown, excess[shown], ".-")
    last = len(history) - 1
    title = f"{status} after {last} iteration{'s' * (last != 1)}, at a cost of {history[-1]:.6g}"
    ax.set(xlabel="iteration", ylabel="cost above the least reached", title=title, xlim=(-0.5, last + 0.5))
    ax.set_yscale("log" if len(shown) else "linear")
    ax.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
    return figure
