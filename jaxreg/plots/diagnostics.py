"""A model's predictions against what happened."""

from typing import Any

import numpy as np
from scipy.special import ndtri

from jaxreg.plots import canvas
from jaxreg.text import printable

BINS = 10
NAMED = 20  # classes


def draw(predicted: np.ndarray, y: np.ndarray, classes: Any, tuning: Any = None) -> Any:
    figure, (left, right, *more) = canvas.panels(2 + (tuning is not None))
    if classes is None:
        _residuals(left, right, predicted, y - predicted)
    elif predicted.ndim == 1:
        _calibration(left, predicted, y)
        _roc(right, predicted, y)
    else:
        _calibration(left, predicted.max(axis=1), predicted.argmax(axis=1) == y)
        _confusion(right, predicted.argmax(axis=1), y.astype(int), classes)
    for ax in more:
        tuning.plot(ax=ax)
    return figure


def _residuals(left: Any, right: Any, predicted: np.ndarray, residuals: np.ndarray) -> None:
    left.scatter(predicted, residuals, s=6, alpha=0.5, linewidths=0, rasterized=True)
    left.axhline(0, color="black", linewidth=0.5)
    left.set(xlabel="predicted", ylabel="residual", title="Residuals")
    normal = ndtri((np.arange(len(residuals)) + 0.5) / len(residuals))
    right.scatter(normal, np.sort(residuals), s=6, linewidths=0, rasterized=True)
    right.plot(normal, residuals.mean() + residuals.std() * normal, color="black", linewidth=0.5)
    right.set(xlabel="normal quantile", ylabel="residual", title="Residuals against a normal distribution")


def _calibration(ax: Any, chance: np.ndarray, happened: np.ndarray) -> None:
    groups = np.array_split(np.argsort(chance), min(BINS, len(chance)))
    ax.plot([0, 1], [0, 1], color="black", linewidth=0.5)
    ax.plot([chance[each].mean() for each in groups], [happened[each].mean() for each in groups], marker="o")
    ax.set(xlabel="predicted probability", ylabel="observed share", title="Calibration")


def _roc(ax: Any, chance: np.ndarray, y: np.ndarray) -> None:
    steps = np.unique(-chance, return_inverse=True)[1]
    false, true = (np.append(0, np.cumsum(np.bincount(steps, each))) / max(each.sum(), 1) for each in (1 - y, y))
    ax.plot([0, 1], [0, 1], color="black", linewidth=0.5)
    ax.plot(false, true)
    ax.set(
        xlabel="false positive rate", ylabel="true positive rate", title=f"ROC, area {np.trapezoid(true, false):.3f}"
    )


def _confusion(ax: Any, predicted: np.ndarray, y: np.ndarray, classes: np.ndarray) -> None:
    """Of the commonest classes."""
    shown = np.sort(np.argsort(-np.bincount(y, minlength=len(classes)), kind="stable")[:NAMED])
    counts = (y[:, None] == shown).T.astype(float) @ (predicted[:, None] == shown)
    ax.figure.colorbar(ax.imshow(counts, cmap="Blues"), label="rows")
    names = [printable(str(each))[:20] for each in classes[shown].tolist()]
    ax.set_xticks(range(len(shown)), names, rotation=90, parse_math=False)
    ax.set_yticks(range(len(shown)), names, parse_math=False)
    ax.set(xlabel="predicted", ylabel="actual", title="Confusion")
