"""The results of the tutorial's exercises."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxreg.plots.canvas import panels


def draw(results: Mapping[str, Any]) -> Any:
    """A panel for each exercise: the test houses by price, or how the test digits were classed."""
    figure, axes = panels(len(results))
    for ax, (name, result) in zip(axes, results.items(), strict=True):
        (_prices if result.model.classes is None else _confusion)(ax, result.actual, result.predicted)
        ax.set_title(name)
    return figure


def _prices(ax: Any, actual: np.ndarray, predicted: np.ndarray) -> None:
    order = np.argsort(actual, kind="stable")
    ax.plot(actual[order], "x", color="tab:red", label="actual price")
    ax.plot(predicted[order], "x", color="tab:blue", label="predicted price")
    ax.set(xlabel="test house, by price", ylabel="price ($1000s)")
    ax.legend()


def _confusion(ax: Any, actual: np.ndarray, predicted: np.ndarray) -> None:
    digits = range(max(actual.max(), predicted.max()) + 1)
    counts = np.zeros((len(digits), len(digits)), int)
    np.add.at(counts, (actual, predicted), 1)
    ax.imshow(np.log1p(counts), cmap="Blues")
    for row, column in np.argwhere(counts):
        colour = "white" if counts[row, column] > counts.max() / 5 else "black"
        ax.text(column, row, counts[row, column], ha="center", va="center", color=colour, fontsize=7)
    ax.set(xlabel="predicted digit", ylabel="actual digit", xticks=digits, yticks=digits)
